//! Decodes the packed encoding rules (X.691), aligned and unaligned.

use std::ops::Range;

use super::{Bounds, Content, Member, Members, Schema, Type, UNNAMED};
use crate::protocols::layout;
use crate::protocols::reader::{CONTENTS, Damage, Decoded, Reader};
use crate::{Format, Spec};

/// Longer values are sent in pieces of up to four times this many items.
pub const FRAGMENT: u32 = 1 << 14;

/// Inside a message, this is shown only before an IE whose criticality is not the standard's.
pub static CRITICALITY: Spec =
    Spec::new("criticality", Format::Number).labels(&[(0, "reject"), (1, "ignore"), (2, "notify")]);

#[derive(Clone, Copy)]
pub struct Per {
    pub schema: &'static Schema,
    pub is_aligned: bool,
}

/// How many bits a number from zero to `span` needs.
#[inline]
pub fn width(span: u64) -> u32 {
    u64::BITS - span.leading_zeros()
}

impl Per {
    /// Kept small enough to be part of each caller, where its branch is the easier to predict.
    #[inline(always)]
    pub fn decode(&self, reader: &mut Reader, spec: Option<&'static Spec>, ty: usize) -> Decoded {
        let leaf = spec.unwrap_or(&UNNAMED);
        match self.schema.get(ty) {
            Type::Sequence(members) => self.sequence(reader, spec, members),
            Type::Choice(members) => self.choice(reader, spec, members),
            Type::Keyed(members) => self.information_element(reader, spec, members),
            Type::List(size, item) => self.list(reader, size, spec, item.ty),
            Type::Integer(bounds) => self.integer(reader, leaf, bounds),
            Type::Bits(size) => self.plain_string(reader, leaf, size, 1),
            Type::Octets(size, Content::Plain) => self.plain_string(reader, leaf, size, 8),
            other => self.other(reader, spec, other),
        }
    }

    #[inline(never)]
    fn plain_string(&self, reader: &mut Reader, spec: &'static Spec, size: &Bounds, unit: u32) -> Decoded {
        self.string(reader, *size, unit).map(|range| _ = reader.record(spec, range))
    }

    #[inline(never)]
    fn other(&self, reader: &mut Reader, spec: Option<&'static Spec>, ty: &Type) -> Decoded {
        let leaf = spec.unwrap_or(&UNNAMED);
        match ty {
            Type::Null => reader.message.push(leaf, reader.at(), 0, 1),
            Type::Boolean => _ = reader.field(leaf, 1)?,
            Type::Enumerated { root, is_extensible } => {
                let start = reader.at();
                let is_extension = *is_extensible && reader.flag()?;
                let value = if is_extension { root + self.small(reader)? } else { self.bounded(reader, root - 1)?.0 };
                reader.message.push(leaf, start, reader.at() - start, value);
            }
            Type::Octets(_, Content::Holds(inner)) => self.open(reader, |reader| self.decode(reader, spec, *inner))?,
            Type::Octets(size, content) => {
                let range = self.string(reader, *size, 8)?;
                self.content(reader, leaf, *content, range);
            }
            Type::Oid => self.open(reader, |reader| reader.field(leaf, reader.left()).map(drop))?,
            _ => reader.field_of_rest(leaf),
        }
        Ok(())
    }

    /// An open type: a length, and a value that fills that many octets.
    #[inline]
    pub fn open(&self, reader: &mut Reader, inside: impl FnOnce(&mut Reader) -> Decoded) -> Decoded {
        match self.length(reader)? {
            (len, false) => _ = reader.part(len * 8, inside)?,
            (len, true) => {
                let joined = self.fragments(reader, len, 8)?;
                reader.visit(joined, inside);
            }
        }
        Ok(())
    }

    #[cold]
    pub fn skip_unknown(&self, reader: &mut Reader) -> Decoded {
        self.open(reader, |reader| {
            reader.unknown(reader.rest());
            Ok(())
        })
    }

