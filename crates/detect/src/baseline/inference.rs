//! Turns evidence into rules. The care here goes into not freezing what only looked constant.

use std::collections::BTreeMap;
use std::sync::Arc;

use cellwitness_track::{Pseudonyms, Shown};
use foldhash::{HashMap, HashSet};

use super::evidence::{Owners, SlotEvidence};
use super::learner::{KindEvidence, Learner};
use super::model::{Baseline, Expectation, Kind, Outline, Owned, Rule, TRUSTED_SUPPORT, Value};

/// A value must change this often for an echo of it to mean more than a constant.
const ECHO_CHANGES: u64 = 4;
/// How unlikely it must be, in bits, that owners kept their values by chance.
const OWNERSHIP_BITS: f64 = 16.0;
/// The same, that a field kept to fewer values than it takes in other messages.
const NARROWING_BITS: f64 = 24.0;
/// Samples needed for each value of a set, and to fix a field that takes other values elsewhere.
const SAMPLES_PER_VALUE: u64 = 8;

/// What holds for an element across all the messages that it occurs in.
#[derive(Default)]
struct Pool {
    is_unbounded: bool,
    device_changes_it: bool,
    /// Over the kinds of message in which it varies: how often each value came, and all of them.
    mixture: HashMap<u64, u64>,
    mixture_samples: u64,
    known: BTreeMap<u64, Value>,
}

impl Pool {
    /// How unlikely, in bits, it is that a field showed only these values if it is as free as it is elsewhere.
    fn surprise(&self, evidence: &SlotEvidence) -> f64 {
        let own = if evidence.counts.len() > 1 { evidence.samples } else { 0 };
        let inside =
            evidence.counts.iter().filter_map(|(value, _)| self.mixture.get(value)).sum::<u64>().saturating_sub(own);
        let others = self.mixture_samples - own;
        if inside == others {
            f64::INFINITY
        } else if inside * 10 > others && evidence.samples * 100 < others {
            // A very rare kind comes from a few senders, so its samples are far from independent.
            0.0
        } else {
            evidence.samples as f64 * ((others + 1) as f64 / (inside + 1) as f64).log2()
        }
    }
}

struct Context {
    pools: HashMap<u64, Pool>,
    /// Elements that mostly move by one fixed step.
    counters: HashMap<u64, u64>,
}

impl Learner {
    pub fn finish(self, pseudonyms: &Pseudonyms) -> Baseline {
        let context = Context::new(&self);
        let slots: BTreeMap<_, Arc<[Rule]>> =
            self.slots.iter().map(|(&id, evidence)| (id, context.rules(evidence).into())).collect();
        let is_keyed = slots.values().flat_map(|rules| &**rules).any(|rule| match &rule.expectation {
            Expectation::OneOf(values) => values.iter().any(|value| value.bits.is_empty()),
            Expectation::PerNode(values) => values.values().any(|value| value.bits.is_empty()),
            Expectation::PerDevice(_) => true,
            Expectation::Echo(_) | Expectation::Counter { .. } => false,
        });
        Baseline {
            key_fingerprint: is_keyed.then(|| pseudonyms.fingerprint()),
            messages: self.messages,
            ids_vary: self.ids_vary,
            kinds: self.kinds.into_iter().map(|(id, evidence)| (id, kind(evidence))).collect(),
            slots,
            protocols: self.protocols,
        }
    }
}

fn kind(evidence: KindEvidence) -> Kind {
    let support = evidence.witnesses.count();
    // A field that only one device sent means that the next device may bring another.
    let is_settled = evidence.samples >= SAMPLES_PER_VALUE
        && evidence.paths.values().all(|path| path.witnesses.count() >= support.min(2));
    let always = evidence.paths.iter().filter(|(_, path)| path.messages == evidence.samples);
    let outline = is_settled.then(|| Outline {
        known: evidence.paths.keys().copied().collect(),
        required: always.map(|(&id, path)| (id, path.parent, path.text.clone())).collect(),
    });
    Kind { support, outline }
}

impl Context {
    fn new(learner: &Learner) -> Self {
        let mut pools = HashMap::<u64, Pool>::default();
        for evidence in learner.slots.values() {
            let pool = pools.entry(evidence.slot.element).or_default();
            pool.is_unbounded |= evidence.values.is_none();
            pool.device_changes_it |= evidence.devices.refuted;
            pool.known.extend(evidence.values.iter().flatten().map(|(value, _)| (value.digest, value.clone())));
            if evidence.counts.len() > 1 {
                pool.mixture_samples += evidence.samples;
                evidence.counts.iter().for_each(|&(value, count)| *pool.mixture.entry(value).or_default() += count);
            }
        }
        let usual_step = |steps: &[u64; 17]| (1..steps.len()).find(|&step| steps[step] * 2 > steps.iter().sum());
        let counters =
            learner.steps.iter().filter_map(|(&element, steps)| Some((element, usual_step(steps)? as u64))).collect();
        Self { pools, counters }
    }

