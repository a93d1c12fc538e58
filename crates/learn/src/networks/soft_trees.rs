//! NODE (Popov et al., 2019) and GATE (Joseph and Raj, 2022): ensembles of differentiable trees.

use rand::Rng;

use super::inputs::Flat;
use super::{Architecture, Batch};
use crate::nn::{Activation, Attention, Init, Linear, Parameter, Pass, Sparsity, Tensor, Weights};
use crate::statistics::quantile;
use crate::{Layout, Random, Settings};

const UNIT: Init = Init::Uniform(0.0, 1.0);

/// Layers of oblivious trees, each reading the input and all earlier layers.
pub struct Node {
    input: Flat,
    layers: Vec<ObliviousTrees>,
    /// Of each tree. The first two are its vote.
    outputs: usize,
    dropout: f32,
}

struct ObliviousTrees {
    selectors: Parameter,
    thresholds: Parameter,
    log_temperatures: Parameter,
    responses: Parameter,
}

impl ObliviousTrees {
    /// The mixture of features that each level of each tree compares.
    fn compared(&self, pass: &Pass, input: &Tensor) -> Tensor {
        input.linear(&pass.get(self.selectors).sparse_softmax(Sparsity::Entmax).transposed(), None)
    }

    fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        let [thresholds, log_temperatures] =
            [self.thresholds, self.log_temperatures].map(|id| pass.get(id).affine(-1.0, 0.0));
        let logits = self.compared(pass, input).add(&thresholds).mul(&log_temperatures.activate(Activation::Exp));
        logits.activate(Activation::Entmoid).oblivious_trees(pass.get(self.responses))
    }
}

impl Node {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let input = Flat::new(weights, layout);
        let (trees, depth, outputs) =
            (settings.count("trees"), settings.count("depth"), 2 + settings.count("extra-outputs"));
        let layer = |number| ObliviousTrees {
            selectors: weights.add(trees * depth, input.width() + number * trees * outputs, UNIT),
            thresholds: weights.add(1, trees * depth, Init::Constant(0.0)),
            log_temperatures: weights.add(1, trees * depth, Init::Constant(0.0)),
            responses: weights.add(trees * outputs, 1 << depth, Init::Deviation(1.0)),
        };
        Self {
            layers: (0..settings.count("blocks")).map(layer).collect(),
            input,
            outputs,
            dropout: settings.number("dropout"),
        }
    }
}

impl Architecture for Node {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let grow = |seen: Tensor, layer: &ObliviousTrees| {
            seen.beside(&layer.forward(pass, &pass.dropout(&seen, self.dropout)))
        };
        let seen = self.layers.iter().fold(self.input.forward(pass, rows), grow);
        let trees = (seen.columns() - self.input.width()) / self.outputs;
        let by_tree = seen.slice(self.input.width()..seen.columns()).reshape(rows.rows() * trees, self.outputs);
        by_tree.mean_of_sequences(trees).slice(0..2)
    }

    /// Puts each threshold at a random quantile, with a temperature that leaves no row saturated.
    fn prepare(&self, weights: &mut Weights, sample: &Batch, _rows: usize, random: &mut Random) {
        let mut seen = self.input.forward(&Pass::inference(weights), &sample.rows);
        for layer in &self.layers {
            let compared = layer.compared(&Pass::inference(weights), &seen).transposed();
            for (at, values) in compared.each_row().enumerate() {
                let threshold = quantile(values.iter().copied(), random.random());
                let reach = quantile(values.iter().map(|value| (value - threshold).abs()), 1.0);
                weights.values_mut(layer.thresholds)[at] = threshold;
                weights.values_mut(layer.log_temperatures)[at] = (reach + 1e-6).ln();
            }
            seen = seen.beside(&layer.forward(&Pass::inference(weights), &seen));
        }
    }
}

/// Gated feature learning, then a chain of trees whose outputs attend to each other.
pub struct Gate {
    input: Flat,
    stages: Vec<GatedStage>,
    trees: Vec<Vec<Stumps>>,
    attention: Attention,
    head: Linear,
    tree_weights: Parameter,
}

struct GatedStage {
    mask: Parameter,
    gates: Linear,
    candidate: Linear,
}

impl GatedStage {
    fn forward(&self, pass: &Pass, input: &Tensor, state: &Tensor) -> Tensor {
        let (width, masked) = (input.columns(), input.mul(&pass.get(self.mask).sparse_softmax(Sparsity::Sparsemax)));
        let gates = self.gates.forward(pass, &masked.beside(state));
        let reset = state.gated(&gates.slice(width..2 * width), Activation::Sigmoid);
        let candidate = self.candidate.forward(pass, &reset.beside(input)).activate(Activation::Tanh);
        candidate.add(&state.affine(-1.0, 0.0)).gated(&gates.slice(0..width), Activation::Sigmoid).add(state)
    }
}

/// One level of a tree.
struct Stumps {
    masks: Parameter,
    cuts: Parameter,
    responses: Parameter,
}

impl Stumps {
    fn new(weights: &mut Weights, inputs: usize, level: usize) -> Self {
        let (count, inputs) = (1 << level, inputs + if level > 0 { 1 << level } else { 0 });
        let [masks, cuts, responses] = [count, 2 * count, 2 * count].map(|rows| weights.add(rows, inputs, UNIT));
        weights.values_mut(cuts).chunks_exact_mut(inputs).step_by(2).for_each(|first_leaf| first_leaf.fill(0.0));
        Self { masks, cuts, responses }
    }

    fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        let (masks, responses) = (pass.get(self.masks).sparse_softmax(Sparsity::Sparsemax), pass.get(self.responses));
        input.stumps(pass.get(self.cuts), &masks.pick_rows((0..responses.rows()).map(|leaf| leaf / 2)).mul(responses))
    }
}

impl Gate {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let input = Flat::new(weights, layout);
        let (width, trees, depth) = (input.width(), settings.count("trees"), settings.count("depth"));
        let stage = |_| GatedStage {
            mask: weights.add(1, width, UNIT),
            gates: Linear::new(weights, 2 * width, 2 * width),
            candidate: Linear::new(weights, 2 * width, width),
        };
        let stages = (0..settings.count("stages")).map(stage).collect();
        let tree = |tree: usize| (0..depth).map(|level| Stumps::new(weights, width + (tree << depth), level)).collect();
        Self {
            input,
            stages,
            trees: (0..trees).map(tree).collect(),
            attention: Attention::new(weights, 1 << depth, 1, 0.0),
            head: Linear::new(weights, 1 << depth, 2),
            tree_weights: weights.add(1, trees, UNIT),
        }
    }
}

impl Architecture for Gate {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (input, count, trees) = (self.input.forward(pass, rows), rows.rows(), self.trees.len());
        let mut seen = self.stages.iter().fold(input.clone(), |state, stage| stage.forward(pass, &input, &state));
        for levels in &self.trees {
            let root = levels[0].forward(pass, &seen);
            seen =
                seen.beside(&levels[1..].iter().fold(root, |above, level| level.forward(pass, &seen.beside(&above))));
        }
        let leaves = seen.slice(input.columns()..seen.columns());
        let leaves = leaves.reshape(count * trees, leaves.columns() / trees);
        let votes = self.head.forward(pass, &self.attention.forward(pass, &leaves, &leaves, count));
        let weights = pass.get(self.tree_weights).pick_columns((0..2 * trees).map(|vote| vote / 2));
        votes.mul(&weights).mean_of_sequences(trees).affine(trees as f32, 0.0)
    }
}