    #[inline(never)]
    fn content(&self, reader: &mut Reader, spec: &'static Spec, content: Content, range: Range<u32>) {
        let inside = |reader: &mut Reader| match content {
            Content::Layout(items) => layout::decode(reader, items).map(drop),
            Content::Nested(nested) => nested.decode(reader),
            Content::Guess(ty) if reader.attempt(|reader| self.filling(reader, ty)) => Ok(()),
            _ => reader.field(&CONTENTS, reader.left()).map(drop),
        };
        reader.visit(range, |reader| reader.group(spec, inside));
    }

    /// A value that must reach the last octet.
    pub fn filling(&self, reader: &mut Reader, ty: usize) -> Decoded {
        self.decode(reader, None, ty)?;
        if reader.left() < 8 { Ok(()) } else { Err(Damage::BadLength) }
    }

    #[inline(never)]
    fn sequence(&self, reader: &mut Reader, spec: Option<&'static Spec>, members: &Members) -> Decoded {
        reader.maybe_group(spec, |reader| {
            let is_extended = members.is_extensible && reader.flag()?;
            let mut presence = reader.skip(members.optionals)?;
            for member in &members.all[..members.root] {
                match if member.is_optional { presence.next() } else { None } {
                    Some(bit) if reader.value_at(bit, 1) == 0 => {}
                    Some(bit) => self.selected(reader, member, bit..bit + 1)?,
                    None => self.decode(reader, member.spec, member.ty)?,
                }
            }
            if is_extended { self.additions(reader, &members.all[members.root..]) } else { Ok(()) }
        })
    }

