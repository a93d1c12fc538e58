//! Expected XOR seen, for one field, and the findings that say so.

use cellwitness_track::{Cite, Path, Seen, Shown, Spot, mix};
use cellwitness_wire::{HOUR, Table};

use super::CHECK;
use super::layout::{Scope, Slot, wrap};
use super::memory::{Earlier, Memory};
use super::model::{Expectation, Rule, TRUSTED_SUPPORT, Value};
use super::plan::Plan;
use crate::finding::MOST_EVIDENCE;
use crate::{Finding, Severity};

pub struct Deviation {
    pub slot: Slot,
    support: u32,
    expected: Shown,
    expected_bits: Vec<u8>,
    because: &'static str,
    source: Option<(Cite, Option<Spot>)>,
}

/// One message beside what is remembered for it.
pub struct Comparison<'a> {
    seen: &'a Seen<'a>,
    scope: &'a Scope,
    echoes: &'a [Earlier],
    counters: &'a [Earlier],
    devices: &'a mut Table<u64, (Value, Cite)>,
    paths: &'a Table<u64, Path>,
}

impl<'a> Comparison<'a> {
    pub fn new(seen: &'a Seen, scope: &'a Scope, plan: &Plan, memory: &'a mut Memory) -> Self {
        let Memory { earlier, devices, paths, .. } = memory;
        let kept = |key: Option<u64>| key.and_then(|key| earlier.get(&key)).map_or(&[][..], Vec::as_slice);
        // A counter's rule is on a field that is itself counted.
        let (echoes, counters) = (kept(scope.echoes), kept(scope.counters.filter(|_| !plan.counted.is_empty())));
        Self { seen, scope, echoes, counters, devices, paths }
    }

    /// Adds to `found` if the field in `slot`, whose digest this is, breaks `rule`.
    #[inline]
    pub fn test(&mut self, rule: &Rule, slot: &Slot, digest: u64, found: &mut Vec<Deviation>) -> Option<()> {
        let (seen, node) = (self.seen, self.seen.message.node(slot.index));
        let mut report = |value: &Value, because, source| {
            let (expected, expected_bits) = (value.shown.clone(), value.bits.clone());
            found.push(Deviation { slot: *slot, support: rule.support, expected, expected_bits, because, source });
        };
        let differs = |value: &&Value| value.digest != digest;
        let latest = |kept: &'a [Earlier], source: u64| {
            kept.iter().find(|earlier| earlier.source == source).filter(|it| !seen.lossy_since(it.cite.time))
        };
        let cited = |earlier: &Earlier| Some((earlier.cite, earlier.spot(node, self.paths)));
        match &rule.expectation {
            Expectation::OneOf(values) if values.iter().any(|value| value.digest == digest) => return None,
            Expectation::OneOf(values) => {
                let bytes = node.bytes();
                let nearest = values.iter().min_by_key(|value| xor(&value.bits, &bytes).count())?;
                let because =
                    if values.len() > 1 { "one of its values in training" } else { "its constant value in training" };
                report(nearest, because, None);
            }
            Expectation::PerNode(values) => {
                report(values.get(&self.scope.node).filter(differs)?, "what this node sent in training", None);
            }
            Expectation::PerDevice(values) if let Some(value) = values.get(&self.scope.device?) => {
                report(Some(value).filter(differs)?, "what this device sent in training", None);
            }
            Expectation::PerDevice(_) => {
                let (key, first) =
                    (mix(self.scope.device?, slot.id), || (Value::of(node, seen.pseudonyms), *seen.cite));
                let (value, cite) = self.devices.admit(key, seen.envelope.time, 24 * HOUR, first)?;
                report(Some(&*value).filter(differs)?, "what this device sent before", Some((*cite, None)));
            }
            Expectation::Echo(source) => {
                let earlier = latest(self.echoes, *source).filter(|earlier| earlier.digest != digest)?;
                report(&earlier.value(node), "an echo of an earlier field", cited(earlier));
            }
            Expectation::Counter { element, step } => {
                let earlier = latest(self.counters, *element)?;
                let next =
                    Some(wrap(earlier.digest.wrapping_add(*step), node.field().len)).filter(|&it| it != digest)?;
                let next = Value { digest: next, shown: next.into(), bits: Vec::new() };
                report(&next, "a counter's next value", cited(earlier));
            }
        }
        Some(())
    }
}

/// The positions of the bits that differ, where the lengths agree.
fn xor<'a>(expected: &'a [u8], seen: &'a [u8]) -> impl Iterator<Item = u32> + 'a {
    let len = if expected.len() == seen.len() { seen.len() as u32 * 8 } else { 0 };
    (0..len).filter(|bit| (expected[*bit as usize / 8] ^ seen[*bit as usize / 8]) & 0x80 >> (bit % 8) != 0)
}

fn severity(support: u32) -> Severity {
    if support >= TRUSTED_SUPPORT { Severity::Medium } else { Severity::Low }
}

pub fn changed_values(seen: &Seen, deviations: Vec<Deviation>) -> Finding {
    let (first, node) = (&deviations[0], seen.message.node(deviations[0].slot.index));
    let more = match deviations.len() - 1 {
        0 => String::new(),
        1 => ", and 1 more field differs".into(),
        others => format!(", and {others} more fields differ"),
    };
    let title = format!("{} in {} is not {}{more}", node.spec().name, seen.cite.name, first.because);
    let support = deviations.iter().map(|deviation| deviation.support).max().unwrap_or(0);
    let mut finding = CHECK.raise(seen, severity(support), title).about(first.slot.element);
    for deviation in deviations.into_iter().take(MOST_EVIDENCE) {
        let node = seen.message.node(deviation.slot.index);
        let cited = finding.fields.len();
        finding = finding.blame(seen.spot(node), deviation.expected);
        if let Some(blame) = finding.fields.get_mut(cited).filter(|blame| blame.wrong_bits.is_empty()) {
            blame.wrong_bits =
                xor(&deviation.expected_bits, &node.bytes()).map(|bit| node.place().bit_offset + bit).collect();
        }
        if let Some((cite, spot)) = deviation.source {
            finding = spot.into_iter().fold(finding.citing([&cite]), Finding::compare);
        }
    }
    finding
}

pub fn changed_structure(seen: &Seen, plan: &Plan, support: u32) -> Option<Finding> {
    let title = match (plan.appeared.first(), plan.vanished.first()) {
        (Some(&index), _) => {
            format!("{} has {}, which it never had in training", seen.cite.name, seen.message.node(index).spec().name)
        }
        (None, Some((_, path))) => {
            format!("{} lacks {}, which it always had in training", seen.cite.name, path.rsplit('.').next()?)
        }
        (None, None) => return None,
    };
    let mut finding = CHECK.raise(seen, severity(support), title).about(plan.kind);
    for &index in &plan.appeared {
        finding = finding.blame(Spot::new(seen.message.node(index), "present".into()), "absent");
    }
    for (group, path) in &plan.vanished {
        finding = finding.blame(
            Spot { path: path.clone().into(), place: seen.message.node(*group).place(), value: "absent".into() },
            "present",
        );
    }
    Some(finding)
}
