//! Diameter messages out of TCP streams.

use serde::{Deserialize, Serialize};

use super::bytes::{Joined, Slice};
use super::{DAMAGED_HEADER, Envelope, Outlet, Sink, Skipped};
use crate::protocols::Carrier;
use crate::{HOUR, Table};

const DIAMETER_PORT: u16 = 3868;
const MOST_STREAMS: usize = 4096;
const LARGEST_MESSAGE: usize = 1 << 16;
/// Segments held behind a hole before the hole is taken for capture loss.
const MOST_EARLY: usize = 16;
const MOST_EARLY_BYTES: usize = 1 << 16;
/// A sequence number further back than this belongs to a new connection on the same ports.
const WINDOW: i32 = 1 << 24;
const SYN: u8 = 2;

#[derive(Serialize, Deserialize)]
struct Stream {
    next: u32,
    unfinished: Joined,
    early: Vec<(u32, Joined)>,
    /// The last segment's envelope, for messages that are released without a new one.
    envelope: Envelope,
}

#[derive(Serialize, Deserialize)]
pub struct Tcp {
    streams: Table<u64, Stream>,
}

impl Default for Tcp {
    fn default() -> Self {
        Self { streams: Table::new(MOST_STREAMS) }
    }
}

impl Tcp {
    pub fn segment(
        &mut self,
        segment: Slice,
        envelope: &mut Envelope,
        outlet: &mut Outlet<impl Sink>,
    ) -> Result<(), Skipped> {
        let header = || {
            Some((
                segment.u32(4)?,
                segment.u32(8)?,
                segment.u8(13)?,
                segment.skip(usize::from(segment.u8(12)? >> 4) * 4)?,
            ))
        };
        let (sequence, acknowledged, flags, payload) = header().ok_or(DAMAGED_HEADER)?;
        let key = envelope.ends.digest();
        if flags & SYN != 0 {
            self.streams.remove(&key);
        }
        if !envelope.ends.has_port(DIAMETER_PORT) && self.streams.get(&key).is_none() && !opens_like_diameter(payload) {
            return Err("other TCP, such as HTTP/2");
        }
        // What the peer acknowledges will not be sent again, so a hole before it is the capture's.
        if let Some(reverse) = self.streams.get_mut(&envelope.ends.reversed().digest()) {
            while !reverse.early.is_empty() && acknowledged.wrapping_sub(reverse.next) as i32 > 0 {
                reverse.jump_hole(outlet);
            }
        }
        if payload.bytes.is_empty() {
            return Err("TCP control");
        }
        envelope.link = envelope.ends.link();
        let fresh = || Stream { next: sequence, unfinished: Joined::default(), early: Vec::new(), envelope: *envelope };
        let stream = self.streams.entry(key, envelope.time, fresh);
        let ahead = sequence.wrapping_sub(stream.next) as i32;
        if !(-WINDOW..WINDOW).contains(&ahead) {
            stream.finish(outlet);
            *stream = fresh();
        } else if ahead + payload.bytes.len() as i32 <= 0 {
            return Err("TCP segment retransmitted or recorded twice");
        }
        stream.envelope = *envelope;
        stream.accept(sequence, payload, outlet);
        Ok(())
    }

    pub fn expire(&mut self, now: u64, outlet: &mut Outlet<impl Sink>) {
        while let Some((_, mut stream)) = self.streams.expire(now, HOUR) {
            stream.finish(outlet);
        }
    }

    pub fn overflowed(&self) -> u64 {
        self.streams.overflowed
    }
}

impl Stream {
    fn accept(&mut self, sequence: u32, payload: Slice, outlet: &mut Outlet<impl Sink>) {
        if sequence.wrapping_sub(self.next) as i32 <= 0 {
            self.consume(sequence, payload, outlet);
            return self.drain_early(outlet);
        }
        self.early.push((sequence, Joined::of(payload)));
        while self.early.len() > MOST_EARLY
            || self.early.iter().map(|(_, held)| held.len()).sum::<usize>() > MOST_EARLY_BYTES
        {
            self.jump_hole(outlet);
        }
    }

    fn drain_early(&mut self, outlet: &mut Outlet<impl Sink>) {
        while let Some(due) = self.early.iter().position(|(sequence, _)| sequence.wrapping_sub(self.next) as i32 <= 0) {
            let (sequence, held) = self.early.swap_remove(due);
            self.consume(sequence, held.slice(), outlet);
        }
    }

    fn jump_hole(&mut self, outlet: &mut Outlet<impl Sink>) {
        outlet.counts.skipped.count("hole in a Diameter stream");
        self.unfinished = Joined::default();
        let nearest = self.early.iter().map(|(sequence, _)| sequence.wrapping_sub(self.next)).min();
        self.next = self.next.wrapping_add(nearest.unwrap_or(0));
        self.drain_early(outlet);
    }

    fn finish(&mut self, outlet: &mut Outlet<impl Sink>) {
        while !self.early.is_empty() {
            self.jump_hole(outlet);
        }
        if self.unfinished.len() > 0 {
            outlet.counts.skipped.count("Diameter message never completed");
        }
    }

    fn consume(&mut self, sequence: u32, payload: Slice, outlet: &mut Outlet<impl Sink>) {
        let Some(mut rest) = payload.skip(self.next.wrapping_sub(sequence) as usize) else { return };
        self.next = self.next.wrapping_add(rest.bytes.len() as u32);
        let mut joined = std::mem::take(&mut self.unfinished);
        if joined.len() > 0 {
            joined.push(rest);
            rest = joined.slice();
        }
        while rest.bytes.len() >= 4 {
            let Some(len) = message_len(rest) else {
                return outlet.counts.skipped.count("Diameter stream out of step");
            };
            let (Some(message), Some(after)) = (rest.take(len), rest.skip(len)) else { break };
            outlet.deliver(Carrier::Diameter, message, &self.envelope);
            rest = after;
        }
        self.unfinished = if rest.bytes.len() == joined.len() { joined } else { Joined::of(rest) };
    }
}

fn message_len(start: Slice) -> Option<usize> {
    let word = start.u32(0)?;
    let len = (word & 0xff_ffff) as usize;
    (word >> 24 == 1 && (20..=LARGEST_MESSAGE).contains(&len)).then_some(len)
}

/// Diameter on another port: a whole message whose first AVP is Session-Id or Origin-Host.
fn opens_like_diameter(payload: Slice) -> bool {
    message_len(payload) == Some(payload.bytes.len()) && matches!(payload.u32(20), Some(263 | 264))
}
