//! What is remembered of connections and devices.

use std::net::SocketAddr;

use cellwitness_crypto::Protection;
use cellwitness_wire::{Node, Place};
use serde::{Deserialize, Serialize};

use super::nas::{Generation, Question};
use super::unlock::Secrets;
use crate::{Cite, Path, Shown, Spot, Subscriber, mix};

const TRAIL: usize = 12;

/// One device's signalling connection, under one pair of NGAP or S1AP ids.
#[derive(Serialize, Deserialize)]
pub struct Connection {
    pub generation: Generation,
    pub link: u64,
    pub core: SocketAddr,
    pub ran_id: Option<u64>,
    pub core_id: Option<u64>,
    /// When its first message was sent, if the capture has that message.
    pub began: Option<u64>,
    pub subscriber: Subscriber,
    pub emergency: bool,
    pub security: Option<Security>,
    /// The message from which both sides have protected NAS.
    pub secured: Option<Cite>,
    /// An authentication has run since the last Security Mode Command.
    pub has_fresh_keys: bool,
    pub offer: Option<Offer>,
    /// For each [`Question`], how many are unanswered.
    pub unanswered: [u8; 3],
    pub last_question: Option<Asked>,
    /// The key of the last challenge in the table of used ones.
    pub challenge: Option<u64>,
    /// When the device last sent NAS, and when the capture last missed something from either side.
    pub last_uplink: u64,
    pub gap_at: u64,
    /// The RAN gave a downlink message back, so the core may send the same bytes again.
    pub undelivered: bool,
    /// The last message that might have been this connection's, but could not be read or placed.
    pub doubt: Option<Cite>,
    pub trail: Vec<Cite>,
    #[serde(skip)]
    pub(super) secrets: Option<Box<Secrets>>,
}

impl Connection {
    pub(super) fn new(generation: Generation, link: u64, core: SocketAddr, subscriber: Subscriber) -> Self {
        Self {
            generation,
            link,
            core,
            ran_id: None,
            core_id: None,
            began: None,
            subscriber,
            emergency: false,
            security: None,
            secured: None,
            has_fresh_keys: false,
            offer: None,
            unanswered: [0; 3],
            last_question: None,
            challenge: None,
            last_uplink: 0,
            gap_at: 0,
            undelivered: false,
            doubt: None,
            trail: Vec::with_capacity(TRAIL),
            secrets: None,
        }
    }

    /// Takes over the device from the connection that it is handed over from.
    pub(super) fn inherit(&mut self, source: &Self) {
        (self.subscriber, self.emergency) = (source.subscriber.clone(), source.emergency);
        (self.security, self.secured, self.offer) = (source.security.clone(), source.secured, source.offer.clone());
        (self.secrets, self.trail) = (source.secrets.clone(), source.trail.clone());
        self.undelivered = true;
    }

    pub(super) fn device_key(&self) -> u64 {
        mix(self.subscriber.key, self.generation as u64)
    }

    /// Whether the capture has every message of this connection.
    pub fn is_whole(&self) -> bool {
        self.began.is_some_and(|began| self.gap_at < began.max(1)) && self.doubt.is_none()
    }

