//! The SS7 paper's convolutional network, supervised or first taught with the unlabelled rows as normal.

use super::inputs::padded;
use super::{Architecture, Stage};
use crate::nn::{Activation, BatchNorm, Conv1d, Mlp, Pass, Tensor, Weights, Window};
use crate::{Layout, Settings};

/// The paper's table is this wide, and a narrower one would shrink to a point before the last convolution.
const LEAST_WIDTH: usize = 31;
const POOL: Window = Window { size: 3, stride: 2, padding: 1 };

pub struct Cnn {
    layout: Layout,
    /// Each convolution, and whether pooling follows it.
    convolutions: Vec<(Conv1d, BatchNorm, bool)>,
    dense: Mlp,
    pretrained: bool,
}

impl Cnn {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings, pretrained: bool) -> Self {
        let (filters, wide) = (settings.count("filters"), Window { size: 5, stride: 2, padding: 2 });
        let (mut length, mut channels, mut convolutions) = (layout.one_hot_width().max(LEAST_WIDTH), 1, Vec::new());
        for (filters, window, pooled) in
            [(filters, wide, false), (filters, wide, true), (2 * filters, Window::centred(3), true)]
        {
            convolutions.push((
                Conv1d::new(weights, channels, filters, window),
                BatchNorm::new(weights, filters),
                pooled,
            ));
            length = if pooled { POOL.count(window.count(length)) } else { window.count(length) };
            channels = filters;
        }
        let dense = Mlp::new(weights, &settings.widths(length * channels, "layers", &[2]), Activation::Relu);
        Self { layout: layout.clone(), convolutions, dense, pretrained }
    }
}

impl Architecture for Cnn {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (count, width) = (rows.rows(), self.layout.one_hot_width().max(LEAST_WIDTH));
        let mut signal = padded(&self.layout, rows, width).reshape(count * width, 1);
        for (convolution, norm, pooled) in &self.convolutions {
            let filtered = convolution.forward(pass, &signal, signal.rows() / count);
            signal = norm.forward(pass, &filtered).activate(Activation::Relu);
            if *pooled {
                signal = signal.max_pool(signal.rows() / count, POOL);
            }
        }
        self.dense.forward(pass, &signal.reshape(count, signal.values().len() / count))
    }

    fn stages(&self) -> &'static [Stage] {
        if self.pretrained { &[Stage::AgainstBackground, Stage::Labelled] } else { &[Stage::Labelled] }
    }
}
