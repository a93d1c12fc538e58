//! What is kept of a message once its bytes are gone.

use std::fmt;
use std::net::IpAddr;

use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Format, Message, Node, Place, Spec};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Name, Shown};

/// Names one message in a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cite {
    pub frame: u64,
    pub time: u64,
    /// Of the message's bytes, which tells it from others in the frame.
    pub digest: u64,
    pub name: Name,
}

impl Cite {
    /// A citation that was kept without its digest stands for any message in its frame.
    pub fn is(&self, other: &Self) -> bool {
        self.frame == other.frame && (self.digest == other.digest || self.digest == 0 || other.digest == 0)
    }

    /// To be taken before anything is deciphered into the message.
    #[inline]
    pub fn of(envelope: &Envelope, message: &Message) -> Self {
        Self { frame: envelope.frame, time: envelope.time, digest: xxh3_64(&message.bytes), name: Name(message.name) }
    }
}

/// One field of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spot {
    pub path: Path,
    pub place: Place,
    pub value: Shown,
}

impl Spot {
    pub fn new(node: Node, value: Shown) -> Self {
        Self { path: Path::of(node), place: node.place(), value }
    }

    /// For fields that cannot identify a subscriber.
    pub fn public(node: Node) -> Self {
        Self::new(node, Shown::clear(node))
    }
}

/// A field's path. Every request keeps a few and almost none is ever shown, so the text is made only then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Path {
    /// From the field outwards.
    Segments(SmallVec<[&'static Spec; 5]>),
    Text(String),
}

impl Path {
    pub fn of(node: Node) -> Self {
        let outwards =
            std::iter::successors(Some(node), |node| node.parent().filter(|_| node.spec().format != Format::Root));
        Self::Segments(outwards.map(Node::spec).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Segments(specs) => {
                out.write_str(&specs.iter().rev().map(|spec| spec.name).collect::<Vec<_>>().join("."))
            }
            Self::Text(text) => out.write_str(text),
        }
    }
}

impl From<String> for Path {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

/// A field's text without a heap allocation, for the short values that tracking reads from every message.
pub fn short_text(node: Node) -> SmolStr {
    match node.short_digits(&mut [0; _]) {
        Some(digits) if digits.len() < 24 => SmolStr::new_inline(digits),
        _ if node.spec().format == Format::Text => String::from_utf8_lossy(&node.bytes()).into(),
        _ => node.text().into(),
    }
}

/// What a message says about which network it, or a subscriber, belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Address {
    /// An E.164 global title.
    Title(SmolStr),
    /// A Diameter realm or host, in lower case.
    Realm(SmolStr),
    /// `MCC-MNC`.
    Plmn(SmolStr),
    /// The first six digits of an IMSI, which do not say how long its MNC is.
    ImsiPrefix(SmolStr),
    Ip(IpAddr),
    PointCode(u32),
}

impl Address {
    /// The same in every process, so that it can choose a shard.
    #[inline]
    pub fn key(&self) -> u64 {
        match self {
            Self::Title(text) | Self::Realm(text) | Self::Plmn(text) | Self::ImsiPrefix(text) => {
                xxh3_64(text.as_bytes())
            }
            Self::Ip(IpAddr::V4(ip)) => xxh3_64(&ip.octets()),
            Self::Ip(IpAddr::V6(ip)) => xxh3_64(&ip.octets()),
            Self::PointCode(code) => (*code).into(),
        }
    }

    /// Much the same for all the nodes of one network, with no profile to say which those are.
    pub fn network_key(&self) -> u64 {
        match self {
            Self::Title(digits) => xxh3_64(digits.get(..4).unwrap_or(digits).as_bytes()),
            other => other.key(),
        }
    }

    pub fn shown(&self) -> Shown {
        match self {
            Self::Title(text) | Self::Realm(text) | Self::Plmn(text) => Shown::Text(text.clone()),
            other => other.to_string().into(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Title(text) | Self::Realm(text) | Self::Plmn(text) => out.write_str(text),
            Self::ImsiPrefix(digits) => write!(out, "{}…", digits.get(..5).unwrap_or(digits)),
            Self::Ip(ip) if ip.is_unspecified() => out.write_str("unrecorded address"),
            Self::Ip(ip) => ip.fmt(out),
            Self::PointCode(code) => write!(out, "point code {code}"),
        }
    }
}

/// Combines two keys. Models and finding ids depend on it, so it never changes.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = (a.rotate_left(5) ^ b).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}
