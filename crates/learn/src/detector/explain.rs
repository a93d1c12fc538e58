//! Which features drove a row's score.

use std::fmt;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::{Detector, Judgement, Scorer};
use crate::encoding::{contrast, describe_cell};
use crate::nn::Tensor;
use crate::shap::kernel_shap;
use crate::table::Cell;
use crate::{Error, Random, Result, Table};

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
    /// The features that raise the score most, up to `count`, leaving out those that hardly matter.
    pub fn drivers(&self, count: usize) -> impl Iterator<Item = &Contribution> {
        let least = self.contributions.first().map_or(0.0, |first| first.contribution.max(0.0) / 10.0);
        self.contributions.iter().take_while(move |part| part.contribution > least).take(count)
    }

    /// The [`drivers`](Self::drivers) in words: "high speed (2100, normally 0); low age (3, normally 800)".
    pub fn in_words(&self, count: usize) -> String {
        self.drivers(count).map(Contribution::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Contribution {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&contrast(&self.feature, &self.value, &self.normal))
    }
}

impl Detector {
    /// The number of calls of the model that [`explain`](Self::explain) makes.
    pub const EXPLAINING_SAMPLES: usize = 4096;

    /// KernelSHAP for one row, counted from 0. The same row always gets the same explanation.
    pub fn explain(&self, table: &Table, row: usize) -> Result<Explanation> {
        self.explain_with(table, row, Self::EXPLAINING_SAMPLES)
    }

    pub fn explain_with(&self, table: &Table, row: usize, samples: usize) -> Result<Explanation> {
        if row >= table.len() {
            return Err(Error::NoSuchRow { row, rows: table.len() });
        }
        let (columns, encoded) = (table.require(self.columns())?, self.encoder.encode_rows(table, row..row + 1)?);
        let cells: Vec<_> = columns.iter().map(|column| column.get(row)).collect();
        Ok(self.explain_encoded(&encoded, &cells, samples))
    }

    /// `cells` are the values that the one `encoded` row was made from.
    pub(super) fn explain_encoded(&self, encoded: &Tensor, cells: &[Cell], samples: usize) -> Explanation {
        let scores = |rows: &Tensor| self.judge_each_alone(rows).iter().map(|judgement| judgement.score).collect();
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
        let verdict = self.verdict(self.judge_each_alone(encoded)[0]);
        let (score, class) = (verdict.score, verdict.class.into());
        Explanation { score, class, threshold: self.threshold, base: shapley.base, contributions }
    }

    pub(super) fn judge_each_alone(&self, rows: &Tensor) -> Vec<Judgement> {
        match &self.scorer {
            Scorer::Paper(paper) => paper.judge(rows, 1),
            scorer => scorer.judge(&self.encoder.layout(), rows),
        }
    }
}
