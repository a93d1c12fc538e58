//! The SS7 paper's denoising autoencoder, and the explainable-detection paper's baseline.

use super::{Architecture, Batch, Stage};
use crate::nn::math::{cross_entropy, sum_pairs, update_with};
use crate::nn::{Activation, Linear, Mlp, Parameter, Pass, Tensor, Weights};
use crate::{Layout, Random, Settings};

/// Learns to restore zeroed inputs and to say which they were. A head is then trained on the frozen encoder.
pub struct Denoising {
    layout: Layout,
    encoder: Mlp,
    head: Mlp,
    decoder: Mlp,
    restore: Linear,
    find_mask: Linear,
    noise: f32,
    mask_weight: f32,
}

impl Denoising {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let (width, relu) = (layout.one_hot_width(), Activation::Relu);
        let widths = settings.widths(width, "layers", &[]);
        let code = widths[widths.len() - 1];
        Self {
            layout: layout.clone(),
            encoder: Mlp::new(weights, &widths, relu),
            head: Mlp::new(weights, &settings.widths(code, "head", &[2]), relu),
            decoder: Mlp::new(weights, &settings.widths(code, "layers", &[]), relu),
            restore: Linear::new(weights, code, width),
            find_mask: Linear::new(weights, code, width),
            noise: settings.number("noise"),
            mask_weight: settings.number("mask-weight"),
        }
    }

    fn encode(&self, pass: &Pass, wide: &Tensor) -> Tensor {
        self.encoder.forward(pass, wide).activate(Activation::Relu)
    }

    /// Squared error for the numbers and cross-entropy for each category, weighted by their share of the features.
    fn restoring_loss(&self, restored: &Tensor, rows: &Tensor) -> Tensor {
        let (numbers, share) = (self.layout.numbers, 1.0 / self.layout.features() as f32);
        let loss = restored.loss_by_row(|row, values| {
            let ((guesses, mut logits), (wanted, codes)) =
                (values.split_at_mut(numbers), rows.row(row).split_at(numbers));
            let mut loss = sum_pairs(guesses, wanted, |guess, wanted| (guess - wanted) * (guess - wanted));
            update_with(guesses, wanted, |guess, wanted| 2.0 * (guess - wanted));
            for (&count, &code) in self.layout.categories.iter().zip(codes) {
                let (own, rest) = logits.split_at_mut(count);
                (loss, logits) = (loss + cross_entropy(own, code as usize), rest);
            }
            loss
        });
        loss.affine(share, 0.0)
    }
}

impl Architecture for Denoising {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.head.forward(pass, &self.encode(pass, &self.layout.one_hot(rows)).detached())
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::Unsupervised, Stage::Labelled]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, random: &mut Random) -> Tensor {
        if batch.stage == Stage::Labelled {
            return self.forward(pass, &batch.rows).cross_entropy(&batch.classes);
        }
        let wide = self.layout.one_hot(&batch.rows);
        let mut zeroed = |&value: &f32| f32::from(rand::Rng::random::<f32>(random) < self.noise && value != 0.0);
        let mask = wide.with_values(wide.values().iter().map(&mut zeroed).collect());
        let code = self.encode(pass, &wide.mul(&mask.affine(-1.0, 1.0)));
        let decoded = self.decoder.forward(pass, &code).activate(Activation::Relu);
        let mask_loss = self.find_mask.forward(pass, &decoded).binary_cross_entropy(mask.values(), None);
        self.restoring_loss(&self.restore.forward(pass, &decoded), &batch.rows)
            .add(&mask_loss.affine(self.mask_weight, 0.0))
    }
}

/// A sigmoid autoencoder of normal rows, with L1 and L2 penalties. A row's score is its mean squared error.
pub struct Baseline {
    layout: Layout,
    layers: Mlp,
    penalty: f32,
    /// The penalty is set against the squared error of all training values, so a batch bears its share.
    penalty_share: Parameter,
}

impl Baseline {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let inward = settings.widths(layout.one_hot_width(), "layers", &[]);
        let widths: Vec<_> = inward.iter().chain(inward.iter().rev().skip(1)).copied().collect();
        let layers = Mlp::new(weights, &widths, Activation::Sigmoid);
        Self {
            layout: layout.clone(),
            layers,
            penalty: settings.number("penalty"),
            penalty_share: weights.add_buffer(1, 0.0),
        }
    }
}

impl Architecture for Baseline {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.layers.forward(pass, &self.layout.one_hot(rows))
    }

    fn scores(&self, pass: &Pass, rows: &Tensor) -> Vec<f32> {
        let wide = self.layout.one_hot(rows);
        let error =
            |(row, restored): (&[f32], &[f32])| sum_pairs(row, restored, |a, b| (a - b) * (a - b)) / row.len() as f32;
        wide.each_row().zip(self.layers.forward(pass, &wide).each_row()).map(error).collect()
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::NormalOnly]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, _random: &mut Random) -> Tensor {
        let error = self.forward(pass, &batch.rows).squared_error(self.layout.one_hot(&batch.rows).values());
        self.layers.layers.iter().map(|layer| pass.get(layer.weight)).fold(error, |loss, weights| {
            let scale = self.penalty * pass.get(self.penalty_share).values()[0] * weights.values().len() as f32;
            loss.add(&weights.loss_by_value(|_, w| (scale * (w.abs() + w * w), scale * (w.signum() + 2.0 * w))))
        })
    }

    fn prepare(&self, weights: &mut Weights, _sample: &Batch, rows: usize, _random: &mut Random) {
        weights.values_mut(self.penalty_share)[0] = 1.0 / (rows * self.layout.one_hot_width()) as f32;
    }
}
