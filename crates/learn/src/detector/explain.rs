//! Which features drove a row's score.

use rand::SeedableRng;
use serde::Serialize;

use super::{Detector, Judgement, Scorer};
use crate::encoding::describe_cell;
use crate::nn::Tensor;
use crate::shap::kernel_shap;
use crate::{Error, Random, Result, Table};

/// `base` plus the contributions is `score`.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub score: f32,
    pub class: String,
    pub threshold: f32,
    /// The mean score of the centres of the normal training rows.
    pub base: f64,
    /// For every feature, the one that raises the score most first.
    pub contributions: Vec<Contribution>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Contribution {
    pub feature: String,
    pub contribution: f64,
    /// The row's value.
    pub value: String,
    /// The median of the normal training rows.
    pub normal: String,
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
        let scores = |rows: &Tensor| self.judge_each_alone(rows).iter().map(|judgement| judgement.score).collect();
        let shapley =
            kernel_shap(&scores, encoded.values(), &self.background, samples, &mut Random::seed_from_u64(self.seed));
        let describe = |(feature, (name, contribution)): (usize, (&str, f64))| Contribution {
            feature: name.into(),
            contribution,
            value: describe_cell(columns[feature].get(row)),
            normal: self.encoder.describe(feature, self.typical[feature]),
        };
        let mut contributions: Vec<_> = self.columns().zip(shapley.contributions).enumerate().map(describe).collect();
        contributions.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
        let verdict = self.verdict(self.judge_each_alone(&encoded)[0]);
        let (score, class) = (verdict.score, verdict.class.into());
        Ok(Explanation { score, class, threshold: self.threshold, base: shapley.base, contributions })
    }

    fn judge_each_alone(&self, rows: &Tensor) -> Vec<Judgement> {
        match &self.scorer {
            Scorer::Paper(paper) => paper.judge(rows, 1),
            scorer => scorer.judge(&self.encoder.layout(), rows),
        }
    }
}
