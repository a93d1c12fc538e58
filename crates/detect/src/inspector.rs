//! The first stage's checks: those that need the message, and the state of its connection, at hand.

use std::sync::Arc;

use cellwitness_track::access::{IdMismatch, NasStep, RrcStep, Signalling};
use cellwitness_track::roaming::{Operation, Standing, UserPacket};
use cellwitness_track::{Cite, Event, Observer, Seen};
use cellwitness_wire::Node;
use cellwitness_wire::transport::Envelope;

use crate::baseline::Baseline;
use crate::checks::{Request, roaming, run_at};
use crate::notes::{Note, Notes, Sighting};
use crate::suspects::{Reply, Turn};
use crate::{Finding, Item, Networks, Outcome, Rules};

pub struct Inspector {
    networks: Arc<Networks>,
    rules: Option<Arc<Rules>>,
    baselines: Vec<Arc<Baseline>>,
    /// Whether any model will look at the messages and packets.
    has_models: bool,
    pub notes: Notes,
    found: Vec<Finding>,
    /// Whether the NAS message at hand is protected.
    is_protected: bool,
}

impl Inspector {
    pub fn new(
        networks: Arc<Networks>,
        rules: Option<Arc<Rules>>,
        baselines: Vec<Arc<Baseline>>,
        has_watchers: bool,
    ) -> Self {
        let has_models = has_watchers || !baselines.is_empty();
        Self { networks, rules, baselines, has_models, notes: Notes::default(), found: Vec::new(), is_protected: false }
    }

    #[inline]
    fn run<C>(&mut self, checks: impl Iterator<Item = C>, run: impl Fn(C) -> Option<Finding>) {
        for check in checks {
            if let Some(finding) = run(check) {
                self.found.push(finding);
            }
        }
    }

    #[inline]
    fn hand_on(&mut self) {
        if !self.found.is_empty() {
            self.notes.items.extend(self.found.drain(..).map(|finding| Item::Finding(Box::new(finding))));
        }
    }

    /// For what was found in one message of a connection.
    #[inline]
    fn hand_on_from(&mut self, seen: &Seen, doubt: Option<Cite>) {
        if !self.found.is_empty() {
            let (findings, turn) = (std::mem::take(&mut self.found), Turn::of(seen, self.is_protected));
            self.notes.push(Note::Found { findings, turn, doubt });
        }
    }

    #[inline]
    fn reply(&mut self, seen: &Seen, outcome: Outcome, needs_protection: bool) {
        self.notes.push(Note::Reply(Reply { turn: Turn::of(seen, false), outcome, needs_protection }));
    }
}

impl Observer for Inspector {
    fn message(&mut self, seen: &Seen) {
        let turn = Turn::of(seen, std::mem::take(&mut self.is_protected));
        if self.has_models {
            let sighting = Sighting::of(seen, turn, &mut self.notes.trails);
            self.notes.push(Note::Message(sighting));
        }
    }

    fn signalling(&mut self, step: &Signalling) {
        if step.is_release {
            self.reply(&step.seen, Outcome::Blocked, false);
        }
        self.run(run_at!(Signalling, fn(&Signalling) -> Option<Finding>), |run| run(step));
        self.hand_on_from(&step.seen, step.connection.doubt);
    }

    fn id_mismatch(&mut self, mismatch: &IdMismatch) {
        self.run(run_at!(Ids, fn(&IdMismatch) -> Option<Finding>), |run| run(mismatch));
        self.found.extend(self.baselines.iter().find_map(|baseline| baseline.id_mismatch(mismatch)));
        self.notes.push(Note::Mismatch(mismatch.subscribers));
        self.hand_on();
    }

    fn nas(&mut self, step: &NasStep) {
        // A core that distrusts a protected message starts again. An unprotected one always gets a question first.
        let is_question = step.nas.kind.asks().is_some();
        self.reply(&step.seen, Outcome::of(!is_question && !step.nas.kind.is_refusal()), is_question);
        self.is_protected = step.nas.is_protected();
        self.run(run_at!(Nas, fn(&NasStep) -> Option<Finding>), |run| run(step));
        if let Some(rules) = &self.rules {
            self.found.extend(rules.nas(step));
        }
        self.hand_on_from(&step.seen, step.connection.doubt);
    }

    fn rrc(&mut self, step: &RrcStep) {
        self.reply(&step.seen, Outcome::of(!step.body.spec().name.ends_with("failure")), false);
        self.run(run_at!(Rrc, fn(&RrcStep) -> Option<Finding>), |run| run(step));
        self.found.extend(self.rules.as_ref().and_then(|rules| rules.rrc(step)));
        self.hand_on_from(&step.seen, None);
    }

    fn request(&mut self, seen: &Seen, body: Node, operation: &Operation) -> Standing {
        let request = Request::new(operation, &self.networks);
        let checks = run_at!(Request, fn(&Request, &Seen, Node) -> Option<Finding>);
        checks.for_each(|run| request.keep(run(&request, seen, body), &mut self.found));
        let is_forged =
            |found: &Finding| found.severity.is_alert() && found.check == roaming::address_mismatch::CHECK.id;
        let is_own = |owner| self.networks.may_belong(&operation.sender.address, owner);
        let standing = if self.found.iter().any(is_forged) {
            Standing::Suspect
        } else if !request.is_foreign || request.owner.is_some_and(|owner| !owner.is_home() && is_own(owner)) {
            Standing::Entitled
        } else {
            Standing::Unremarkable
        };
        self.hand_on();
        standing
    }

    fn user_packet(&mut self, packet: &UserPacket) {
        self.run(run_at!(Packet, fn(&UserPacket) -> Option<Finding>), |run| run(packet));
        self.hand_on();
        if self.has_models {
            let (payload, subscriber) = (packet.payload.index, packet.seen.subscriber.cloned());
            self.notes.push(Note::UserPacket { payload, teid: packet.teid, subscriber });
        }
    }

    fn plain_packet(&mut self, _: &Envelope, _: &[u8]) {
        self.notes.push(Note::PlainPacket);
    }

    fn expire(&mut self, now: u64) {
        self.notes.push(Note::Expire(now));
    }

    fn event(&mut self, event: Event) {
        self.notes.items.push(Item::Event(event));
    }
}
