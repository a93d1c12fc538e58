//! The detector that learns attacks it was never trained on.
//!
//! A classifier names the known attacks. A memory of training rows says how far a row is from all that is known, and
//! an autoencoder of normal rows says which features are to blame. A new class is a small rule beside these.

mod discover;
mod evolve;
mod extend;
mod fingerprint;
mod memory;
mod online;
mod paper;
mod rule;

use serde::{Deserialize, Serialize};

pub use evolve::{Evolution, EvolveOptions, NewClass};
pub use fingerprint::{Fingerprint, Mark, Reweighting};
use memory::Known;
pub use online::{Evolver, Formed};
pub(crate) use paper::Paper;
use rule::Rule;

use crate::detector::{Calibrated, Judgement, Scorer, Trainer};
use crate::labels::NORMAL;
use crate::neighbours::{Nearest, Neighbours};
use crate::networks::Network;
use crate::nn::Tensor;
use crate::threshold::{false_alarm_threshold, percent};
use crate::{Kind, Layout, Result};

/// The share of normal rows that may be called unknown.
const DEFAULT_UNKNOWN: f64 = 0.001;
/// Where there is a classifier too, that is this share of all false alarms.
const UNKNOWN_SHARE: f64 = 0.2;
/// In a table of flows, what most often tells two floods apart.
const PROTOCOL: &str = "Protocol";
/// A model keeps at most this many new classes, so that scoring stays quick however long it evolves.
const MAX_RULES: usize = 64;
/// Every part's score is rescaled so that its own threshold falls here.
const THRESHOLD: f32 = 0.5;
/// Rows more standard deviations apart than this are not the same attack, however far both are from all that is known.
const GREATEST_LINK: f32 = 5.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evolving {
    /// Absent if training had only normal rows. The number is its threshold.
    classifier: Option<(Network, f32)>,
    baseline: Network,
    /// One-hot training rows, class after class.
    memory: Neighbours,
    known: Vec<Known>,
    /// If above 0, normal rows are taken to come in bursts, and only a crowd farther away than this is a class.
    novelty: f32,
    /// The column that keeps such crowds apart, if the rows are flows.
    protocol: Option<usize>,
    rules: Vec<Rule>,
}

impl Evolving {
    pub fn train(trainer: &mut Trainer) -> Result<Calibrated> {
        let classes = trainer.groups.classes.len();
        let share = if classes > 1 { UNKNOWN_SHARE } else { 1.0 };
        let stated = trainer.options.false_alarms.unwrap_or(DEFAULT_UNKNOWN / share);
        let (memory, known, held_out) = memory::remember(trainer, share * stated);
        let classifier = (classes > 1).then(|| trainer.network(classes)).transpose()?.map(|network| {
            let normal = trainer.pick(trainer.split().1.normal());
            let nearest = memory.nearest_unequal(&trainer.layout.one_hot(&normal));
            let scores = network.scores(&normal).into_iter().zip(nearest);
            let scores = scores.map(|(score, nearest)| seconded(score, !known[NORMAL].rows.contains(&nearest.row)));
            (network, false_alarm_threshold(scores, (1.0 - share) * stated).clamp(THRESHOLD, 0.9999))
        });
        let how = if held_out as f64 * stated < 1.0 {
            format!("above all {held_out} normal rows held out, too few to set for {}% false alarms", percent(stated))
        } else {
            format!("for at most {}% false alarms, on {held_out} normal rows held out", percent(stated))
        };
        let (baseline, novelty) = (trainer.network(1)?, trainer.settings.number("novelty"));
        let protocol = trainer.encoder.position_of_number(PROTOCOL).filter(|_| novelty > 0.0);
        let evolving = Self { classifier, baseline, memory, known, novelty, protocol, rules: Vec::new() };
        Ok((Scorer::Evolving(Box::new(evolving)), (THRESHOLD, how)))
    }

    pub fn judge(&self, layout: &Layout, rows: &Tensor) -> Vec<Judgement> {
        self.examine(layout, rows).into_iter().map(|(judgement, _)| judgement).collect()
    }

    /// Each row's judgement, and the remembered row nearest to it.
    fn examine(&self, layout: &Layout, rows: &Tensor) -> Vec<(Judgement, Nearest)> {
        rows.map_batches(256, |_, rows| {
            let wide = layout.one_hot(rows);
            let nearest = self.memory.nearest(&wide);
            let strangeness = |&nearest: &Nearest| {
                let strict = self.known[self.class_of(nearest)].strict;
                Judgement { score: nearest.distance / (nearest.distance + strict), class: None }
            };
            let mut judgements: Vec<_> = nearest.iter().map(strangeness).collect();
            self.apply_classifier(rows, &nearest, &mut judgements);
            self.apply_rules(&wide, &nearest, &mut judgements);
            judgements.into_iter().zip(nearest).collect()
        })
    }

    fn apply_classifier(&self, rows: &Tensor, nearest: &[Nearest], judgements: &mut [Judgement]) {
        let Some((network, threshold)) = &self.classifier else { return };
        for ((judgement, Judgement { score, class }), &nearest) in
            judgements.iter_mut().zip(network.judge(rows)).zip(nearest)
        {
            let score = seconded(score, self.class_of(nearest) != NORMAL);
            // A classifier must name something, even for a row like nothing that it has seen.
            let class = class.filter(|_| judgement.score <= THRESHOLD);
            *judgement = Judgement { score: judgement.score.max(rescaled(score, *threshold)), class };
        }
    }

    fn class_of(&self, nearest: Nearest) -> usize {
        self.known.partition_point(|known| known.rows.end <= nearest.row)
    }

    /// Removes the rule for `class`, if it is one that evolved.
    pub fn forget(&mut self, class: usize) -> bool {
        class.checked_sub(self.known.len()).map(|rule| self.rules.remove(rule)).is_some()
    }

    pub fn is_sound(&self, layout: &Layout, classes: usize) -> bool {
        let width = layout.one_hot_width();
        let ends = self
            .known
            .iter()
            .try_fold(0, |end, known| (known.rows.start == end && !known.rows.is_empty()).then_some(known.rows.end));
        let names_the_known = |(network, threshold): &(Network, f32)| {
            network.fits(Kind::Evolving, layout, self.known.len()) && (THRESHOLD..1.0).contains(threshold)
        };
        self.known.len() + self.rules.len() == classes
            && self.rules.len() <= MAX_RULES
            && self.known.iter().all(|known| known.strict > 0.0 && known.loose > 0.0 && known.stands_for > 0)
            && self.classifier.is_some() == (self.known.len() > 1)
            && self.classifier.as_ref().is_none_or(names_the_known)
            && self.novelty >= 0.0
            && self.protocol.is_none_or(|column| column < width)
            && self.baseline.fits(Kind::Evolving, layout, 1)
            && self.memory.is_sound(width)
            && ends == Some(self.memory.rows.rows())
            && self.rules.iter().all(|rule| rule.is_sound(width))
    }
}

/// The classifier's word counts in full only if the nearest remembered row is an attack too.
fn seconded(probability: f32, near_attack: bool) -> f32 {
    if near_attack { probability } else { probability * THRESHOLD * 0.99 }
}

/// Shifts a probability's odds so that `threshold` becomes one half.
fn rescaled(probability: f32, threshold: f32) -> f32 {
    let above = probability * (1.0 - threshold);
    above / (above + threshold * (1.0 - probability).max(0.0))
}
