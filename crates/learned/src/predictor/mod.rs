//! The neural predictor: for each kind of message, a network that expects its choices from the device's earlier messages.
//!
//! A choice is a small public field that takes one of a few values. The field baseline allows any of those; the
//! predictor knows which one the procedure so far calls for.

mod teacher;
mod watcher;

use std::collections::{BTreeMap, BTreeSet};

use cellwitness_detect::baseline::{Layout, Slot, drifts};
use cellwitness_learn::messages::BitPredictor;
use cellwitness_track::{Seen, is_private, mix};
use cellwitness_wire::Format;
use serde::{Deserialize, Serialize};
pub use teacher::Teacher;
pub use watcher::PredictionWatcher;

pub const SECTION: &str = "predictor";

const WIDEST_CHOICE: u32 = 8;
/// In one message. Only radio capabilities and the like have more.
const MOST_CHOICES: usize = 512;
const MOST_REMEMBERED: usize = 48;
/// A bit is judged only where the network gives one of its values at least this probability.
const CONFIDENCE: f32 = 0.98;

#[derive(Default, Serialize, Deserialize)]
pub struct Predictor {
    /// The ids of the slots that are choices.
    choices: BTreeSet<u64>,
    kinds: BTreeMap<u64, KindPredictor>,
}

#[derive(Serialize, Deserialize)]
struct KindPredictor {
    /// What each of the network's inputs stands for.
    inputs: Vec<u64>,
    /// Each output's slot and bit, and whether it was never wrong on messages that it was not trained on.
    outputs: Vec<(u64, u32, bool)>,
    /// The runs of earlier messages that training saw often enough before this kind.
    approaches: BTreeSet<u64>,
    network: BitPredictor,
}

impl Predictor {
    /// How many bits it predicts.
    pub fn bits(&self) -> usize {
        self.kinds.values().flat_map(|kind| &kind.outputs).filter(|(.., is_trusted)| *is_trusted).count()
    }
}

impl KindPredictor {
    fn context(inputs: &[u64], facts: &[u64]) -> Vec<f32> {
        inputs.iter().map(|input| f32::from(u8::from(facts.contains(input)))).collect()
    }
}

fn confident(probability: f32) -> Option<bool> {
    (probability.max(1.0 - probability) >= CONFIDENCE).then_some(probability > 0.5)
}

/// What a device has done so far.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Past {
    /// Latest first.
    kinds: [u64; 3],
    /// The latest value of each choice's element.
    values: Vec<(u64, u8)>,
}

impl Past {
    fn approach(&self) -> u64 {
        self.kinds.into_iter().fold(0, mix)
    }

    fn facts(&self) -> Vec<u64> {
        let kinds = (0..).zip(self.kinds).map(|(age, kind)| mix(kind, age));
        kinds.chain(self.values.iter().map(|&(element, value)| mix(element, value.into()))).collect()
    }

    fn follow(&mut self, kind: u64, choices: impl Iterator<Item = (u64, u8)>) {
        self.kinds = [kind, self.kinds[0], self.kinds[1]];
        for (element, value) in choices {
            self.values.retain(|(known, _)| *known != element);
            self.values.push((element, value));
        }
        self.values.drain(..self.values.len().saturating_sub(MOST_REMEMBERED));
    }
}

fn party(seen: &Seen) -> Option<u64> {
    seen.subscriber.map(|subscriber| subscriber.key).or(seen.conversation).filter(|_| seen.message.damage.is_none())
}

fn small_slots(layout: &Layout, seen: &Seen) -> Vec<Slot> {
    let is_small = |slot: &&Slot| {
        let node = seen.message.node(slot.index);
        node.spec().format == Format::Number
            && (1..=WIDEST_CHOICE).contains(&node.field().len)
            && node.number() <= 255
            && !is_private(node)
            && !drifts(node)
    };
    layout.slots.iter().filter(is_small).take(MOST_CHOICES).copied().collect()
}
