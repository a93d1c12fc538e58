//! Walks a layout over a message's bits.

use std::ops::Range;

use super::{Entry, Framing, INSTANCE, Item, Layout, Leaf, NO_VARIABLE, Part, Set, Variables, nas_length_bits};
use crate::Format;
use crate::protocols::nas;
use crate::protocols::reader::{Damage, Decoded, EXTRA, Oddity, Reader};

/// Returns where the layout's `payload` lies, if it has one.
pub fn decode(reader: &mut Reader, layout: Layout) -> Decoded<Option<Range<u32>>> {
    let mut walker = Walker { variables: [0; _], selected: None, payload: None };
    walker.items(reader, layout)?;
    Ok(walker.payload)
}

struct Walker {
    variables: Variables,
    selected: Option<&'static Entry>,
    payload: Option<Range<u32>>,
}

impl Walker {
    fn items(&mut self, reader: &mut Reader, items: Layout) -> Decoded {
        let (mut may_end, mut items) = (false, items.iter());
        while let Some(item) = items.next() {
            match item {
                Item::MayEnd => may_end = true,
                _ if may_end && reader.left() == 0 => break,
                Item::Word(len, parts) => {
                    if let Ok(word) = reader.bits(*len) {
                        self.split(reader, word << (64 - len), reader.at() - len, parts);
                        items.nth(parts.len() - 1);
                    }
                }
                Item::If(condition, body) => {
                    if condition.holds(&self.variables) {
                        self.items(reader, body)?;
                    }
                }
                _ => self.item(reader, item)?,
            }
        }
        Ok(())
    }

    /// Records the fields in the leading bits of `word`, which was read at `at`.
    #[inline(always)]
    fn split(&mut self, reader: &mut Reader, word: u64, at: u32, parts: &[Part]) {
        let variables = &mut self.variables;
        reader.message.push_all(parts.iter().map(move |&Part { spec, offset, len, variable }| {
            let value = word << offset >> (64 - len);
            variables[usize::from(variable & NO_VARIABLE)] = value as u16;
            (spec, at + offset, len, value)
        }));
    }

    /// Fields and groups are most of all items, and are kept clear of the cost of a call.
    #[inline(always)]
    fn item(&mut self, reader: &mut Reader, item: &Item) -> Decoded {
        match *item {
            Item::Field(ref leaf) => self.leaf(reader, leaf).map(drop),
            Item::Group(spec, body) => reader.group(spec, |reader| self.items(reader, body)),
            _ => self.other_item(reader, item),
        }
    }

    #[inline(never)]
    fn other_item(&mut self, reader: &mut Reader, item: &Item) -> Decoded {
        match *item {
            Item::Skip(len) => _ = reader.skip(len)?,
            Item::Sized(length, body) => {
                let octets =
                    (reader.bits(length.bits)? * u64::from(length.unit)).checked_sub_signed(length.outside.into());
                let len = u32::try_from(octets.ok_or(Damage::BadLength)? * 8).unwrap_or(u32::MAX);
                reader.part(len, |reader| self.items(reader, body).map(|()| extra(reader)))?;
            }
            Item::Inline(body) => self.items(reader, body)?,
            Item::More(len, body) if reader.left() >= len => self.items(reader, body)?,
            Item::Each(body) => {
                while reader.left() > 0 {
                    self.repeat(reader, body)?;
                }
            }
            Item::While(variable, body) => {
                while self.variables[variable] != 0 {
                    self.repeat(reader, body)?;
                }
            }
            Item::Times { variable, plus, body } => {
                (0..u32::from(self.variables[variable]) + plus).try_for_each(|_| self.repeat(reader, body))?;
            }
            Item::Peek(body) => {
                reader.peek(8)?;
                reader.visit(reader.rest(), |reader| self.items(reader, body));
            }
            Item::Elements(set) => self.elements(reader, Set::of(set))?,
            Item::MessageType(ref leaf, set) => {
                let set = Set::of(set);
                // Every Diameter message has the same form, so an unknown command can be read too.
                let unknown = || set.with_id(0).filter(|_| set.framing == Framing::Diameter);
                self.selected = set.with_id(self.leaf(reader, leaf)?).or_else(unknown);
            }
            Item::Body => {
                let message = self.selected.take().ok_or(Damage::UnknownMessage)?;
                if reader.message.name.is_empty() {
                    reader.message.name = message.title;
                }
                self.item(reader, &message.item)?;
            }
            Item::Nas => nas::decode(reader)?,
            Item::Payload => self.payload = Some(reader.skip_rest()),
            // The callers have dealt with the rest.
            Item::More(..) | Item::Field(_) | Item::Group(..) | Item::Word(..) | Item::If(..) | Item::MayEnd => {}
        }
        Ok(())
    }

