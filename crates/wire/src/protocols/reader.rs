//! The one place where bounds are checked: a cursor over a message's bits that records fields as it goes.

use std::ops::Range;

use crate::{Format, Message, Privacy, Spec};

/// The deepest real message, an RRC reconfiguration inside a handover, needs about a third of this.
const MAX_DEPTH: u32 = 128;
/// The largest real message, a device's radio capabilities, needs about a fifth of this.
const MAX_FIELDS: usize = 1 << 17;
/// The most bits that one load gives, wherever in an octet they start.
pub const WORD: u32 = 56;

/// Bytes that the tables do not describe.
pub static CONTENTS: Spec = Spec::new("contents", Format::Hex).privacy(Privacy::Identity);
/// Bytes after the last part that the tables describe.
pub static EXTRA: Spec = Spec::new("extra", Format::Hex).privacy(Privacy::Identity);
pub static UNKNOWN: Spec = Spec::new("unknown", Format::Hex).privacy(Privacy::Identity);
/// What follows damage could be anything, a key included.
static UNDECODED: Spec = Spec::new("undecoded", Format::Hex).privacy(Privacy::Secret);
static ODDITY: Spec = Spec::new("oddity", Format::Number).labels(&[
    (Oddity::NonMinimalTag as u32, "non-minimal tag"),
    (Oddity::NonMinimalLength as u32, "non-minimal length"),
    (Oddity::UnknownTcapTag as u32, "unknown TCAP tag"),
    (Oddity::UndecodableParameter as u32, "undecodable parameter"),
    (Oddity::RepeatedElement as u32, "repeated or misplaced element"),
    (Oddity::ConstructedString as u32, "constructed string"),
    (Oddity::WrongLength as u32, "wrong length"),
    (Oddity::OutOfOrder as u32, "information element out of order"),
]);

/// The value of a field named `oddity`: an encoding that decoders may disagree about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oddity {
    NonMinimalTag = 1,
    NonMinimalLength,
    UnknownTcapTag,
    UndecodableParameter,
    RepeatedElement,
    ConstructedString,
    WrongLength,
    OutOfOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Truncated,
    BadLength,
    BadValue,
    BadTag,
    UnknownMessage,
    TooDeep,
    TooManyFields,
}

impl Damage {
    fn reason(self) -> &'static str {
        match self {
            Self::Truncated => "a part ends too soon",
            Self::BadLength => "a length is impossible",
            Self::BadValue => "a value is out of range",
            Self::BadTag => "a tag is not allowed here",
            Self::UnknownMessage => "the message type is unknown",
            Self::TooDeep => "it is nested too deeply",
            Self::TooManyFields => "it has too many fields",
        }
    }
}

pub type Decoded<T = ()> = Result<T, Damage>;

/// Positions are bits from the start of the message's bytes.
pub struct Reader<'m> {
    pub message: &'m mut Message,
    at: u32,
    end: u32,
    depth: u32,
}

impl<'m> Reader<'m> {
    pub fn new(message: &'m mut Message) -> Self {
        Self { at: 0, end: message.bytes.len() as u32 * 8, depth: 0, message }
    }

    #[inline]
    pub fn at(&self) -> u32 {
        self.at
    }

    #[inline]
    pub fn left(&self) -> u32 {
        self.end - self.at
    }

    #[inline]
    pub fn rest(&self) -> Range<u32> {
        self.at..self.end
    }

    /// The whole octets that remain, for protocols whose fields start on one.
    #[inline]
    pub fn octets(&self) -> &[u8] {
        self.message.bytes.get(self.at as usize / 8..self.end as usize / 8).unwrap_or_default()
    }

    #[inline(always)]
    pub fn skip(&mut self, len: u32) -> Decoded<Range<u32>> {
        if len > self.left() {
            return Err(Damage::Truncated);
        }
        self.at += len;
        Ok(self.at - len..self.at)
    }

    #[inline]
    pub fn skip_rest(&mut self) -> Range<u32> {
        std::mem::replace(&mut self.at, self.end)..self.end
    }

    #[inline]
    pub fn align(&mut self) {
        self.at = self.at.next_multiple_of(8).min(self.end);
    }

    /// Reads at most 64 bits.
    #[inline(always)]
    pub fn bits(&mut self, len: u32) -> Decoded<u64> {
        let range = self.skip(len)?;
        Ok(self.value_at(range.start, len))
    }

    #[inline(always)]
    pub fn flag(&mut self) -> Decoded<bool> {
        Ok(self.bits(1)? == 1)
    }

    #[inline]
    pub fn peek(&self, len: u32) -> Decoded<u64> {
        if len > self.left() { Err(Damage::Truncated) } else { Ok(self.value_at(self.at, len)) }
    }

    /// At most 64 bits that were passed earlier.
    #[inline(always)]
    pub fn value_at(&self, at: u32, len: u32) -> u64 {
        // Near the end the load starts earlier, so that it still has eight octets.
        let bytes = &self.message.bytes;
        let first = (at as usize / 8).min(bytes.len().wrapping_sub(8));
        match bytes.get(first..).and_then(<[u8]>::first_chunk) {
            Some(word) if len <= WORD => {
                u64::from_be_bytes(*word).wrapping_shl(at - first as u32 * 8) >> 1 >> (63 - len)
            }
            _ => self.long_value_at(at, len),
        }
    }

