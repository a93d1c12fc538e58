//! Holds each message against the baseline.

use std::sync::Arc;

use cellwitness_track::access::IdMismatch;
use cellwitness_track::{Path, Seen, mix};

use super::deviation::{Comparison, Deviation, changed_structure, changed_values};
use super::layout::{Scope, Shapes};
use super::memory::Memory;
use super::model::Baseline;
use super::plan::{Plan, Source, Wanted};
use crate::checks::access::id_mismatch;
use crate::checks::{Check, Needs};
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "field-baseline",
    summary: "A field differs from what clean traffic led `learn` to expect: a constant, the device's or node's own \
              value, an echo of an earlier field, or a counter's next value. Fields that appear or vanish count too.",
    reference: "the model given with --model",
    look_alikes: &[
        "a configuration or software change since training",
        "a device model or service that training did not include",
    ],
    advice: "Compare the marked bits with the device's other messages. If the change is intended, learn again with it included.",
    fight: Some("FGT1557"),
    needs: Needs::Model,
    protocols: &[],
    run: &[],
};

const MOST_DEVICES_FOR_A_CHANGE: usize = 10;

impl Baseline {
    pub fn id_mismatch(&self, mismatch: &IdMismatch) -> Option<Finding> {
        let is_novel = !self.ids_vary && self.protocols.contains(&mismatch.seen.message.protocol);
        is_novel.then(|| id_mismatch::report(&CHECK, Severity::Medium, mismatch))
    }
}

pub struct Judge {
    baseline: Arc<Baseline>,
    wanted: Wanted,
    plans: Shapes<Plan>,
    /// Of the message at hand, by field. Only those that its plan needs are filled in.
    digests: Vec<u64>,
}

impl Judge {
    pub fn new(baseline: Arc<Baseline>) -> Self {
        Self { wanted: Wanted::by(&baseline), baseline, plans: Shapes::default(), digests: Vec::new() }
    }

    /// A change that shows on many devices is the network's, and is one finding for the node.
    pub fn judge(&mut self, seen: &Seen, memory: &mut Memory, found: &mut Vec<Finding>) {
        let Some(finding) = self.compare(seen, memory) else { return };
        let subjects = memory.changes.entry(mix(finding.topic, seen.sender.key()), seen.envelope.time, Vec::new);
        if !subjects.contains(&finding.subject) {
            if subjects.len() >= MOST_DEVICES_FOR_A_CHANGE {
                let title = format!("on many devices, {}", finding.title);
                return found.push(Finding { title, ..finding.once_per_node() });
            }
            subjects.push(finding.subject);
        }
        found.push(finding);
    }

    fn compare(&mut self, seen: &Seen, memory: &mut Memory) -> Option<Finding> {
        if !self.baseline.protocols.contains(&seen.message.protocol) {
            return None;
        }
        let (message, scope, digests) = (seen.message, Scope::of(seen), &mut self.digests);
        let plan = self.plans.get(seen, |layout| {
            let plan = Plan::new(&layout, seen, &self.baseline, &self.wanted);
            for source in plan.echoed.iter().chain(&plan.counted) {
                memory.paths.entry(source.path, seen.envelope.time, || Path::of(message.node(source.index)));
            }
            plan
        });
        let work = plan.work_for(message);
        digests.resize(digests.len().max(message.fields.len()), 0);
        work.digested.iter().for_each(|&index| digests[index] = seen.pseudonyms.value_digest(message.node(index)));

        let (mut comparison, mut deviations) = (Comparison::new(seen, &scope, plan, memory), Vec::new());
        for (slot, rules) in &work.ruled {
            rules.iter().find_map(|rule| comparison.test(rule, slot, digests[slot.index], &mut deviations));
        }
        remember(plan, seen, &scope, (digests, &deviations), memory);

        // A changed value often explains the change of structure after it, and is then the better thing to name.
        let first_change = plan.appeared.first().copied().unwrap_or(usize::MAX);
        if deviations.first().is_some_and(|first| first.slot.index < first_change) {
            deviations.retain(|deviation| deviation.slot.index < first_change);
            return Some(changed_values(seen, deviations));
        }
        if seen.message.damage.is_some() {
            return None;
        }
        let Some(support) = plan.support else {
            let title = format!("{} was not seen in training, so its fields were not checked", seen.cite.name);
            return Some(CHECK.raise(seen, Severity::Low, title).about(plan.kind).once_per_node());
        };
        changed_structure(seen, plan, support)
    }
}

fn remember(
    plan: &Plan,
    seen: &Seen,
    scope: &Scope,
    (digests, deviations): (&[u64], &[Deviation]),
    memory: &mut Memory,
) {
    match scope.echoes {
        Some(key) if seen.is_last => _ = memory.earlier.remove(&key),
        Some(key) if !plan.echoed.is_empty() => {
            // A field that deviates is not remembered as seen, so that one changed message does not condemn the next.
            let is_sound = |source: &&Source| deviations.iter().all(|deviation| deviation.slot.index != source.index);
            memory.remember((key, true), plan.echoed.iter().filter(is_sound), seen, digests);
        }
        _ => {}
    }
    if let Some(key) = scope.counters.filter(|_| !plan.counted.is_empty()) {
        memory.remember((key, false), plan.counted.iter(), seen, digests);
    }
}
