//! Decodes the basic encoding rules (X.690), and reports the liberties that a sender took with them.

use std::ops::Range;

use super::{Content, MAP, Member, Schema, Type, UNNAMED};
use crate::Spec;
use crate::protocols::layout;
use crate::protocols::reader::{Damage, Decoded, Oddity, Reader};

/// Finding where an indefinite length ends means reading all inside it, so this bounds the work as well.
const MAX_INDEFINITE_DEPTH: u32 = 32;

const INDEFINITE: u32 = u32::MAX;

/// An element's tag and length. Sizes are in octets.
#[derive(Clone, Copy)]
pub struct Header {
    pub tag: u32,
    first_octet: u32,
    tag_size: u32,
    length_size: u32,
    /// Or [`INDEFINITE`].
    len: u32,
}

impl Header {
    #[inline(always)]
    pub fn parse(bytes: &[u8]) -> Decoded<Self> {
        match *bytes {
            [first, len @ ..0x80, ..] if first & 0x1f != 0x1f => Ok(Self {
                tag: u32::from(first >> 6) << 30 | u32::from(first & 0x1f),
                first_octet: first.into(),
                tag_size: 1,
                length_size: 1,
                len: len.into(),
            }),
            _ => {
                // Taken apart, or both arms would return through memory, which stalls on the next load.
                let Self { tag, first_octet, tag_size, length_size, len } = Self::parse_long(bytes)?;
                Ok(Self { tag, first_octet, tag_size, length_size, len })
            }
        }
    }

    #[inline(never)]
    fn parse_long(bytes: &[u8]) -> Decoded<Self> {
        let octet = |at: u32| bytes.get(at as usize).map(|&octet| u32::from(octet)).ok_or(Damage::Truncated);
        let first = octet(0)?;
        let (mut number, mut tag_size) = (first & 0x1f, 1);
        if number == 0x1f {
            number = 0;
            while tag_size == 1 || octet(tag_size - 1)? >= 0x80 {
                number = (number < 1 << 23).then_some(number << 7).ok_or(Damage::BadTag)? | octet(tag_size)? & 0x7f;
                tag_size += 1;
            }
        }
        let is_constructed = first & 0x20 != 0;
        let (len, length_size) = match octet(tag_size)? {
            len @ ..0x80 => (Some(len), 1),
            0x80 if is_constructed => (None, 1),
            0x80 => return Err(Damage::BadLength),
            count => {
                let digit = |len: u32, at| {
                    if len < 1 << 16 { Ok(len << 8 | octet(tag_size + at)?) } else { Err(Damage::BadLength) }
                };
                (Some((1..=count & 0x7f).try_fold(0, digit)?), 1 + (count & 0x7f))
            }
        };
        Ok(Self {
            tag: first >> 6 << 30 | number,
            first_octet: first,
            tag_size,
            length_size,
            len: len.unwrap_or(INDEFINITE),
        })
    }

    #[inline]
    fn is_constructed(&self) -> bool {
        self.first_octet & 0x20 != 0
    }

    #[inline]
    fn definite_len(&self) -> Option<u32> {
        (self.len != INDEFINITE).then_some(self.len)
    }

    #[inline]
    fn size(&self) -> u32 {
        self.tag_size + self.length_size
    }

    /// The size of the whole element that starts `bytes`.
    #[inline(always)]
    fn whole_size(&self, bytes: &[u8]) -> Decoded<u32> {
        self.definite_len().map_or_else(|| self.indefinite_size(bytes), |len| Ok(self.size() + len))
    }

    fn indefinite_size(&self, bytes: &[u8]) -> Decoded<u32> {
        let (mut at, mut depth) = (self.size(), 1);
        while depth > 0 {
            let inner = Self::parse(bytes.get(at as usize..).unwrap_or_default())?;
            match inner.definite_len() {
                None if depth == MAX_INDEFINITE_DEPTH => return Err(Damage::TooDeep),
                None => depth += 1,
                Some(0) if inner.tag == 0 => depth -= 1,
                Some(_) => {}
            }
            at += inner.size() + inner.definite_len().unwrap_or(0);
        }
        Ok(at)
    }

    fn is_tag_minimal(&self) -> bool {
        let number = self.tag & 0x3fff_ffff;
        self.tag_size == if number < 0x1f { 1 } else { 2 + number.ilog2() / 7 }
    }

    /// Stacks that reserve room for a length write `81 xx` or `82 xx xx` for constructed elements, which is harmless.
    fn is_length_minimal(&self) -> bool {
        let needed = self.definite_len().filter(|len| *len >= 0x80).map_or(1, |len| 2 + len.ilog2() / 8);
        self.length_size <= needed.max(if self.is_constructed() { 3 } else { 1 })
    }
}