    #[cold]
    fn long_value_at(&self, at: u32, len: u32) -> u64 {
        let bytes = self.message.bytes.iter().skip(at as usize / 8).take(9);
        let word = bytes.zip(1..).fold(0, |word, (&byte, at)| word | u128::from(byte) << (128 - 8 * at));
        (word << (at % 8)).checked_shr(128 - len).unwrap_or(0) as u64
    }

    /// Records the next `len` bits as a field, and returns its value.
    #[inline(always)]
    pub fn field(&mut self, spec: &'static Spec, len: u32) -> Decoded<u64> {
        let range = self.skip(len)?;
        Ok(self.record(spec, range))
    }

    /// A field of up to 64 bits holds them as its value, whatever its format, unless it holds digits.
    #[inline(always)]
    pub fn record(&mut self, spec: &'static Spec, range: Range<u32>) -> u64 {
        let len = range.end - range.start;
        let value = if len <= 64 && spec.format != Format::Digits { self.value_at(range.start, len) } else { 0 };
        self.message.push(spec, range.start, len, value);
        value
    }

    #[inline]
    pub fn field_of_rest(&mut self, spec: &'static Spec) {
        let rest = self.skip_rest();
        self.record(spec, rest);
    }

    pub fn unknown(&mut self, range: Range<u32>) {
        self.message.unknown_parts += 1;
        self.record(&UNKNOWN, range);
    }

    pub fn oddity(&mut self, oddity: Oddity, range: Range<u32>) {
        self.message.may_be_odd = true;
        self.message.push(&ODDITY, range.start, range.end - range.start, oddity as u64);
    }

    pub fn damage(&mut self, damage: Damage) {
        self.message.damage.get_or_insert(damage.reason());
    }

    /// Every loop calls this, since an item of a list can take no bits at all.
    #[inline]
    pub fn check_room(&self) -> Decoded {
        if self.message.fields.len() < MAX_FIELDS { Ok(()) } else { Err(Damage::TooManyFields) }
    }

    #[inline(always)]
    pub fn group(&mut self, spec: &'static Spec, inside: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        self.maybe_group(Some(spec), inside)
    }

    /// A group if there is a name for it; otherwise its fields join the enclosing one.
    #[inline(always)]
    pub fn maybe_group(&mut self, spec: Option<&'static Spec>, inside: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        if let Some(spec) = spec {
            if self.depth >= MAX_DEPTH {
                return Err(Damage::TooDeep);
            }
            self.depth += 1;
            self.message.open(spec, self.at);
        }
        let result = inside(self);
        if spec.is_some() {
            self.message.close(self.at);
            self.depth -= 1;
        }
        result
    }

    /// A protocol layer that takes all that remains.
    pub fn layer(&mut self, root: &'static Spec, inside: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        self.group(root, |reader| reader.part(reader.left(), inside).map(drop))
    }

    /// Decodes a part whose length is known, so that damage inside it spares what follows. Says whether it was sound.
    /// A part that claims more than remains is decoded as far as it goes, and is then an error.
    #[inline(always)]
    pub fn part(&mut self, len: u32, inside: impl FnOnce(&mut Self) -> Decoded) -> Decoded<bool> {
        let range = self.at..self.at + len.min(self.left());
        let is_whole = len <= self.left();
        self.at = range.end;
        let is_sound = self.visit(range, inside);
        if is_whole { Ok(is_sound) } else { Err(Damage::Truncated) }
    }

    /// Decodes a range anywhere in the message, and comes back. Says whether it was sound.
    #[inline(always)]
    pub fn visit(&mut self, range: Range<u32>, inside: impl FnOnce(&mut Self) -> Decoded) -> bool {
        let outer = (self.at, self.end);
        (self.at, self.end) = (range.start, range.end);
        let result = inside(self);
        if let Err(damage) = result {
            self.give_up(damage);
        }
        (self.at, self.end) = outer;
        result.is_ok()
    }

    #[cold]
    fn give_up(&mut self, damage: Damage) {
        self.damage(damage);
        if self.left() > 0 {
            self.field_of_rest(&UNDECODED);
        }
    }

    /// Keeps what `inside` decodes of all that remains only if none of it is damaged.
    pub fn attempt(&mut self, inside: impl FnOnce(&mut Self) -> Decoded) -> bool {
        let (fields, damage, unknown_parts) =
            (self.message.fields.len(), self.message.damage.take(), self.message.unknown_parts);
        self.visit(self.rest(), inside);
        let is_sound = std::mem::replace(&mut self.message.damage, damage).is_none();
        if is_sound {
            self.skip_rest();
        } else {
            self.message.fields.truncate(fields);
            self.message.unknown_parts = unknown_parts;
        }
        is_sound
    }

    /// Copies pieces of whole octets to the end of the message, one after another, and returns where they lie.
    pub fn join(&mut self, pieces: &[Range<u32>]) -> Range<u32> {
        let start = self.message.bytes.len() as u32 * 8;
        let mut len = 0;
        for piece in pieces {
            let bytes = self.message.bits(piece.start, piece.end - piece.start).into_owned();
            self.message.append_derived(&bytes, piece.start);
            len += piece.end - piece.start;
        }
        start..start + len
    }
}
