//! What the first stage hands to the later ones, by a call or through a broker.

use cellwitness_track::{Cite, Event};
use serde::{Deserialize, Serialize};

use crate::{Finding, Outcome};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    Finding(Box<Finding>),
    /// How the other side took a message that was blamed.
    Outcome {
        subject: u64,
        ticket: u64,
        outcome: Outcome,
        cite: Cite,
    },
    Event(Event),
}

impl Item {
    /// Items with the same key must reach the same shard, in order.
    pub fn key(&self) -> u64 {
        match self {
            Self::Finding(finding) => finding.subject,
            Self::Outcome { subject, .. } => *subject,
            Self::Event(Event::Request(operation) | Event::Answered(operation, _)) => operation.subject(),
            Self::Event(Event::Registration(attempt) | Event::Lookup(attempt)) => attempt.peer.key(),
        }
    }

    pub fn spans_subscribers(&self) -> bool {
        matches!(self, Self::Event(Event::Registration(_) | Event::Lookup(_)))
    }

    /// The message that it came from.
    pub fn cite(&self) -> &Cite {
        match self {
            Self::Finding(finding) => &finding.blamed,
            Self::Outcome { cite, .. } => cite,
            Self::Event(Event::Request(operation)) => &operation.cite,
            Self::Event(Event::Answered(_, answer)) => &answer.cite,
            Self::Event(Event::Registration(attempt) | Event::Lookup(attempt)) => &attempt.cite,
        }
    }
}
