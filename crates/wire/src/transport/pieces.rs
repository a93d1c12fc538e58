//! Joins the fragments of IP packets and of SCTP messages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bytes::{Joined, Slice};
use crate::{Backlog, SECOND};

const MOST_PIECES: usize = 1024;
const LARGEST_WHOLE: usize = 1 << 18;
const MOST_WHOLES: usize = 16_384;
const MOST_BYTES: usize = 64 << 20;
const PATIENCE: u64 = 30 * SECOND;

/// Where a fragment belongs: a byte range for IP, one sequence number for SCTP.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position {
    pub start: u32,
    pub next: u32,
    pub first: bool,
    pub last: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Partial {
    pieces: BTreeMap<u32, (Position, Joined)>,
    bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Pieces {
    partial: Backlog<Partial>,
    bytes: usize,
    /// Wholes given up on: too large, too slow or too many.
    pub abandoned: u64,
}

impl Default for Pieces {
    fn default() -> Self {
        Self { partial: Backlog::new(MOST_WHOLES), bytes: 0, abandoned: 0 }
    }
}

impl Pieces {
    /// Adds a fragment of the whole named `key`, and returns that whole once it is complete.
    pub fn add(&mut self, key: u64, now: u64, position: Position, piece: Slice) -> Option<Joined> {
        let mut partial = self.partial.remove(&key).unwrap_or_default();
        self.bytes -= partial.bytes;
        partial.pieces.entry(position.start).or_insert_with(|| {
            partial.bytes += cost(piece.bytes.len());
            (position, Joined::of(piece))
        });
        let whole = partial.take_whole();
        if partial.pieces.len() > MOST_PIECES || partial.bytes > LARGEST_WHOLE {
            self.abandoned += 1;
        } else if !partial.pieces.is_empty() {
            while self.bytes > MOST_BYTES && self.abandon(Backlog::shed) {}
            self.bytes += partial.bytes;
            self.abandon(|waiting| waiting.insert(key, now, partial));
        }
        whole
    }

    pub fn expire(&mut self, now: u64) {
        while self.abandon(|waiting| waiting.expire(now, PATIENCE)) {}
    }

    fn abandon(&mut self, take: impl FnOnce(&mut Backlog<Partial>) -> Option<Partial>) -> bool {
        let Some(partial) = take(&mut self.partial) else { return false };
        self.bytes -= partial.bytes;
        self.abandoned += 1;
        true
    }
}

/// Tiny fragments cost their bookkeeping too.
fn cost(len: usize) -> usize {
    len + 128
}

impl Partial {
    fn take_whole(&mut self) -> Option<Joined> {
        let (starts, ends) =
            self.pieces.values().fold((false, false), |(starts, ends), (at, _)| (starts | at.first, ends | at.last));
        if !(starts && ends) {
            return None;
        }
        let run = self.pieces.values().filter(|(at, _)| at.first).find_map(|(at, _)| self.run_from(*at))?;
        let mut whole = Joined::default();
        for (_, piece) in run.iter().filter_map(|start| self.pieces.remove(start)) {
            self.bytes -= cost(piece.len());
            whole.push(piece.slice());
        }
        Some(whole)
    }

    fn run_from(&self, mut at: Position) -> Option<Vec<u32>> {
        let mut run = vec![at.start];
        while !at.last {
            at = self.pieces.get(&at.next).filter(|(next, _)| next.start != at.start && !next.first)?.0;
            run.push(at.start);
        }
        Some(run)
    }
}
