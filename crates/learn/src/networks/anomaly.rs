//! Deep SAD, DevNet and PReNet: networks that learn an anomaly score from a few attacks and many other rows.

use rand::Rng;

use super::{Architecture, Batch, Stage};
use crate::labels::NORMAL;
use crate::nn::math::{dot, update, update_with};
use crate::nn::{Activation, Linear, Mlp, Parameter, Pass, Tensor, Weights};
use crate::{Layout, Random, Settings};

/// Layers without biases on one-hot rows, as in DeepOD.
struct Encoder {
    layout: Layout,
    layers: Mlp,
}

impl Encoder {
    fn new(weights: &mut Weights, layout: &Layout, settings: &Settings, code: usize, activation: Activation) -> Self {
        let widths = settings.widths(layout.one_hot_width(), "layers", &[code]);
        Self { layout: layout.clone(), layers: Mlp::with_bias(weights, &widths, activation, false) }
    }

    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.layers.forward(pass, &self.layout.one_hot(rows))
    }

    fn mean_code(&self, weights: &Weights, rows: &Tensor) -> Vec<f32> {
        self.forward(&Pass::inference(weights), rows).mean_of_sequences(rows.rows()).values().to_vec()
    }
}

/// Ruff et al., 2020: draws normal rows to a centre and pushes attacks away.
pub struct DeepSad {
    encoder: Encoder,
    centre: Parameter,
    eta: f32,
}

impl DeepSad {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let code = settings.count("code");
        let encoder = Encoder::new(weights, layout, settings, code, Activation::Relu);
        Self { encoder, centre: weights.add_buffer(code, 0.1), eta: settings.number("eta") }
    }
}

impl Architecture for DeepSad {
    /// The offset from the centre.
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.encoder.forward(pass, rows).add(&pass.get(self.centre).affine(-1.0, 0.0))
    }

    fn scores(&self, pass: &Pass, rows: &Tensor) -> Vec<f32> {
        self.forward(pass, rows).each_row().map(|offset| dot(offset, offset)).collect()
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::AgainstBackground]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, _random: &mut Random) -> Tensor {
        self.forward(pass, &batch.rows).loss_by_row(|row, offset| {
            let squared = dot(offset, offset);
            let inverse = (squared + 1e-6).recip();
            let (loss, slope) = match batch.classes[row] {
                NORMAL => (squared, 1.0),
                _ => (self.eta * inverse, -self.eta * inverse * inverse),
            };
            update(offset, |value| 2.0 * slope * value);
            loss
        })
    }

    /// A centre near zero could be reached by zero weights.
    fn prepare(&self, weights: &mut Weights, sample: &Batch, _rows: usize, _random: &mut Random) {
        let mean = self.encoder.mean_code(weights, &sample.rows);
        update_with(weights.values_mut(self.centre), &mean, |_, mean| mean.abs().max(0.1).copysign(mean));
    }
}

/// Pang et al., 2019: scores normal rows like Gaussian noise, and attacks a margin of deviations above it.
pub struct DevNet {
    encoder: Encoder,
    margin: f32,
    draws: f32,
}

impl DevNet {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let encoder = Encoder::new(weights, layout, settings, 1, Activation::Relu);
        Self { encoder, margin: settings.number("margin"), draws: settings.number("draws") }
    }
}

impl Architecture for DevNet {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.encoder.forward(pass, rows)
    }

    fn scores(&self, pass: &Pass, rows: &Tensor) -> Vec<f32> {
        self.forward(pass, rows).values().to_vec()
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::AgainstBackground]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, random: &mut Random) -> Tensor {
        // Only the mean and deviation of the reference draws matter, so these are drawn from their own distributions.
        let (radius, angle) =
            ((-2.0 * (1.0 - random.random::<f32>()).ln()).sqrt(), std::f32::consts::TAU * random.random::<f32>());
        let mean = radius * angle.cos() / self.draws.sqrt();
        let deviation = (radius * angle.sin() / (2.0 * self.draws).sqrt()).exp();
        self.forward(pass, &batch.rows).loss_by_value(|row, score| {
            match (batch.classes[row], (score - mean) / deviation) {
                (NORMAL, z) => (z.abs(), z.signum() / deviation),
                (_, z) if z < self.margin => (self.margin - z, -1.0 / deviation),
                _ => (0.0, 0.0),
            }
        })
    }
}

/// Pang et al., 2023: predicts how many of a pair of rows are attacks, and scores a row beside fixed partners.
pub struct PReNet {
    encoder: Encoder,
    head: Linear,
    /// The head is linear, so the partners' mean code gives the mean of the scores against each.
    partner: Parameter,
    partners: usize,
}

impl PReNet {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let code = settings.count("code");
        Self {
            encoder: Encoder::new(weights, layout, settings, code, Activation::LeakyRelu),
            head: Linear::with_bias(weights, 2 * code, 1, false),
            partner: weights.add_buffer(code, 0.0),
            partners: settings.count("partners"),
        }
    }
}

impl Architecture for PReNet {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (codes, head) = (self.encoder.forward(pass, rows), pass.get(self.head.weight).values());
        let of_partner = dot(pass.get(self.partner).values(), &head[codes.columns()..]);
        let scores = codes.each_row().map(|code| dot(code, &head[..code.len()]) + of_partner);
        Tensor::new(scores.collect(), rows.rows(), 1)
    }

    fn scores(&self, pass: &Pass, rows: &Tensor) -> Vec<f32> {
        self.forward(pass, rows).values().to_vec()
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::Pairs]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, _random: &mut Random) -> Tensor {
        let pairs = batch.classes.len() / 2;
        let codes = self.encoder.forward(pass, &batch.rows.pick_rows((0..pairs).flat_map(|pair| [pair, pairs + pair])));
        self.head.forward(pass, &codes.reshape(pairs, 2 * codes.columns())).loss_by_value(|pair, predicted| {
            let error = predicted - 4.0 * (batch.classes[pair] + batch.classes[pairs + pair]) as f32;
            (error.abs(), error.signum())
        })
    }

    fn finish(&self, weights: &mut Weights, sample: &Batch) {
        let of_class = |class| {
            (0..sample.classes.len()).filter(move |&row| sample.classes[row] == class).cycle().take(self.partners)
        };
        let mean = self.encoder.mean_code(weights, &sample.rows.pick_rows(of_class(NORMAL).chain(of_class(1))));
        weights.values_mut(self.partner).copy_from_slice(&mean);
    }
}
