//! Algorithm 1 of the explainable-detection paper, as written.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Evolution, Reweighting, THRESHOLD};
use crate::detector::{Calibrated, Judgement, Scorer, Trainer};
use crate::networks::Network;
use crate::nn::Tensor;
use crate::threshold::{false_alarm_threshold, percent};
use crate::{Detector, Kind, Layout, Random, Result};

/// The paper's "MSE threshold 90%".
const FALSE_ALARMS: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Paper {
    classifier: Network,
    baseline: Network,
    greatest_error: f32,
    /// Equation 7's weights, once it has evolved.
    weights: Option<Vec<f32>>,
}

impl Paper {
    /// The rows that attend to each other.
    pub const BATCH: usize = 128;

    pub fn train(trainer: &mut Trainer) -> Result<Calibrated> {
        let (classifier, baseline) = (trainer.network(trainer.groups.classes.len())?, trainer.network(1)?);
        let (rate, errors) = (
            trainer.options.false_alarms.unwrap_or(FALSE_ALARMS),
            baseline.scores(&trainer.pick(trainer.split().1.normal())),
        );
        let how = format!("for the baseline to flag {}% of {} normal rows held out", percent(rate), errors.len());
        let greatest_error = false_alarm_threshold(errors, rate).max(f32::MIN_POSITIVE);
        Ok((Scorer::Paper(Box::new(Self { classifier, baseline, greatest_error, weights: None })), (THRESHOLD, how)))
    }

    /// A row that matches neither a known attack nor the baseline goes through the reweighted classifier.
    pub fn judge(&self, rows: &Tensor, batch: usize) -> Vec<Judgement> {
        rows.map_batches(batch, |_, rows| {
            let (classifier, pass) = self.classifier.flow_classifier().expect("checked when it was trained or loaded");
            let attended = classifier.attend(&pass, rows);
            let mut judgements = Judgement::of_logits(&classifier.classify(&pass, &attended));
            let reweighted = self.weights.clone().map(|mut weights| {
                weights.resize(attended.columns(), 0.0);
                let weights = Tensor::new(weights, 1, attended.columns());
                Judgement::of_logits(&classifier.classify(&pass, &attended.mul(&weights)))
            });
            for (row, error) in self.baseline.scores(rows).into_iter().enumerate() {
                if judgements[row].score <= THRESHOLD && error > self.greatest_error {
                    let unknown = Judgement { score: error / (error + self.greatest_error), class: None };
                    judgements[row] = reweighted.as_ref().map_or(unknown, |reweighted| reweighted[row]);
                }
            }
            judgements
        })
    }

    pub(super) fn evolve(
        &mut self,
        detector: &Detector,
        rows: &Tensor,
        reweighting: Reweighting,
        random: &mut Random,
    ) -> Evolution {
        let earlier = self.weights.take();
        let judgements = self.judge(rows, Self::BATCH);
        let mut flagged: Vec<_> = (0..rows.rows()).filter(|&row| judgements[row].class.is_none()).collect();
        flagged.shuffle(random);
        let found = (!flagged.is_empty()).then(|| {
            let rows = rows.pick_rows(flagged.iter().copied());
            detector.fingerprint(&self.baseline, Some(&self.classifier), &rows, reweighting, random)
        });
        let (reweighted_by, weights) = found.unzip();
        self.weights = weights.or(earlier);
        Evolution { flagged: flagged.len(), reweighted_by, ..Evolution::default() }
    }

    pub fn is_sound(&self, layout: &Layout, classes: usize) -> bool {
        let are_weights = |weights: &Vec<f32>| {
            weights.len() == layout.one_hot_width() && weights.iter().all(|weight| weight.is_finite())
        };
        classes > 1
            && self.classifier.fits(Kind::EvolvingPaper, layout, classes)
            && self.baseline.fits(Kind::EvolvingPaper, layout, 1)
            && self.greatest_error.is_finite()
            && self.greatest_error > 0.0
            && self.weights.as_ref().is_none_or(are_weights)
    }
}
