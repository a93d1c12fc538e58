//! All three stages in one process.

use std::sync::Arc;

use cellwitness_detect::baseline::Baseline;
use cellwitness_detect::checks::Needs;
use cellwitness_detect::{Context, Finding, Inspector, Rules, Shard, Watcher};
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
    /// With none, items stay in the inspector for the caller to send to shards elsewhere.
    pub shard: Option<Shard>,
    /// New and grown findings, for the caller to take.
    pub revisions: Vec<Finding>,
    context: Context,
    pub(crate) provides: Vec<Needs>,
}

impl Analysis {
    pub fn new(setup: Setup) -> Self {
        let Setup { context, keyring, rules, baselines, watchers, provides } = setup;
        let inspector = Inspector::new(context.networks.clone(), rules, &baselines, watchers);
        let tap = Tap::new(context.pseudonyms.clone(), keyring, inspector);
        Self { tap, shard: Some(Shard::default()), revisions: Vec::new(), context, provides }
    }

    /// Lets time-outs run. At the end of the input, `now` is `u64::MAX`.
    pub fn tick(&mut self, now: u64) {
        self.tap.tick(now);
        self.hand_on();
    }

    /// Publishes the counts that have grown since each finding's last revision.
    pub fn flush(&mut self) {
        self.shard.iter_mut().for_each(|shard| shard.flush(&mut self.revisions));
    }

    fn hand_on(&mut self) {
        if let Some(shard) = &mut self.shard {
            self.tap.observer.items.drain(..).for_each(|item| shard.take(item, &self.context, &mut self.revisions));
        }
    }
}

impl Sink for Analysis {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        self.tap.message(envelope, message);
        self.hand_on();
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.tap.packet(envelope, packet);
        self.hand_on();
    }
}