pub struct Ber<'h> {
    schema: &'static Schema,
    /// Decodes a component's parameter. Only TCAP has one.
    parameter: Option<&'h mut dyn FnMut(&mut Reader) -> Decoded>,
}

impl<'h> Ber<'h> {
    pub fn map() -> Self {
        Self { schema: &MAP, parameter: None }
    }

    pub fn tcap(parameter: &'h mut dyn FnMut(&mut Reader) -> Decoded) -> Self {
        Self { schema: &MAP, parameter: Some(parameter) }
    }

    #[inline(always)]
    pub fn accepts(&self, member: &Member, tag: u32) -> bool {
        member.tag.map_or_else(|| self.untagged_accepts(member.ty, tag), |own| own == tag)
    }

    fn untagged_accepts(&self, ty: usize, tag: u32) -> bool {
        match self.schema.get(ty) {
            Type::Choice(members) => members.all.iter().any(|member| self.accepts(member, tag)),
            _ => true,
        }
    }

    /// Decodes the next element as `member`, under the name `spec`.
    pub fn decode(&mut self, reader: &mut Reader, spec: Option<&'static Spec>, member: &Member) -> Decoded {
        self.element(reader, &Header::parse(reader.octets())?, spec, member)
    }

    #[inline(always)]
    fn element(
        &mut self,
        reader: &mut Reader,
        header: &Header,
        spec: Option<&'static Spec>,
        member: &Member,
    ) -> Decoded {
        if member.is_explicit {
            return self.explicit(reader, header, spec, member.ty);
        }
        self.untagged(reader, header, spec, member.ty)
    }

    #[inline(never)]
    fn explicit(&mut self, reader: &mut Reader, header: &Header, spec: Option<&'static Spec>, ty: usize) -> Decoded {
        enter(reader, header, |reader| self.untagged(reader, &Header::parse(reader.octets())?, spec, ty))
    }

    /// Only picks the function for the type, so that each of those stays small.
    #[inline(always)]
    fn untagged(&mut self, reader: &mut Reader, header: &Header, spec: Option<&'static Spec>, ty: usize) -> Decoded {
        let leaf = spec.unwrap_or(&UNNAMED);
        match self.schema.get(ty) {
            Type::Choice(members) => self.choice(reader, header, spec, &members.all),
            Type::Any(content) => self.any(reader, header, leaf, content),
            Type::Sequence(_) | Type::List(..) if !header.is_constructed() => Err(Damage::BadTag),
            Type::Sequence(members) => self.entered_sequence(reader, header, spec, &members.all),
            Type::List(_, item) => self.entered_list(reader, header, spec, item),
            ty if header.is_constructed() => constructed_string(reader, header, leaf, ty),
            ty => entered_primitive(reader, header, leaf, ty),
        }
    }

    #[inline(never)]
    fn choice(
        &mut self,
        reader: &mut Reader,
        header: &Header,
        spec: Option<&'static Spec>,
        members: &[Member],
    ) -> Decoded {
        reader.maybe_group(spec, |reader| match members.iter().find(|member| self.accepts(member, header.tag)) {
            Some(member) => self.element(reader, header, member.spec, member),
            None => self.skip_unknown(reader, header),
        })
    }

    #[inline(never)]
    fn any(&mut self, reader: &mut Reader, header: &Header, spec: &'static Spec, content: &Content) -> Decoded {
        let len = header.whole_size(reader.octets())? * 8;
        match (content, &mut self.parameter) {
            (Content::Nested(_), Some(parameter)) => reader.part(len, parameter).map(drop),
            _ => reader.field(spec, len).map(drop),
        }
    }

    #[inline(never)]
    fn entered_sequence(
        &mut self,
        reader: &mut Reader,
        header: &Header,
        spec: Option<&'static Spec>,
        members: &[Member],
    ) -> Decoded {
        reader.maybe_group(spec, |reader| enter(reader, header, |reader| self.sequence(reader, members)))
    }

    #[inline(never)]
    fn entered_list(
        &mut self,
        reader: &mut Reader,
        header: &Header,
        spec: Option<&'static Spec>,
        item: &Member,
    ) -> Decoded {
        enter(reader, header, |reader| self.list(reader, spec, item))
    }