    pub(super) fn follow(&mut self, cite: &Cite) {
        if self.trail.len() >= TRAIL {
            self.trail.drain(..TRAIL / 3);
        }
        self.trail.push(*cite);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Asked {
    pub question: Question,
    pub cite: Cite,
    pub identity_type: Option<u64>,
}

/// What outlives a connection. A device has an entry only once it has shown that it holds keys.
#[derive(Default, Serialize, Deserialize)]
pub struct Device {
    pub security: Option<Security>,
    pub offer: Option<Offer>,
    /// The last request in which it supported the other generation.
    pub other_mode: Option<Cite>,
    pub radio: Option<Radio>,
    /// Its latest temporary identities, as keys of the alias table.
    pub(super) temporary: [u64; 2],
    #[serde(skip)]
    pub(super) secrets: Option<Box<Secrets>>,
}

/// A NAS security context.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Security {
    pub key_set: Option<u8>,
    /// Known only if the Security Mode Command was seen.
    pub command: Option<Command>,
    /// The last message in each direction, uplink first.
    pub counts: [Option<Count>; 2],
    #[serde(skip)]
    pub(super) protection: Option<Protection>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Command {
    pub cite: Cite,
    pub ciphering: u8,
    pub integrity: u8,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Count {
    /// NAS COUNT: the sequence number, and the overflows seen.
    pub value: u32,
    pub cite: Cite,
    pub place: Place,
    pub mac: u64,
}

impl Count {
    pub fn has_mac(&self, mac: Node) -> bool {
        self.mac == xxhash_rust::xxh3::xxh3_64(&mac.bytes())
    }
}

impl Security {
    /// The NAS COUNT that a sequence number of `bits` stands for, and how far behind the last it is, if it is not ahead.
    pub fn estimate(&self, downlink: bool, sequence: u32, bits: u32) -> (u32, Option<u32>) {
        let Some(last) = &self.counts[usize::from(downlink)] else { return (sequence, None) };
        let range = 1 << bits;
        let behind = last.value.wrapping_sub(sequence) % range;
        // A count that was seen from its start cannot be below zero, so a large number is ahead of a small one.
        if behind < range / 2 && (behind <= last.value || self.command.is_none()) {
            return (last.value.checked_sub(behind).unwrap_or(sequence), Some(behind));
        }
        (last.value.wrapping_add(range - behind), None)
    }
}

/// The algorithms that a device said it supports.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    /// Ciphering then integrity; for 5G, then the same for 4G. Algorithm 0 is an octet's top bit.
    pub octets: [u8; 4],
    /// How many octets it sent.
    pub len: u32,
    pub cite: Cite,
    path: Path,
    place: Place,
}

impl Offer {
    pub fn read(capability: Node, cite: &Cite) -> Option<Self> {
        let (first, last) = (capability.children().next()?, capability.children().last()?.field());
        let (start, len) = (first.field().offset, last.offset + last.len - first.field().offset);
        let bytes = capability.message.bits(start, len);
        let octets = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        Some(Self { octets, len: len / 8, cite: *cite, path: Path::of(capability), place: first.place() })
    }

    /// The flag at this bit of a capability element.
    pub fn flag(capability: Node<'_>, bit: u32) -> Option<Node<'_>> {
        let start = capability.children().next()?.field().offset;
        capability
            .children()
            .find(|flag| (flag.field().offset..flag.field().offset + flag.field().len).contains(&(start + bit)))
    }

    pub fn has(&self, bit: u32) -> bool {
        u32::from_be_bytes(self.octets).checked_shl(bit).is_some_and(|flags| flags >> 31 == 1)
    }

    pub fn spot(&self, bit: u32, name: &str) -> Spot {
        let place = Place { bit_offset: self.place.bit_offset + bit, bit_len: 1, ..self.place };
        Spot { path: format!("{}.{name}", self.path).into(), place, value: Shown::from(u64::from(self.has(bit))) }
    }
}

/// The radio capabilities that the RAN reported for a device.
#[derive(Clone, Serialize, Deserialize)]
pub struct Radio {
    /// Bands, and radio technologies, by [`Radio::item`].
    pub items: Vec<u32>,
    pub cite: Cite,
}

impl Radio {
    pub fn read(capability: Node, cite: &Cite) -> Option<Self> {
        let mut items: Vec<u32> = capability.descendants().filter_map(Self::item).collect();
        items.sort_unstable();
        items.dedup();
        (!items.is_empty()).then_some(Self { items, cite: *cite })
    }

    fn item(node: Node) -> Option<u32> {
        let class = match (node.spec().name, node.parent()?.spec().name) {
            ("band-nr", "supported-band-list-nr") => 0,
            ("supported-band-list-eutra", _) if !node.spec().is_group() => 1,
            ("rat-type", _) => 2,
            _ => return None,
        };
        Some(class << 16 | node.number() as u32 & 0xffff)
    }

    pub fn describe(item: u32) -> String {
        match (item >> 16, item & 0xffff) {
            (0, band) => format!("NR band n{band}"),
            (1, band) => format!("LTE band {band}"),
            (_, technology) => {
                ["NR", "EN-DC", "LTE"].get(technology as usize).unwrap_or(&"another technology").to_string()
            }
        }
    }
}

/// A challenge that has been sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct UsedChallenge {
    pub cite: Cite,
    pub connection: u64,
    pub subscriber: Subscriber,
    pub answered: bool,
}

/// How a core node has chosen algorithms lately.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Habit {
    /// How many commands in a row chose real ciphering, and the last of them.
    pub run: u32,
    pub last: Option<Command>,
    /// The integrity algorithm of its last command, to any device.
    pub integrity: u8,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(value: u32) -> Security {
        let cite = Cite { frame: 1, time: 0, digest: 0, name: crate::Name("") };
        let count = Count { value, cite, place: Place::default(), mac: 0 };
        Security {
            command: Some(Command { cite, ciphering: 0, integrity: 2 }),
            counts: [Some(count), None],
            ..Security::default()
        }
    }

    #[test]
    fn counts_wrap_repeat_and_fall_back() {
        assert_eq!(after(255).estimate(false, 0, 8), (256, None));
        assert_eq!(after(257).estimate(false, 255, 8), (255, Some(2)));
        assert_eq!(after(5).estimate(false, 5, 8), (5, Some(0)));
        assert_eq!(after(5).estimate(false, 250, 8), (250, None));
        assert_eq!(after(31).estimate(false, 0, 5), (32, None));
        assert_eq!(after(9).estimate(true, 0, 8), (0, None));
    }
}
