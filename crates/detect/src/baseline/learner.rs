//! Gathers evidence from clean traffic, in one pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use cellwitness_track::{Seen, is_private};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::{Format, HOUR, Node, Table};
use foldhash::HashMap;

use super::evidence::{Hypothesis, SlotEvidence, Traits, Witnesses};
use super::layout::{Layout, Scope, Shapes, Slot, drifts, wrap};
use super::model::Value;

const MOST_SLOTS: usize = 200_000;
const MOST_CONVERSATIONS: usize = 20_000;
const MOST_SOURCES: usize = 4096;
/// Echo sources are proposed by a field's first samples, and then only tested.
const PROPOSING_SAMPLES: u64 = 4;
/// Two fields of different names are taken for an echo only on values too large to match by chance.
const UNLIKELY_MATCH: u64 = 1 << 20;

/// An earlier field's value.
#[derive(Clone, Copy)]
struct Earlier {
    name: u64,
    digest: u64,
    time: u64,
}

#[derive(Default)]
pub struct KindEvidence {
    pub samples: u64,
    pub witnesses: Witnesses,
    pub paths: BTreeMap<u64, PathEvidence>,
}

pub struct PathEvidence {
    pub parent: u64,
    pub text: String,
    pub messages: u64,
    pub last_message: u64,
    pub witnesses: Witnesses,
}

pub struct Learner {
    shapes: Shapes<Arc<Layout>>,
    pub(super) messages: u64,
    pub(super) ids_vary: bool,
    pub(super) protocols: std::collections::BTreeSet<Protocol>,
    pub(super) kinds: HashMap<u64, KindEvidence>,
    pub(super) slots: HashMap<u64, SlotEvidence>,
    /// For each element, how often it moved by each step; step 0 stands for everything that is no small step.
    pub(super) steps: HashMap<u64, [u64; 17]>,
    earlier: Table<u64, HashMap<u64, Earlier>>,
}

impl Default for Learner {
    fn default() -> Self {
        let (shapes, protocols, kinds, slots, steps) = Default::default();
        Self {
            shapes,
            messages: 0,
            ids_vary: false,
            protocols,
            kinds,
            slots,
            steps,
            earlier: Table::new(3 * MOST_CONVERSATIONS),
        }
    }
}

impl Learner {
    pub fn note_id_mismatch(&mut self) {
        self.ids_vary = true;
    }

    pub fn learn(&mut self, seen: &Seen) {
        let (layout, scope) = (self.shapes.get(seen, Arc::new).clone(), Scope::of(seen));
        let digests: Vec<u64> =
            layout.slots.iter().map(|slot| seen.pseudonyms.value_digest(seen.message.node(slot.index))).collect();
        if seen.message.damage.is_none() && self.slots.len() < MOST_SLOTS {
            self.messages += 1;
            self.protocols.insert(seen.message.protocol);
            self.outline(seen, &layout, scope.witness);
            for (slot, &digest) in layout.slots.iter().zip(&digests) {
                self.sample(seen, &scope, slot, digest);
            }
        }
        let time = seen.envelope.time;
        self.earlier.prune(time, 24 * HOUR);
        scope.echoes.filter(|_| seen.is_last).map(|key| self.earlier.remove(&key));
        for (key, is_echo) in [(scope.echoes.filter(|_| !seen.is_last), true), (scope.counters, false)] {
            let Some(earlier) = key.map(|key| self.earlier.entry(key, time, HashMap::default)) else { continue };
            if earlier.len() > MOST_SOURCES {
                earlier.clear();
            }
            for (slot, &digest) in layout.slots.iter().zip(&digests) {
                let value = Earlier { name: slot.name, digest, time };
                earlier.insert(if is_echo { slot.name } else { slot.element }, value);
                earlier.extend(is_echo.then_some((slot.place, value)));
            }
        }
    }

    fn outline(&mut self, seen: &Seen, layout: &Layout, witness: u64) {
        let kind = self.kinds.entry(layout.kind).or_default();
        kind.samples += 1;
        kind.witnesses.add(witness);
        for (node, &path) in seen.message.nodes().zip(&layout.paths) {
            let parent = node.parent().map_or(0, |parent| layout.paths[parent.index]);
            let fresh = || PathEvidence {
                parent,
                text: node.path(),
                messages: 0,
                last_message: 0,
                witnesses: Witnesses::default(),
            };
            let evidence = kind.paths.entry(path).or_insert_with(fresh);
            evidence.messages += u64::from(std::mem::replace(&mut evidence.last_message, kind.samples) != kind.samples);
            evidence.witnesses.add(witness);
        }
    }

    fn sample(&mut self, seen: &Seen, scope: &Scope, slot: &Slot, digest: u64) {
        let node = seen.message.node(slot.index);
        let evidence = self.slots.entry(slot.id).or_insert_with(|| SlotEvidence::new(*slot, traits(node)));
        evidence.add(digest, scope, || Value::of(node, seen.pseudonyms));
        let usable = |earlier: &&Earlier| !seen.lossy_since(earlier.time);

        if let Some(earlier) = scope.echoes.and_then(|key| self.earlier.get(&key)) {
            if evidence.samples <= PROPOSING_SAMPLES {
                let is_wide = node.field().len >= 24 && digest >= UNLIKELY_MATCH;
                for (&source, _) in
                    earlier.iter().filter(|(_, it)| it.name == slot.name || is_wide && it.digest == digest)
                {
                    if evidence.echoes.iter().all(|(known, _)| *known != source) {
                        evidence.echoes.push((source, Hypothesis::default()));
                    }
                }
            }
            for (source, hypothesis) in evidence.echoes.iter_mut().filter(|(_, hypothesis)| !hypothesis.refuted) {
                if let Some(source) = earlier.get(source).filter(usable) {
                    hypothesis.test(source.digest == digest, scope.witness);
                }
            }
        }

        let previous = scope.counters.and_then(|key| self.earlier.get(&key)?.get(&slot.element)).filter(usable);
        if let Some(previous) = previous.filter(|_| node.spec().format == Format::Number && !is_private(node)) {
            let step = wrap(digest.wrapping_sub(previous.digest), node.field().len);
            self.steps.entry(slot.element).or_default()[if step <= 16 { step as usize } else { 0 }] += 1;
            let (first_step, hypothesis) = evidence.counter.get_or_insert_with(|| (step, Hypothesis::default()));
            hypothesis.test(step == *first_step, scope.witness);
        }
    }
}

fn traits(node: Node) -> Traits {
    Traits {
        bits: node.field().len,
        is_digits: node.spec().format == Format::Digits,
        is_labelled: !node.spec().labels.is_empty(),
        drifts: drifts(node),
    }
}
