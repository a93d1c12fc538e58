//! The explainable-detection paper's classifier of known attacks: self-attention, a convolution and a BiLSTM.

use super::inputs::padded;
use super::{Architecture, Plan};
use crate::nn::{
    Activation, Attention, Conv1d, Init, LayerNorm, Linear, Lstm, Mlp, Parameter, Pass, Tensor, Weights, Window,
};
use crate::{Kind, Layout};

const POOL: Window = Window { size: 4, stride: 4, padding: 0 };

pub struct FlowClassifier {
    layout: Layout,
    /// The one-hot width, padded to whole tokens and pooling windows.
    width: usize,
    attention: Option<SelfAttention>,
    convolution: Conv1d,
    directions: [Lstm; 2],
    head: Linear,
}

/// An encoder block whose output has the shape of its input, so that each feature can be reweighted.
struct SelfAttention {
    /// Features to a token. In the paper's form a token is a whole flow, and attends to the others in its batch.
    group: usize,
    across_rows: bool,
    embed: Linear,
    positions: Parameter,
    attention: Attention,
    feed: Mlp,
    norms: [LayerNorm; 2],
    project: Linear,
    dropout: f32,
}

impl SelfAttention {
    fn new(weights: &mut Weights, plan: &Plan, features: usize, group: usize) -> Self {
        let (settings, width, dropout) =
            (&plan.settings, plan.settings.count("width"), plan.settings.number("dropout"));
        Self {
            group,
            across_rows: plan.kind == Kind::EvolvingPaper,
            embed: Linear::new(weights, group, width),
            positions: weights.add(features / group, width, Init::Deviation(0.3)),
            attention: Attention::new(weights, width, settings.count("heads"), dropout),
            feed: Mlp::new(weights, &[width, settings.count("hidden"), width], Activation::Relu),
            norms: [(); 2].map(|()| LayerNorm::new(weights, width)),
            project: Linear::new(weights, width, group),
            dropout,
        }
    }

    fn forward(&self, pass: &Pass, wide: &Tensor) -> Tensor {
        let groups = wide.reshape(wide.values().len() / self.group, self.group);
        let tokens = self.embed.forward(pass, &groups).add(pass.get(self.positions));
        let attended = self.attention.forward(pass, &tokens, &tokens, if self.across_rows { 1 } else { wide.rows() });
        let tokens = self.norms[0].forward(pass, &pass.dropout(&attended, self.dropout).add(&tokens));
        let tokens =
            self.norms[1].forward(pass, &pass.dropout(&self.feed.forward(pass, &tokens), self.dropout).add(&tokens));
        self.project.forward(pass, &tokens).add(&groups).reshape(wide.rows(), wide.columns())
    }
}

impl FlowClassifier {
    pub(super) fn new(weights: &mut Weights, plan: &Plan) -> Self {
        let (settings, filters, units) = (&plan.settings, plan.settings.count("filters"), plan.settings.count("units"));
        let group = (plan.kind == Kind::Evolving).then(|| settings.count("group"));
        let mut width = plan.layout.one_hot_width().next_multiple_of(POOL.size);
        while !width.is_multiple_of(group.unwrap_or(1)) {
            width += POOL.size;
        }
        Self {
            layout: plan.layout.clone(),
            width,
            attention: (plan.kind != Kind::CnnBiLstm)
                .then(|| SelfAttention::new(weights, plan, width, group.unwrap_or(width))),
            convolution: Conv1d::new(weights, 1, filters, Window::centred(3)),
            directions: [false, true].map(|reverse| Lstm::new(weights, filters, units, reverse)),
            head: Linear::new(weights, 2 * units, plan.classes),
        }
    }

    /// The attention layer's output: a value for each one-hot column, and then padding.
    pub fn attend(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let wide = padded(&self.layout, rows, self.width);
        self.attention.as_ref().map_or_else(|| wide.clone(), |attention| attention.forward(pass, &wide))
    }

    /// Each class's logit, from the attention layer's output.
    pub fn classify(&self, pass: &Pass, attended: &Tensor) -> Tensor {
        let filtered = self.convolution.forward(pass, &attended.reshape(attended.values().len(), 1), self.width);
        let pooled = filtered.max_pool(self.width, POOL).activate(Activation::Relu);
        let [forward, backward] =
            self.directions.each_ref().map(|lstm| lstm.last(pass, &pooled, POOL.count(self.width)));
        self.head.forward(pass, &forward.beside(&backward))
    }
}

impl Architecture for FlowClassifier {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        self.classify(pass, &self.attend(pass, rows))
    }

    fn as_flow_classifier(&self) -> Option<&FlowClassifier> {
        Some(self)
    }
}
