//! Walks a layout over a tree of values.

use super::{Entry, Framing, INSTANCE, Item, Layout, Leaf, Length, Set, Variables, nas_length_bits};
use crate::protocols::reader::{EXTRA, UNKNOWN};
use crate::protocols::tree::{EncodeError, Encoded, Entries, Tree, Value, fits, pack_digits};
use crate::protocols::writer::Writer;
use crate::{Format, Privacy, Spec};

static PAYLOAD: Spec = Spec::new("payload", Format::Hex).privacy(Privacy::Identity);

pub fn encode(layout: Layout, tree: &Tree) -> Encoded<Vec<u8>> {
    let mut walker = Walker { writer: Writer::default(), variables: [0; _], selected: None };
    walker.writer.bytes.reserve(128);
    Entries::all(tree, |entries| walker.items(layout, entries).and_then(|()| walker.raw(&EXTRA, entries)))?;
    Ok(walker.writer.bytes)
}

struct Walker {
    writer: Writer,
    variables: Variables,
    selected: Option<&'static Entry>,
}

impl Walker {
    fn items(&mut self, items: Layout, entries: &mut Entries) -> Encoded {
        let mut may_end = false;
        for (index, item) in items.iter().enumerate() {
            may_end |= matches!(item, Item::MayEnd);
            if may_end
                && self.writer.at.is_multiple_of(8)
                && !entries.names().any(|name| mentions(&items[index..], name))
            {
                break;
            }
            self.item(item, entries)?;
        }
        Ok(())
    }

    fn item(&mut self, item: &Item, entries: &mut Entries) -> Encoded {
        match *item {
            Item::Field(leaf) => self.leaf(leaf, entries.take(leaf.spec.name))?,
            Item::Skip(len) => self.writer.skip(len as usize),
            Item::Group(spec, body) => match entries.take(spec.name) {
                Some(Value::Group(tree)) => Entries::all(tree, |entries| self.items(body, entries))?,
                Some(value) => self.writer.octets(&value.octets(spec, None)?),
                None => self.items(body, &mut Entries::new(&Tree::default()))?,
            },
            Item::Sized(length, body) => self.sized(length, entries, |walker, entries| walker.items(body, entries))?,
            Item::Inline(body) => self.items(body, entries)?,
            Item::If(condition, body) if condition.holds(&self.variables) => self.items(body, entries)?,
            Item::More(_, body) if entries.names().any(|name| mentions(body, name)) => self.items(body, entries)?,
            Item::If(..) | Item::More(..) | Item::MayEnd | Item::Word(..) => {}
            Item::Each(body) => {
                while let Some(name) = entries.next_name().filter(|name| mentions(body, name)) {
                    let before = entries.names().count();
                    self.items(body, entries)?;
                    if entries.names().count() == before {
                        return Err(EncodeError::Unexpected(name));
                    }
                }
            }
            Item::While(variable, body) => {
                while self.variables[variable] != 0 {
                    self.items(body, entries)?;
                }
            }
            Item::Times { variable, plus, body } => {
                (0..u32::from(self.variables[variable]) + plus).try_for_each(|_| self.items(body, entries))?;
            }
            Item::Peek(body) => {
                let start = self.writer.at;
                self.items(body, entries)?;
                self.writer.at = start;
            }
            Item::Elements(set) => self.elements(Set::of(set), entries)?,
            Item::MessageType(leaf, set) => {
                entries.take(leaf.spec.name);
                let unknown =
                    || entries.names().last().map_or(EncodeError::Missing(leaf.spec.name), EncodeError::Unexpected);
                let message = entries.names().find_map(|name| Set::of(set).with_name(name)).ok_or_else(unknown)?;
                self.selected = Some(message);
                self.leaf(leaf, Some(&Value::Number(message.id)))?;
            }
            Item::Body => self.selected.take().map_or(Ok(()), |message| self.item(&message.item, entries))?,
            Item::Nas => self.raw(&crate::protocols::nas::ROOT, entries)?,
            Item::Payload => self.raw(&PAYLOAD, entries)?,
        }
        Ok(())
    }

    fn raw(&mut self, spec: &Spec, entries: &mut Entries) -> Encoded {
        if let Some(value) = entries.take_if_next(spec.name) {
            let (bytes, len) = value.bits(spec, None)?;
            self.writer.leading_bits(&bytes, len);
        }
        Ok(())
    }

