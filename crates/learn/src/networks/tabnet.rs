//! TabNet (Arik and Pfister, 2021): sparse attention that picks features step by step.

use super::inputs::Flat;
use super::{Architecture, Batch};
use crate::nn::{Activation, BatchNorm, Linear, Pass, Sparsity, Tensor, Weights};
use crate::{Layout, Random, Settings};

pub struct TabNet {
    input: Flat,
    input_norm: BatchNorm,
    splitter: Transformer,
    steps: Vec<Step>,
    head: Linear,
    /// Of the decision, and of what the next step attends from.
    width: usize,
    gamma: f32,
    sparsity: f32,
}

struct Step {
    attention: Linear,
    attention_norm: BatchNorm,
    transformer: Transformer,
}

/// Gated linear units. The first few share their linear layers with every other step.
struct Transformer(Vec<(Linear, BatchNorm)>);

impl Transformer {
    fn new(weights: &mut Weights, shared: &[Linear], settings: &Settings) -> Self {
        let width = 2 * settings.count("width");
        let unit = |at| {
            let linear = shared.get(at).cloned().unwrap_or_else(|| Linear::with_bias(weights, width, 2 * width, false));
            (linear, BatchNorm::ghost(weights, 2 * width, settings.count("virtual-batch")))
        };
        Self((0..shared.len() + settings.count("own")).map(unit).collect())
    }

    fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        let unit = |(linear, norm): &(Linear, BatchNorm), input: &Tensor| {
            let both = norm.forward(pass, &linear.forward(pass, input));
            let half = both.columns() / 2;
            both.slice(0..half).gated(&both.slice(half..2 * half), Activation::Sigmoid)
        };
        let residual = |state: Tensor, layer| unit(layer, &state).add(&state).affine(0.5_f32.sqrt(), 0.0);
        self.0[1..].iter().fold(unit(&self.0[0], input), residual)
    }
}

impl TabNet {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let (input, width) = (Flat::new(weights, layout), settings.count("width"));
        let input_norm = BatchNorm::new(weights, input.width());
        let share = |at| Linear::with_bias(weights, if at == 0 { input.width() } else { 2 * width }, 4 * width, false);
        let shared: Vec<_> = (0..settings.count("shared")).map(share).collect();
        let splitter = Transformer::new(weights, &shared, settings);
        let step = |_| Step {
            attention: Linear::with_bias(weights, width, layout.features(), false),
            attention_norm: BatchNorm::ghost(weights, layout.features(), settings.count("virtual-batch")),
            transformer: Transformer::new(weights, &shared, settings),
        };
        let steps = (0..settings.count("steps")).map(step).collect();
        let (head, gamma, sparsity) =
            (Linear::with_bias(weights, width, 2, false), settings.number("gamma"), settings.number("sparsity"));
        Self { input, input_norm, splitter, steps, head, width, gamma, sparsity }
    }

    /// The logits, and each step's mask over the features.
    fn decide(&self, pass: &Pass, rows: &Tensor) -> (Tensor, Vec<Tensor>) {
        let input = self.input_norm.forward(pass, &self.input.forward(pass, rows));
        // A category's columns share its weight in the mask.
        let widths = self.input.widths.iter().enumerate();
        let owners: Vec<_> = widths.flat_map(|(feature, &width)| std::iter::repeat_n(feature, width)).collect();
        let shares = owners.iter().map(|&feature| 1.0 / self.input.widths[feature] as f32).collect();
        let shared_input = input.mul(&Tensor::new(shares, 1, owners.len()));

        let mut state = self.splitter.forward(pass, &input);
        let (mut prior, mut masks) = (Tensor::zeros(rows.rows(), rows.columns()).affine(0.0, 1.0), Vec::new());
        let mut decision = Tensor::zeros(rows.rows(), self.width);
        for step in &self.steps {
            let logits = step.attention.forward(pass, &state.slice(self.width..2 * self.width));
            let mask = step.attention_norm.forward(pass, &logits).mul(&prior).sparse_softmax(Sparsity::Sparsemax);
            prior = mask.affine(-1.0, self.gamma).mul(&prior);
            state = step.transformer.forward(pass, &mask.pick_columns(owners.iter().copied()).mul(&shared_input));
            decision = decision.add(&state.slice(0..self.width).activate(Activation::Relu));
            masks.push(mask);
        }
        (self.head.forward(pass, &decision), masks)
    }
}

impl Architecture for TabNet {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.decide(pass, rows).0
    }

    fn loss(&self, pass: &Pass, batch: &Batch, _random: &mut Random) -> Tensor {
        let (logits, masks) = self.decide(pass, &batch.rows);
        let weight = self.sparsity * batch.rows.columns() as f32 / masks.len() as f32;
        let entropy = |_, share: f32| match share > 0.0 {
            true => (-weight * share * share.ln(), -weight * (share.ln() + 1.0)),
            false => (0.0, 0.0),
        };
        masks.iter().fold(logits.cross_entropy(&batch.classes), |loss, mask| loss.add(&mask.loss_by_value(entropy)))
    }
}
