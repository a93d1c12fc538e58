//! Joins the segments of XUDT, LUDT and SUA messages.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3Default;

use crate::protocols::reader::Reader;
use crate::{Backlog, Message, Place, SECOND, key};

const MAX_PARTIAL_MESSAGES: usize = 10_000;
/// Q.714 allows 3,952 octets.
const MAX_SIZE: usize = 8192;
/// Q.714's reassembly timer is at most 20 seconds.
const LIFETIME: u64 = 30 * SECOND;

#[derive(Default)]
struct Partial {
    pieces: Vec<(Place, Vec<u8>)>,
    remaining: u64,
}

pub struct Segments {
    partial: Backlog<Partial>,
    started: u64,
    finished: u64,
}

impl Default for Segments {
    fn default() -> Self {
        Self { partial: Backlog::new(MAX_PARTIAL_MESSAGES), started: 0, finished: 0 }
    }
}

impl Segments {
    /// How many segments are not part of a whole message: they wait, expired, were pushed out or came out of order.
    pub fn unfinished(&self) -> u64 {
        self.started - self.finished
    }

    /// Takes what remains of `reader` as a segment. After the last, returns where the whole data lies.
    pub fn add(&mut self, reader: &mut Reader, time: u64, is_first: bool, remaining: u64) -> Option<Range<u32>> {
        self.started += 1;
        self.partial.prune(time, LIFETIME);
        let key = identity(reader.message);
        let earlier = self.partial.remove(&key).filter(|partial| partial.remaining == remaining + 1);
        let mut partial = if is_first { Partial::default() } else { earlier? };
        partial.pieces.push((reader.message.place(reader.at(), reader.left()), reader.octets().to_vec()));
        partial.remaining = remaining;
        if partial.pieces.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_SIZE {
            return None;
        }
        if remaining > 0 {
            self.partial.insert(key, time, partial);
            return None;
        }
        self.finished += partial.pieces.len() as u64;
        let start = reader.message.bytes.len() as u32 * 8;
        for (place, bytes) in &partial.pieces {
            reader.message.append(bytes, place.frame, place.bit_offset as usize / 8);
        }
        Some(start..reader.message.bytes.len() as u32 * 8)
    }
}

/// Segments belong together if they have the same sender and reference. They may come over different links.
fn identity(message: &Message) -> u64 {
    let mut hash = Xxh3Default::new();
    for node in [key!("calling-party"), key!("local-reference")].into_iter().filter_map(|key| message.find(key)) {
        hash.update(&node.bytes());
    }
    hash.digest()
}
