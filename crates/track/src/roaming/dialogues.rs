//! The TCAP dialogues that are open, and their unanswered operations.

use std::sync::Arc;

use cellwitness_wire::{Backlog, MINUTE};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::directory::Entry;
use super::{MOST_PENDING, Operation};
use crate::Cite;

/// A USSD menu waits this long for a person.
const IDLE_LIFETIME: u64 = 10 * MINUTE;
const MOST_OPERATIONS: usize = 64;
/// Over all dialogues, beyond the first of each: a few octets invoke an operation, and it takes a kilobyte to keep.
const MOST_FURTHER_OPERATIONS: usize = 200_000;

/// An operation, after the side that invoked it and its invoke id.
pub type Invoked = ((bool, u64), Arc<Operation>);

#[derive(Default, Serialize, Deserialize)]
pub struct Dialogue {
    pub handle: u64,
    /// Of its first TCAP message, which a probe on both sides of a transfer point sees twice.
    pub first_digest: u64,
    pub responder: Option<u64>,
    pub party: Option<Entry>,
    /// It began with an update, which the register answers with operations of its own.
    pub is_update: bool,
    pub open: SmallVec<[Invoked; 2]>,
    pub trail: SmallVec<[Cite; 3]>,
}

impl Dialogue {
    fn further_operations(&self) -> usize {
        self.open.len().saturating_sub(1)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Dialogues {
    /// By the initiator's address and transaction id.
    live: Backlog<Box<Dialogue>>,
    /// From the responder's to the initiator's.
    pub responders: Backlog<u64>,
    further_operations: usize,
    unkept_operations: u64,
}

impl Default for Dialogues {
    fn default() -> Self {
        let (live, responders) = (Backlog::new(MOST_PENDING), Backlog::new(MOST_PENDING));
        Self { live, responders, further_operations: 0, unkept_operations: 0 }
    }
}

impl Dialogues {
    pub fn get(&self, key: u64) -> Option<&Dialogue> {
        self.live.get(&key).map(Box::as_ref)
    }

    /// Takes out the dialogue that a message goes on with: its key, and whether the responder is the sender.
    pub fn take(&mut self, destination: u64) -> Option<(u64, Box<Dialogue>, bool)> {
        let (key, dialogue) = match self.live.remove(&destination) {
            Some(dialogue) => (destination, dialogue),
            None => self.responders.get(&destination).and_then(|&key| Some((key, self.live.remove(&key)?)))?,
        };
        self.release(&dialogue);
        Some((key, dialogue, key == destination))
    }

    pub fn put(&mut self, key: u64, now: u64, dialogue: Box<Dialogue>) {
        self.further_operations += dialogue.further_operations();
        self.live.insert(key, now, dialogue).map(|gone| self.release(&gone));
    }

    /// Has an operation of a dialogue that was taken out wait for its answer, if there is room.
    pub fn open(&mut self, dialogue: &mut Dialogue, invoked: Invoked) {
        let most = if self.further_operations < MOST_FURTHER_OPERATIONS { MOST_OPERATIONS } else { 1 };
        if dialogue.open.len() < most {
            dialogue.open.push(invoked);
        } else {
            self.unkept_operations += 1;
        }
    }

    /// Returns how many operations were left without an answer.
    pub fn expire(&mut self, now: u64) -> u64 {
        self.responders.prune(now, 3 * IDLE_LIFETIME);
        std::iter::from_fn(|| self.live.expire(now, IDLE_LIFETIME).map(|gone| self.release(&gone))).sum()
    }

    pub fn overflowed(&self) -> u64 {
        self.live.overflowed() + self.unkept_operations
    }

    /// Returns how many operations it had open.
    fn release(&mut self, dialogue: &Dialogue) -> u64 {
        self.further_operations = self.further_operations.saturating_sub(dialogue.further_operations());
        dialogue.open.len() as u64
    }
}
