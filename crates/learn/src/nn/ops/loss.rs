//! Losses, each computed together with its gradient. A loss is a matrix of one value.

use crate::nn::Tensor;
use crate::nn::math::{cross_entropy, sigmoid, update};

impl Tensor {
    /// The mean over rows of `loss`, which is given a row's number and values and replaces them with their gradient.
    pub fn loss_by_row(&self, mut loss: impl FnMut(usize, &mut [f32]) -> f32) -> Self {
        let (mut slopes, share) = (self.detached(), 1.0 / self.rows() as f32);
        let rows = slopes.values_mut().chunks_exact_mut(self.columns()).enumerate();
        let total: f32 = rows.map(|(row, values)| loss(row, values)).sum();
        Self::new(vec![total * share], 1, 1).derived_from([self], move |back| {
            let factor = back.gradient.values()[0] * share;
            update(slopes.values_mut(), |slope| slope * factor);
            [Some(slopes)]
        })
    }

    /// The mean over values of `loss`, which is given a value's position and the value, and returns loss and slope.
    pub fn loss_by_value(&self, loss: impl Fn(usize, f32) -> (f32, f32)) -> Self {
        let (columns, share) = (self.columns(), 1.0 / self.columns() as f32);
        self.loss_by_row(|row, values| {
            let mut total = 0.0;
            for (column, value) in values.iter_mut().enumerate() {
                let (part, slope) = loss(row * columns + column, *value);
                (total, *value) = (total + part, slope * share);
            }
            total * share
        })
    }

    /// For logits, and each row's right class.
    pub fn cross_entropy(&self, classes: &[usize]) -> Self {
        self.loss_by_row(|row, logits| cross_entropy(logits, classes[row]))
    }

    /// For logits. `weights` balances classes, or masks values with 0.
    pub fn binary_cross_entropy(&self, targets: &[f32], weights: Option<&[f32]>) -> Self {
        self.loss_by_value(|at, logit| {
            let (weight, likelier) = (weights.map_or(1.0, |weights| weights[at]), sigmoid(logit.abs()));
            let probability = if logit > 0.0 { likelier } else { 1.0 - likelier };
            (weight * (logit.max(0.0) - logit * targets[at] - likelier.ln()), weight * (probability - targets[at]))
        })
    }

    pub fn squared_error(&self, targets: &[f32]) -> Self {
        self.loss_by_value(|at, value| ((value - targets[at]).powi(2), 2.0 * (value - targets[at])))
    }
}
