//! What the inspector leaves for the examiner. Notes borrow nothing, so the two can run on different threads.

use std::ops::Range;

use cellwitness_track::{Address, Cite, Pseudonyms, Seen, Subscriber};
use cellwitness_wire::Message;
use cellwitness_wire::transport::Envelope;

use crate::suspects::{Reply, Turn};
use crate::{Finding, Item};

#[derive(Default)]
pub struct Notes {
    /// Each after how many of the inspector's items.
    pub(crate) list: Vec<(usize, Note)>,
    /// The trails of all the sightings, one after another.
    pub(crate) trails: Vec<Cite>,
    /// The inspector's, which the examiner need not see.
    pub(crate) items: Vec<Item>,
    /// The examiner's, each after how many of the inspector's.
    pub(crate) added: Vec<(usize, Item)>,
}

impl Notes {
    pub fn count(&self) -> usize {
        self.list.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, note: Note) {
        self.list.push((self.items.len(), note));
    }

    /// Once the examiner has read the notes: gives out both kinds of item in their order, and forgets everything.
    pub fn hand_on(&mut self, mut take: impl FnMut(&Item)) {
        let mut taken = 0;
        for (after, added) in &self.added {
            self.items[std::mem::replace(&mut taken, *after)..*after].iter().chain([added]).for_each(&mut take);
        }
        self.items[taken..].iter().for_each(take);
        self.list.clear();
        self.trails.clear();
        self.items.clear();
        self.added.clear();
    }
}

pub(crate) enum Note {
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
    /// An IP packet that is neither signalling nor in a tunnel.
    PlainPacket,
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
