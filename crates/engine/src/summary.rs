//! What was read, what was skipped, and what could not be checked.

use std::collections::BTreeMap;

use cellwitness_detect::Shard;
use cellwitness_detect::checks::{self, Check, Needs};
use cellwitness_track::access::NAS_HIDDEN;
use cellwitness_wire::Tally;
use cellwitness_wire::protocols::Protocol;

use crate::{Analysis, Frames};

#[derive(Default)]
pub struct Summary {
    pub frames: u64,
    /// The first and the last time.
    pub span: Option<(u64, u64)>,
    pub messages: BTreeMap<Protocol, u64>,
    pub damaged: u64,
    /// Messages with parts that the tables do not have.
    pub unknown_parts: u64,
    pub skipped: Tally,
    pub coverage: Tally,
    pub not_evaluated: Vec<NotEvaluated>,
    /// Entries that were dropped or refused because a table was full.
    pub overflowed: u64,
    pub subscribers: usize,
    /// False if no check could read anything, which is not the same as clean.
    pub analysed: bool,
    pub notes: Vec<String>,
}

pub struct NotEvaluated {
    pub check: &'static str,
    pub reason: String,
}

impl Summary {
    pub fn of(frames: &Frames, analysis: &Analysis) -> Self {
        let (mut counts, tap) = (frames.dissector.counts(), &analysis.tap);
        counts.skipped.merge(&tap.state.skipped);
        let messages = tap.state.messages.clone();
        let reads = |check: &Check| check.protocols.iter().any(|protocol| messages.contains_key(protocol));
        let has_signalling = messages.keys().any(|&protocol| protocol != Protocol::Gtpu);
        let is_provided = |needs| needs == Needs::Nothing || analysis.provides.contains(&needs);
        let unmet = checks::all().filter(|check| {
            !is_provided(check.needs) && (reads(check) || check.protocols.is_empty() && has_signalling)
        });
        let mut not_evaluated: Vec<_> = unmet
            .map(|check| NotEvaluated { check: check.id, reason: format!("needs {}", check.needs.words()) })
            .collect();
        if tap.shared.coverage.get(NAS_HIDDEN) > 0 {
            let reason = "the S1-mode bit is not observable in ciphered NAS without the device's keys".into();
            not_evaluated.push(NotEvaluated { check: checks::access::capability_stripped::CHECK.id, reason });
        }
        let by_model =
            is_provided(Needs::Model) && has_signalling || is_provided(Needs::FlowModel) && tap.state.span.is_some();
        Self {
            frames: counts.frames,
            span: tap.state.span,
            analysed: by_model || checks::all().any(|check| is_provided(check.needs) && reads(check)),
            messages,
            damaged: tap.state.damaged,
            unknown_parts: tap.state.unknown_parts,
            skipped: counts.skipped,
            coverage: tap.shared.coverage.clone(),
            not_evaluated,
            overflowed: tap.state.correlator.overflowed()
                + analysis.examiner.overflowed()
                + analysis.outlet.shard.as_ref().map_or(0, Shard::overflowed),
            subscribers: analysis.outlet.shard.as_ref().map_or(0, Shard::subscribers),
            notes: Vec::new(),
        }
    }
}