    #[inline(always)]
    fn sequence(&mut self, reader: &mut Reader, members: &[Member]) -> Decoded {
        let mut next = 0;
        while reader.left() > 0 {
            reader.check_room()?;
            let header = &Header::parse(reader.octets())?;
            let first_of = |members: &[Member]| members.iter().position(|member| self.accepts(member, header.tag));
            let Some(index) = first_of(&members[next..]).map(|skipped| next + skipped).or_else(|| first_of(members))
            else {
                self.skip_unknown(reader, header)?;
                continue;
            };
            if index < next {
                reader.oddity(Oddity::RepeatedElement, reader.at()..reader.at() + header.size() * 8);
            }
            next = next.max(index + 1);
            self.element(reader, header, members[index].spec, &members[index])?;
        }
        Ok(())
    }

    fn list(&mut self, reader: &mut Reader, spec: Option<&'static Spec>, item: &Member) -> Decoded {
        while reader.left() > 0 {
            reader.check_room()?;
            match &Header::parse(reader.octets())? {
                header if self.accepts(item, header.tag) => self.element(reader, header, spec, item)?,
                header => self.skip_unknown(reader, header)?,
            }
        }
        Ok(())
    }

    #[cold]
    fn skip_unknown(&self, reader: &mut Reader, header: &Header) -> Decoded {
        let range = reader.skip(header.whole_size(reader.octets())? * 8)?;
        if self.parameter.is_some() {
            reader.oddity(Oddity::UnknownTcapTag, range.start..range.start + header.tag_size * 8);
        }
        reader.unknown(range);
        Ok(())
    }
}

/// Passes an element, and lets `inside` decode its contents.
#[inline(always)]
fn enter(reader: &mut Reader, header: &Header, inside: impl FnOnce(&mut Reader) -> Decoded) -> Decoded {
    let terminator = if header.definite_len().is_none() { 2 } else { 0 };
    let len = header.whole_size(reader.octets())? - header.size() - terminator;
    let range = reader.skip(header.size() * 8)?;
    if header.size() > 2 {
        note_padding(reader, header, range);
    }
    reader.part(len * 8, inside)?;
    reader.skip(terminator * 8).map(drop)
}

fn note_padding(reader: &mut Reader, header: &Header, range: Range<u32>) {
    let length_start = range.start + header.tag_size * 8;
    if !header.is_tag_minimal() {
        reader.oddity(Oddity::NonMinimalTag, range.start..length_start);
    }
    if !header.is_length_minimal() {
        reader.oddity(Oddity::NonMinimalLength, length_start..range.end);
    }
}

#[inline(never)]
fn entered_primitive(reader: &mut Reader, header: &Header, spec: &'static Spec, ty: &Type) -> Decoded {
    let tag = reader.at()..reader.at() + header.tag_size * 8;
    enter(reader, header, |reader| primitive(reader, spec, ty, tag))
}

#[cold]
fn constructed_string(reader: &mut Reader, header: &Header, spec: &'static Spec, ty: &Type) -> Decoded {
    let mut pieces = Vec::new();
    reader.oddity(Oddity::ConstructedString, reader.at()..reader.at() + header.size() * 8);
    gather(reader, header, &mut pieces, 0)?;
    let joined = reader.join(&pieces);
    reader.visit(joined, |reader| primitive(reader, spec, ty, 0..0));
    Ok(())
}

/// Collects the pieces of a string that was sent in several.
fn gather(reader: &mut Reader, header: &Header, pieces: &mut Vec<Range<u32>>, depth: u32) -> Decoded {
    if depth == MAX_INDEFINITE_DEPTH {
        return Err(Damage::TooDeep);
    }
    enter(reader, header, |reader| {
        if !header.is_constructed() {
            pieces.push(reader.skip_rest());
        }
        while reader.left() > 0 {
            gather(reader, &Header::parse(reader.octets())?, pieces, depth + 1)?;
        }
        Ok(())
    })
}

#[inline(always)]
fn primitive(reader: &mut Reader, spec: &'static Spec, ty: &Type, tag: Range<u32>) -> Decoded {
    match ty {
        Type::Null => reader.message.push(spec, tag.start, tag.end - tag.start, 1),
        Type::Integer(_) | Type::Enumerated { .. } | Type::Boolean => {
            let (at, len @ 8..=64) = (reader.at(), reader.left()) else { return Err(Damage::BadLength) };
            let value = (reader.bits(len)? << (64 - len)) as i64 >> (64 - len);
            reader.message.push(
                spec,
                at,
                len,
                if matches!(ty, Type::Boolean) { (value != 0).into() } else { value as u64 },
            );
        }
        Type::Bits(_) => {
            let unused = reader.bits(8)? as u32;
            reader.field(spec, reader.left().checked_sub(unused).ok_or(Damage::BadLength)?)?;
        }
        Type::Octets(_, Content::Layout(items)) => {
            reader.group(spec, |reader| layout::decode(reader, items).map(drop))?
        }
        _ => reader.field_of_rest(spec),
    }
    Ok(())
}
