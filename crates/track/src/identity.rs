//! Keyed pseudonyms. Identities are replaced where they are first read, so later stages never hold them.

use std::fmt;

use cellwitness_crypto::Key256;
use cellwitness_wire::{Format, Node, Privacy};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;
use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IdentityKind {
    Imsi,
    Msisdn,
    /// A device known only by its connection or a temporary identity.
    Device,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscriber {
    pub key: u64,
    pub kind: IdentityKind,
    /// Kept only when identities are to be revealed.
    clear: Option<SmolStr>,
}

impl Subscriber {
    pub fn with_key(key: u64) -> Self {
        Self { key, kind: IdentityKind::Imsi, clear: None }
    }

    /// The value of the field that named the subscriber.
    pub fn shown(&self) -> Shown {
        self.clear.clone().map_or(Shown::Concealed(self.key), Shown::Text)
    }
}

impl fmt::Display for Subscriber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            IdentityKind::Imsi => "imsi",
            IdentityKind::Msisdn => "msisdn",
            IdentityKind::Device => "device",
        };
        match &self.clear {
            Some(digits) => write!(out, "{kind}-{digits}"),
            None => write!(out, "{kind}~{:012x}", self.key >> 16),
        }
    }
}

#[derive(Clone)]
pub struct Pseudonyms {
    hasher: SipHasher24,
    pub reveal: bool,
}

impl Pseudonyms {
    pub fn new(secret: &[u8], reveal: bool) -> Self {
        let Key256(key) = Key256([0; 32]).derive(0, &[b"cellwitness pseudonyms", secret]);
        Self { hasher: SipHasher24::new_with_key(&std::array::from_fn(|index| key[index])), reveal }
    }

    /// Tells two keys apart without giving either away.
    pub fn fingerprint(&self) -> u64 {
        self.digest(b"fingerprint")
    }

    #[inline]
    pub fn digest(&self, bytes: &[u8]) -> u64 {
        self.hasher.hash(bytes)
    }

    pub fn subscriber(&self, kind: IdentityKind, digits: &str) -> Subscriber {
        Subscriber {
            key: self.digest(digits.as_bytes()) ^ kind as u64,
            kind,
            clear: self.reveal.then(|| digits.into()),
        }
    }

    pub fn device(&self, handle: u64) -> Subscriber {
        Subscriber { key: self.digest(&handle.to_le_bytes()), kind: IdentityKind::Device, clear: None }
    }

    /// A device that is known only by the address that it was given.
    pub fn device_at(&self, address: std::net::IpAddr) -> Subscriber {
        Subscriber {
            clear: self.reveal.then(|| address.to_string().into()),
            ..self.device(crate::Address::Ip(address).key())
        }
    }

    /// Stands for a field's value, and can be stored: for a private field it is keyed.
    #[inline]
    pub fn value_digest(&self, node: Node) -> u64 {
        match node.spec().format {
            _ if is_private(node) => self.digest(&node.bytes()),
            Format::Number | Format::Signed => node.number(),
            _ => xxhash_rust::xxh3::xxh3_64(&node.bytes()),
        }
    }

    /// A field's value as a finding may show it.
    pub fn show(&self, node: Node) -> Shown {
        match node.spec().format {
            _ if node.spec().privacy == Privacy::Secret => Shown::Secret,
            _ if is_private(node) && !self.reveal => Shown::Concealed(self.value_digest(node)),
            _ => Shown::clear(node),
        }
    }
}

/// Beyond what the tables mark: a global title can be a subscriber's number, and a session id can spell an IMSI.
#[inline]
pub fn is_private(node: Node) -> bool {
    match node.spec().format {
        _ if node.spec().privacy != Privacy::Public => true,
        Format::Digits => true,
        Format::Text | Format::Labels => has_long_number(&node.bytes()),
        _ => false,
    }
}

fn has_long_number(text: &[u8]) -> bool {
    // Such a run covers one octet in every eight, so only those need a look.
    let digits = |run: &mut dyn Iterator<Item = &u8>| run.take(8).take_while(|byte| byte.is_ascii_digit()).count();
    let is_long = |at: usize| digits(&mut text[at..].iter()) + digits(&mut text[..at].iter().rev()) >= 8;
    (7..text.len()).step_by(8).any(|at| text[at].is_ascii_digit() && is_long(at))
}

/// A value in a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shown {
    Number(u64, Option<SmolStr>),
    Text(SmolStr),
    /// By its keyed digest.
    Concealed(u64),
    Secret,
}

impl Shown {
    pub fn clear(node: Node) -> Self {
        match node.spec().format {
            Format::Number => Self::labelled(node, node.number()),
            _ => Self::Text(node.text().into()),
        }
    }

    /// `number`, with the label that it would have in this field.
    pub fn labelled(node: Node, number: u64) -> Self {
        Self::Number(number, node.spec().label(number).map(SmolStr::new_static))
    }
}

impl From<u64> for Shown {
    fn from(number: u64) -> Self {
        Self::Number(number, None)
    }
}

impl From<&str> for Shown {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Shown {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number, Some(label)) => write!(out, "{number} ({label})"),
            Self::Number(number, None) => write!(out, "{number}"),
            Self::Text(text) => out.write_str(text),
            Self::Concealed(digest) => write!(out, "~{:012x}", digest >> 16),
            Self::Secret => out.write_str("(secret)"),
        }
    }
}
