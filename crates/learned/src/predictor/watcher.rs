//! Predicted XOR seen, on the bits where the predictor is confident.

use cellwitness_detect::baseline::{Shapes, Slot};
use cellwitness_detect::checks::learned::prediction::CHECK;
use cellwitness_detect::{Finding, Severity, Watcher};
use cellwitness_track::{Cite, Seen, Shown, Spot};
use cellwitness_wire::{HOUR, Table};

use super::{KindPredictor, Past, Predictor, confident, party, small_slots};

const MOST_PARTIES: usize = 500_000;

pub struct PredictionWatcher {
    predictor: Predictor,
    /// Each shape's kind of message, and its choices.
    shapes: Shapes<(u64, Vec<Slot>)>,
    /// With the latest messages.
    pasts: Table<u64, (Past, Vec<Cite>)>,
}

impl PredictionWatcher {
    /// Gives nothing if the networks' sizes do not fit their tables.
    pub fn new(predictor: Predictor) -> Option<Self> {
        let is_sound = |kind: &KindPredictor| {
            kind.network.sizes() == (kind.inputs.len(), kind.outputs.len())
                && kind.outputs.iter().all(|output| output.1 < 8)
        };
        predictor.kinds.values().all(is_sound).then(|| Self {
            predictor,
            shapes: Shapes::default(),
            pasts: Table::new(MOST_PARTIES),
        })
    }
}

impl Watcher for PredictionWatcher {
    fn message(&mut self, seen: &Seen, found: &mut Vec<Finding>) {
        let Some(party) = party(seen) else { return };
        let shape = self.shapes.get(seen, |layout| {
            (
                layout.kind,
                small_slots(&layout, seen)
                    .into_iter()
                    .filter(|slot| self.predictor.choices.contains(&slot.id))
                    .collect(),
            )
        });
        let ((kind, slots), (past, cites)) = (shape, self.pasts.entry(party, seen.envelope.time, Default::default));
        let is_whole = cites.first().is_some_and(|first| !seen.lossy_since(first.time));
        let network =
            self.predictor.kinds.get(kind).filter(|network| is_whole && network.approaches.contains(&past.approach()));
        let wrong = network.map(|network| mispredicted(network, past, slots, seen)).unwrap_or_default();
        if let Some((first, _)) = wrong.first() {
            let title = format!(
                "{} in {} is not what the device's earlier messages call for",
                seen.message.node(first.index).spec().name,
                seen.cite.name
            );
            found.push(wrong.iter().fold(
                CHECK.raise(seen, Severity::Medium, title).about(first.element).citing(&*cites),
                |finding, &(slot, mask)| {
                    let node = seen.message.node(slot.index);
                    finding.blame(Spot::public(node), Shown::labelled(node, node.number() ^ u64::from(mask)))
                },
            ));
        }
        // What was expected is remembered, so that one changed message does not condemn the next.
        let expected = |slot: &Slot| {
            seen.message.fields[slot.index].value as u8
                ^ wrong.iter().find(|(it, _)| it.id == slot.id).map_or(0, |(_, mask)| *mask)
        };
        past.follow(*kind, slots.iter().map(|slot| (slot.element, expected(slot))));
        cites.drain(..cites.len().saturating_sub(past.kinds.len() - 1));
        cites.push(*seen.cite);
    }

    fn expire(&mut self, now: u64, _: &mut Vec<Finding>) {
        self.pasts.prune(now, 24 * HOUR);
    }

    fn overflowed(&self) -> u64 {
        self.pasts.overflowed
    }
}

/// Each slot with bits that differ from a confident prediction, and the mask of those bits.
fn mispredicted(network: &KindPredictor, past: &Past, slots: &[Slot], seen: &Seen) -> Vec<(Slot, u8)> {
    let probabilities = network.network.predict(&KindPredictor::context(&network.inputs, &past.facts()));
    let mask = |slot: &Slot| {
        let own =
            network.outputs.iter().zip(&probabilities).filter(|((id, _, is_trusted), _)| *id == slot.id && *is_trusted);
        let value = seen.message.fields[slot.index].value;
        own.filter(|((_, bit, _), probability)| confident(**probability) == Some(value >> bit & 1 == 0))
            .fold(0, |mask, ((_, bit, _), _)| mask | 1 << bit)
    };
    slots.iter().map(|slot| (*slot, mask(slot))).filter(|(_, mask)| *mask != 0).collect()
}
