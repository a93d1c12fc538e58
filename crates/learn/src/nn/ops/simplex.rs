//! Maps from each row to probabilities: softmax, and the sparse sparsemax and 1.5-entmax.

use crate::nn::Tensor;
use crate::nn::math::{self, dot, largest, simd, sum, update, update_with};
use crate::nn::tensor::Back;

#[derive(Clone, Copy, Debug)]
pub enum Sparsity {
    Sparsemax,
    Entmax,
}

impl Tensor {
    pub fn softmax(&self) -> Self {
        self.onto_simplex(
            #[inline(always)]
            |row| _ = math::softmax(row),
            |probability| probability,
        )
    }

    pub(crate) fn sparse_softmax(&self, sparsity: Sparsity) -> Self {
        match sparsity {
            Sparsity::Sparsemax => self.onto_simplex(sparsemax, |probability| f32::from(probability > 0.0)),
            Sparsity::Entmax => self.onto_simplex(entmax, f32::sqrt),
        }
    }

    /// All three maps have the Jacobian `diag(s) - s s' / sum(s)`, where `s` is the `slope` of each probability.
    fn onto_simplex(&self, project: impl Fn(&mut [f32]), slope: impl Fn(f32) -> f32 + Copy + Send + 'static) -> Self {
        let (mut values, columns) = (self.values().to_vec(), self.columns());
        simd!(for row in values.chunks_exact_mut(columns) {
            project(row);
        });
        self.with_values(values).derived_from([self], move |Back { output, mut gradient, .. }| {
            let (mut slopes, rows) = (output.values().to_vec(), gradient.values_mut().chunks_exact_mut(columns));
            simd!({
                update(&mut slopes, slope);
                for (row, slopes) in rows.zip(slopes.chunks_exact(columns)) {
                    let mean = dot(row, slopes) / sum(slopes, |slope| slope);
                    update_with(row, slopes, |value, slope| (value - mean) * slope);
                }
            });
            [Some(gradient)]
        })
    }
}

#[inline(always)]
fn sparsemax(row: &mut [f32]) {
    cut_to_unit_mass(row, |excess| excess, |excess| f32::from(excess > 0.0));
}

#[inline(always)]
fn entmax(row: &mut [f32]) {
    update(row, |value| value / 2.0);
    cut_to_unit_mass(row, |excess| excess * excess, |excess| 2.0 * excess);
}

/// Finds the level above which the `mass` of the values is 1. Newton's method climbs to it with no sort.
#[inline(always)]
fn cut_to_unit_mass(row: &mut [f32], mass: impl Fn(f32) -> f32, slope: impl Fn(f32) -> f32) {
    let peak = largest(row);
    update(row, |value| value - peak);
    let mut level = -1.0;
    for _ in 0..50 {
        let excess = |value: f32| (value - level).max(0.0);
        let step = (sum(row, |value| mass(excess(value))) - 1.0) / sum(row, |value| slope(excess(value)));
        level += step;
        if step < 1e-6 {
            break;
        }
    }
    update(row, |value| mass((value - level).max(0.0)));
}
