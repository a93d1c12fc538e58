//! Layer and batch normalisation.

use crate::nn::Tensor;
use crate::nn::math::{add_scaled, column_sums, dot, simd, sum, update, update_with, update_with_two};
use crate::nn::tensor::Back;

const EPSILON: f32 = 1e-5;

impl Tensor {
    pub fn layer_norm(&self, scale: &Self, shift: &Self) -> Self {
        let (columns, share) = (self.columns(), 1.0 / self.columns() as f32);
        let (mut standard, mut gains) = (self.values().to_vec(), vec![0.0; self.rows()]);
        simd!(for (row, gain) in standard.chunks_exact_mut(columns).zip(&mut gains) {
            let mean = sum(row, |value| value) * share;
            *gain = (sum(row, |value| (value - mean) * (value - mean)) * share + EPSILON).sqrt().recip();
            update(row, |value| (value - mean) * *gain);
        });
        self.rescaled(&standard, scale, shift).derived_from([self, scale, shift], move |back| {
            let Back { inputs: [_, scale, _], mut gradient, .. } = back;
            let [of_scale, of_shift] = unscale(gradient.values_mut(), &standard, &scale);
            let rows = gradient.values_mut().chunks_exact_mut(columns).zip(standard.chunks_exact(columns));
            simd!(for ((row, standard), &gain) in rows.zip(&gains) {
                let (mean, along) = (sum(row, |value| value) * share, dot(row, standard) * share);
                update_with(row, standard, |value, standard| (value - mean - standard * along) * gain);
            });
            [Some(gradient), of_scale, of_shift]
        })
    }

    /// Normalises each column within runs of at most `virtual_batch` rows. Also returns their mean means and variances.
    pub(crate) fn batch_norm(&self, scale: &Self, shift: &Self, virtual_batch: usize) -> (Self, [Vec<f32>; 2]) {
        let columns = self.columns();
        let run = self.rows().div_ceil(self.rows().div_ceil(virtual_batch)) * columns;
        let (mut standard, mut gains) = (self.values().to_vec(), Vec::new());
        let (total, mut seen) = (standard.len() as f32, [vec![0.0; columns], vec![0.0; columns]]);
        simd!(for run in standard.chunks_mut(run) {
            let means = column_means(run, columns);
            for row in run.chunks_exact_mut(columns) {
                update_with(row, &means, |value, mean| value - mean);
            }
            let mut gain = mean_products(run, run, columns);
            add_scaled(&mut seen[0], &means, run.len() as f32 / total);
            add_scaled(&mut seen[1], &gain, run.len() as f32 / total);
            update(&mut gain, |variance| (variance + EPSILON).sqrt().recip());
            for row in run.chunks_exact_mut(columns) {
                update_with(row, &gain, |value, gain| value * gain);
            }
            gains.push(gain);
        });
        let output = self.rescaled(&standard, scale, shift).derived_from([self, scale, shift], move |back| {
            let Back { inputs: [_, scale, _], mut gradient, .. } = back;
            let [of_scale, of_shift] = unscale(gradient.values_mut(), &standard, &scale);
            let runs = gradient.values_mut().chunks_mut(run).zip(standard.chunks(run));
            simd!(for ((run, standard), gain) in runs.zip(&gains) {
                let (means, along) = (column_means(run, columns), mean_products(run, standard, columns));
                for (row, standard) in run.chunks_exact_mut(columns).zip(standard.chunks_exact(columns)) {
                    update_with_two(row, standard, &along, |value, standard, along| value - standard * along);
                    update_with_two(row, &means, gain, |value, mean, gain| (value - mean) * gain);
                }
            });
            [Some(gradient), of_scale, of_shift]
        });
        (output, seen)
    }

    /// Batch normalisation by stored statistics, for inference only.
    pub(crate) fn standardise(&self, mean: &Self, variance: &Self, scale: &Self, shift: &Self) -> Self {
        let (mut gain, mut offset) = (scale.values().to_vec(), shift.values().to_vec());
        let mut values = self.values().to_vec();
        simd!({
            update_with(&mut gain, variance.values(), |scale, variance| scale / (variance + EPSILON).sqrt());
            update_with_two(&mut offset, mean.values(), &gain, |shift, mean, gain| shift - mean * gain);
            for row in values.chunks_exact_mut(gain.len()) {
                update_with_two(row, &gain, &offset, f32::mul_add);
            }
        });
        self.with_values(values)
    }

    fn rescaled(&self, standard: &[f32], scale: &Self, shift: &Self) -> Self {
        let (mut values, scale, shift) = (standard.to_vec(), scale.values(), shift.values());
        simd!(for row in values.chunks_exact_mut(scale.len()) {
            update_with_two(row, scale, shift, f32::mul_add);
        });
        self.with_values(values)
    }
}

/// Takes `gradient` back through the scale and shift, and returns their own gradients.
fn unscale(gradient: &mut [f32], standard: &[f32], scale: &Tensor) -> [Option<Tensor>; 2] {
    let (columns, factors) = (scale.columns(), scale.values());
    let (mut of_scale, mut of_shift) = (vec![0.0; columns], vec![0.0; columns]);
    simd!(for (row, standard) in gradient.chunks_exact_mut(columns).zip(standard.chunks_exact(columns)) {
        update_with_two(&mut of_scale, row, standard, |sum, value, standard| value.mul_add(standard, sum));
        add_scaled(&mut of_shift, row, 1.0);
        update_with(row, factors, |value, factor| value * factor);
    });
    [of_scale, of_shift].map(|values| Some(scale.with_values(values)))
}

#[inline(always)]
fn column_means(values: &[f32], columns: usize) -> Vec<f32> {
    let (mut means, share) = (column_sums(values, columns), columns as f32 / values.len() as f32);
    update(&mut means, |sum| sum * share);
    means
}

#[inline(always)]
fn mean_products(first: &[f32], second: &[f32], columns: usize) -> Vec<f32> {
    let (mut means, share) = (vec![0.0; columns], columns as f32 / first.len() as f32);
    for (first, second) in first.chunks_exact(columns).zip(second.chunks_exact(columns)) {
        update_with_two(&mut means, first, second, |mean, first, second| (first * share).mul_add(second, mean));
    }
    means
}
