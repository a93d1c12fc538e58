//! The plainest network: a perceptron on the numbers and the embedded categories.

use super::Architecture;
use super::inputs::Flat;
use crate::nn::{Activation, Mlp, Pass, Tensor, Weights};
use crate::{Layout, Settings};

pub struct CategoryEmbedding {
    input: Flat,
    layers: Mlp,
}

impl CategoryEmbedding {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let input = Flat::new(weights, layout);
        let layers = Mlp::new(weights, &settings.widths(input.width(), "layers", &[2]), Activation::Relu);
        Self { input, layers: layers.with_dropout(settings.number("dropout")) }
    }
}

impl Architecture for CategoryEmbedding {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.layers.forward(pass, &self.input.forward(pass, rows))
    }
}
