//! A decoded message: its bytes, its fields, and the way back from both to the frames.

use std::borrow::Cow;
use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::protocols::Protocol;
use crate::{Field, Format, Key, Spec};

/// From bit `at` of a message's bytes up to the next span, the bits came from this place in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub at: u32,
    pub frame: u64,
    pub frame_bit: u32,
}

/// A bit range in a captured frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub frame: u64,
    pub bit_offset: u32,
    pub bit_len: u32,
}

/// One transport payload with every layer inside it. It is cleared and reused, so decoding does not allocate.
#[derive(Clone, Debug)]
pub struct Message {
    pub protocol: Protocol,
    /// As the standard spells it: `UplinkNASTransport`, `updateLocation`, `Create Session Request`.
    pub name: &'static str,
    /// The payload, followed by any copies that were joined, realigned or deciphered.
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    pub fields: Vec<Field>,
    /// Why part of the message could not be decoded. The fields that were good are kept.
    pub damage: Option<&'static str>,
    /// Extensions and information elements that the tables do not have.
    pub unknown_parts: u32,
    /// False only if no field is an `oddity`, which spares a search.
    pub may_be_odd: bool,
    open_group: u32,
}

impl Default for Message {
    fn default() -> Self {
        Self {
            protocol: Protocol::Ngap,
            name: "",
            bytes: Vec::new(),
            spans: Vec::new(),
            fields: Vec::new(),
            damage: None,
            unknown_parts: 0,
            may_be_odd: false,
            open_group: Field::TOP,
        }
    }
}

impl Message {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.fields.clear();
        (self.name, self.damage, self.unknown_parts) = ("", None, 0);
        (self.may_be_odd, self.open_group) = (false, Field::TOP);
    }

    /// Appends bytes that lie at byte `offset` of `frame`.
    pub fn append(&mut self, bytes: &[u8], frame: u64, offset: usize) {
        self.spans.push(Span { at: self.bytes.len() as u32 * 8, frame, frame_bit: offset as u32 * 8 });
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends `bytes`, which stand bit for bit for this message's own from bit `origin`. Returns where they lie.
    pub fn append_derived(&mut self, bytes: &[u8], origin: u32) -> Range<usize> {
        let (start, end) = (self.bytes.len(), origin + bytes.len() as u32 * 8);
        for index in self.span_index(origin)..self.spans.len() {
            let span = self.spans[index];
            if span.at >= end {
                break;
            }
            let from = span.at.max(origin);
            let (at, frame_bit) = (start as u32 * 8 + (from - origin), span.frame_bit + (from - span.at));
            self.spans.push(Span { at, frame: span.frame, frame_bit });
        }
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len()
    }

    #[inline]
    pub fn push(&mut self, spec: &'static Spec, offset: u32, len: u32, value: u64) {
        self.fields.push(Field { spec, value, offset, len, parent: self.open_group, holds: 0 });
    }

    /// Like [`push`](Self::push) for each, with one check for room.
    #[inline(always)]
    pub(crate) fn push_all(&mut self, fields: impl Iterator<Item = (&'static Spec, u32, u32, u64)>) {
        let parent = self.open_group;
        self.fields.extend(fields.map(|(spec, offset, len, value)| Field {
            spec,
            value,
            offset,
            len,
            parent,
            holds: 0,
        }));
    }

    /// Starts a group at bit `offset`. It holds every field pushed until the matching [`close`](Self::close).
    #[inline]
    pub fn open(&mut self, spec: &'static Spec, offset: u32) {
        self.push(spec, offset, 0, 0);
        self.open_group = self.fields.len() as u32 - 1;
    }

    #[inline]
    pub fn close(&mut self, end: u32) {
        let after = self.fields.len() as u32;
        if let Some(group) = self.fields.get_mut(self.open_group as usize) {
            group.holds = after - self.open_group - 1;
            group.len = end.saturating_sub(group.offset);
            self.open_group = group.parent;
        }
    }

    #[inline]
    pub fn node(&self, index: usize) -> Node<'_> {
        Node { message: self, index }
    }

    /// Every field and group, in order.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.fields.len()).map(|index| self.node(index))
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<Node<'_>> {
        self.fields.iter().position(|field| field.spec.key == key).map(|index| self.node(index))
    }

    /// Where a bit range lies in the capture. One that runs over several frames is cut at the end of the first.
    #[inline]
    pub fn place(&self, offset: u32, len: u32) -> Place {
        if let [Span { at: 0, frame, frame_bit }] = self.spans[..] {
            return Place { frame, bit_offset: frame_bit + offset, bit_len: len };
        }
        let index = self.span_index(offset);
        let Some(span) = self.spans.get(index) else { return Place { frame: 0, bit_offset: offset, bit_len: len } };
        let room = self.spans.get(index + 1).map_or(len, |next| next.at - offset);
        Place { frame: span.frame, bit_offset: span.frame_bit + (offset - span.at), bit_len: len.min(room) }
    }

    /// The bits of a range, moved to start on a byte and padded with zeros.
    #[inline]
    pub fn bits(&self, offset: u32, len: u32) -> Cow<'_, [u8]> {
        if (offset | len).is_multiple_of(8) {
            return self
                .bytes
                .get(offset as usize / 8..(offset as usize + len as usize) / 8)
                .unwrap_or_default()
                .into();
        }
        self.moved_bits(offset, len).into()
    }

    fn moved_bits(&self, offset: u32, len: u32) -> Vec<u8> {
        let (first, shift, size) = (offset as usize / 8, offset % 8, len.div_ceil(8) as usize);
        let byte = |at: usize| u16::from(self.bytes.get(at).copied().unwrap_or(0));
        let mut moved: Vec<u8> =
            (first..first + size).map(|at| ((byte(at) << 8 | byte(at + 1)) >> (8 - shift)) as u8).collect();
        if let Some(last) = moved.last_mut() {
            *last &= 0xff << (size as u32 * 8 - len);
        }
        moved
    }

    fn span_index(&self, bit: u32) -> usize {
        self.spans.partition_point(|span| span.at <= bit).saturating_sub(1)
    }
}

