//! Recent traffic of a device, a tunnel or a destination, which shows a flood that no single flow does.

use cellwitness_wire::SECOND;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::packet::Packet;
use crate::slab::Slab;
use crate::summary::ratio;
use crate::{Tunnel, number};

/// The features of one meter, in the order of their columns.
pub type Load = [f32; 6];
/// The slots of a flow's device, tunnel and destination meters.
pub type Slots = [Option<u32>; 3];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Subject {
    Device { address: u128, is_tunnelled: bool },
    Tunnel { teid: u32, endpoint: u128 },
    Destination { address: u128, protocol: u8, is_tunnelled: bool },
}

/// One second's counts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Second {
    packets: u64,
    bytes: u64,
    begun: u32,
    answered: u32,
    /// Sets of hosts and of ports, each member hashed to one bit.
    hosts: u128,
    ports: u128,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Meter {
    /// Since 1970.
    second: u64,
    current: Second,
    previous: Second,
    flows: u32,
}

impl Meter {
    #[inline]
    fn at(&mut self, now: u64) -> &mut Second {
        let second = now / SECOND;
        if second > self.second {
            self.previous = if second == self.second + 1 { self.current } else { Second::default() };
            (self.current, self.second) = (Second::default(), second);
        }
        &mut self.current
    }

    /// Over the last whole second and the part of this one that has passed.
    fn read(&mut self, now: u64) -> Load {
        let (current, previous) = (*self.at(now), self.previous);
        let (seconds, begun) =
            (1.0 + (now % SECOND) as f64 / SECOND as f64, f64::from(current.begun) + f64::from(previous.begun));
        let answered = f64::from(current.answered) + f64::from(previous.answered);
        [
            (current.packets + previous.packets) as f64 / seconds,
            (current.bytes + previous.bytes) as f64 / seconds,
            begun / seconds,
            ratio((begun - answered).max(0.0), begun),
            members(current.hosts | previous.hosts),
            members(current.ports | previous.ports),
        ]
        .map(|value| value as f32)
    }
}

fn bit_of(member: u128) -> u8 {
    (xxh3_64(&member.to_le_bytes()) >> 57) as u8
}

/// Linear counting (Whang et al., 1990). It saturates at about 600.
fn members(bits: u128) -> f64 {
    match bits.count_ones() {
        few @ ..12 => few.into(),
        many => (128.0 * (128.0 / f64::from((128 - many).max(1))).ln()).round(),
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Meters {
    meters: Slab<Subject, Meter>,
    /// How many there may be before those that no flow needs are dropped.
    limit: usize,
}

/// What a flow adds to each of its meters' sets.
pub fn marks(packet: &Packet) -> [[u8; 2]; 3] {
    let [source, destination] =
        [packet.source, packet.destination].map(|end| [number(end.ip()), end.port().into()].map(bit_of));
    [destination, [source[0], destination[1]], source]
}

impl Meters {
    /// Counts a new flow, whose first packet this is.
    pub fn join(&mut self, now: u64, packet: &Packet, tunnel: Option<Tunnel>, capacity: usize) -> Slots {
        if self.meters.len() >= self.limit {
            // Past the cap even recent counts are given up.
            let is_crowded = self.meters.len() > 3 * capacity;
            self.meters.retain(|meter| meter.flows > 0 || !is_crowded && meter.second + 1 >= now / SECOND);
            self.limit = 1024 + self.meters.len() * 3 / 2;
        }
        let (protocol, is_tunnelled) = (packet.protocol, tunnel.is_some());
        let subjects = [
            Some(Subject::Device { address: number(packet.source.ip()), is_tunnelled }),
            tunnel.map(|tunnel| Subject::Tunnel { teid: tunnel.teid, endpoint: number(tunnel.destination) }),
            Some(Subject::Destination { address: number(packet.destination.ip()), protocol, is_tunnelled }),
        ];
        subjects.map(|subject| {
            let slot = self.meters.find(&subject?).or_else(|| Some(self.meters.insert(subject?, Meter::default())))?;
            let meter = &mut self.meters.slots[slot];
            meter.flows += 1;
            meter.at(now).begun += 1;
            Some(slot as u32)
        })
    }

    /// Counts a packet that the flow's source sent.
    #[inline]
    pub fn count(&mut self, slots: &Slots, marks: &[[u8; 2]; 3], now: u64, bytes: u32) {
        for (slot, [host, port]) in slots.iter().zip(marks) {
            let Some(slot) = slot else { continue };
            let second = self.meters.slots[*slot as usize].at(now);
            second.packets += 1;
            second.bytes += u64::from(bytes);
            second.hosts |= 1 << host;
            second.ports |= 1 << port;
        }
    }

    pub fn answer(&mut self, slots: &Slots, now: u64) {
        slots.iter().flatten().for_each(|&slot| self.meters.slots[slot as usize].at(now).answered += 1);
    }

    pub fn read(&mut self, slots: &Slots, now: u64) -> [Load; 3] {
        slots.map(|slot| slot.map_or([0.0; _], |slot| self.meters.slots[slot as usize].read(now)))
    }

    pub fn leave(&mut self, slots: &Slots) {
        slots.iter().flatten().for_each(|&slot| self.meters.slots[slot as usize].flows -= 1);
    }
}
