//! KernelSHAP (Lundberg and Lee, 2017) for any function of a row.
//!
//! A Shapley value against a background is the mean of those against each background row, so each of these gets its
//! own coalitions and regression. Their errors are then independent and cancel, and a feature that equals the
//! background row's is known to be 0 there and costs nothing. Every coalition is paired with its complement.

use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::Random;
use crate::nn::Tensor;
use crate::nn::math::simd;
use crate::nn::matmul::{View, add_product};

/// Rows of the regression's system that are computed together.
const STRIP: usize = 30;

/// The rows that stand in for an absent feature, and the weight of each. The weights sum to 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Background {
    pub rows: Tensor,
    pub weights: Vec<f32>,
}

/// `base` plus the `contributions` is the row's score.
#[derive(Clone, Debug)]
pub struct Shapley {
    pub base: f64,
    pub contributions: Vec<f64>,
}

/// Explains `row` with about `samples` calls of `score`. Exact where these cover every coalition.
pub fn kernel_shap(
    score: &dyn Fn(&Tensor) -> Vec<f32>,
    row: &[f32],
    background: &Background,
    samples: usize,
    random: &mut Random,
) -> Shapley {
    let mut total = Shapley { base: 0.0, contributions: vec![0.0; row.len()] };
    let whole: f64 = background.weights.iter().copied().map(f64::from).sum();
    for (reference, &weight) in background.rows.each_row().zip(&background.weights) {
        let share = f64::from(weight) / whole;
        let part = against(score, row, reference, (samples as f64 * share / 2.0) as usize, random);
        total.base += share * part.base;
        total.contributions.iter_mut().zip(part.contributions).for_each(|(total, part)| *total += share * part);
    }
    total
}

/// Shapley values against one reference row, from about `pairs` pairs of coalitions.
pub(crate) fn against(
    score: &dyn Fn(&Tensor) -> Vec<f32>,
    row: &[f32],
    reference: &[f32],
    pairs: usize,
    random: &mut Random,
) -> Shapley {
    let players: Vec<_> = (0..row.len()).filter(|&feature| row[feature] != reference[feature]).collect();
    let Coalitions { signs, weights } = Coalitions::choose(players.len(), pairs, random);
    let mut mixtures = [reference, row].concat().repeat(weights.len() + 1);
    let runs: Vec<_> = players.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
    simd!(for (pair, mut signs) in
        mixtures.chunks_exact_mut(2 * row.len()).zip(signs.chunks_exact(players.len().max(1)))
    {
        let (members, others) = pair.split_at_mut(row.len());
        for run in &runs {
            swap_where_positive(&mut members[run.clone()], &mut others[run.clone()], signs);
            signs = &signs[run.len()..];
        }
    });
    let scores = score(&Tensor::new(mixtures, 2 * weights.len() + 2, row.len()));
    let (base, full) = (f64::from(scores[scores.len() - 2]), f64::from(scores[scores.len() - 1]));
    let differences = scores.chunks_exact(2).map(|pair| f64::from(pair[0]) - f64::from(pair[1]));
    let mut contributions = vec![0.0; row.len()];
    for (&feature, value) in players.iter().zip(regress(players.len(), &signs, &weights, differences, full - base)) {
        contributions[feature] = value;
    }
    Shapley { base, contributions }
}

#[inline(always)]
fn swap_where_positive(first: &mut [f32], second: &mut [f32], signs: &[f32]) {
    for ((first, second), &sign) in first.iter_mut().zip(second).zip(signs) {
        (*first, *second) = if sign > 0.0 { (*second, *first) } else { (*first, *second) };
    }
}

/// One of each pair of complementary coalitions: a row of 1 for members and -1 for the rest, and its weight.
#[derive(Default)]
struct Coalitions {
    signs: Vec<f32>,
    weights: Vec<f32>,
}

impl Coalitions {
    fn choose(players: usize, pairs: usize, random: &mut Random) -> Self {
        let mut chosen = Self::default();
        // The Shapley kernel's total weight on the coalitions of one size.
        let mass = |size: usize| 1.0 / (size * (players - size)) as f32;
        let pairs = pairs.max(2 * players);
        if players < 2 {
            return chosen;
        }
        if players < 32 && 1 << (players - 1) <= pairs + 1 {
            for members in 1..1_u32 << (players - 1) {
                let size = members.count_ones() as usize;
                let ways: f32 = (0..size).map(|at| (players - at) as f32 / (at + 1) as f32).product();
                chosen.push((0..players).filter(|player| members >> player & 1 == 1), players, mass(size) / ways);
            }
            return chosen;
        }
        (0..players).for_each(|player| chosen.push([player], players, mass(1) / players as f32));
        let sizes = WeightedIndex::new((2..players - 1).map(mass)).expect("fewer than four players are enumerated");
        let weight = sizes.total_weight() / 2.0 / (pairs - players) as f32;
        let mut order: Vec<_> = (0..players).collect();
        for _ in players..pairs {
            let size = random.sample(&sizes) + 2;
            chosen.push(order.partial_shuffle(random, size.min(players - size)).0.iter().copied(), players, weight);
        }
        chosen
    }

    fn push(&mut self, members: impl IntoIterator<Item = usize>, players: usize, weight: f32) {
        let start = self.signs.len();
        self.signs.resize(start + players, -1.0);
        members.into_iter().for_each(|member| self.signs[start + member] = 1.0);
        self.weights.push(weight);
    }
}