/// A field or group seen within its message.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub message: &'a Message,
    pub index: usize,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn field(self) -> &'a Field {
        &self.message.fields[self.index]
    }

    #[inline]
    pub fn spec(self) -> &'static Spec {
        self.field().spec
    }

    #[inline]
    pub fn number(self) -> u64 {
        self.field().value
    }

    #[inline]
    pub fn bytes(self) -> Cow<'a, [u8]> {
        self.message.bits(self.field().offset, self.field().len)
    }

    #[inline]
    pub fn place(self) -> Place {
        self.message.place(self.field().offset, self.field().len)
    }

    #[inline]
    pub fn parent(self) -> Option<Self> {
        (self.field().parent != Field::TOP).then(|| self.message.node(self.field().parent as usize))
    }

    /// The indexes of everything inside this group.
    #[inline]
    pub fn inside(self) -> Range<usize> {
        self.index + 1..self.index + 1 + self.field().holds as usize
    }

    #[inline]
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.inside().map(move |index| self.message.node(index))
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> {
        let end = self.inside().end;
        let within = move |index| (index < end).then(|| self.message.node(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.inside().end))
    }

    #[inline]
    pub fn child(self, key: Key) -> Option<Self> {
        let (fields, inside) = (&self.message.fields[..self.inside().end], self.inside());
        let mut index = inside.start;
        while fields.get(index)?.spec.key != key {
            index += 1 + fields[index].holds as usize;
        }
        Some(self.message.node(index))
    }

    /// The first field of this name at any depth inside this group.
    #[inline]
    pub fn find(self, key: Key) -> Option<Self> {
        let at = self.message.fields[self.inside()].iter().position(|field| field.spec.key == key)?;
        Some(self.message.node(self.index + 1 + at))
    }

    pub fn path(self) -> String {
        let mut path = String::new();
        self.write_path(&mut path);
        path
    }

    pub fn write_path(self, path: &mut String) {
        if let Some(parent) = self.parent().filter(|_| self.spec().format != Format::Root) {
            parent.write_path(path);
            path.push('.');
        }
        path.push_str(self.spec().name);
    }

    /// The digits of a [`Format::Digits`] field.
    pub fn digits(self) -> impl Iterator<Item = u8> + 'a {
        let (bytes, layout) = (self.bytes(), self.number() as usize);
        let nibbles = layout & 0xff..(bytes.len() * 2).saturating_sub(layout >> 8);
        nibbles.map(move |at| bytes[at / 2] >> (at % 2 * 4) & 15).filter(|&digit| digit != 15)
    }

    /// The value as `decode` spells it, whatever its privacy.
    pub fn text(self) -> String {
        let mut text = String::new();
        self.write_text(&mut text);
        text
    }

    pub fn write_text(self, text: &mut String) {
        match (self.spec().format, &*self.bytes()) {
            (Format::Number, _) => _ = write!(text, "{}", self.number()),
            (Format::Signed, _) => _ = write!(text, "{}", self.number() as i64),
            (Format::Text, bytes) => text.push_str(&String::from_utf8_lossy(bytes)),
            (Format::Labels, mut rest) => {
                while let Some((&len, after)) = rest.split_first() {
                    let label;
                    (label, rest) = after.split_at(after.len().min(len.into()));
                    text.push_str(&String::from_utf8_lossy(label));
                    text.extend((!rest.is_empty()).then_some('.'));
                }
            }
            _ if let Some(short) = self.short_digits(&mut [0; _]) => text.push_str(short),
            (Format::Digits, _) => text.extend(self.digits().map(hex_digit).map(char::from)),
            (Format::Ip, &[a, b, c, d]) => _ = write!(text, "{}", Ipv4Addr::new(a, b, c, d)),
            (Format::Ip, bytes) if let Ok(octets) = <[u8; 16]>::try_from(bytes) => {
                _ = write!(text, "{}", Ipv6Addr::from(octets));
            }
            (_, bytes) => text.extend(bytes.iter().flat_map(|&byte| [byte >> 4, byte]).map(hex_digit).map(char::from)),
        }
    }

    /// The text of a PLMN, or of digits as long as a number or an identity can be, with no allocation.
    #[inline]
    pub fn short_digits(self, room: &mut [u8; 24]) -> Option<&str> {
        let (format, layout) = (self.spec().format, self.number() as usize);
        let range = match (format, &*self.bytes()) {
            (Format::Digits, bytes) if bytes.len() <= room.len() / 2 => {
                for (pair, &byte) in room.as_chunks_mut().0.iter_mut().zip(bytes) {
                    *pair = [hex_digit(byte), hex_digit(byte >> 4)];
                }
                layout & 0xff..(bytes.len() * 2).saturating_sub(layout >> 8)
            }
            (Format::Plmn | Format::PlmnInOrder, &[a, b, c]) => {
                let mnc = if format == Format::Plmn { [c, c >> 4, b >> 4] } else { [b >> 4, c, c >> 4] };
                room[..4].copy_from_slice(&[hex_digit(a), hex_digit(a >> 4), hex_digit(b), b'-']);
                room[4..7].copy_from_slice(&mnc.map(hex_digit));
                4..7
            }
            _ => return None,
        };
        let mut len = if format == Format::Digits { 0 } else { range.start };
        for at in range {
            room[len] = room[at];
            len += usize::from(room[at] != b'f');
        }
        str::from_utf8(&room[..len]).ok()
    }
}

#[inline]
fn hex_digit(nibble: u8) -> u8 {
    b"0123456789abcdef"[usize::from(nibble & 15)]
}
