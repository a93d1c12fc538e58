//! Expected XOR seen, for each message.

use std::sync::Arc;

use cellwitness_track::access::IdMismatch;
use cellwitness_track::{Cite, Path, Seen, Shown, Spot, is_private, mix};
use cellwitness_wire::{Format, HOUR, Node, Place, Table};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::layout::{Layout, Scope, Shapes, Slot, wrap};
use super::model::{Baseline, Expectation, Outline, Rule, TRUSTED_SUPPORT, Value};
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
const MOST_CHANGES: usize = 20_000;
const MOST_SCOPES: usize = 500_000;
const MOST_DEVICE_VALUES: usize = 2_000_000;

/// The values that later messages are judged against.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    earlier: Table<u64, Vec<Earlier>>,
    /// First values of devices that training did not meet.
    devices: Table<u64, (Value, Cite)>,
    /// For each field and node, the subjects on which it has changed lately.
    changes: Table<u64, Vec<u64>>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            earlier: Table::new(MOST_SCOPES),
            devices: Table::new(MOST_DEVICE_VALUES),
            changes: Table::new(MOST_CHANGES),
        }
    }
}

impl Memory {
    pub fn expire(&mut self, now: u64) {
        self.earlier.prune(now, 2 * HOUR);
        self.changes.prune(now, HOUR);
    }

    /// The message was followed on no connection, so these devices' counters may have moved unseen.
    pub fn forget_counters(&mut self, mismatch: &IdMismatch) {
        for (&subscriber, downstream) in mismatch.subscribers.iter().flatten().flat_map(|it| [(it, false), (it, true)])
        {
            self.earlier.remove(&Scope::counters(subscriber, mismatch.seen.message.protocol, downstream));
        }
    }

