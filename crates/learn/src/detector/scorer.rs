//! The models that can score a detector's rows.

use serde::{Deserialize, Serialize};

use crate::evolving::{Evolving, Paper};
use crate::networks::Network;
use crate::nn::Tensor;
use crate::statistics::position_of_largest;
use crate::trees::{Boosted, Forest, Tree};
use crate::{Kind, Layout};

/// Rows that go through the trees together.
const TREE_BATCH: usize = 512;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Scorer {
    /// Attack or not; where there are several kinds of attack, a forest for each then says which.
    Binary {
        model: Binary,
        namers: Vec<Forest>,
    },
    Anytime(Tree<Vec<f32>>),
    Classifier(Box<Network>),
    Paper(Box<Paper>),
    Evolving(Box<Evolving>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Binary {
    Forest(Forest),
    Boosted(Boosted),
    Network(Box<Network>),
}

/// A score, and the class that a row has if the score is above the threshold; none for unknown.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Judgement {
    pub score: f32,
    pub class: Option<usize>,
}

impl Judgement {
    /// From each class's probability.
    pub fn of(probabilities: &[f32]) -> Self {
        let attacks = probabilities[1..].iter().copied();
        Self { score: attacks.clone().sum(), class: Some(1 + position_of_largest(attacks)) }
    }

    pub fn of_logits(logits: &Tensor) -> Vec<Self> {
        logits.softmax().each_row().map(Self::of).collect()
    }
}

impl Binary {
    pub fn scores(&self, layout: &Layout, rows: &Tensor) -> Vec<f32> {
        match self {
            Self::Forest(forest) => rows.map_batches(TREE_BATCH, |_, rows| forest.scores(&layout.one_hot(rows))),
            Self::Boosted(trees) => rows.map_batches(TREE_BATCH, |_, rows| trees.scores(&layout.one_hot(rows))),
            Self::Network(network) => network.scores(rows),
        }
    }
}

impl Scorer {
    /// A row whose score is not above `threshold` may get any class.
    pub fn judge(&self, layout: &Layout, rows: &Tensor, threshold: f32) -> Vec<Judgement> {
        match self {
            Self::Binary { model, namers } => rows.map_batches(TREE_BATCH, |_, rows| {
                let scores = model.scores(layout, rows).into_iter();
                let mut judgements: Vec<_> = scores.map(|score| Judgement { score, class: Some(1) }).collect();
                if !namers.is_empty() {
                    let flagged: Vec<_> = (0..rows.rows()).filter(|&row| judgements[row].score > threshold).collect();
                    let wide = layout.one_hot(&rows.pick_rows(flagged.iter().copied()));
                    let votes: Vec<_> = namers.iter().map(|namer| namer.scores(&wide)).collect();
                    for (at, row) in flagged.into_iter().enumerate() {
                        judgements[row].class = Some(1 + position_of_largest(votes.iter().map(|votes| votes[at])));
                    }
                }
                judgements
            }),
            Self::Anytime(tree) => {
                layout.one_hot(rows).each_row().map(|row| Judgement::of(tree.leaf(|at| row[at]))).collect()
            }
            Self::Classifier(network) => network.judge(rows),
            Self::Paper(paper) => paper.judge(rows, Paper::BATCH),
            Self::Evolving(evolving) => evolving.judge(layout, rows),
        }
    }

    /// The same, but no row's judgement depends on the others.
    pub fn judge_each_alone(&self, layout: &Layout, rows: &Tensor, threshold: f32) -> Vec<Judgement> {
        match self {
            Self::Paper(paper) => paper.judge(rows, 1),
            _ => self.judge(layout, rows, threshold),
        }
    }

    pub fn scores(&self, layout: &Layout, rows: &Tensor) -> Vec<f32> {
        self.judge_each_alone(layout, rows, f32::INFINITY).iter().map(|judgement| judgement.score).collect()
    }

    /// Whether training a detector of this `kind` could have made it.
    pub fn is_sound(&self, kind: Kind, layout: &Layout, classes: usize) -> bool {
        let width = layout.one_hot_width();
        let is_leaf = |shares: &Vec<f32>| shares.len() == classes && shares.iter().all(|share| share.abs() <= 1.0);
        match (self, kind) {
            (Self::Binary { model, namers }, _) if Kind::STUDY.contains(&kind) => {
                let sound = match model {
                    Binary::Forest(forest) => kind == Kind::Auto && forest.is_sound(width),
                    Binary::Boosted(trees) => kind == Kind::BoostedTrees && trees.is_sound(width),
                    Binary::Network(network) => network.fits(kind, layout, 2),
                };
                sound && namers.len().max(1) + 1 == classes && namers.iter().all(|namer| namer.is_sound(width))
            }
            (Self::Anytime(tree), Kind::Hatt) => classes > 1 && tree.is_sound(width, is_leaf),
            (Self::Classifier(network), Kind::CnnBiLstm) => classes > 1 && network.fits(kind, layout, classes),
            (Self::Paper(paper), Kind::EvolvingPaper) => paper.is_sound(layout, classes),
            (Self::Evolving(evolving), Kind::Evolving) => evolving.is_sound(layout, classes),
            _ => false,
        }
    }
}
