//! The detector that learns attacks it was never trained on.
//!
//! A classifier names the known attacks. A memory of training rows says how far a row is from all that is known, and
//! an autoencoder of normal rows says which features are to blame. A new class is a small rule beside these.

mod discover;
mod evolve;
mod extend;
mod fingerprint;
mod online;
mod paper;
mod rule;

use serde::{Deserialize, Serialize};

pub use evolve::{Evolution, EvolveOptions, NewClass};
pub use fingerprint::{Fingerprint, Mark, Reweighting};
pub use online::{Evolver, Formed};
pub(crate) use paper::Paper;
use rule::Rule;

use crate::detector::{Calibrated, Judgement, Scorer, Trainer};
use crate::labels::NORMAL;
use crate::neighbours::{Nearest, Neighbours};
use crate::networks::Network;
use crate::nn::Tensor;
use crate::statistics::quantile;
use crate::threshold::false_alarm_threshold;
use crate::{Layout, Result};

const DEFAULT_FALSE_ALARMS: f64 = 0.002;
/// Every part's score is rescaled so that its own threshold falls here.
const THRESHOLD: f32 = 0.5;
/// Distances are in standard deviations of the features. However alike the training rows, less than this is not new.
const LEAST_DISTANCE: f32 = 0.5;
/// Rows farther apart than this are not the same attack, however far both are from all that is known.
const GREATEST_LINK: f32 = 5.0;
/// The share of a known class's rows that `evolve` does not look at twice.
const FAMILIAR: f64 = 0.8;
/// The most normal rows outside the memory that help to set its threshold.
const CALIBRATION_ROWS: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evolving {
    /// Absent if training had only normal rows. The number is its threshold.
    classifier: Option<(Network, f32)>,
    baseline: Network,
    /// One-hot training rows, class after class.
    memory: Neighbours,
    known: Vec<Known>,
    rules: Vec<Rule>,
}

/// A trained class's part of the memory.
#[derive(Clone, Serialize, Deserialize)]
struct Known {
    rows: std::ops::Range<usize>,
    /// A row farther than this from the memory may belong to a new class.
    loose: f32,
    /// A row farther than this is unknown.
    strict: f32,
}

impl Evolving {
    pub fn train(trainer: &mut Trainer) -> Result<Calibrated> {
        let (classes, stated) =
            (trainer.groups.classes.len(), trainer.options.false_alarms.unwrap_or(DEFAULT_FALSE_ALARMS));
        let rate = if classes > 1 { stated / 2.0 } else { stated };
        let classifier = (classes > 1).then(|| trainer.network(classes)).transpose()?.map(|network| {
            let normal = network.scores(&trainer.pick(trainer.split().1.normal()));
            (network, false_alarm_threshold(normal, rate).clamp(THRESHOLD, 0.9999))
        });

        let limit = |class| trainer.settings.count("memory").div_ceil(if class == NORMAL { 1 } else { 4 }).max(2);
        let remembered =
            trainer.groups.classes.iter().enumerate().map(|(class, rows)| &rows[..rows.len().min(limit(class))]);
        let remembered: Vec<_> = remembered.collect();
        let memory = Neighbours::new(trainer.layout.one_hot(&trainer.pick(&remembered.concat())));
        let (distances, forgotten) = (memory.nearest_other(), &trainer.groups.normal()[remembered[NORMAL].len()..]);
        let forgotten = trainer.layout.one_hot(&trainer.pick(&forgotten[..forgotten.len().min(CALIBRATION_ROWS)]));
        let normal = [&distances[..remembered[NORMAL].len()], &memory.nearest(&forgotten)].concat();
        let strict = false_alarm_threshold(normal.iter().map(|nearest| nearest.distance), rate).max(LEAST_DISTANCE);
        let mut known: Vec<Known> = Vec::new();
        for (class, rows) in remembered.iter().enumerate() {
            let start = known.last().map_or(0, |last| last.rows.end);
            let reach =
                |share| quantile(distances[start..][..rows.len()].iter().map(|nearest| nearest.distance), share);
            let strict = if class == NORMAL { strict } else { reach(0.99).max(strict) };
            known.push(Known { rows: start..start + rows.len(), loose: reach(FAMILIAR).max(LEAST_DISTANCE), strict });
        }

        let how = format!(
            "for at most {}% false alarms, on {} normal rows held out",
            (stated * 1e8).round() / 1e6,
            normal.len()
        );
        let evolving = Self { classifier, baseline: trainer.network(1)?, memory, known, rules: Vec::new() };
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
            self.apply_classifier(rows, &mut judgements);
            self.apply_rules(&wide, &nearest, &mut judgements);
            judgements.into_iter().zip(nearest).collect()
        })
    }

    fn apply_classifier(&self, rows: &Tensor, judgements: &mut [Judgement]) {
        let Some((network, threshold)) = &self.classifier else { return };
        for (judgement, Judgement { score, class }) in judgements.iter_mut().zip(network.judge(rows)) {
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
        self.known.len() + self.rules.len() == classes
            && self.known.iter().all(|known| known.strict > 0.0)
            && self.classifier.as_ref().is_none_or(|(network, _)| network.fits(layout, self.known.len()))
            && self.baseline.fits(layout, 1)
            && self.memory.is_sound(width)
            && ends == Some(self.memory.rows.rows())
            && self.rules.iter().all(|rule| rule.is_sound(width))
    }
}

/// Shifts a probability's odds so that `threshold` becomes one half.
fn rescaled(probability: f32, threshold: f32) -> f32 {
    let above = probability * (1.0 - threshold);
    above / (above + threshold * (1.0 - probability).max(0.0))
}
