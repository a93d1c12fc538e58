//! Extremely randomised trees, with the two classes weighted equally.

use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Ensemble, Growth, Tree};
use crate::Random;
use crate::nn::Tensor;

/// The most rows of one class that one tree sees.
const SAMPLE: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forest(Ensemble);

pub struct Shape {
    pub trees: usize,
    /// The least share of the weight in a leaf. It keeps a rare attack's leaf from shrinking to that one row.
    pub leaf_share: f32,
    /// How often each column is tried for a split; equally if absent.
    pub attention: Option<Vec<f32>>,
}

impl Forest {
    /// `columns` has a row for each feature. `sides` holds the numbers of the negative rows and of the positive ones.
    pub fn fit(columns: &Tensor, sides: [&[usize]; 2], shape: &Shape, random: &mut Random) -> Self {
        let attention = shape.attention.as_ref().and_then(|weights| WeightedIndex::new(weights).ok());
        let seeds: Vec<u64> = (0..shape.trees).map(|_| random.random()).collect();
        let grow = |seed| {
            let mut random = Random::seed_from_u64(seed);
            let sample = sides.map(|side| match side.len() {
                ..=SAMPLE => side.to_vec(),
                _ => side.choose_multiple(&mut random, SAMPLE).copied().collect(),
            });
            let weights = sample.each_ref().map(|side| 0.5 / side.len().max(1) as f32);
            let (attention, leaf_share) = (attention.as_ref(), shape.leaf_share);
            let mut grower = Grower { columns, weights, attention, leaf_share, random, values: Default::default() };
            Tree::grow(sample, |sides| grower.decide(sides))
        };
        Self(Ensemble::new(seeds.into_par_iter().map(grow).collect::<Vec<_>>()))
    }

    /// For each positive row, the share of positive weight around it, by trees that did not see it. The negative
    /// rows come first and have `weights`, and the positive ones weigh 1.
    pub fn out_of_bag(rows: &Tensor, weights: &[f32], shape: &Shape, random: &mut Random) -> Vec<f32> {
        let (first, columns) = (weights.len(), rows.transposed());
        let Ok(negatives) = WeightedIndex::new(weights) else { return vec![0.0; rows.rows() - first] };
        let (mass, positives) = (negatives.total_weight() / 2.0, (rows.rows() - first) as f32 / 2.0);
        let drawn = ((3.0 * mass) as usize).clamp(1, SAMPLE);
        let seeds: Vec<u64> = (0..shape.trees).map(|_| random.random()).collect();
        let judge = |seed| {
            let mut random = Random::seed_from_u64(seed);
            let (inside, outside): (Vec<_>, Vec<_>) = (first..rows.rows()).partition(|_| random.random());
            let sample = [(0..drawn).map(|_| random.sample(&negatives)).collect(), inside];
            let weights = [mass / drawn as f32, 1.0].map(|weight| weight / (mass + positives));
            let (columns, leaf_share) = (&columns, shape.leaf_share);
            let mut grower =
                Grower { columns, weights, attention: None, leaf_share, random, values: Default::default() };
            let tree = Tree::grow(sample, |sides| grower.decide(sides));
            outside
                .into_iter()
                .map(|row| (row - first, *tree.leaf(|feature| columns.row(feature)[row])))
                .collect::<Vec<_>>()
        };
        let mut votes = vec![(0.0, 0.0); rows.rows() - first];
        for (row, vote) in seeds.into_par_iter().flat_map_iter(judge).collect::<Vec<_>>() {
            votes[row] = (votes[row].0 + vote, votes[row].1 + 1.0);
        }
        votes.into_iter().map(|(sum, count)| sum / f32::max(count, 1.0)).collect()
    }

    /// From 0 to 1.
    pub fn scores(&self, rows: &Tensor) -> Vec<f32> {
        self.0.sums(rows).into_iter().map(|sum| sum / self.0.len() as f32).collect()
    }

    pub fn is_sound(&self, width: usize) -> bool {
        self.0.is_sound(width)
    }
}

struct Grower<'a> {
    /// One row for each feature.
    columns: &'a Tensor,
    /// Of one negative and of one positive row.
    weights: [f32; 2],
    attention: Option<&'a WeightedIndex<f32>>,
    leaf_share: f32,
    random: Random,
    values: [Vec<f32>; 2],
}

impl Grower<'_> {
    fn decide(&mut self, sides: [Vec<usize>; 2]) -> Growth<f32, [Vec<usize>; 2]> {
        let [negative, positive] = self.weigh(sides.each_ref().map(Vec::len));
        let (features, mut best) = (self.columns.rows(), None);
        if negative > 0.0 && positive > 0.0 && negative + positive >= 2.0 * self.leaf_share {
            let (mut wanted, mut lowest) = (features.isqrt().max(2), f32::INFINITY);
            // Constant columns and cuts too near an end do not count as tries, within reason.
            for _ in 0..3 * features.max(4) {
                let feature = match self.attention {
                    Some(attention) => self.random.sample(attention),
                    None => self.random.random_range(0..features),
                };
                let Some((impurity, cut)) = self.try_cut(feature, &sides) else { continue };
                if impurity < lowest {
                    (lowest, best) = (impurity, Some((feature, cut)));
                }
                wanted -= 1;
                if wanted == 0 {
                    break;
                }
            }
        }
        let Some((feature, cut)) = best else { return Growth::Leaf(positive / (negative + positive).max(1e-12)) };
        let column = self.columns.row(feature);
        let [negatives, positives] = sides.map(|side| side.into_iter().partition(|&row| column[row] <= cut));
        Growth::Split { feature, cut, parts: [[negatives.0, positives.0], [negatives.1, positives.1]] }
    }

    /// The Gini impurity left by a random cut, and the cut.
    fn try_cut(&mut self, feature: usize, sides: &[Vec<usize>; 2]) -> Option<(f32, f32)> {
        let (column, mut low, mut high) = (self.columns.row(feature), f32::INFINITY, f32::NEG_INFINITY);
        for (values, side) in self.values.iter_mut().zip(sides) {
            values.clear();
            values.extend(side.iter().map(|&row| column[row]));
            (low, high) = values.iter().fold((low, high), |(low, high), &value| (low.min(value), high.max(value)));
        }
        let cut = low + (high - low) * self.random.random::<f32>();
        let below = self.values.each_ref().map(|values| values.iter().filter(|&&value| value <= cut).count());
        let parts = [self.weigh(below), self.weigh([0, 1].map(|side| sides[side].len() - below[side]))];
        let impurity = parts.iter().map(|[negative, positive]| negative * positive / (negative + positive)).sum();
        parts.iter().all(|[negative, positive]| negative + positive > self.leaf_share).then_some((impurity, cut))
    }

    fn weigh(&self, counts: [usize; 2]) -> [f32; 2] {
        [0, 1].map(|side| counts[side] as f32 * self.weights[side])
    }
}
