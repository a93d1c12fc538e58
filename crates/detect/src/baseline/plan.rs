//! What to do with a message of one shape, worked out once from the baseline.

use std::sync::Arc;

use cellwitness_track::{Seen, is_private};
use cellwitness_wire::{Format, Message, Node};
use foldhash::{HashMap, HashSet};

use super::layout::{Layout, Slot};
use super::model::{Baseline, Expectation, Outline, Rule};

#[derive(Default)]
pub struct Plan {
    /// `None` for a kind of message that training did not have.
    pub support: Option<u32>,
    pub kind: u64,
    /// Public numbers with one allowed value, which are most fields.
    constants: Vec<(usize, u64)>,
    /// The same for public fields in other formats: by their length and value, or if they are long by their bits.
    fixed_words: Vec<(usize, u32, u64)>,
    fixed_bits: Vec<(usize, Vec<u8>)>,
    /// What is left to do when those hold, and when they do not.
    usual: Work,
    whole: Work,
    pub echoed: Vec<Source>,
    pub counted: Vec<Source>,
    pub appeared: Vec<usize>,
    /// The group that should have held it, and its path.
    pub vanished: Vec<(usize, String)>,
}

#[derive(Default)]
pub struct Work {
    /// The fields that a rule or a later message needs the digest of.
    pub digested: Vec<usize>,
    pub ruled: Vec<(Slot, Arc<[Rule]>)>,
}

/// A field that an echo or a counter may refer to later.
pub struct Source {
    pub index: usize,
    pub id: u64,
    pub path: u64,
}

/// The ids that the baseline's rules refer to.
#[derive(Default)]
pub struct Wanted {
    echoed: HashSet<u64>,
    counted: HashSet<u64>,
}

impl Wanted {
    pub fn by(baseline: &Baseline) -> Self {
        let mut wanted = Self::default();
        for rule in baseline.slots.values().flat_map(|rules| &**rules) {
            match rule.expectation {
                Expectation::Echo(source) => _ = wanted.echoed.insert(source),
                Expectation::Counter { element, .. } => _ = wanted.counted.insert(element),
                _ => {}
            }
        }
        wanted
    }
}

impl Plan {
    pub fn new(layout: &Layout, seen: &Seen, baseline: &Baseline, wanted: &Wanted) -> Self {
        let kind = baseline.kinds.get(&layout.kind);
        let outline = kind.and_then(|kind| kind.outline.as_ref());
        let (appeared, vanished) = outline.map(|outline| differences(outline, &layout.paths, seen)).unwrap_or_default();
        let mut plan = Self {
            support: kind.map(|kind| kind.support),
            kind: layout.kind,
            echoed: sources(layout, &wanted.echoed, |slot| [slot.name, slot.place]),
            counted: sources(layout, &wanted.counted, |slot| [slot.element]),
            appeared,
            vanished,
            ..Self::default()
        };
        for &slot in &layout.slots {
            let Some(rules) = baseline.slots.get(&slot.id).filter(|rules| !rules.is_empty()) else { continue };
            let (node, only) = (seen.message.node(slot.index), only_value(rules));
            match (only, node.spec().format) {
                (Some(only), Format::Number) if !is_private(node) => plan.constants.push((slot.index, only.digest)),
                (Some(only), Format::Hex | Format::Plmn | Format::PlmnInOrder | Format::Ip)
                    if (1..=64).contains(&node.field().len) && only.bits.len() == node.bytes().len() =>
                {
                    let (len, padded) =
                        (node.field().len, only.bits.iter().fold(0, |word, &it| word << 8 | u64::from(it)));
                    plan.fixed_words.push((slot.index, len, padded >> (len.next_multiple_of(8) - len)));
                }
                (Some(only), format) if !only.bits.is_empty() && format != Format::Signed => {
                    plan.fixed_bits.push((slot.index, only.bits.clone()));
                }
                _ => plan.usual.ruled.push((slot, rules.clone())),
            }
            plan.whole.ruled.push((slot, rules.clone()));
        }
        for Work { digested, ruled } in [&mut plan.usual, &mut plan.whole] {
            digested.extend(ruled.iter().map(|(slot, _)| slot.index));
            digested.extend(plan.echoed.iter().chain(&plan.counted).map(|source| source.index));
            digested.sort_unstable();
            digested.dedup();
        }
        plan
    }

    pub fn work_for(&self, message: &Message) -> &Work {
        let wrong = self.constants.iter().fold(0, |wrong, &(index, value)| wrong | message.fields[index].value ^ value);
        let wrong = self.fixed_words.iter().fold(wrong, |wrong, &(index, len, value)| {
            wrong | message.fields[index].value ^ value | u64::from(message.fields[index].len ^ len)
        });
        let holds = wrong == 0 && self.fixed_bits.iter().all(|(index, bits)| *message.node(*index).bytes() == **bits);
        if holds { &self.usual } else { &self.whole }
    }
}

fn only_value(rules: &[Rule]) -> Option<&super::model::Value> {
    match rules {
        [Rule { expectation: Expectation::OneOf(values), .. }] if values.len() == 1 => values.first(),
        _ => None,
    }
}

/// Of several fields with one id, the last is the one that a later message refers to.
fn sources<const N: usize>(layout: &Layout, wanted: &HashSet<u64>, ids: impl Fn(&Slot) -> [u64; N]) -> Vec<Source> {
    let all = layout.slots.iter().flat_map(|slot| ids(slot).map(|id| (id, slot.index)));
    let last: HashMap<u64, usize> = all.filter(|(id, _)| wanted.contains(id)).collect();
    let mut sources: Vec<_> =
        last.into_iter().map(|(id, index)| Source { index, id, path: layout.paths[index] }).collect();
    sources.sort_by_key(|source| (source.index, source.id));
    sources
}

/// The outermost fields that are new, and the outermost that are missing.
fn differences(outline: &Outline, paths: &[u64], seen: &Seen) -> (Vec<usize>, Vec<(usize, String)>) {
    let is_new = |node: Node| !outline.known.contains(&paths[node.index]);
    let appeared =
        seen.message.nodes().filter(|&node| is_new(node) && !node.parent().is_some_and(is_new)).map(|node| node.index);
    let first: HashMap<u64, usize> = paths.iter().copied().zip(0..paths.len()).rev().collect();
    let missing = outline.required.iter().filter(|(path, ..)| !first.contains_key(path));
    let vanished = missing.filter_map(|(_, parent, text)| Some((*first.get(parent)?, text.clone())));
    (appeared.take(crate::finding::MOST_EVIDENCE).collect(), vanished.collect())
}
