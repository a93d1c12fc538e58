//! What the encoders are given: names and values, nested as the decoded fields are.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::{Format, Node, Spec, key};

/// Names in order. A name is repeated for each item of a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree(pub Vec<(&'static str, Value)>);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Also fills a bit or octet string of fixed size. A negative number is given as two's complement.
    Number(u64),
    /// Written as they are, whatever the field's format.
    Bytes(Vec<u8>),
    /// The first so many bits of the bytes.
    Bits(Vec<u8>, usize),
    /// Spelled as `decode` shows it: a label, digits, a PLMN, an APN, an address or text.
    Text(Cow<'static, str>),
    Group(Tree),
}

/// Builds a [`Tree`](crate::protocols::Tree): `tree! { "name": value, "group": { "name": value } }`.
#[macro_export]
macro_rules! tree {
    (@ [$($done:tt)*]) => { $crate::protocols::Tree(vec![$($done)*]) };
    (@ [$($done:tt)*] $name:literal : { $($inside:tt)* } $(, $($rest:tt)*)?) => {
        $crate::tree!(@ [$($done)* ($name, $crate::tree!($($inside)*).into()),] $($($rest)*)?)
    };
    (@ [$($done:tt)*] $name:literal : $value:expr $(, $($rest:tt)*)?) => {
        $crate::tree!(@ [$($done)* ($name, $value.into()),] $($($rest)*)?)
    };
    ($($entries:tt)*) => { $crate::tree!(@ [] $($entries)*) };
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $into:expr;)*) => {$(
        impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $into
            }
        }
    )*};
}

conversions! {
    bool => |value| Self::Number(value.into());
    u8 => |value| Self::Number(value.into());
    u16 => |value| Self::Number(value.into());
    u32 => |value| Self::Number(value.into());
    u64 => |value| Self::Number(value);
    i32 => |value| Self::Number(i64::from(value) as u64);
    Vec<u8> => |value| Self::Bytes(value);
    &[u8] => |value| Self::Bytes(value.to_vec());
    &'static str => |value| Self::Text(value.into());
    String => |value| Self::Text(value.into());
    &String => |value| Self::Text(value.clone().into());
    std::net::Ipv4Addr => |value| value.octets().into();
    Tree => |value| Self::Group(value);
}

