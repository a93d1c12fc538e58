//! What the inspector leaves for the examiner. Notes borrow nothing, so the two can run on different threads.

use std::ops::Range;

use cellwitness_track::{Address, Cite, Pseudonyms, Seen, Subscriber};
use cellwitness_wire::Message;
use cellwitness_wire::transport::Envelope;

use crate::suspects::{Reply, Turn};
use crate::{Finding, Item};

#[derive(Default)]
pub struct Notes {
    pub(crate) list: Vec<Note>,
    /// The trails of all the sightings, one after another.
    pub(crate) trails: Vec<Cite>,
}

impl Notes {
    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.trails.clear();
    }
}

pub(crate) enum Note {
    Item(Item),
    /// What the checks found in one message of a connection.
    Found {
        findings: Vec<Finding>,
        turn: Turn,
        doubt: Option<Cite>,
    },
    Reply(Reply),
    Message(Sighting),
    /// These subscribers' counters may have moved unseen.
    Mismatch([Option<u64>; 2]),
    UserPacket {
        payload: usize,
        teid: u32,
        subscriber: Option<Subscriber>,
    },
    Expire(u64),
}

/// A [`Seen`] without its message.
pub(crate) struct Sighting {
    pub turn: Turn,
    is_last: bool,
    subscriber: Option<Subscriber>,
    sender: Address,
    trail: Range<usize>,
}

impl Sighting {
    #[inline]
    pub fn of(seen: &Seen, turn: Turn, trails: &mut Vec<Cite>) -> Self {
        let trail = trails.len()..trails.len() + seen.trail.len();
        trails.extend_from_slice(seen.trail);
        Self { turn, is_last: seen.is_last, subscriber: seen.subscriber.cloned(), sender: seen.sender.clone(), trail }
    }

    #[inline]
    pub fn seen<'a>(
        &'a self,
        (envelope, message): (&'a Envelope, &'a Message),
        trails: &'a [Cite],
        pseudonyms: &'a Pseudonyms,
    ) -> Seen<'a> {
        Seen {
            envelope,
            message,
            cite: &self.turn.cite,
            pseudonyms,
            subscriber: self.subscriber.as_ref(),
            conversation: self.turn.conversation,
            is_last: self.is_last,
            downstream: self.turn.downstream,
            sender: &self.sender,
            trail: &trails[self.trail.clone()],
        }
    }
}
