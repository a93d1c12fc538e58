//! Gradient-boosted trees on binned columns, for the logistic loss with the two classes weighted equally.

use rand::Rng;
use rand::seq::index;
use serde::{Deserialize, Serialize};

use super::{Ensemble, Growth, Tree};
use crate::nn::Tensor;
use crate::nn::math::sigmoid;
use crate::statistics::Bins;
use crate::{Random, Settings};

const BINS: usize = 256;
/// The least curvature in a leaf, in units of one row of the rarer class.
const LEAST_CURVATURE: f32 = 0.05;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boosted(Ensemble);

struct Column {
    bins: Bins,
    of_row: Vec<u8>,
}

impl Boosted {
    /// `columns` has a row for each feature. `sides` holds the numbers of the negative rows and of the positive ones.
    pub fn fit(columns: &Tensor, sides: [&[usize]; 2], settings: &Settings, random: &mut Random) -> Self {
        let (rows, negatives) = (sides.concat(), sides[0].len());
        let bin = |column: &[f32]| {
            let values = rows.iter().map(|&row| column[row]);
            let bins = Bins::new(values.clone(), BINS);
            Column { of_row: values.map(|value| bins.of(value) as u8).collect(), bins }
        };
        let (values, columns): (Vec<_>, Vec<_>) = columns.each_row().map(|column| (column, bin(column))).unzip();
        let tried = (columns.len() as f32 * settings.number("feature-share")).ceil() as usize;
        let weights = sides.map(|side| sides[0].len().min(sides[1].len()) as f32 / side.len() as f32);
        let (depth, rate, penalty) = (settings.count("depth"), settings.number("rate"), settings.number("penalty"));

        let mut logits = vec![0.0; rows.len()];
        let mut grow = || {
            let slope_and_curvature = |(row, &logit): (usize, &f32)| {
                let (probability, side) = (sigmoid(logit), usize::from(row >= negatives));
                [probability - side as f32, probability * (1.0 - probability)].map(|term| term * weights[side])
            };
            let terms: Vec<_> = logits.iter().enumerate().map(slope_and_curvature).collect();
            let sample: Vec<_> = (0..rows.len()).filter(|_| random.random_bool(0.8)).collect();
            let tree = Tree::grow((sample, 0), |(members, level)| {
                let total = members.iter().fold([0.0; 2], |total, &row| add(total, terms[row]));
                let features = index::sample(random, columns.len(), if level < depth { tried } else { 0 });
                let cuts = features
                    .iter()
                    .filter_map(|at| Some((columns[at].best_cut(&members, &terms, total, penalty)?, at)));
                let Some(((_, bin), feature)) = cuts.max_by(|a, b| a.0.0.total_cmp(&b.0.0)) else {
                    return Growth::Leaf(-rate * total[0] / (total[1] + penalty).max(LEAST_CURVATURE));
                };
                let column = &columns[feature];
                let (low, high) = members.into_iter().partition(|&row| usize::from(column.of_row[row]) <= bin);
                Growth::Split { feature, cut: column.bins.0[bin], parts: [(low, level + 1), (high, level + 1)] }
            });
            logits.iter_mut().zip(&rows).for_each(|(logit, &row)| *logit += tree.leaf(|feature| values[feature][row]));
            tree
        };
        Self(Ensemble::new((0..settings.count("trees")).map(|_| grow())))
    }

    pub fn scores(&self, rows: &Tensor) -> Vec<f32> {
        self.0.sums(rows).into_iter().map(sigmoid).collect()
    }

    pub fn is_sound(&self, width: usize) -> bool {
        self.0.is_sound(width)
    }
}

impl Column {
    /// The gain of the best cut, and the last bin below it.
    fn best_cut(&self, members: &[usize], terms: &[[f32; 2]], total: [f32; 2], penalty: f32) -> Option<(f32, usize)> {
        let mut histogram = [[0.0; 2]; BINS];
        for &row in members {
            let bin = &mut histogram[usize::from(self.of_row[row])];
            *bin = add(*bin, terms[row]);
        }
        let merit = |[slope, curvature]: [f32; 2]| slope * slope / (curvature + penalty);
        let (mut low, mut best) = ([0.0; 2], None);
        for (bin, &part) in histogram[..self.bins.0.len()].iter().enumerate() {
            low = add(low, part);
            let high = [total[0] - low[0], total[1] - low[1]];
            let gain = merit(low) + merit(high) - merit(total);
            if low[1].min(high[1]) >= LEAST_CURVATURE && gain > best.map_or(0.0, |(gain, _)| gain) {
                best = Some((gain, bin));
            }
        }
        best
    }
}

fn add(first: [f32; 2], second: [f32; 2]) -> [f32; 2] {
    [first[0] + second[0], first[1] + second[1]]
}
