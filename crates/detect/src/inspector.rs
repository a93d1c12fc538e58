//! The first stage's checks: those that need the message at hand.

use std::sync::Arc;

use cellwitness_track::access::{IdMismatch, NasStep, RrcStep, Signalling};
use cellwitness_track::roaming::{Operation, Standing, UserPacket};
use cellwitness_track::{Cite, Event, Observer, Seen, Subscriber};
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{MINUTE, Node, SECOND, Table};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::baseline::{Baseline, Judge, Memory};
use crate::checks::{Request, roaming, run_at};
use crate::{Finding, Networks, Outcome, Rules};

const MOST_SUSPECTS: usize = 100_000;
/// Later than this, a message is not an answer.
const ANSWER_PATIENCE: u64 = 5 * SECOND;

/// What the first stage hands to the later ones.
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

/// An IP packet that is not signalling, plain or from inside a tunnel.
pub struct Traffic<'a> {
    pub envelope: &'a Envelope,
    pub packet: &'a [u8],
    pub teid: Option<u32>,
    pub subscriber: Option<&'a Subscriber>,
}

/// A learned detector that runs where the messages and packets are.
pub trait Watcher: Send {
    fn message(&mut self, _seen: &Seen, _found: &mut Vec<Finding>) {}
    fn traffic(&mut self, _traffic: &Traffic, _found: &mut Vec<Finding>) {}
    /// At the end of the input, `now` is `u64::MAX`.
    fn expire(&mut self, _now: u64, _found: &mut Vec<Finding>) {}
    /// What a checkpoint keeps of it.
    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
    fn restore(&mut self, _saved: &[u8]) -> Result<(), String> {
        Ok(())
    }
    fn overflowed(&self) -> u64 {
        0
    }
}

/// A connection on which a message was blamed.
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
pub struct InspectorState {
    suspects: Table<u64, Suspect>,
    memories: Vec<Memory>,
}

pub struct Inspector {
    networks: Arc<Networks>,
    rules: Option<Arc<Rules>>,
    judges: Vec<Judge>,
    pub watchers: Vec<Box<dyn Watcher>>,
    pub state: InspectorState,
    pub items: Vec<Item>,
    found: Vec<Finding>,
    /// Whether the NAS message at hand is protected.
    is_protected: bool,
}

impl Inspector {
    pub fn new(
        networks: Arc<Networks>,
        rules: Option<Arc<Rules>>,
        baselines: &[Arc<Baseline>],
        watchers: Vec<Box<dyn Watcher>>,
    ) -> Self {
        let state = InspectorState { suspects: Table::new(MOST_SUSPECTS), memories: Vec::new() };
        let judges = baselines.iter().cloned().map(Judge::new).collect();
        Self { networks, rules, judges, watchers, state, items: Vec::new(), found: Vec::new(), is_protected: false }
    }

    fn traffic(&mut self, traffic: &Traffic) {
        self.watchers.iter_mut().for_each(|watcher| watcher.traffic(traffic, &mut self.found));
        self.hand_on();
    }

    pub fn overflowed(&self) -> u64 {
        let memories = self.state.memories.iter().map(Memory::overflowed);
        memories.chain(self.watchers.iter().map(|watcher| watcher.overflowed())).sum::<u64>()
            + self.state.suspects.overflowed
    }

    fn hand_on(&mut self) {
        self.items.extend(self.found.drain(..).map(|finding| Item::Finding(Box::new(finding))));
    }

    /// Hands on what was found in one message of a connection. What goes wrong after a blamed message is usually its
    /// doing, so later findings cite it.
    fn hand_on_from(&mut self, seen: &Seen, doubt: Option<&Cite>) {
        for finding in self.found.iter_mut().filter(|finding| finding.severity.is_alert()) {
            doubt.into_iter().for_each(|doubt| finding.cite(doubt));
            let Some(conversation) = seen.conversation else { continue };
            let fresh = || Suspect { first: finding.blamed.clone(), waiting: SmallVec::new() };
            let suspect = self.state.suspects.entry(conversation, seen.envelope.time, fresh);
            finding.cite(&suspect.first);
            if let Some(ticket) = &mut finding.ticket {
                *ticket = cellwitness_track::mix(conversation, seen.cite.digest);
                let (time, downstream, is_protected) = (seen.envelope.time, seen.downstream, self.is_protected);
                suspect.waiting.retain(|waiting| waiting.time + ANSWER_PATIENCE >= time);
                let is_new =
                    suspect.waiting.len() < 16 && suspect.waiting.iter().all(|waiting| waiting.ticket != *ticket);
                suspect.waiting.extend(is_new.then_some(Waiting {
                    subject: finding.subject,
                    ticket: *ticket,
                    time,
                    downstream,
                    is_protected,
                }));
            }
        }
        self.hand_on();
    }

