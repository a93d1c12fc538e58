//! The second and third stages: subscribers, peers, and the findings about them.
//!
//! A shard acts only on items, never on a clock, so its findings do not depend on how the items are split.

use std::num::NonZeroU64;
use std::sync::Arc;

use cellwitness_track::roaming::{Action, Answer, Operation, Standing};
use cellwitness_track::{Attempt, Event, Pseudonyms, mix};
use cellwitness_wire::{HOUR, Key, MINUTE, Table};
use serde::{Deserialize, Serialize};

use crate::checks::{Request, learned, run_at};
use crate::ledger::Ledger;
use crate::peers::{Lookups, Registrations};
use crate::timeline::Timeline;
use crate::{Finding, Item, Learned, Networks, Outcome, Severity, features};

const MOST_SUBSCRIBERS: usize = 4_000_000;
const MOST_PEERS: usize = 50_000;
const SUBSCRIBER_LIFETIME: u64 = 7 * 24 * HOUR;
/// How long a subscriber must have been idle to give way to a new one in a full table.
const IDLE_WHEN_FULL: u64 = 24 * HOUR;

/// Is shown the features of every location update.
pub trait UpdateJudge: Send + Sync {
    /// `row` has the values of [`features::COLUMNS`].
    fn judge(&self, operation: &Operation, row: &[f64]) -> Option<Learned>;
}

/// What the stages are given, and never change.
#[derive(Clone)]
pub struct Context {
    pub pseudonyms: Pseudonyms,
    pub networks: Arc<Networks>,
    pub update_judges: Vec<Arc<dyn UpdateJudge>>,
}

#[derive(Serialize, Deserialize)]
pub struct Shard {
    subscribers: Table<u64, Timeline>,
    registrations: Table<u64, Registrations>,
    lookups: Table<u64, Lookups>,
    ledger: Ledger,
    pruned_at: u64,
    #[serde(skip)]
    row: Vec<f64>,
    #[serde(skip)]
    found: Vec<Finding>,
}

impl Default for Shard {
    fn default() -> Self {
        Self {
            subscribers: Table::new(MOST_SUBSCRIBERS),
            registrations: Table::new(MOST_PEERS),
            lookups: Table::new(MOST_PEERS),
            ledger: Ledger::default(),
            pruned_at: 0,
            row: Vec::new(),
            found: Vec::new(),
        }
    }
}

impl Shard {
    /// Every new or grown finding goes to `revisions`.
    pub fn take(&mut self, item: &Item, context: &Context, revisions: &mut Vec<Finding>) {
        let now = item.cite().time;
        if now.abs_diff(self.pruned_at) >= MINUTE {
            self.pruned_at = now;
            self.subscribers.prune(now, SUBSCRIBER_LIFETIME + HOUR);
            self.ledger.expire(now, revisions);
        }
        match item {
            Item::Finding(finding) => self.ledger.record(finding, &context.pseudonyms, revisions),
            Item::Outcome { ticket, outcome, cite, .. } => self.ledger.settle(*ticket, *outcome, cite, revisions),
            Item::Event(Event::Request(operation)) => self.request(operation, context),
            Item::Event(Event::Answered(operation, answer)) => {
                self.ledger.settle(operation.ticket, Outcome::of(answer.refusal.is_none()), &answer.cite, revisions);
                self.answered(operation, answer, context);
            }
            Item::Event(Event::Registration(attempt)) => {
                let recent = self.registrations.entry(attempt.peer.key(), now, Default::default);
                let checks = run_at!(Registration, fn(&Attempt, &mut Registrations) -> Option<Finding>);
                self.found.extend(checks.filter_map(|run| run(attempt, recent)));
            }
            Item::Event(Event::Lookup(attempt)) => self.lookup(attempt, context),
        }
        self.found.iter().for_each(|finding| self.ledger.record(finding, &context.pseudonyms, revisions));
        self.found.clear();
    }

