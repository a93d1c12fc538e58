//! What sets a group of rows apart: KernelSHAP on the baseline's error, and the attention weights made from it.

use std::fmt;

use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::PROTOCOL;
use crate::centres::typical_row;
use crate::networks::Network;
use crate::nn::Tensor;
use crate::wording::contrast;
use crate::{Detector, Random, shap};

/// As in the paper.
const EXPLAINED_ROWS: usize = 100;
const PAIRS_FOR_EACH_ROW: usize = 256;
const MARKS_IN_WORDS: usize = 4;

/// How a feature's contribution to the fingerprint becomes its share of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reweighting {
    /// The more it contributes, the more attention it gets.
    Growing,
    /// The paper's equation 3, in which the smallest positive contribution gets the most.
    Paper,
    None,
}

impl Reweighting {
    fn weights(self, contributions: &[f32]) -> Vec<f32> {
        let count = contributions.len() as f32;
        let weight = |&share: &f32| match self {
            Self::Growing if share > 0.0 => 1.0 + count * share,
            Self::Growing => 1.0 / (1.0 - count * share),
            Self::Paper if share > 0.0 => 1.0 / share.max(1e-12),
            Self::Paper => -share,
            Self::None => 1.0,
        };
        let weights: Vec<_> = contributions.iter().map(weight).collect();
        let length = weights.iter().map(|weight| weight * weight).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        // Equation 7 scales the weights to length 1, which also shrinks what the classifier sees.
        let wanted = if self == Self::Paper { 1.0 } else { count.sqrt() };
        weights.into_iter().map(|weight| weight * wanted / length).collect()
    }
}

/// Every feature, the one that contributes most first. It displays as a sentence about the first few.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub feature: String,
    /// The mean Shapley value, as a share of all features' absolute ones.
    pub contribution: f32,
    /// The median in the class, and in normal rows.
    pub value: String,
    pub normal: String,
    /// The feature's share of the attention layer's output, before and after reweighting.
    pub attention_before: f32,
    pub attention_after: f32,
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Features with the same values, such as the least, mean and greatest of one measurement, say one thing.
        let (mut said, mut clauses) = (Vec::new(), Vec::new());
        for mark in self.marks.iter().filter(|mark| mark.contribution > 0.0 && mark.value != mark.normal) {
            let values = (&mark.value, &mark.normal);
            if clauses.len() < MARKS_IN_WORDS && mark.feature != PROTOCOL && !said.contains(&values) {
                said.push(values);
                clauses.push(mark.to_string());
            }
        }
        if clauses.is_empty() {
            clauses.push("an unusual mix of usual values".into());
        }
        let protocol = self.marks.iter().find(|mark| mark.feature == PROTOCOL);
        clauses.extend(protocol.map(|mark| format!("protocol {}", mark.value)));
        formatter.write_str(&clauses.join("; "))
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&contrast(&self.feature, &self.value, &self.normal))
    }
}

impl Detector {
    /// The fingerprint of encoded `rows` that are in random order, and a weight for each one-hot column.
    pub(super) fn fingerprint(
        &self,
        baseline: &Network,
        classifier: Option<&Network>,
        rows: &Tensor,
        reweighting: Reweighting,
        random: &mut Random,
    ) -> (Fingerprint, Vec<f32>) {
        let (layout, explained) = (self.encoder.layout(), rows.pick_rows(0..rows.rows().min(EXPLAINED_ROWS)));
        let contributions = self.mean_contributions(baseline, &explained, random);
        let weights = reweighting.weights(&contributions);

        let attended = match classifier.and_then(Network::flow_classifier) {
            Some((classifier, pass)) => classifier.attend(&pass, &explained),
            None => layout.one_hot(&explained),
        };
        let mut before = vec![0.0; layout.features()];
        for row in attended.each_row() {
            layout.one_hot_owners().zip(row).for_each(|(feature, value)| before[feature] += value.abs());
        }
        let after = shares(before.iter().zip(&weights).map(|(attention, weight)| attention * weight).collect());
        let (before, typical) = (shares(before), typical_row(rows, &layout));
        let mark = |(feature, name): (usize, &str)| Mark {
            feature: name.into(),
            contribution: contributions[feature],
            value: self.encoder.describe(feature, typical[feature]),
            normal: self.encoder.describe(feature, self.typical[feature]),
            attention_before: before[feature],
            attention_after: after[feature],
        };
        let mut marks: Vec<_> = self.columns().enumerate().map(mark).collect();
        marks.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
        (Fingerprint { marks }, layout.one_hot_owners().map(|feature| weights[feature]).collect())
    }

    /// Only the mean is wanted, so each row is explained against one centre drawn from the background.
    fn mean_contributions(&self, baseline: &Network, rows: &Tensor, random: &mut Random) -> Vec<f32> {
        let centres = WeightedIndex::new(&self.background.weights).expect("a background's weights are positive");
        let mut sums = vec![0.0; rows.columns()];
        for row in rows.each_row() {
            let centre = self.background.rows.row(random.sample(&centres));
            let shapley = shap::against(&|rows| baseline.scores(rows), row, centre, PAIRS_FOR_EACH_ROW, random);
            sums.iter_mut().zip(shapley.contributions).for_each(|(sum, value)| *sum += value as f32);
        }
        shares(sums)
    }
}

fn shares(values: Vec<f32>) -> Vec<f32> {
    let total = values.iter().map(|value| value.abs()).sum::<f32>().max(f32::MIN_POSITIVE);
    values.into_iter().map(|value| value / total).collect()
}