    #[inline(never)]
    fn additions(&self, reader: &mut Reader, known: &[Member]) -> Decoded {
        let count = if reader.flag()? { self.length(reader)?.0 } else { reader.bits(6)? as u32 + 1 };
        for (index, bit) in reader.skip(count)?.enumerate() {
            match known.get(index) {
                _ if reader.value_at(bit, 1) == 0 => {}
                Some(member) => self.open(reader, |reader| self.selected(reader, member, bit..bit + 1))?,
                None => self.skip_unknown(reader)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn choice(&self, reader: &mut Reader, spec: Option<&'static Spec>, members: &Members) -> Decoded {
        reader.maybe_group(spec, |reader| {
            let start = reader.at();
            if !(members.is_extensible && reader.flag()?) {
                let (index, _) = self.bounded(reader, members.root as u64 - 1)?;
                let member = members.all[..members.root].get(index as usize).ok_or(Damage::BadValue)?;
                return self.selected(reader, member, start..reader.at());
            }
            let (index, selector) = (self.small(reader)?, start..reader.at());
            match members.all[members.root..].get(index as usize) {
                Some(member) => self.open(reader, |reader| self.selected(reader, member, selector)),
                None => self.skip_unknown(reader),
            }
        })
    }

    /// A value that takes no bits says all it has to say by being there, so its field lies on the bits that say so.
    #[inline(always)]
    fn selected(&self, reader: &mut Reader, member: &Member, selector: Range<u32>) -> Decoded {
        let index = reader.message.fields.len();
        self.decode(reader, member.spec, member.ty)?;
        if let [field] = &mut reader.message.fields[index..]
            && field.len == 0
            && field.spec.format == Format::Number
        {
            (field.offset, field.len) = (selector.start, selector.end - selector.start);
        }
        Ok(())
    }

    #[inline(never)]
    fn information_element(&self, reader: &mut Reader, spec: Option<&'static Spec>, members: &[Member]) -> Decoded {
        reader.maybe_group(spec, |reader| {
            reader.align();
            let header = reader.bits(24)? as u32;
            let Some(member) = members.iter().find(|member| member.id == header >> 8) else {
                return self.skip_unknown(reader);
            };
            if header as u8 >> 6 != member.criticality {
                reader.record(&CRITICALITY, reader.at() - 8..reader.at() - 6);
            }
            self.open(reader, |reader| self.decode(reader, member.spec, member.ty))
        })
    }

    #[inline(never)]
    fn list(&self, reader: &mut Reader, &size: &Bounds, spec: Option<&'static Spec>, item: usize) -> Decoded {
        let (mut count, mut has_more) = match self.root_span(reader, size)? {
            Some(span) => (self.size(reader, size, span)?, false),
            None => self.length(reader)?,
        };
        loop {
            for _ in 0..count {
                reader.check_room()?;
                self.decode(reader, spec, item)?;
            }
            if !has_more {
                return Ok(());
            }
            (count, has_more) = self.length(reader)?;
        }
    }

    #[inline(never)]
    fn integer(&self, reader: &mut Reader, spec: &'static Spec, bounds: &Bounds) -> Decoded {
        let is_extension = bounds.is_extensible && reader.flag()?;
        let (value, len) = match bounds.span {
            Some(span) if !is_extension => {
                let (offset, len) = self.bounded(reader, span)?;
                (offset.wrapping_add_signed(bounds.low), len)
            }
            _ => {
                let (value, len) = self.unbounded(reader)?;
                (((value << (64 - len)) as i64 >> (64 - len)) as u64, len)
            }
        };
        reader.message.push(spec, reader.at() - len, len, value);
        Ok(())
    }

    /// Passes a string of `unit`-bit items and returns where it lies.
    #[inline(always)]
    fn string(&self, reader: &mut Reader, size: Bounds, unit: u32) -> Decoded<Range<u32>> {
        let Some(span) = self.root_span(reader, size)? else {
            let (count, has_more) = self.length(reader)?;
            return if has_more { self.fragments(reader, count, unit) } else { reader.skip(count * unit) };
        };
        let len = self.size(reader, size, span)? * unit;
        if len > if span == 0 { 16 } else { 0 } {
            self.align(reader);
        }
        reader.skip(len)
    }

    #[cold]
    fn fragments(&self, reader: &mut Reader, first: u32, unit: u32) -> Decoded<Range<u32>> {
        let (mut pieces, mut has_more) = (vec![reader.skip(first * unit)?], true);
        while has_more {
            let count;
            (count, has_more) = self.length(reader)?;
            pieces.push(reader.skip(count * unit)?);
        }
        Ok(reader.join(&pieces))
    }

    /// The span of a size that is written as a bounded number.
    #[inline(always)]
    fn root_span(&self, reader: &mut Reader, size: Bounds) -> Decoded<Option<u64>> {
        Ok(if size.is_extensible && reader.flag()? { None } else { size.short_span() })
    }

    #[inline(always)]
    fn size(&self, reader: &mut Reader, size: Bounds, span: u64) -> Decoded<u32> {
        Ok(size.low as u32 + self.bounded(reader, span)?.0 as u32)
    }

    /// A length with no upper bound, and whether another follows its items.
    #[inline(always)]
    fn length(&self, reader: &mut Reader) -> Decoded<(u32, bool)> {
        self.align(reader);
        match reader.bits(8)? as u32 {
            short @ ..0x80 => Ok((short, false)),
            high @ 0x80..=0xbf => Ok(((high & 0x3f) << 8 | reader.bits(8)? as u32, false)),
            blocks @ 0xc1..=0xc4 => Ok(((blocks & 7) * FRAGMENT, true)),
            _ => Err(Damage::BadLength),
        }
    }

    /// A number from zero to `span`, and how many bits it took. Bits that spell a higher one are still shown.
    #[inline(always)]
    fn bounded(&self, reader: &mut Reader, span: u64) -> Decoded<(u64, u32)> {
        let mut len = width(span);
        if self.is_aligned && span >= 255 {
            len = match len.div_ceil(8) {
                octets @ ..=2 => octets * 8,
                octets => (reader.bits(width((octets - 1).into()))? as u32 + 1) * 8,
            };
            reader.align();
        }
        Ok((reader.bits(len)?, len))
    }

    fn unbounded(&self, reader: &mut Reader) -> Decoded<(u64, u32)> {
        match self.length(reader)? {
            (octets @ 1..=8, _) => Ok((reader.bits(octets * 8)?, octets * 8)),
            _ => Err(Damage::BadLength),
        }
    }

    /// X.691's "normally small" number.
    fn small(&self, reader: &mut Reader) -> Decoded<u64> {
        if reader.flag()? { Ok(self.unbounded(reader)?.0.min(u32::MAX.into())) } else { reader.bits(6) }
    }

    #[inline]
    fn align(&self, reader: &mut Reader) {
        if self.is_aligned {
            reader.align();
        }
    }
}