    fn rules(&self, evidence: &SlotEvidence) -> Vec<Rule> {
        if let Some(rule) = echo(evidence).or_else(|| self.counter(evidence).filter(|_| !evidence.traits.drifts)) {
            return vec![rule];
        }
        if evidence.traits.drifts {
            return Vec::new();
        }
        if self.counters.contains_key(&evidence.slot.element) {
            // A counter that stood at one value only looked constant, unless that is where it starts.
            let starts = |rule: &Rule| matches!(&rule.expectation, Expectation::OneOf(values) if values.iter().all(|value| value.digest == 0));
            return self.one_of(evidence).filter(starts).into_iter().collect();
        }
        [self.per_device(evidence), per_node(evidence), self.one_of(evidence)].into_iter().flatten().collect()
    }

    fn counter(&self, evidence: &SlotEvidence) -> Option<Rule> {
        let (step, hypothesis) = evidence.counter.as_ref()?;
        let counts =
            !hypothesis.refuted && hypothesis.held >= 2 && self.counters.get(&evidence.slot.element) == Some(step);
        (counts && evidence.traits.bits > 2 && !evidence.traits.is_labelled).then(|| Rule {
            support: hypothesis.witnesses.count(),
            expectation: Expectation::Counter { element: evidence.slot.element, step: *step },
        })
    }

    fn one_of(&self, evidence: &SlotEvidence) -> Option<Rule> {
        let (values, pool) = (evidence.values.as_ref()?, &self.pools[&evidence.slot.element]);
        let count = values.len() as u64;
        let varies_elsewhere = pool.is_unbounded || pool.known.len() > values.len();
        let needed = if count > 1 || varies_elsewhere { SAMPLES_PER_VALUE * count } else { 2 };
        // A clock shows new values to the end and never returns to an old one.
        let has_settled = count == 1 || evidence.last_novelty * 2 <= evidence.samples && evidence.changes > count;
        let covers_all = evidence.traits.bits < 8 && count >= 1 << evidence.traits.bits;
        let numbers = || {
            values.iter().filter(|(value, _)| matches!(value.shown, Shown::Number(..))).map(|(value, _)| value.digest)
        };
        let is_allocated = count >= 3
            && !evidence.traits.is_labelled
            && numbers().max().zip(numbers().min()).is_some_and(|(top, bottom)| top - bottom < count);
        // Leaving out any one device must not change the set.
        let recurs = values.iter().all(|(_, witnesses)| witnesses.count() >= evidence.witnesses.count().min(2));
        if evidence.samples < needed || !has_settled || !recurs || covers_all || is_allocated {
            return None;
        }
        // A rare kind of message may just not have met the values that commoner kinds show.
        let allowed = if pool.surprise(evidence) >= NARROWING_BITS {
            values.iter().map(|(value, _)| value.clone()).collect()
        } else if !pool.is_unbounded {
            pool.known.values().cloned().collect()
        } else {
            return None;
        };
        Some(Rule { support: evidence.witnesses.count(), expectation: Expectation::OneOf(allowed) })
    }

    fn per_device(&self, evidence: &SlotEvidence) -> Option<Rule> {
        let owners = &evidence.devices;
        let distinct = owners.values.values().map(|owned| owned.value.digest).collect::<HashSet<_>>().len();
        // A number that no two devices share was handed out to them, and will be handed out again.
        let is_trait = evidence.traits.is_digits || distinct * 2 <= owners.values.len();
        let support = owners.values.values().filter(|owned| owned.samples > 1).count() as u32;
        (is_trait && !self.pools[&evidence.slot.element].device_changes_it && is_no_accident(owners))
            .then(|| Rule { support, expectation: Expectation::PerDevice(values_of(owners, 1)) })
    }
}

fn echo(evidence: &SlotEvidence) -> Option<Rule> {
    let standing =
        evidence.echoes.iter().filter(|(_, hypothesis)| !hypothesis.refuted && hypothesis.held > ECHO_CHANGES);
    let (source, hypothesis) =
        standing.max_by_key(|(source, hypothesis)| (hypothesis.held, *source == evidence.slot.name, *source))?;
    (evidence.changes >= ECHO_CHANGES && hypothesis.held * 2 > evidence.samples)
        .then(|| Rule { support: hypothesis.witnesses.count(), expectation: Expectation::Echo(*source) })
}

fn per_node(evidence: &SlotEvidence) -> Option<Rule> {
    let values = values_of(&evidence.nodes, TRUSTED_SUPPORT);
    (!values.is_empty() && is_no_accident(&evidence.nodes))
        .then_some(Rule { support: TRUSTED_SUPPORT, expectation: Expectation::PerNode(values) })
}

fn values_of(owners: &Owners, least_support: u32) -> Owned {
    let supported = owners.values.iter().filter(|(_, owned)| owned.witnesses.count() >= least_support);
    supported.map(|(&owner, owned)| (owner, owned.value.clone())).collect::<BTreeMap<_, _>>().into_iter().collect()
}

/// Whether the owners' repeats would be unlikely had each sample been drawn from all the values seen.
fn is_no_accident(owners: &Owners) -> bool {
    let mut frequency = HashMap::<u64, u64>::default();
    owners.values.values().for_each(|owned| *frequency.entry(owned.value.digest).or_default() += owned.samples);
    let total = frequency.values().sum::<u64>() as f64;
    let surprise = owners
        .values
        .values()
        .map(|owned| (owned.samples - 1) as f64 * (total / frequency[&owned.value.digest] as f64).log2());
    surprise.sum::<f64>() >= OWNERSHIP_BITS
}
