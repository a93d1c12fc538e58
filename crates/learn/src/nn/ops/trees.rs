//! Differentiable trees: NODE's oblivious trees and GATE's stumps.

use crate::nn::Tensor;
use crate::nn::math::{add_scaled, dot, entmoid, simd, update_with, update_with_two};
use crate::nn::tensor::Back;

impl Tensor {
    /// Each tree's outputs. `self` holds, for each tree and level, the probability of the leaves whose bit is 0;
    /// `responses` has a row for each tree and output, and a column for each leaf.
    pub(crate) fn oblivious_trees(&self, responses: &Self) -> Self {
        let (leaves, depth) = (responses.columns(), responses.columns().ilog2() as usize);
        let outputs = responses.rows() / (self.columns() / depth);
        let (mut values, mut reach) = (vec![0.0; self.rows() * responses.rows()], vec![1.0; 2 * leaves]);
        let trees = self.values().chunks_exact(depth).zip(responses.values().chunks_exact(outputs * leaves).cycle());
        simd!(for ((splits, responses), values) in trees.zip(values.chunks_exact_mut(outputs)) {
            spread(&mut reach, splits);
            for (value, responses) in values.iter_mut().zip(responses.chunks_exact(leaves)) {
                *value = dot(&reach[leaves..], responses);
            }
        });
        Self::new(values, self.rows(), responses.rows()).derived_from([self, responses], move |back| {
            let Back { inputs: [splits, responses], gradient, .. } = back;
            let mut results = [&splits, &responses].map(|input| Self::zeros(input.rows(), input.columns()));
            let [of_splits, of_responses] = results.each_mut().map(Self::values_mut);
            let (responses, mut of_reach) = (responses.values(), vec![0.0; leaves]);
            let mut starts = (0..responses.len()).step_by(leaves).cycle();
            let trees = splits.values().chunks_exact(depth).zip(of_splits.chunks_exact_mut(depth));
            simd!(for ((splits, of_splits), gradient) in trees.zip(gradient.values().chunks_exact(outputs)) {
                spread(&mut reach, splits);
                of_reach.fill(0.0);
                for (&gradient, start) in gradient.iter().zip(&mut starts) {
                    add_scaled(&mut of_reach, &responses[start..], gradient);
                    add_scaled(&mut of_responses[start..], &reach[leaves..], gradient);
                }
                for (level, &split) in splits.iter().enumerate().rev() {
                    let (zero, one) = of_reach[..2 << level].split_at_mut(1 << level);
                    update_with(zero, one, |zero, one| zero - one);
                    of_splits[level] = dot(zero, &reach[1 << level..2 << level]);
                    update_with(zero, one, |difference, one| difference.mul_add(split, one));
                }
            });
            results.map(Some)
        })
    }

    /// Two leaves for each stump: leaf `j` sums `responses * entmoid((j + 1) * x - cuts)` over the columns.
    pub(crate) fn stumps(&self, cuts: &Self, responses: &Self) -> Self {
        let (columns, steepness) = (self.columns(), |leaf: usize| (leaf % 2 + 1) as f32);
        let (mut values, mut opened) = (Vec::with_capacity(self.rows() * cuts.rows()), vec![0.0; columns]);
        let leaves = cuts.each_row().zip(responses.each_row()).enumerate();
        simd!(for row in self.each_row() {
            for (leaf, (cuts, responses)) in leaves.clone() {
                let steepness = steepness(leaf);
                update_with_two(&mut opened, row, cuts, |_, x, cut| entmoid(x.mul_add(steepness, -cut)).0);
                values.push(dot(&opened, responses));
            }
        });
        Self::new(values, self.rows(), cuts.rows()).derived_from([self, cuts, responses], move |back| {
            let mut results = back.inputs.each_ref().map(|input| Self::zeros(input.rows(), columns));
            let [of_input, of_cuts, of_responses] = results.each_mut().map(Self::values_mut);
            let [input, cuts, responses] = back.inputs.each_ref().map(Self::values);
            let rows = input.chunks_exact(columns).zip(of_input.chunks_exact_mut(columns));
            simd!(for ((row, of_row), gradient) in rows.zip(back.gradient.each_row()) {
                for (leaf, &gradient) in gradient.iter().enumerate() {
                    let at = leaf * columns;
                    let (leaf, steepness) = ([row, &cuts[at..], &responses[at..]], steepness(leaf));
                    back_through_leaf(of_row, &mut of_cuts[at..], &mut of_responses[at..], leaf, steepness, gradient);
                }
            });
            results.map(Some)
        })
    }
}

/// Fills `reach[2^n..2^(n+1)]` with the probability of reaching each node at level `n`.
#[inline(always)]
fn spread(reach: &mut [f32], splits: &[f32]) {
    for (level, &split) in splits.iter().enumerate() {
        let (parents, children) = reach[1 << level..4 << level].split_at_mut(1 << level);
        let (zero, one) = children.split_at_mut(1 << level);
        for ((zero, one), parent) in zero.iter_mut().zip(one).zip(parents) {
            (*zero, *one) = (*parent * split, *parent * (1.0 - split));
        }
    }
}

#[inline(always)]
fn back_through_leaf(
    of_row: &mut [f32],
    of_cuts: &mut [f32],
    of_responses: &mut [f32],
    [row, cuts, responses]: [&[f32]; 3],
    steepness: f32,
    gradient: f32,
) {
    let columns = of_row.len();
    let (of_cuts, of_responses) = (&mut of_cuts[..columns], &mut of_responses[..columns]);
    let (row, cuts, responses) = (&row[..columns], &cuts[..columns], &responses[..columns]);
    for at in 0..columns {
        let (opened, slope) = entmoid(row[at].mul_add(steepness, -cuts[at]));
        let of_argument = gradient * responses[at] * slope;
        of_responses[at] += gradient * opened;
        of_cuts[at] -= of_argument;
        of_row[at] += of_argument * steepness;
    }
}