    /// Publishes the counts that have grown since each finding's last revision.
    pub fn flush(&mut self, revisions: &mut Vec<Finding>) {
        self.ledger.flush(revisions);
    }

    pub fn subscribers(&self) -> usize {
        self.subscribers.len()
    }

    pub fn overflowed(&self) -> u64 {
        self.subscribers.overflowed + self.registrations.overflowed + self.lookups.overflowed + self.ledger.overflowed()
    }

    fn request(&mut self, operation: &Operation, context: &Context) {
        let Some(subscriber) = &operation.subscriber else { return };
        let (request, mut unknown) = (Request::new(operation, &context.networks), Timeline::default());
        // Only a query makes a timeline before it is accepted, so that other requests about invented subscribers cost nothing.
        let timeline = if operation.action == Action::Locate && request.is_foreign {
            self.subscribers.admit(subscriber.key, operation.cite.time, IDLE_WHEN_FULL, Timeline::default)
        } else {
            self.subscribers.touch(&subscriber.key, operation.cite.time)
        };
        let timeline = timeline.unwrap_or(&mut unknown);
        let checks = run_at!(Subscriber, fn(&Request, &mut Timeline) -> Option<Finding>);
        let found = &mut self.found;
        checks.for_each(|run| request.keep(run(&request, timeline), found));
        if !features::is_update(operation) {
            return;
        }
        if found.iter().any(|finding| finding.ticket.is_some() && finding.severity.is_alert()) {
            timeline.doubted = NonZeroU64::new(operation.ticket);
        }
        if !context.update_judges.is_empty() {
            features::row(&request, timeline, &mut self.row);
        }
        for verdict in context.update_judges.iter().filter_map(|judge| judge.judge(operation, &self.row)) {
            let title =
                format!("{} from {} looks false to the learned detector", request.name(), request.sender_in_words());
            let finding = request
                .raise(&learned::update::CHECK, Severity::Medium, title)
                .blame_claim(operation.whereabouts(), "a network that fits the subscriber's past");
            let (path, learned) = (timeline.path(&request, true), Some(Box::new(verdict)));
            request.keep(Some(Finding { path, learned, ..finding }), found);
        }
        timeline.history.note_update(&request);
    }

    fn answered(&mut self, operation: &Operation, answer: &Answer, context: &Context) {
        let Some(subscriber) = operation.subscriber.as_ref().filter(|_| answer.refusal.is_none()) else {
            return;
        };
        let Some(timeline) =
            self.subscribers.admit(subscriber.key, answer.cite.time, IDLE_WHEN_FULL, Timeline::default)
        else {
            return;
        };
        let request = Request::new(operation, &context.networks);
        if features::is_update(operation) {
            if !timeline.history.has_update() {
                timeline.history.note_update(&request);
            }
            let is_doubted = timeline.doubted.take_if(|ticket| ticket.get() == operation.ticket).is_some();
            timeline.accept(&request, is_doubted || operation.standing == Standing::Suspect);
        }
        timeline.history.note_accepted(&request);
        let checks = run_at!(Accepted, fn(&Request, &mut Timeline) -> Option<Finding>);
        checks.for_each(|run| request.keep(run(&request, timeline), &mut self.found));
    }

    fn lookup(&mut self, attempt: &Attempt, context: &Context) {
        let networks = &context.networks;
        let sender = networks.of(&attempt.peer);
        if !networks.knows_home(&attempt.peer) || sender.is_home() {
            return;
        }
        let recent = self.lookups.entry(
            mix(attempt.peer.key(), Key::of(&attempt.cite.name).0),
            attempt.cite.time,
            Default::default,
        );
        let found =
            run_at!(Lookup, fn(&Attempt, &mut Lookups) -> Option<Finding>).filter_map(|run| run(attempt, recent));
        let found = found.filter(|finding| !networks.allows(sender, &finding.check, None));
        self.found.extend(found.map(|finding| finding.about(Key::of(&attempt.cite.name).0)));
    }
}
