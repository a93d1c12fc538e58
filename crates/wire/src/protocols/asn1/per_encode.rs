//! Encodes the packed encoding rules (X.691), aligned and unaligned.

use super::per::{CRITICALITY, FRAGMENT, Per, width};
use super::{Bounds, Content, Member, Members, Type, UNNAMED};
use crate::Spec;
use crate::protocols::tree::{EncodeError, Encoded, Entries, Value};
use crate::protocols::writer::Writer;

impl Per {
    /// Writes a value of type `ty`, taken from `entries` by its name if it has one.
    pub fn encode(
        &self,
        writer: &mut Writer,
        spec: Option<&'static Spec>,
        ty: usize,
        entries: &mut Entries,
    ) -> Encoded {
        match (self.schema.get(ty), spec) {
            (Type::List(size, item), _) => self.put_list(writer, *size, spec, item, entries),
            (Type::Octets(_, Content::Holds(inner)), _) => {
                self.put_open(writer, |writer| self.encode(writer, spec, *inner, entries))
            }
            (_, Some(spec)) => self.put_value(writer, spec, ty, entries.require(spec)?),
            (Type::Sequence(members), None) => self.put_sequence(writer, members, entries),
            (Type::Choice(members), None) => self.put_choice(writer, members, entries),
            (Type::Keyed(members), None) => self.put_information_element(writer, members, entries),
            (_, None) => Err(EncodeError::Missing(UNNAMED.name)),
        }
    }

    pub fn put_open(&self, writer: &mut Writer, inside: impl FnOnce(&mut Writer) -> Encoded) -> Encoded {
        let mut inner = Writer::default();
        inside(&mut inner)?;
        inner.bytes.resize(inner.bytes.len().max(1), 0);
        self.put_unbounded_string(writer, &inner.bytes, inner.bytes.len(), 8);
        Ok(())
    }

    fn put_value(&self, writer: &mut Writer, spec: &'static Spec, ty: usize, value: &Value) -> Encoded {
        let bad = EncodeError::BadValue(spec.name);
        let inline =
            |writer: &mut Writer, ty| Entries::all(value.tree(spec)?, |entries| self.encode(writer, None, ty, entries));
        match (self.schema.get(ty), value) {
            (Type::Null, _) => {}
            (Type::Boolean, _) => writer.flag(value.number(spec)? != 0),
            (Type::Integer(bounds), _) => self.put_integer(writer, *bounds, value.number(spec)?).ok_or(bad)?,
            (Type::Enumerated { root, is_extensible }, _) => {
                self.put_index(writer, value.number(spec)?, *root, *is_extensible).ok_or(bad)?;
            }
            (Type::Bits(size), _) => {
                let (bytes, len) = value.bits(spec, size.fixed())?;
                self.put_string(writer, *size, &bytes, len, 1).ok_or(bad)?;
            }
            (Type::Octets(_, Content::Guess(inner)), Value::Group(_)) => {
                self.put_open(writer, |writer| inline(writer, *inner))?
            }
            (Type::Octets(size, _), _) => {
                let bytes = value.octets(spec, size.fixed())?;
                self.put_string(writer, *size, &bytes, bytes.len(), 8).ok_or(bad)?;
            }
            (Type::Oid, _) => {
                self.put_open(writer, |writer| value.octets(spec, None).map(|bytes| writer.octets(&bytes)))?
            }
            (Type::Any(_), _) => writer.octets(&value.octets(spec, None)?),
            _ => inline(writer, ty)?,
        }
        Ok(())
    }

    fn put_sequence(&self, writer: &mut Writer, members: &Members, entries: &mut Entries) -> Encoded {
        let (root, additions) = members.all.split_at(members.root);
        // Presence is filled in afterwards, because members without a name can compete for an entry.
        let extension_bit = writer.at;
        writer.skip(members.is_extensible.into());
        let mut presence_bit = writer.at;
        writer.skip(members.optionals as usize);
        for member in root {
            let is_present = !member.is_optional || self.schema.is_given(member, entries);
            if member.is_optional {
                writer.patch(presence_bit, is_present.into(), 1);
                presence_bit += 1;
            }
            if is_present {
                self.encode(writer, member.spec, member.ty, entries)?;
            }
        }
        if !additions.iter().any(|member| self.schema.is_given(member, entries)) {
            return Ok(());
        }
        writer.patch(extension_bit, 1, 1);
        writer.bits(additions.len() as u64 - 1, 7);
        let presence = writer.at;
        writer.skip(additions.len());
        for (index, member) in additions.iter().enumerate() {
            if self.schema.is_given(member, entries) {
                writer.patch(presence + index, 1, 1);
                self.put_open(writer, |writer| self.encode(writer, member.spec, member.ty, entries))?;
            }
        }
        Ok(())
    }

    fn put_choice(&self, writer: &mut Writer, members: &Members, entries: &mut Entries) -> Encoded {
        let missing =
            || entries.next_name().map_or(EncodeError::Missing(members.all[0].name()), EncodeError::Unexpected);
        let index = self.schema.chosen(&members.all, entries).ok_or_else(missing)?;
        let member = &members.all[index];
        self.put_index(writer, index as u64, members.root as u64, members.is_extensible);
        let mut inside = |writer: &mut Writer| self.encode(writer, member.spec, member.ty, entries);
        if index < members.root { inside(writer) } else { self.put_open(writer, inside) }
    }