    fn leaf(&mut self, leaf: Leaf, value: Option<&Value>) -> Encoded {
        let (spec, bad) = (leaf.spec, EncodeError::BadValue(leaf.spec.name));
        match (spec.format, value) {
            (Format::Number | Format::Signed, _) => {
                let number = value.map_or(Ok(leaf.preset), |value| value.number(spec))?;
                let len = leaf.len.unwrap_or((u64::BITS - number.leading_zeros()).max(1).next_multiple_of(8));
                if spec.format == Format::Number && !fits(number, len) {
                    return Err(bad);
                }
                self.writer.bits(number, len);
                if let Some(variable) = leaf.variable {
                    self.variables[usize::from(variable)] = number as u16;
                }
            }
            (Format::Digits, Some(Value::Text(digits))) => {
                let filler = if leaf.preset >= 256 { 0 } else { 15 };
                let mut bytes = pack_digits(digits, leaf.preset as usize & 0xff, filler).ok_or(bad)?;
                bytes.resize(leaf.len.map_or(bytes.len(), |len| len as usize / 8), 0xff);
                self.writer.octets(&bytes);
            }
            (_, Some(value)) => {
                let size = leaf.len.map(|len| len as usize);
                let (bytes, len) = value.bits(spec, size)?;
                if size.is_some_and(|size| size != len) {
                    return Err(bad);
                }
                self.writer.leading_bits(&bytes, len);
            }
            (_, None) => self.writer.skip(leaf.len.unwrap_or(0) as usize),
        }
        Ok(())
    }

    /// Writes a length, and then what it counts.
    fn sized(
        &mut self,
        length: Length,
        entries: &mut Entries,
        inside: impl FnOnce(&mut Self, &mut Entries) -> Encoded,
    ) -> Encoded {
        let (at, name) = (self.writer.at, entries.next_name().unwrap_or_default());
        self.writer.skip(length.bits as usize);
        inside(self, entries)?;
        self.raw(&EXTRA, entries)?;
        let octets = ((self.writer.at - at) as u32 - length.bits).div_ceil(8).saturating_add_signed(length.outside);
        self.writer.skip((octets.next_multiple_of(length.unit) - octets) as usize * 8);
        let count = octets.div_ceil(length.unit).into();
        self.writer.patch(at, count, length.bits);
        if fits(count, length.bits) { Ok(()) } else { Err(EncodeError::BadValue(name)) }
    }

    fn elements(&mut self, set: &'static Set, entries: &mut Entries) -> Encoded {
        loop {
            let (start, instance) = (self.writer.at, entries.take_if_next(INSTANCE.name));
            match entries.next_name().map(|name| (name, set.with_name(name))) {
                Some((_, Some(entry))) => {
                    self.element(
                        set.framing,
                        entry,
                        instance.map_or(Ok(0), |value| value.number(&INSTANCE))?,
                        entries,
                    )?;
                }
                Some((name, None)) if name == UNKNOWN.name => self.raw(&UNKNOWN, entries)?,
                _ => return Ok(()),
            }
            if matches!(set.framing, Framing::Diameter | Framing::Sigtran) {
                self.writer.skip(start.wrapping_sub(self.writer.at) % 32);
            }
        }
    }

    fn element(&mut self, framing: Framing, entry: &Entry, instance: u64, entries: &mut Entries) -> Encoded {
        let (vendor, is_half_octet) = (entry.id >> 32, framing == Framing::Nas && entry.id < 16);
        let (id_bits, bits, outside) = match framing {
            _ if is_half_octet => (4, 0, 0),
            Framing::Nas => (8, nas_length_bits(entry.id), 0),
            Framing::Sccp => (8, 8, 0),
            Framing::Gtpv1 | Framing::Gtpv2 => (8, 16, 0),
            Framing::Pfcp => (16, 16, 0),
            Framing::Sigtran => (16, 16, 4),
            Framing::Diameter => (32, 24, 8),
        };
        self.writer.bits(entry.id, id_bits);
        if entry.is_fixed || is_half_octet {
            return self.item(&entry.item, entries);
        }
        if framing == Framing::Gtpv2 {
            // The instance comes between the length and what it counts.
            let mut value = Walker { writer: Writer::default(), ..*self };
            value.item(&entry.item, entries).and_then(|()| value.raw(&EXTRA, entries))?;
            self.writer.bits((value.writer.bytes.len() as u64) << 8 | instance & 15, 24);
            self.writer.octets(&value.writer.bytes);
            return Ok(());
        }
        if framing == Framing::Diameter {
            self.writer.bits(u64::from(vendor != 0) << 7 | u64::from(entry.is_mandatory) << 6, 8);
        }
        self.sized(Length { bits, unit: 1, outside }, entries, |walker, entries| {
            if vendor != 0 {
                walker.writer.bits(vendor, 32);
            }
            walker.item(&entry.item, entries)
        })
    }
}

/// Whether any of these items takes an entry of this name.
fn mentions(items: Layout, name: &str) -> bool {
    items.iter().any(|item| match *item {
        Item::Field(Leaf { spec, .. }) | Item::Group(spec, _) | Item::MessageType(Leaf { spec, .. }, _) => {
            spec.name == name
        }
        Item::Inline(body)
        | Item::Sized(_, body)
        | Item::If(_, body)
        | Item::Each(body)
        | Item::Times { body, .. }
        | Item::While(_, body)
        | Item::More(_, body)
        | Item::Peek(body) => mentions(body, name),
        Item::Elements(set) => Set::of(set).with_name(name).is_some(),
        Item::Payload => name == PAYLOAD.name,
        Item::Skip(_) | Item::Word(..) | Item::MayEnd | Item::Body | Item::Nas => false,
    })
}
