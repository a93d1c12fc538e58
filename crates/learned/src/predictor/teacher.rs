//! Trains the predictor on clean traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cellwitness_detect::baseline::{Shapes, Slot};
use cellwitness_learn::messages::{BitExample, BitPredictor, Training};
use cellwitness_track::Seen;
use foldhash::HashMap;

use super::{KindPredictor, Past, Predictor, confident, party, small_slots};

const MOST_MESSAGES: usize = 300_000;
const MOST_EXAMPLES: usize = 6000;
const MOST_VALUES: usize = 8;
const MOST_INPUTS: usize = 96;
const MOST_OUTPUTS: usize = 64;
const HIDDEN: usize = 24;
/// How often a run of messages must have been seen, and a bit been predicted rightly, to be trusted.
const LEAST_SUPPORT: usize = 12;

struct Record {
    party: u64,
    shape: Arc<(u64, Vec<Slot>)>,
    values: Vec<u8>,
}

impl Record {
    fn slots(&self) -> impl Iterator<Item = (&Slot, u8)> {
        self.shape.1.iter().zip(self.values.iter().copied())
    }
}

struct Example<'a> {
    record: &'a Record,
    facts: Vec<u64>,
    approach: u64,
}

#[derive(Default)]
pub struct Teacher {
    shapes: Shapes<Arc<(u64, Vec<Slot>)>>,
    records: Vec<Record>,
}

impl Teacher {
    pub fn learn(&mut self, seen: &Seen) {
        let Some(party) = party(seen).filter(|_| self.records.len() < MOST_MESSAGES) else { return };
        let shape = self.shapes.get(seen, |layout| Arc::new((layout.kind, small_slots(&layout, seen)))).clone();
        let values = shape.1.iter().map(|slot| seen.message.fields[slot.index].value as u8).collect();
        self.records.push(Record { party, shape, values });
    }

    pub fn finish(self, seed: u64) -> Predictor {
        let mut values = HashMap::<u64, (u64, BTreeSet<u8>)>::default();
        for (slot, value) in self.records.iter().flat_map(Record::slots) {
            values.entry(slot.id).or_insert((slot.name, BTreeSet::new())).1.insert(value);
        }
        // A counter takes few values in some kinds of message, but it is no choice.
        let counters: BTreeSet<u64> =
            values.values().filter(|(_, values)| values.len() > 4 * MOST_VALUES).map(|(name, _)| *name).collect();
        let is_choice = |(name, values): &(u64, BTreeSet<u8>)| {
            (2..=MOST_VALUES).contains(&values.len()) && !counters.contains(name)
        };
        let choices: BTreeSet<u64> = values.iter().filter(|(_, slot)| is_choice(slot)).map(|(&id, _)| id).collect();

        let (mut pasts, mut examples) = (HashMap::<u64, Past>::default(), BTreeMap::<u64, Vec<Example>>::new());
        for record in &self.records {
            let (past, kind) = (pasts.entry(record.party).or_default(), examples.entry(record.shape.0).or_default());
            if past.kinds[2] != 0 && kind.len() < MOST_EXAMPLES {
                kind.push(Example { record, facts: past.facts(), approach: past.approach() });
            }
            past.follow(
                record.shape.0,
                record
                    .slots()
                    .filter(|(slot, _)| choices.contains(&slot.id))
                    .map(|(slot, value)| (slot.element, value)),
            );
        }
        let kinds = examples
            .into_iter()
            .filter_map(|(kind, examples)| Some((kind, train(&examples, &choices, seed)?)))
            .collect();
        Predictor { choices, kinds }
    }
}

/// The items that occur at least `LEAST_SUPPORT` times, the commonest first.
fn common<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::<T, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut common: Vec<_> = counts.into_iter().filter(|(_, count)| *count >= LEAST_SUPPORT).collect();
    common.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    common
}

fn train(examples: &[Example], choices: &BTreeSet<u64>, seed: u64) -> Option<KindPredictor> {
    let set_bits =
        examples.iter().flat_map(|example| example.record.slots()).filter(|(slot, _)| choices.contains(&slot.id));
    let bits = common(set_bits.flat_map(|(slot, value)| (0..8).map(move |bit| (slot.id, bit, value >> bit & 1 == 1))));
    let varies =
        |&(id, bit, is_set): &(u64, u32, bool)| is_set && bits.iter().any(|(other, _)| *other == (id, bit, false));
    let outputs: Vec<(u64, u32)> =
        bits.iter().map(|(bit, _)| *bit).filter(varies).map(|(id, bit, _)| (id, bit)).take(MOST_OUTPUTS).collect();
    let facts = common(examples.iter().flat_map(|example| example.facts.iter().copied()));
    let inputs: Vec<u64> = facts
        .into_iter()
        .filter(|(_, count)| *count < examples.len())
        .map(|(fact, _)| fact)
        .take(MOST_INPUTS)
        .collect();
    if inputs.is_empty() || outputs.is_empty() {
        return None;
    }
    let encode = |example: &Example| {
        let bit = |&(id, bit): &(u64, u32)| {
            example.record.slots().find(|(slot, _)| slot.id == id).map(|(_, value)| value >> bit & 1 == 1)
        };
        BitExample { context: KindPredictor::context(&inputs, &example.facts), bits: outputs.iter().map(bit).collect() }
    };
    // Whole devices are held out, so that a habit of one device is not taken for a rule.
    let is_held_out = |example: &&Example| example.record.party.is_multiple_of(3);
    let taught: Vec<_> = examples.iter().filter(|example| !is_held_out(example)).map(encode).collect();
    let mut network = BitPredictor::new(inputs.len(), HIDDEN, outputs.len(), seed);
    network.train(
        (!taught.is_empty()).then_some(&taught[..])?,
        Training { epochs: 40, rate: 0.02, seed, ..Training::default() },
        &|_| (),
    );

    let approaches: BTreeSet<u64> =
        common(examples.iter().map(|example| example.approach)).into_iter().map(|(approach, _)| approach).collect();
    // For each output: how often it was confidently right on a 0 and on a 1, and whether it was ever confidently wrong.
    let mut scores = vec![([0; 2], false); outputs.len()];
    for example in examples.iter().filter(|example| approaches.contains(&example.approach)) {
        let BitExample { context, bits } = encode(example);
        for ((probability, bit), (right, was_wrong)) in network.predict(&context).into_iter().zip(bits).zip(&mut scores)
        {
            if let Some((guess, bit)) = confident(probability).zip(bit) {
                right[usize::from(bit)] += usize::from(guess == bit && is_held_out(&example));
                *was_wrong |= guess != bit;
            }
        }
    }
    let trusted =
        scores.iter().map(|(right, was_wrong)| !was_wrong && right.iter().all(|&count| count >= LEAST_SUPPORT / 3));
    let outputs: Vec<_> =
        outputs.into_iter().zip(trusted).map(|((id, bit), is_trusted)| (id, bit, is_trusted)).collect();
    outputs.iter().any(|output| output.2).then_some(KindPredictor { inputs, outputs, approaches, network })
}
