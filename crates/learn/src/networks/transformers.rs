//! AutoInt, FT-Transformer and TabTransformer, as pytorch_tabular builds them for the SS7 paper.

use super::Architecture;
use super::inputs::{Tokens, numbers, side_by_side};
use crate::nn::{Activation, Attention, LayerNorm, Linear, Mlp, Parameter, Pass, Tensor, Weights};
use crate::{Layout, Settings};

pub struct AutoInt {
    tokens: Tokens,
    bias: Parameter,
    projection: Linear,
    blocks: Vec<Attention>,
    residual: Linear,
    head: Linear,
}

impl AutoInt {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let [embedding, width, heads, blocks] =
            ["embedding", "width", "heads", "blocks"].map(|name| settings.count(name));
        Self {
            tokens: Tokens::new(weights, layout, embedding, true),
            bias: weights.add(layout.features(), embedding, Tokens::init(embedding)),
            projection: Linear::new(weights, embedding, width),
            blocks: (0..blocks).map(|_| Attention::new(weights, width, heads, settings.number("dropout"))).collect(),
            residual: Linear::new(weights, embedding, width),
            head: Linear::new(weights, layout.features() * width, 2),
        }
    }
}

impl Architecture for AutoInt {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (count, bias) = (rows.rows(), pass.get(self.bias));
        let tokens = self.tokens.forward(pass, rows).add(bias).reshape(count * bias.rows(), bias.columns());
        let projected = self.projection.forward(pass, &tokens);
        let crossed = self.blocks.iter().fold(projected, |tokens, block| block.forward(pass, &tokens, &tokens, count));
        let output = crossed.add(&self.residual.forward(pass, &tokens)).activate(Activation::Relu);
        self.head.forward(pass, &output.reshape(count, bias.rows() * output.columns()))
    }
}

/// Every head is as wide as the embedding, and the GEGLU reads the attention's output before the residual is added.
struct Block {
    attention: Attention,
    gate: Linear,
    value: Linear,
    output: Linear,
    norms: [LayerNorm; 2],
    dropout: f32,
}

impl Block {
    fn stack(weights: &mut Weights, settings: &Settings) -> Vec<Self> {
        let (width, heads, dropout) =
            (settings.count("embedding"), settings.count("heads"), settings.number("dropout"));
        let hidden = width * settings.count("expansion");
        let block = |_| Self {
            attention: Attention::with_inner_width(weights, width, width * heads, heads, dropout, false),
            gate: Linear::with_bias(weights, width, hidden, false),
            value: Linear::with_bias(weights, width, hidden, false),
            output: Linear::with_bias(weights, hidden, width, false),
            norms: [(); 2].map(|()| LayerNorm::new(weights, width)),
            dropout,
        };
        (0..settings.count("blocks")).map(block).collect()
    }

    fn forward(&self, pass: &Pass, queries: &Tensor, tokens: &Tensor, count: usize) -> Tensor {
        let attended = self.attention.forward(pass, queries, tokens, count);
        let first = self.norms[0].forward(pass, &pass.dropout(&attended, self.dropout).add(queries));
        let hidden = self.value.forward(pass, &attended).gated(&self.gate.forward(pass, &attended), Activation::Gelu);
        let fed = self.output.forward(pass, &pass.dropout(&hidden, self.dropout));
        self.norms[1].forward(pass, &pass.dropout(&fed, self.dropout).add(&first))
    }
}

pub struct FtTransformer {
    tokens: Tokens,
    /// One row for each feature, and a last that is the summary token.
    bias: Parameter,
    blocks: Vec<Block>,
    head: Linear,
}

impl FtTransformer {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let width = settings.count("embedding");
        Self {
            tokens: Tokens::new(weights, layout, width, true),
            bias: weights.add(layout.features() + 1, width, Tokens::init(width)),
            blocks: Block::stack(weights, settings),
            head: Linear::new(weights, width, 2),
        }
    }
}

impl Architecture for FtTransformer {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (count, bias) = (rows.rows(), pass.get(self.bias));
        let (length, width) = (bias.rows(), bias.columns());
        let tokens = self.tokens.forward(pass, rows).beside(&Tensor::zeros(count, width)).add(bias);
        let mut tokens = tokens.reshape(count * length, width);
        for (number, block) in self.blocks.iter().enumerate() {
            // Only the summary token leaves the last block, so only it asks there.
            let is_last = number + 1 == self.blocks.len();
            let summaries = is_last.then(|| tokens.pick_rows((length - 1..count * length).step_by(length)));
            tokens = block.forward(pass, summaries.as_ref().unwrap_or(&tokens), &tokens, count);
        }
        self.head.forward(pass, &tokens)
    }
}

/// Attends across the categorical columns only; with none, it is its head alone.
pub struct TabTransformer {
    numbers: usize,
    width: usize,
    tokens: Tokens,
    blocks: Vec<Block>,
    head: Mlp,
}

impl TabTransformer {
    pub fn new(weights: &mut Weights, layout: &Layout, settings: &Settings) -> Self {
        let width = settings.count("embedding");
        let tokens = Tokens::new(weights, layout, width, false);
        let blocks = if tokens.count() > 0 { Block::stack(weights, settings) } else { Vec::new() };
        let widths = settings.widths(tokens.count() * width + layout.numbers, "layers", &[2]);
        Self { numbers: layout.numbers, width, tokens, blocks, head: Mlp::new(weights, &widths, Activation::Relu) }
    }
}

impl Architecture for TabTransformer {
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let (count, length) = (rows.rows(), self.tokens.count());
        let categories = (length > 0).then(|| {
            let tokens = self.tokens.forward(pass, rows).reshape(count * length, self.width);
            let tokens = self.blocks.iter().fold(tokens, |tokens, block| block.forward(pass, &tokens, &tokens, count));
            tokens.reshape(count, length * self.width)
        });
        self.head.forward(pass, &side_by_side(categories.into_iter().chain(numbers(rows, self.numbers))))
    }
}
