//! The end of the first stage: runs the models on each message, and ties alerts to their answers.

use std::ops::Range;
use std::sync::Arc;

use cellwitness_track::{Cite, Pseudonyms};
use cellwitness_wire::Message;
use cellwitness_wire::transport::Envelope;
use serde::{Deserialize, Serialize};

use crate::baseline::{Baseline, Judge, Memory};
use crate::notes::{Note, Notes};
use crate::suspects::{Suspects, Turn};
use crate::{Finding, Item, Traffic, Watcher};

#[derive(Default, Serialize, Deserialize)]
pub struct ExaminerState {
    suspects: Suspects,
    memories: Vec<Memory>,
}

/// What notes were made on.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Message(&'a Envelope, &'a Message),
    Packet(&'a Envelope, &'a [u8]),
    Tick,
}

pub struct Examiner {
    pseudonyms: Pseudonyms,
    judges: Vec<Judge>,
    pub watchers: Vec<Box<dyn Watcher>>,
    pub state: ExaminerState,
    found: Vec<Finding>,
}

impl Examiner {
    pub fn new(pseudonyms: Pseudonyms, baselines: &[Arc<Baseline>], watchers: Vec<Box<dyn Watcher>>) -> Self {
        let judges = baselines.iter().cloned().map(Judge::new).collect();
        Self { pseudonyms, judges, watchers, state: ExaminerState::default(), found: Vec::new() }
    }

    /// Reads the notes in `range`, which were all made on one occasion.
    pub fn read(&mut self, notes: &mut Notes, range: Range<usize>, occasion: Occasion) {
        let Notes { list, trails, added, .. } = notes;
        for (after, note) in &mut list[range] {
            match (note, occasion) {
                (Note::Reply(reply), _) => self.state.suspects.settle(reply, |item| added.push((*after, item))),
                (Note::Found { findings, turn, doubt }, _) => {
                    self.found.append(findings);
                    self.blame(turn, doubt.as_ref());
                }
                (Note::Expire(now), _) => {
                    self.state.suspects.expire(*now);
                    self.state.memories.iter_mut().for_each(|memory| memory.expire(*now));
                    self.watchers.iter_mut().for_each(|watcher| watcher.expire(*now, &mut self.found));
                }
                (Note::Message(sighting), Occasion::Message(envelope, message)) => {
                    let seen = sighting.seen((envelope, message), trails, &self.pseudonyms);
                    self.state.memories.resize_with(self.judges.len(), Memory::default);
                    for (judge, memory) in self.judges.iter_mut().zip(&mut self.state.memories) {
                        judge.judge(&seen, memory, &mut self.found);
                    }
                    self.watchers.iter_mut().for_each(|watcher| watcher.message(&seen, &mut self.found));
                    self.blame(&sighting.turn, None);
                }
                (Note::Mismatch(subscribers), Occasion::Message(_, message)) => {
                    let memories = self.state.memories.iter_mut();
                    memories.for_each(|memory| memory.forget_counters(*subscribers, message.protocol));
                }
                (Note::UserPacket { payload, teid, subscriber }, Occasion::Message(envelope, message)) => {
                    let (packet, subscriber) = (&message.node(*payload).bytes(), subscriber.as_ref());
                    self.traffic(&Traffic { envelope, packet, teid: Some(*teid), subscriber });
                }
                (Note::PlainPacket, Occasion::Packet(envelope, packet)) => {
                    self.traffic(&Traffic { envelope, packet, teid: None, subscriber: None });
                }
                _ => {}
            }
            if !self.found.is_empty() {
                added.extend(self.found.drain(..).map(|finding| (*after, Item::Finding(Box::new(finding)))));
            }
        }
    }

    fn traffic(&mut self, traffic: &Traffic) {
        self.watchers.iter_mut().for_each(|watcher| watcher.traffic(traffic, &mut self.found));
    }

    pub fn overflowed(&self) -> u64 {
        let memories = self.state.memories.iter().map(Memory::overflowed);
        memories.chain(self.watchers.iter().map(|watcher| watcher.overflowed())).sum::<u64>()
            + self.state.suspects.overflowed()
    }

    fn blame(&mut self, turn: &Turn, doubt: Option<&Cite>) {
        for alert in self.found.iter_mut().filter(|finding| finding.severity.is_alert()) {
            doubt.into_iter().for_each(|doubt| alert.cite(doubt));
            self.state.suspects.blame(alert, turn);
        }
    }
}
