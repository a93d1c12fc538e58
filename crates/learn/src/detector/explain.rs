//! Which features drove a row's score.

use std::fmt;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::Detector;
use crate::nn::Tensor;
use crate::shap::kernel_shap;
use crate::table::Cell;
use crate::wording::{contrast, describe_cell};
use crate::{Error, Random, Result, Table};

/// KernelSHAP's time grows with the cube of the number of features.
const MAX_FEATURES: usize = 1000;
/// Of samples times features, all of which are in memory at once.
const MAX_VALUES: usize = 1 << 27;

/// `base` plus the contributions is `score`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub score: f32,
    pub class: String,
    pub threshold: f32,
    /// The mean score of the centres of the normal training rows.
    pub base: f64,
    /// For every feature, the one that raises the score most first.
    pub contributions: Vec<Contribution>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contribution {
    pub feature: String,
    pub contribution: f64,
    /// The row's value.
    pub value: String,
    /// The median of the normal training rows.
    pub normal: String,
}

impl Explanation {
    /// Up to `count` features that raise the score most: "high speed (2100, normally 0); low age (3, normally 800)".
    pub fn in_words(&self, count: usize) -> String {
        let least = self.contributions.first().map_or(0.0, |first| first.contribution.max(0.0) / 10.0);
        let drivers = self.contributions.iter().take_while(|part| part.contribution > least).take(count);
        drivers.map(Contribution::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Contribution {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&contrast(&self.feature, &self.value, &self.normal))
    }
}

impl Detector {
    /// KernelSHAP for one row, counted from 0, by scoring about `samples` others. The result is always the same.
    pub fn explain(&self, table: &Table, row: usize, samples: usize) -> Result<Explanation> {
        self.check_explainable(samples)?;
        if row >= table.len() {
            return Err(Error::NoSuchRow { row, rows: table.len() });
        }
        let (columns, encoded) = (table.require(self.columns())?, self.encoder.encode_rows(table, row..row + 1)?);
        let cells: Vec<_> = columns.iter().map(|column| column.get(row)).collect();
        Ok(self.explain_encoded(&encoded, &cells, samples))
    }

    /// Fails if an explanation would take too long or too much memory.
    pub fn check_explainable(&self, samples: usize) -> Result<()> {
        let features = self.typical.len();
        let cause = if features > MAX_FEATURES {
            format!(
                "at most {MAX_FEATURES} features can be explained, and the model has {features}; train with --select"
            )
        } else if samples > MAX_VALUES / features {
            format!("{features} features can be explained with at most {} samples", MAX_VALUES / features)
        } else {
            return Ok(());
        };
        Err(Error::TooLarge(cause))
    }

    /// `cells` are the values that the one `encoded` row was made from.
    pub(super) fn explain_encoded(&self, encoded: &Tensor, cells: &[Cell], samples: usize) -> Explanation {
        let layout = self.encoder.layout();
        let scores = |rows: &Tensor| self.scorer.scores(&layout, rows);
        let shapley =
            kernel_shap(&scores, encoded.values(), &self.background, samples, &mut Random::seed_from_u64(self.seed));
        let describe = |(feature, (name, contribution)): (usize, (&str, f64))| Contribution {
            feature: name.into(),
            contribution,
            value: describe_cell(cells[feature]),
            normal: self.encoder.describe(feature, self.typical[feature]),
        };
        let mut contributions: Vec<_> = self.columns().zip(shapley.contributions).enumerate().map(describe).collect();
        contributions.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
        let verdict = self.verdict(self.scorer.judge_each_alone(&layout, encoded, self.threshold)[0]);
        let (score, class) = (verdict.score, verdict.class.into());
        Explanation { score, class, threshold: self.threshold, base: shapley.base, contributions }
    }
}
