//! Connections on which a message was blamed: what goes wrong next is cited with it, and the answer is its outcome.

use cellwitness_track::{Cite, Seen, mix};
use cellwitness_wire::{MINUTE, SECOND, Table};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Finding, Item, Outcome};

const MOST_SUSPECTS: usize = 100_000;
const MOST_WAITING: usize = 16;
/// Later than this, a message is not an answer.
const ANSWER_PATIENCE: u64 = 5 * SECOND;

/// One message's place in its conversation.
#[derive(Clone, Copy)]
pub struct Turn {
    pub cite: Cite,
    pub conversation: Option<u64>,
    pub downstream: bool,
    /// It holds protected NAS.
    is_protected: bool,
}

impl Turn {
    #[inline]
    pub fn of(seen: &Seen, is_protected: bool) -> Self {
        Self { cite: *seen.cite, conversation: seen.conversation, downstream: seen.downstream, is_protected }
    }
}

/// A message that may answer a blamed one.
pub struct Reply {
    pub turn: Turn,
    pub outcome: Outcome,
    /// It says nothing of a blamed message that was not protected.
    pub needs_protection: bool,
}

#[derive(Serialize, Deserialize)]
struct Suspect {
    first: Cite,
    waiting: SmallVec<[Waiting; 1]>,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    subject: u64,
    ticket: u64,
    time: u64,
    downstream: bool,
    is_protected: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Suspects(Table<u64, Suspect>);

impl Default for Suspects {
    fn default() -> Self {
        Self(Table::new(MOST_SUSPECTS))
    }
}

impl Suspects {
    /// Ties an alert to the connection's first, and has it wait for its answer.
    pub fn blame(&mut self, finding: &mut Finding, turn: &Turn) {
        let Turn { cite: Cite { time, digest, .. }, conversation, downstream, is_protected } = *turn;
        let Some(conversation) = conversation else { return };
        let suspect = self.0.entry(conversation, time, || Suspect { first: finding.blamed, waiting: SmallVec::new() });
        finding.cite(&suspect.first);
        let Some(ticket) = &mut finding.ticket else { return };
        *ticket = mix(conversation, digest);
        suspect.waiting.retain(|waiting| waiting.time + ANSWER_PATIENCE >= time);
        if suspect.waiting.len() < MOST_WAITING && suspect.waiting.iter().all(|waiting| waiting.ticket != *ticket) {
            suspect.waiting.push(Waiting { subject: finding.subject, ticket: *ticket, time, downstream, is_protected });
        }
    }

    /// Gives the outcome of each blamed message that `reply` answers.
    pub fn settle(&mut self, reply: &Reply, mut emit: impl FnMut(Item)) {
        let Reply { turn: Turn { cite, conversation, downstream, .. }, outcome, needs_protection } = *reply;
        let Some(suspect) = conversation.and_then(|conversation| self.0.get_mut(&conversation)) else { return };
        suspect.waiting.retain(|waiting| {
            let is_answer = waiting.downstream != downstream
                && cite.time <= waiting.time + ANSWER_PATIENCE
                && (waiting.is_protected || !needs_protection);
            if is_answer {
                emit(Item::Outcome { subject: waiting.subject, ticket: waiting.ticket, outcome, cite });
            }
            !is_answer
        });
    }

    pub fn expire(&mut self, now: u64) {
        self.0.prune(now, 10 * MINUTE);
    }

    pub fn overflowed(&self) -> u64 {
        self.0.overflowed
    }
}