    /// Settles the blamed messages that `seen` answers.
    fn settle(&mut self, seen: &Seen, outcome: impl Fn(&Waiting) -> Option<Outcome>) {
        let conversation = seen.conversation.filter(|_| !self.state.suspects.is_empty());
        let Some(suspect) = conversation.and_then(|conversation| self.state.suspects.get_mut(&conversation)) else {
            return;
        };
        suspect.waiting.retain(|waiting| {
            let is_answer =
                waiting.downstream != seen.downstream && seen.envelope.time <= waiting.time + ANSWER_PATIENCE;
            let Some(outcome) = outcome(waiting).filter(|_| is_answer) else { return true };
            self.items.push(Item::Outcome {
                subject: waiting.subject,
                ticket: waiting.ticket,
                outcome,
                cite: seen.cite.clone(),
            });
            false
        });
    }
}

impl Observer for Inspector {
    fn message(&mut self, seen: &Seen) {
        self.state.memories.resize_with(self.judges.len(), Memory::default);
        self.found.extend(
            self.judges
                .iter_mut()
                .zip(&mut self.state.memories)
                .filter_map(|(judge, memory)| judge.judge(seen, memory)),
        );
        self.watchers.iter_mut().for_each(|watcher| watcher.message(seen, &mut self.found));
        self.hand_on_from(seen, None);
        self.is_protected = false;
    }

    fn signalling(&mut self, step: &Signalling) {
        if step.is_release {
            self.settle(&step.seen, |_| Some(Outcome::Blocked));
        }
        self.found.extend(run_at!(Signalling, fn(&Signalling) -> Option<Finding>).filter_map(|run| run(step)));
        self.hand_on_from(&step.seen, step.connection.doubt.as_ref());
    }

    fn id_mismatch(&mut self, mismatch: &IdMismatch) {
        self.found.extend(run_at!(Ids, fn(&IdMismatch) -> Option<Finding>).filter_map(|run| run(mismatch)));
        self.found.extend(self.judges.iter().find_map(|judge| judge.id_mismatch(mismatch)));
        self.state.memories.iter_mut().for_each(|memory| memory.forget_counters(mismatch));
        self.hand_on();
    }

    fn nas(&mut self, step: &NasStep) {
        self.settle(&step.seen, |waiting| match step.nas.kind.asks() {
            // A core that distrusts a protected message starts again. An unprotected one always gets a question first.
            Some(_) => waiting.is_protected.then_some(Outcome::Blocked),
            None => Some(Outcome::of(!step.nas.kind.is_refusal())),
        });
        self.is_protected = step.nas.is_protected();
        self.found.extend(run_at!(Nas, fn(&NasStep) -> Option<Finding>).filter_map(|run| run(step)));
        self.found.extend(self.rules.as_ref().and_then(|rules| rules.nas(step)));
        self.hand_on_from(&step.seen, step.connection.doubt.as_ref());
    }

    fn rrc(&mut self, step: &RrcStep) {
        self.settle(&step.seen, |_| Some(Outcome::of(!step.body.spec().name.ends_with("failure"))));
        self.found.extend(run_at!(Rrc, fn(&RrcStep) -> Option<Finding>).filter_map(|run| run(step)));
        self.found.extend(self.rules.as_ref().and_then(|rules| rules.rrc(step)));
        self.hand_on_from(&step.seen, None);
    }

    fn request(&mut self, seen: &Seen, body: Node, operation: &Operation) -> Standing {
        let request = Request::new(operation, &self.networks);
        let found =
            run_at!(Request, fn(&Request, &Seen, Node) -> Option<Finding>).filter_map(|run| run(&request, seen, body));
        self.found.extend(found.filter(|finding| !request.allows(finding)));
        let is_own = || {
            request
                .owner
                .is_some_and(|owner| !owner.is_home() && self.networks.may_belong(&operation.sender.address, owner))
        };
        let standing = match () {
            () if self
                .found
                .iter()
                .any(|found| found.severity.is_alert() && found.check == roaming::address_mismatch::CHECK.id) =>
            {
                Standing::Suspect
            }
            () if !request.is_foreign || is_own() => Standing::Entitled,
            () => Standing::Unremarkable,
        };
        self.hand_on();
        standing
    }

    fn user_packet(&mut self, packet: &UserPacket) {
        self.found.extend(run_at!(Packet, fn(&UserPacket) -> Option<Finding>).filter_map(|run| run(packet)));
        let (envelope, subscriber) = (packet.seen.envelope, packet.seen.subscriber);
        self.traffic(&Traffic { envelope, packet: &packet.payload.bytes(), teid: Some(packet.teid), subscriber });
    }

    fn plain_packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.traffic(&Traffic { envelope, packet, teid: None, subscriber: None });
    }

    fn expire(&mut self, now: u64) {
        self.state.suspects.prune(now, 10 * MINUTE);
        self.state.memories.iter_mut().for_each(|memory| memory.expire(now));
        self.watchers.iter_mut().for_each(|watcher| watcher.expire(now, &mut self.found));
        self.hand_on();
    }

    fn event(&mut self, event: Event) {
        self.items.push(Item::Event(event));
    }
}