    fn put_information_element(&self, writer: &mut Writer, members: &[Member], entries: &mut Entries) -> Encoded {
        let criticality = entries.take_if_next(CRITICALITY.name).map(|value| value.number(&CRITICALITY)).transpose()?;
        let member = entries.names().find_map(|name| members.iter().find(|member| member.name() == name));
        let member = member.ok_or(EncodeError::Missing(members.first().map_or(UNNAMED.name, Member::name)))?;
        writer.align();
        writer.bits(member.id.into(), 16);
        writer.bits(criticality.unwrap_or(member.criticality.into()), 2);
        self.put_open(writer, |writer| self.encode(writer, member.spec, member.ty, entries))
    }

    fn put_list(
        &self,
        writer: &mut Writer,
        size: Bounds,
        spec: Option<&'static Spec>,
        item: &Member,
        entries: &mut Entries,
    ) -> Encoded {
        let count = match spec {
            Some(spec) => entries.names().filter(|name| *name == spec.name).count(),
            None => {
                let members = self.schema.keyed(item.ty);
                let is_list = |member: &Member| matches!(self.schema.get(member.ty), Type::List(..));
                let times = |member: &Member| entries.names().filter(|name| *name == member.name()).count();
                members.iter().map(|member| if is_list(member) { times(member).min(1) } else { times(member) }).sum()
            }
        };
        let name = spec.unwrap_or(&UNNAMED).name;
        let error = || if count == 0 { EncodeError::Missing(name) } else { EncodeError::BadValue(name) };
        if !self.put_size(writer, size, count).ok_or_else(error)? {
            (count < FRAGMENT as usize).then(|| self.put_length(writer, count)).ok_or_else(error)?;
        }
        (0..count).try_for_each(|_| self.encode(writer, spec, item.ty, entries))
    }

    fn put_index(&self, writer: &mut Writer, index: u64, root: u64, is_extensible: bool) -> Option<()> {
        if self.put_extension_bit(writer, index < root, is_extensible)? {
            self.put_bounded(writer, index, root - 1);
        } else if index - root < 64 {
            writer.bits(index - root, 7);
        } else {
            writer.flag(true);
            self.put_unbounded(writer, index - root, width(index - root));
        }
        Some(())
    }

    fn put_integer(&self, writer: &mut Writer, bounds: Bounds, value: u64) -> Option<()> {
        let offset = value.wrapping_sub(bounds.low as u64);
        let is_root =
            self.put_extension_bit(writer, bounds.span.is_none_or(|span| offset <= span), bounds.is_extensible)?;
        match bounds.span {
            Some(span) if is_root => self.put_bounded(writer, offset, span),
            _ => self.put_unbounded(writer, value, signed_width(value)),
        }
        Some(())
    }

    fn put_string(&self, writer: &mut Writer, size: Bounds, bytes: &[u8], count: usize, unit: usize) -> Option<()> {
        if self.put_size(writer, size, count)? {
            if count * unit > if size.span == Some(0) { 16 } else { 0 } {
                self.put_padding(writer);
            }
            writer.leading_bits(bytes, count * unit);
        } else {
            self.put_unbounded_string(writer, bytes, count, unit);
        }
        Some(())
    }

    fn put_unbounded_string(&self, writer: &mut Writer, mut bytes: &[u8], mut count: usize, unit: usize) {
        while let blocks @ 1.. = (count / FRAGMENT as usize).min(4) {
            let piece;
            (piece, bytes) = bytes.split_at(blocks * FRAGMENT as usize * unit / 8);
            count -= blocks * FRAGMENT as usize;
            self.put_padding(writer);
            writer.bits(0xc0 | blocks as u64, 8);
            writer.octets(piece);
        }
        self.put_length(writer, count);
        writer.leading_bits(bytes, count * unit);
    }

    /// Writes a size if it is a bounded number, and says whether it was. `None` if it is not allowed.
    fn put_size(&self, writer: &mut Writer, size: Bounds, count: usize) -> Option<bool> {
        let offset =
            (count as u64).checked_sub(size.low as u64).filter(|offset| size.span.is_none_or(|span| *offset <= span));
        self.put_extension_bit(writer, offset.is_some(), size.is_extensible)?;
        Some(offset.zip(size.short_span()).map(|(offset, span)| self.put_bounded(writer, offset, span)).is_some())
    }

    /// Passes `is_root` on, or gives `None` for a value outside a root that cannot be extended.
    fn put_extension_bit(&self, writer: &mut Writer, is_root: bool, is_extensible: bool) -> Option<bool> {
        if is_extensible {
            writer.flag(!is_root);
        }
        (is_root || is_extensible).then_some(is_root)
    }

    fn put_length(&self, writer: &mut Writer, len: usize) {
        self.put_padding(writer);
        if len < 0x80 { writer.bits(len as u64, 8) } else { writer.bits(0x8000 | len as u64, 16) }
    }

    fn put_bounded(&self, writer: &mut Writer, value: u64, span: u64) {
        let mut len = width(span);
        if self.is_aligned && span >= 255 {
            let mut octets = len.div_ceil(8);
            if octets > 2 {
                let count_len = width((octets - 1).into());
                octets = width(value).div_ceil(8).max(1);
                writer.bits((octets - 1).into(), count_len);
            }
            len = octets * 8;
            writer.align();
        }
        writer.bits(value, len);
    }

    fn put_unbounded(&self, writer: &mut Writer, value: u64, len: u32) {
        let octets = len.div_ceil(8).max(1);
        self.put_length(writer, octets as usize);
        writer.bits(value, octets * 8);
    }

    fn put_padding(&self, writer: &mut Writer) {
        if self.is_aligned {
            writer.align();
        }
    }
}

/// How many bits a number needs in two's complement.
pub fn signed_width(value: u64) -> u32 {
    width(if (value as i64) < 0 { !value } else { value }) + 1
}