    fn repeat(&mut self, reader: &mut Reader, body: Layout) -> Decoded {
        reader.check_room()?;
        self.items(reader, body)
    }

    #[inline(always)]
    fn leaf(&mut self, reader: &mut Reader, leaf: &Leaf) -> Decoded<u64> {
        let (at, len) = (reader.at(), leaf.len.unwrap_or(reader.left()));
        let format = leaf.spec.format;
        if matches!(format, Format::Number | Format::Signed) && !(1..=64).contains(&len) {
            return Err(Damage::BadLength);
        }
        reader.skip(len)?;
        let value = match format {
            Format::Digits => leaf.preset,
            _ if len > 64 => 0,
            Format::Signed => ((reader.value_at(at, len) << (64 - len)) as i64 >> (64 - len)) as u64,
            _ => reader.value_at(at, len),
        };
        reader.message.push(leaf.spec, at, len, value);
        self.variables[usize::from(leaf.variable.unwrap_or(NO_VARIABLE))] = value as u16;
        Ok(value)
    }

    #[inline(never)]
    fn elements(&mut self, reader: &mut Reader, set: &'static Set) -> Decoded {
        let mut previous = 0;
        while reader.left() > 0 {
            reader.check_room()?;
            let start = reader.at();
            let (id, entry, len) = header(reader, set)?;
            if set.framing == Framing::Gtpv1 && id < std::mem::replace(&mut previous, id) {
                reader.oddity(Oddity::OutOfOrder, start..start + 8);
            }
            let header = start..reader.at();
            match (entry, len) {
                (Some(entry), None) => self.item(reader, &entry.item)?,
                (Some(entry), Some(len)) => {
                    let result = reader.part(len, |reader| self.item(reader, &entry.item).map(|()| extra(reader)));
                    if result != Ok(true) && matches!(set.framing, Framing::Gtpv1 | Framing::Gtpv2) {
                        reader.oddity(Oddity::WrongLength, header.clone());
                    }
                    result?;
                }
                (None, len) => {
                    let value = reader.skip(len.ok_or(Damage::BadTag)?)?;
                    reader.unknown(start..value.end);
                }
            }
            if matches!(set.framing, Framing::Diameter | Framing::Sigtran) {
                reader.skip((start.wrapping_sub(reader.at()) % 32).min(reader.left()))?;
            }
        }
        Ok(())
    }
}

fn extra(reader: &mut Reader) {
    if reader.left() > 0 {
        reader.field_of_rest(&EXTRA);
    }
}

/// An element's id, its entry, and the length of its value in bits if one is sent.
#[inline]
fn header(reader: &mut Reader, set: &'static Set) -> Decoded<(u64, Option<&'static Entry>, Option<u32>)> {
    let without = |len: u64, header: u64| len.checked_sub(header).ok_or(Damage::BadLength);
    let (id, octets) = match set.framing {
        Framing::Nas if reader.peek(1)? == 1 => {
            let id = reader.bits(4)?;
            let entry = set.with_id(id);
            return Ok((id, entry, entry.is_none().then_some(4)));
        }
        Framing::Nas | Framing::Gtpv1 | Framing::Sccp => {
            let id = reader.bits(8)?;
            // In NAS the ids below 16 are those of half an octet.
            let entry = set.with_id(id).filter(|_| set.framing != Framing::Nas || id >= 16);
            let bits = match set.framing {
                _ if entry.is_some_and(|entry| entry.is_fixed) => return Ok((id, entry, None)),
                Framing::Gtpv1 if id < 128 => return Ok((id, None, None)),
                Framing::Gtpv1 => 16,
                Framing::Nas => nas_length_bits(id),
                _ => 8,
            };
            return Ok((id, entry, Some(reader.bits(bits)? as u32 * 8)));
        }
        Framing::Gtpv2 => {
            let word = reader.bits(32)?;
            if word & 15 != 0 {
                reader.record(&INSTANCE, reader.at() - 4..reader.at());
            }
            (word >> 24, word >> 8 & 0xffff)
        }
        Framing::Pfcp => (reader.bits(16)?, reader.bits(16)?),
        Framing::Sigtran => (reader.bits(16)?, without(reader.bits(16)?, 4)?),
        Framing::Diameter => {
            let (code, word) = (reader.bits(32)?, reader.bits(32)?);
            let (vendor, header) = if word >> 31 == 1 { (reader.bits(32)?, 12) } else { (0, 8) };
            (vendor << 32 | code, without(word & 0xff_ffff, header)?)
        }
    };
    Ok((id, set.with_id(id), Some(octets as u32 * 8)))
}