/// Weighted least squares of `differences` on `signs`, for values that sum to `total`.
fn regress(
    players: usize,
    signs: &[f32],
    weights: &[f32],
    differences: impl Iterator<Item = f64>,
    total: f64,
) -> Vec<f64> {
    if players < 2 {
        return vec![total; players];
    }
    let (mut weighted, mut targets) = (signs.to_vec(), vec![0.0; players]);
    simd!(for ((row, &weight), difference) in weighted.chunks_exact_mut(players).zip(weights).zip(differences) {
        for (sign, target) in row.iter_mut().zip(&mut targets) {
            *sign *= weight;
            *target += f64::from(*sign) * difference;
        }
    });
    // The system is symmetric, so each strip of rows is computed only from the diagonal on.
    let mut system = vec![0.0; players * players];
    for first in (0..players).step_by(STRIP) {
        let left = View::strided(&weighted[first..], weights.len(), STRIP.min(players - first), players);
        let right = View::strided(&signs[first..], weights.len(), players - first, players);
        add_product(&mut system[first * players + first..], players, left.transposed(), right);
    }
    // Adding the constraint as one more equation changes no solution, and makes the system definite.
    let extra = f64::from(weights[0]);
    let system = system.into_iter().map(|value| f64::from(value) + extra);
    let factor = Cholesky::new(system.collect(), players);
    let free = factor.solve(targets.into_iter().map(|target| target + extra * total).collect());
    let even = factor.solve(vec![1.0; players]);
    let correction = (total - free.iter().sum::<f64>()) / even.iter().sum::<f64>();
    free.iter().zip(even).map(|(free, even)| free + correction * even).collect()
}

/// Only the upper triangle is read or written, row by row, so that every inner loop is vectorised.
struct Cholesky {
    upper: Vec<f64>,
    size: usize,
}

impl Cholesky {
    fn new(mut upper: Vec<f64>, size: usize) -> Self {
        simd!(for step in 0..size {
            let (pivot, below) = upper[step * size..].split_at_mut(size);
            let scale = pivot[step].sqrt().recip();
            pivot[step..].iter_mut().for_each(|value| *value *= scale);
            for (row, values) in (step + 1..).zip(below.chunks_exact_mut(size)) {
                subtract_scaled(&mut values[row..], &pivot[row..], pivot[row]);
            }
        });
        Self { upper, size }
    }

    fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        let rows = || self.upper.chunks_exact(self.size).enumerate();
        for (at, row) in rows() {
            let solved = values[at] / row[at];
            values[at] = solved;
            subtract_scaled(&mut values[at + 1..], &row[at + 1..], solved);
        }
        for (at, row) in rows().rev() {
            let known: f64 = row[at + 1..].iter().zip(&values[at + 1..]).map(|(a, b)| a * b).sum();
            values[at] = (values[at] - known) / row[at];
        }
        values
    }
}

#[inline(always)]
fn subtract_scaled(values: &mut [f64], others: &[f64], scale: f64) {
    for (value, other) in values.iter_mut().zip(others) {
        *value -= scale * other;
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn function(row: &[f32]) -> f32 {
        let linear: f32 = row.iter().enumerate().map(|(at, value)| value * (at as f32 - 3.0) / 8.0).sum();
        linear.tanh() + row.iter().take(3).product::<f32>()
    }

    /// From the definition: the weighted marginal contribution to every coalition.
    fn exact(row: &[f32], background: &Background) -> Vec<f64> {
        let count = row.len();
        let worth = |members: usize| -> f64 {
            let mix = |other: &[f32]| {
                (0..count).map(|at| if members >> at & 1 == 1 { row[at] } else { other[at] }).collect::<Vec<_>>()
            };
            background
                .rows
                .each_row()
                .zip(&background.weights)
                .map(|(other, weight)| f64::from(weight * function(&mix(other))))
                .sum()
        };
        let worths: Vec<_> = (0..1 << count).map(worth).collect();
        let factorial = |n: usize| (1..=n).product::<usize>() as f64;
        let value = |player: usize| {
            let gain = |others: usize| {
                let size = others.count_ones() as usize;
                factorial(size) * factorial(count - size - 1) * (worths[others | 1 << player] - worths[others])
            };
            (0..1 << count).filter(|others| others >> player & 1 == 0).map(gain).sum::<f64>() / factorial(count)
        };
        (0..count).map(value).collect()
    }

    #[test]
    fn a_wide_linear_function_gets_its_own_terms() {
        let (row, mut random) = ([1.0; 70], Random::seed_from_u64(1));
        let linear = |row: &[f32]| row.iter().zip(0_u8..).map(|(value, at)| value * f32::from(at)).sum();
        let found = against(&|rows| rows.each_row().map(linear).collect(), &row, &[0.0; 70], 300, &mut random);
        assert!(
            found.contributions.iter().zip(0_u8..).all(|(found, at)| (found - f64::from(at)).abs() < 0.01),
            "{found:?}"
        );
    }

    #[test]
    fn matches_exact_shapley_values_and_sums_to_the_score() {
        let mut random = Random::seed_from_u64(1);
        for (count, tolerance) in [(1, 1e-5), (2, 1e-5), (3, 1e-5), (8, 1e-5), (14, 0.03)] {
            let mut draw = |rows| (0..rows * count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let (row, mut others) = (draw(1), draw(3));
            others[0] = row[0];
            let background = Background { rows: Tensor::new(others, 3, count), weights: vec![0.5, 0.25, 0.25] };
            let found =
                kernel_shap(&|rows| rows.each_row().map(function).collect(), &row, &background, 4096, &mut random);
            for (found, exact) in found.contributions.iter().zip(exact(&row, &background)) {
                assert!((found - exact).abs() < tolerance, "{count} features: {found} is not {exact}");
            }
            assert!((found.base + found.contributions.iter().sum::<f64>() - f64::from(function(&row))).abs() < 1e-9);
        }
    }
}