impl<const N: usize> From<[u8; N]> for Value {
    fn from(value: [u8; N]) -> Self {
        Self::Bytes(value.to_vec())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("`{0}` is required")]
    Missing(&'static str),
    #[error("`{0}` has no place here")]
    Unexpected(&'static str),
    #[error("the value of `{0}` does not fit it")]
    BadValue(&'static str),
}

pub type Encoded<T = ()> = Result<T, EncodeError>;

impl Tree {
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.0.push((name, value.into()));
        self
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// The tree that encodes to a decoded group. Layers carried inside it become their bytes.
    pub fn of(group: Node) -> Self {
        let children = group.children().filter(|child| child.spec().key != key!("oddity"));
        Self(children.map(|child| (child.spec().name, Value::of(child))).collect())
    }
}

impl Value {
    fn of(node: Node) -> Self {
        let is_opaque = |node: Node| node.spec().format == Format::Root || node.spec().key == key!("contents");
        match node.spec().format {
            Format::Number | Format::Signed => Self::Number(node.number()),
            Format::Group => match node.children().next() {
                Some(only) if is_opaque(only) && only.inside().end == node.inside().end => Self::of(only),
                _ => Self::Group(Tree::of(node)),
            },
            _ => Self::Bits(node.bytes().into_owned(), node.field().len as usize),
        }
    }

    pub(super) fn number(&self, spec: &Spec) -> Encoded<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => spec.labels.iter().find(|(_, label)| label == text).map(|(code, _)| u64::from(*code)),
            _ => None,
        }
        .ok_or(EncodeError::BadValue(spec.name))
    }

    pub(super) fn tree(&self, spec: &Spec) -> Encoded<&Tree> {
        if let Self::Group(tree) = self { Ok(tree) } else { Err(EncodeError::BadValue(spec.name)) }
    }

    /// The bits of a string, and how many there are. A number needs the field's size, if it has only one.
    pub(super) fn bits(&self, spec: &Spec, size: Option<usize>) -> Encoded<(Cow<'_, [u8]>, usize)> {
        let bad = EncodeError::BadValue(spec.name);
        let bytes: Cow<[u8]> = match (self, size) {
            (Self::Bits(bytes, len), _) if *len <= bytes.len() * 8 => return Ok((bytes.into(), *len)),
            (Self::Number(number), Some(len @ 1..=64)) if fits(*number, len as u32) => {
                return Ok(((number << (64 - len)).to_be_bytes().to_vec().into(), len));
            }
            (Self::Bytes(bytes), _) => bytes.into(),
            (Self::Text(text), _) => parse(text, spec.format).ok_or(bad)?.into(),
            _ => return Err(bad),
        };
        let len = bytes.len() * 8;
        Ok((bytes, len))
    }

    pub(super) fn octets(&self, spec: &Spec, size: Option<usize>) -> Encoded<Vec<u8>> {
        let (bytes, len) = self.bits(spec, size.map(|size| size * 8))?;
        Ok(bytes[..len.div_ceil(8)].to_vec())
    }
}

pub(super) fn fits(number: u64, bits: u32) -> bool {
    number.checked_shr(bits).unwrap_or(0) == 0
}

/// Telephony BCD, after `skipped` empty nibbles.
pub(super) fn pack_digits(digits: &str, skipped: usize, filler: u8) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (skipped + digits.len()).div_ceil(2)];
    let filler = ((skipped + digits.len()) % 2 == 1).then_some(Some(filler.into()));
    for (at, nibble) in (skipped..).zip(digits.chars().map(|digit| digit.to_digit(16)).chain(filler)) {
        *bytes.get_mut(at / 2)? |= (nibble? as u8) << (at % 2 * 4);
    }
    Some(bytes)
}

fn parse(text: &str, format: Format) -> Option<Vec<u8>> {
    match format {
        Format::Text => Some(text.into()),
        Format::Digits => pack_digits(text, 0, 15),
        Format::Labels => {
            Some(text.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())).collect())
        }
        Format::Ip => Some(match text.parse().ok()? {
            IpAddr::V4(address) => address.octets().into(),
            IpAddr::V6(address) => address.octets().into(),
        }),
        Format::Plmn | Format::PlmnInOrder => {
            let (mcc, mnc) = text.split_once('-')?;
            let (first_two, third) = mnc.split_at_checked(2)?;
            let digits = match (third, format) {
                ("", _) => [mcc, "f", mnc],
                (_, Format::Plmn) => [mcc, third, first_two],
                _ => [mcc, mnc, ""],
            };
            pack_digits(&digits.concat(), 0, 15)
        }
        _ => None,
    }
}

/// The entries of a tree that have yet to be written.
pub(super) struct Entries<'t>(Vec<&'t (&'static str, Value)>);

impl<'t> Entries<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        Self(tree.0.iter().collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|(name, _)| *name)
    }

    pub fn next_name(&self) -> Option<&'static str> {
        self.names().next()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|found| found == name)
    }

    pub fn take(&mut self, name: &str) -> Option<&'t Value> {
        let at = self.names().position(|found| found == name)?;
        Some(&self.0.remove(at).1)
    }

    pub fn take_if_next(&mut self, name: &str) -> Option<&'t Value> {
        if self.next_name() == Some(name) { self.take(name) } else { None }
    }

    pub fn require(&mut self, spec: &Spec) -> Encoded<&'t Value> {
        self.take(spec.name).ok_or(EncodeError::Missing(spec.name))
    }

    /// Lets `write` take what it will from a tree, which must be everything.
    pub fn all(tree: &'t Tree, write: impl FnOnce(&mut Self) -> Encoded) -> Encoded {
        let mut entries = Self::new(tree);
        write(&mut entries)?;
        entries.next_name().map_or(Ok(()), |name| Err(EncodeError::Unexpected(name)))
    }
}
