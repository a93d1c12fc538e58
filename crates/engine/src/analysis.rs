//! All three stages in one process.

use std::sync::Arc;

use cellwitness_detect::baseline::Baseline;
use cellwitness_detect::checks::Needs;
use cellwitness_detect::{Context, Examiner, Finding, Inspector, Item, Notes, Occasion, Rules, Shard, Watcher};
use cellwitness_track::Keyring;
use cellwitness_wire::Message;
use cellwitness_wire::transport::{Envelope, Sink};

use crate::Tap;

/// Everything that the user gave.
pub struct Setup {
    pub context: Context,
    pub keyring: Option<Arc<Keyring>>,
    pub rules: Option<Arc<Rules>>,
    pub baselines: Vec<Arc<Baseline>>,
    pub watchers: Vec<Box<dyn Watcher>>,
    /// Which of the checks' needs that meets.
    pub provides: Vec<Needs>,
}

pub struct Analysis {
    pub tap: Tap<Inspector>,
    pub examiner: Examiner,
    pub outlet: Outlet,
    pub(crate) provides: Vec<Needs>,
}

/// Where the first stage's items go.
pub struct Outlet {
    /// With none, the caller takes `items` and sends them to shards elsewhere.
    pub shard: Option<Shard>,
    pub items: Vec<Item>,
    /// New and grown findings, for the caller to take.
    pub revisions: Vec<Finding>,
    context: Context,
}

impl Analysis {
    pub fn new(setup: Setup) -> Self {
        let Setup { context, keyring, rules, baselines, watchers, provides } = setup;
        let examiner = Examiner::new(context.pseudonyms.clone(), &baselines, watchers);
        let inspector = Inspector::new(context.networks.clone(), rules, baselines, !examiner.watchers.is_empty());
        let tap = Tap::new(context.pseudonyms.clone(), keyring, inspector);
        let outlet = Outlet { shard: Some(Shard::default()), items: Vec::new(), revisions: Vec::new(), context };
        Self { tap, examiner, outlet, provides }
    }

    /// Lets time-outs run. At the end of the input, `now` is `u64::MAX`.
    pub fn tick(&mut self, now: u64) {
        self.tap.tick(now);
        self.hand_on(Occasion::Tick);
    }

    /// Publishes the counts that have grown since each finding's last revision.
    pub fn flush(&mut self) {
        self.outlet.shard.iter_mut().for_each(|shard| shard.flush(&mut self.outlet.revisions));
    }

    fn hand_on(&mut self, occasion: Occasion) {
        let notes = &mut self.tap.observer.notes;
        self.examiner.read(notes, 0..notes.count(), occasion);
        self.outlet.take(notes);
    }
}

impl Outlet {
    pub(crate) fn take(&mut self, notes: &mut Notes) {
        notes.hand_on(|item| match &mut self.shard {
            Some(shard) => shard.take(item, &self.context, &mut self.revisions),
            None => self.items.push(item.clone()),
        });
    }
}

impl Sink for Analysis {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        self.tap.message(envelope, message);
        self.hand_on(Occasion::Message(envelope, message));
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.tap.packet(envelope, packet);
        self.hand_on(Occasion::Packet(envelope, packet));
    }
}
