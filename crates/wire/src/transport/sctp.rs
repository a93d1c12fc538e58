//! SCTP packets to whole messages, each once (RFC 9260).

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::bytes::Slice;
use super::pieces::{Pieces, Position};
use super::recent::Recent;
use super::{DAMAGED_HEADER, Ends, Envelope, Outlet, Sink, Skipped};
use crate::protocols::Carrier;
use crate::{HOUR, MINUTE, Table};

const DATA: u8 = 0;
const INIT_ACK: u8 = 2;
const I_DATA: u8 = 64;
const MOST_ASSOCIATIONS: usize = 1 << 17;
/// RTO.Max: the longest a sender waits before it sends a chunk again.
const RETRANSMISSION_WINDOW: u64 = MINUTE;

/// One direction of an association. Its ports and tag are the same on every path of a multi-homed one.
#[derive(Serialize, Deserialize)]
struct Direction {
    /// The path that it was first seen on, which names its nodes from then on.
    ends: Ends,
    link: u64,
    highest_tsn: Option<u32>,
    /// When a sequence number was last passed over.
    gap_at: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Sctp {
    directions: Table<u64, Direction>,
    chunks: Recent,
    pub fragments: Pieces,
}

impl Default for Sctp {
    fn default() -> Self {
        Self { directions: Table::new(MOST_ASSOCIATIONS), chunks: Recent::default(), fragments: Pieces::default() }
    }
}

impl Sctp {
    pub fn packet(
        &mut self,
        packet: Slice,
        envelope: &mut Envelope,
        outlet: &mut Outlet<impl Sink>,
    ) -> Result<(), Skipped> {
        let tag = packet.u32(4).ok_or(DAMAGED_HEADER)?;
        let (path, mut rest) = (envelope.ends, packet.skip(12).ok_or(DAMAGED_HEADER)?);
        let mut outcome = Err("SCTP control");
        while let (Some(kind), Some(len)) = (rest.u8(0), rest.u16(2).map(usize::from)) {
            let chunk = rest.take(len).filter(|_| len >= 4).ok_or("SCTP chunk cut short")?;
            match kind {
                DATA => {
                    outcome = Ok(());
                    if let Err(reason) = self.data(chunk, (&path, tag), envelope, outlet) {
                        outlet.counts.skipped.count(reason);
                    }
                }
                INIT_ACK => {
                    // It holds both tags, and so ties the two directions together whichever paths they take.
                    self.direction(&path, tag, envelope.time);
                    self.direction(&path.reversed(), chunk.u32(4).ok_or(DAMAGED_HEADER)?, envelope.time);
                }
                I_DATA => outcome = Err("SCTP I-DATA"),
                _ => {}
            }
            envelope.chunk += 1;
            let Some(after) = rest.skip(len.next_multiple_of(4)) else { break };
            rest = after;
        }
        outcome
    }

    fn data(
        &mut self,
        chunk: Slice,
        (path, tag): (&Ends, u32),
        envelope: &mut Envelope,
        outlet: &mut Outlet<impl Sink>,
    ) -> Result<(), Skipped> {
        let header = || Some((chunk.u8(1)?, chunk.u32(4)?, chunk.u16(8)?, chunk.u32(12)?, chunk.skip(16)?));
        let (flags, tsn, stream, ppid, payload) = header().ok_or(DAMAGED_HEADER)?;
        let (key, now) = (direction_key(path, tag), envelope.time);
        // The content counts too: other bytes under a used number are no retransmission, and must be inspected.
        if self.chunks.repeats(xxh3_64_with_seed(&chunk.bytes[4..], key), now, RETRANSMISSION_WINDOW) {
            return Err("SCTP chunk retransmitted or recorded twice");
        }
        let direction = self.direction(path, tag, now);
        let step = direction.highest_tsn.map_or(1, |highest| tsn.wrapping_sub(highest) as i32);
        if step > 0 {
            direction.highest_tsn = Some(tsn);
        }
        if step > 1 {
            direction.gap_at = now;
        }
        (envelope.ends, envelope.link) = (direction.ends, direction.link);
        (envelope.late, envelope.gap_at) = (step < 0, direction.gap_at);

        let carrier = carrier(ppid, path).ok_or("other protocol over SCTP")?;
        let position = Position { start: tsn, next: tsn.wrapping_add(1), first: flags & 2 != 0, last: flags & 1 != 0 };
        if position.first && position.last {
            outlet.deliver(carrier, payload, envelope);
        } else if let Some(whole) = self.fragments.add(key ^ u64::from(stream) << 16, now, position, payload) {
            outlet.deliver(carrier, whole.slice(), envelope);
        }
        Ok(())
    }

    fn direction(&mut self, path: &Ends, tag: u32, now: u64) -> &mut Direction {
        let fresh = || Direction { ends: *path, link: path.link(), highest_tsn: None, gap_at: 0 };
        self.directions.entry(direction_key(path, tag), now, fresh)
    }

    pub fn expire(&mut self, now: u64) {
        self.directions.prune(now, 24 * HOUR);
        self.fragments.expire(now);
    }

    pub fn overflowed(&self) -> u64 {
        self.directions.overflowed
    }
}

#[inline]
fn direction_key(path: &Ends, tag: u32) -> u64 {
    // A real tag is random. Tools that make up SCTP headers use a small constant, which tells no two peers apart.
    if tag <= 0xffff {
        return path.digest() ^ u64::from(tag);
    }
    u64::from(path.source.port()) << 48 | u64::from(path.destination.port()) << 32 | u64::from(tag)
}

/// By payload protocol id, which some stacks leave 0 or send with its bytes swapped, and then by port.
#[inline]
fn carrier(ppid: u32, path: &Ends) -> Option<Carrier> {
    const KNOWN: [(u32, u16, Carrier); 8] = [
        (60, 38412, Carrier::Ngap),
        (3, 2905, Carrier::M3ua),
        (46, 3868, Carrier::Diameter),
        (18, 36412, Carrier::S1ap),
        (62, 38472, Carrier::F1ap),
        (2, 2904, Carrier::M2ua),
        (5, 3565, Carrier::M2pa),
        (4, 14001, Carrier::Sua),
    ];
    let by_id = KNOWN.iter().find(|known| known.0 == ppid || known.0 == ppid.swap_bytes());
    by_id.or_else(|| KNOWN.iter().find(|known| path.has_port(known.1))).map(|known| known.2)
}