    pub fn overflowed(&self) -> u64 {
        self.earlier.overflowed + self.devices.overflowed
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Earlier {
    source: u64,
    digest: u64,
    /// The value itself, for a public field of up to 64 bits.
    bits: Option<u64>,
    place: Place,
    path: Arc<Path>,
    cite: Cite,
}

/// What to do with a message of one shape.
struct Plan {
    /// `None` for a kind of message that training did not have.
    support: Option<u32>,
    kind: u64,
    /// Public numbers with one allowed value, which are most fields.
    constants: Vec<(usize, u64)>,
    /// The same for public fields in other formats, by their bits.
    fixed_bits: Vec<(usize, Vec<u8>)>,
    others: Vec<(Slot, Arc<[Rule]>)>,
    all: Vec<(Slot, Arc<[Rule]>)>,
    /// Fields that an echo, then a counter, may refer to later.
    sources: [Vec<(usize, u64, Arc<Path>)>; 2],
    appeared: Vec<usize>,
    /// The group that should have held it, and its path.
    vanished: Vec<(usize, String)>,
}

struct Deviation {
    slot: Slot,
    support: u32,
    expected: Shown,
    expected_bits: Vec<u8>,
    because: &'static str,
    source: Option<(Cite, Option<Spot>)>,
}

pub struct Judge {
    baseline: Arc<Baseline>,
    sources: [HashSet<u64>; 2],
    plans: Shapes<Plan>,
}

impl Judge {
    pub fn new(baseline: Arc<Baseline>) -> Self {
        let mut sources = [HashSet::default(), HashSet::default()];
        for rule in baseline.slots.values().flat_map(|rules| &**rules) {
            match rule.expectation {
                Expectation::Echo(source) => _ = sources[0].insert(source),
                Expectation::Counter { element, .. } => _ = sources[1].insert(element),
                _ => {}
            }
        }
        Self { baseline, sources, plans: Shapes::default() }
    }

    pub fn id_mismatch(&self, mismatch: &IdMismatch) -> Option<Finding> {
        let is_novel = !self.baseline.ids_vary && self.baseline.protocols.contains(&mismatch.seen.message.protocol);
        is_novel.then(|| id_mismatch::report(&CHECK, Severity::Medium, mismatch))
    }

    /// A change that shows on many devices is the network's, and is one finding for the node.
    pub fn judge(&mut self, seen: &Seen, memory: &mut Memory) -> Option<Finding> {
        let finding = self.compare(seen, memory)?;
        let subjects = memory.changes.entry(mix(finding.topic, seen.sender.key()), seen.envelope.time, Vec::new);
        if subjects.contains(&finding.subject) {
            return Some(finding);
        }
        if subjects.len() < MOST_DEVICES_FOR_A_CHANGE {
            subjects.push(finding.subject);
            return Some(finding);
        }
        Some(Finding { title: format!("on many devices, {}", finding.title), ..finding.once_per_node() })
    }

    fn compare(&mut self, seen: &Seen, memory: &mut Memory) -> Option<Finding> {
        if !self.baseline.protocols.contains(&seen.message.protocol) {
            return None;
        }
        let plan = self.plans.get(seen, |layout| Plan::new(layout, seen, &self.baseline, &self.sources));
        let scope = Scope::of(seen);
        let constants_hold = plan.constants.iter().all(|&(index, value)| seen.message.fields[index].value == value)
            && plan.fixed_bits.iter().all(|(index, bits)| seen.message.node(*index).bytes().iter().eq(bits));
        let mut deviations = Vec::new();
        for (slot, rules) in if constants_hold { &plan.others } else { &plan.all } {
            deviations.extend(rules.iter().find_map(|rule| deviation(rule, *slot, seen, &scope, memory)));
        }
        remember(plan, seen, &scope, &deviations, memory);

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

impl Plan {
    fn new(layout: Layout, seen: &Seen, baseline: &Baseline, wanted: &[HashSet<u64>; 2]) -> Self {
        let kind = baseline.kinds.get(&layout.kind);
        let (mut constants, mut others, mut all, mut sources) =
            (Vec::new(), Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        let mut fixed_bits = Vec::new();
        for slot in layout.slots {
            let node = seen.message.node(slot.index);
            for (scope, id) in [(0, slot.name), (0, slot.place), (1, slot.element)] {
                sources[scope].extend(wanted[scope].contains(&id).then(|| (slot.index, id, Path::of(node).into())));
            }
            let Some(rules) = baseline.slots.get(&slot.id) else { continue };
            match &**rules {
                [] => continue,
                [Rule { expectation: Expectation::OneOf(values), .. }]
                    if values.len() == 1 && is_public_number(node) =>
                {
                    constants.push((slot.index, values[0].digest));
                }
                [Rule { expectation: Expectation::OneOf(values), .. }]
                    if values.len() == 1 && !values[0].bits.is_empty() && node.spec().format != Format::Signed =>
                {
                    fixed_bits.push((slot.index, values[0].bits.clone()));
                }
                _ => others.push((slot, rules.clone())),
            }
            all.push((slot, rules.clone()));
        }
        let outline = kind.and_then(|kind| kind.outline.as_ref());
        let (appeared, vanished) = outline.map(|outline| differences(outline, &layout.paths, seen)).unwrap_or_default();
        Self {
            support: kind.map(|kind| kind.support),
            kind: layout.kind,
            constants,
            fixed_bits,
            others,
            all,
            sources,
            appeared,
            vanished,
        }
    }
}

fn is_public_number(node: Node) -> bool {
    node.spec().format == Format::Number && !is_private(node)
}

/// The outermost fields that are new, and the outermost that are missing.
fn differences(outline: &Outline, paths: &[u64], seen: &Seen) -> (Vec<usize>, Vec<(usize, String)>) {
    let is_new = |node: Node| !outline.known.contains(&paths[node.index]);
    let appeared =
        seen.message.nodes().filter(|&node| is_new(node) && !node.parent().is_some_and(is_new)).map(|node| node.index);
    let missing = outline.required.iter().filter(|(path, ..)| !paths.contains(path));
    let vanished =
        missing.filter_map(|(_, parent, text)| Some((paths.iter().position(|path| path == parent)?, text.clone())));
    (appeared.collect(), vanished.collect())
}

fn deviation(rule: &Rule, slot: Slot, seen: &Seen, scope: &Scope, memory: &mut Memory) -> Option<Deviation> {
    let node = seen.message.node(slot.index);
    let digest = seen.pseudonyms.value_digest(node);
    let against = |value: &Value, because| {
        (value.digest != digest).then(|| Deviation {
            slot,
            support: rule.support,
            expected: value.shown.clone(),
            expected_bits: value.bits.clone(),
            because,
            source: None,
        })
    };
    let earlier = |scope: Option<u64>, source| {
        let earlier = memory.earlier.get(&scope?)?.iter().find(|earlier| earlier.source == source)?;
        (!seen.lossy_since(earlier.cite.time)).then_some(earlier)
    };
    let following = |earlier: &Earlier, expected: Value, because| {
        let spot = Spot { path: Path::clone(&earlier.path), place: earlier.place, value: earlier.value(node).shown };
        Some(Deviation { source: Some((earlier.cite.clone(), Some(spot))), ..against(&expected, because)? })
    };
    match &rule.expectation {
        Expectation::OneOf(values) if values.iter().any(|value| value.digest == digest) => None,
        Expectation::OneOf(values) => {
            let nearest = values.iter().min_by_key(|value| xor(&value.bits, &node.bytes()).count())?;
            against(
                nearest,
                if values.len() > 1 { "one of its values in training" } else { "its constant value in training" },
            )
        }
        Expectation::PerNode(values) => against(values.get(&scope.node)?, "what this node sent in training"),
        Expectation::PerDevice(values) => match values.get(&scope.device?) {
            Some(value) => against(value, "what this device sent in training"),
            None => {
                let first = || (Value::of(node, seen.pseudonyms), seen.cite.clone());
                let (value, cite) =
                    memory.devices.admit(mix(scope.device?, slot.id), seen.envelope.time, 24 * HOUR, first)?;
                Some(Deviation {
                    source: Some((cite.clone(), None)),
                    ..against(value, "what this device sent before")?
                })
            }
        },
        Expectation::Echo(source) => {
            let earlier = earlier(scope.echoes, *source).filter(|earlier| earlier.digest != digest)?;
            following(earlier, earlier.value(node), "an echo of an earlier field")
        }
        Expectation::Counter { element, step } => {
            let earlier = earlier(scope.counters, *element)?;
            let next =
                Some(wrap(earlier.digest.wrapping_add(*step), node.field().len)).filter(|&next| next != digest)?;
            following(earlier, Value { digest: next, shown: next.into(), bits: Vec::new() }, "a counter's next value")
        }
    }
}

impl Earlier {
    /// The earlier value, spelled as the field `like` would be.
    fn value(&self, like: Node) -> Value {
        let (shown, bits) = match self.bits {
            Some(number) if like.spec().format == Format::Number => (Shown::labelled(like, number), Vec::new()),
            Some(packed) => {
                let bytes = packed.to_be_bytes()[..self.place.bit_len.div_ceil(8).min(8) as usize].to_vec();
                (bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(), bytes)
            }
            None => (Shown::Concealed(self.digest), Vec::new()),
        };
        Value { digest: self.digest, shown, bits }
    }
}

/// A field that deviates is not remembered as seen, so that one changed message does not condemn the next.
fn remember(plan: &Plan, seen: &Seen, scope: &Scope, deviations: &[Deviation], memory: &mut Memory) {
    for (key, sources) in [scope.echoes, scope.counters].into_iter().zip(&plan.sources) {
        let Some(key) = key.filter(|_| !sources.is_empty()) else { continue };
        let kept = memory.earlier.entry(key, seen.envelope.time, Vec::new);
        for (index, source, path) in sources {
            let is_echo = Some(key) == scope.echoes;
            if is_echo && deviations.iter().any(|deviation| deviation.slot.index == *index) {
                continue;
            }
            let node = seen.message.node(*index);
            let bits = || match node.spec().format {
                _ if is_private(node) || node.field().len > 64 => None,
                Format::Number => Some(node.number()),
                _ => Some(
                    node.bytes()
                        .iter()
                        .zip((0..8).rev())
                        .fold(0, |packed, (&byte, at)| packed | u64::from(byte) << (8 * at)),
                ),
            };
            let digest = seen.pseudonyms.value_digest(node);
            match kept.iter_mut().find(|earlier| earlier.source == *source) {
                // An echo's first occurrence is the one to cite, unless loss since then would disqualify it.
                Some(earlier) if is_echo && earlier.digest == digest && !seen.lossy_since(earlier.cite.time) => {}
                known => {
                    let earlier = Earlier {
                        source: *source,
                        digest,
                        bits: bits(),
                        place: node.place(),
                        path: path.clone(),
                        cite: seen.cite.clone(),
                    };
                    match known {
                        Some(known) => *known = earlier,
                        None => kept.push(earlier),
                    }
                }
            }
        }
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

fn changed_values(seen: &Seen, deviations: Vec<Deviation>) -> Finding {
    let (first, node) = (&deviations[0], seen.message.node(deviations[0].slot.index));
    let more = match deviations.len() - 1 {
        0 => String::new(),
        1 => ", and 1 more field differs".into(),
        others => format!(", and {others} more fields differ"),
    };
    let title = format!("{} in {} is not {}{more}", node.spec().name, seen.cite.name, first.because);
    let support = deviations.iter().map(|deviation| deviation.support).max().unwrap_or(0);
    let mut finding = CHECK.raise(seen, severity(support), title).about(first.slot.element);
    for deviation in deviations {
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

fn changed_structure(seen: &Seen, plan: &Plan, support: u32) -> Option<Finding> {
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
