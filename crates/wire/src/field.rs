//! What a field is ([`Spec`]) and one occurrence of it ([`Field`]).

/// The hash of a field's name. Models store it, so the function never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u64);

impl Key {
    /// FNV-1a.
    pub const fn of(name: &str) -> Self {
        let (bytes, mut hash, mut at) = (name.as_bytes(), 0xcbf2_9ce4_8422_2325_u64, 0);
        while at < bytes.len() {
            hash = (hash ^ bytes[at] as u64).wrapping_mul(0x100_0000_01b3);
            at += 1;
        }
        Self(hash)
    }
}

/// The [`Key`] of a name, worked out at compile time.
#[macro_export]
macro_rules! key {
    ($name:expr) => {
        const { $crate::Key::of($name) }
    };
}

/// How a field's bits are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Holds other fields.
    Group,
    /// A group at which shown paths start again, such as `nas` inside NGAP.
    Root,
    /// [`Field::value`], unsigned.
    Number,
    /// [`Field::value`], as two's complement.
    Signed,
    Hex,
    Text,
    /// Length-prefixed labels, as in an APN.
    Labels,
    /// Telephony BCD, low nibble first. [`Field::value`] is the number of leading nibbles that are not digits, plus
    /// 256 if the last nibble is a filler whatever it holds. `f` fillers are dropped.
    Digits,
    /// Three octets shown as `MCC-MNC`, packed as in TS 24.008.
    Plmn,
    /// The same, with a three-digit MNC packed in reading order, as in S1AP.
    PlmnInOrder,
    /// An IPv4 or IPv6 address. Any other length is shown as hex.
    Ip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    Public,
    /// Identifies a subscriber or device, or holds undecoded bytes that may. Only `decode` shows it as it is.
    Identity,
    /// Key material and message text: never shown.
    Secret,
}

#[derive(Debug)]
pub struct Spec {
    /// One segment of a path, in lower case with hyphens.
    pub name: &'static str,
    pub key: Key,
    pub format: Format,
    pub privacy: Privacy,
    pub labels: &'static [(u32, &'static str)],
}

impl Spec {
    pub const fn new(name: &'static str, format: Format) -> Self {
        Self { name, key: Key::of(name), format, privacy: Privacy::Public, labels: &[] }
    }

    pub const fn privacy(self, privacy: Privacy) -> Self {
        Self { privacy, ..self }
    }

    pub const fn labels(self, labels: &'static [(u32, &'static str)]) -> Self {
        Self { labels, ..self }
    }

    pub fn label(&self, value: u64) -> Option<&'static str> {
        self.labels.iter().find(|(code, _)| u64::from(*code) == value).map(|(_, label)| *label)
    }

    #[inline]
    pub fn is_group(&self) -> bool {
        matches!(self.format, Format::Group | Format::Root)
    }
}

/// Fields are kept in one vector, each group followed by what it holds.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub spec: &'static Spec,
    /// A number's value.
    pub value: u64,
    /// Bits from the start of [`Message::bytes`](crate::Message::bytes).
    pub offset: u32,
    pub len: u32,
    /// The index of the enclosing group, or [`Field::TOP`].
    pub parent: u32,
    /// How many fields follow inside it.
    pub holds: u32,
}

impl Field {
    pub const TOP: u32 = u32::MAX;
}
