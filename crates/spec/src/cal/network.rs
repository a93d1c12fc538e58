//! The head on top of GPT-2. A pair is two tokens, which attend to the passage and then to each other.

use cellwitness_learn::nn::{Activation, Embedding, Heads, LayerNorm, Linear, Lstm, Mlp, Pass, Tensor, Weights};
use serde::{Deserialize, Serialize};

use super::encoder::Encoding;
use super::passage::{PLACES, Pair, Passage};
use crate::extract::Kind;
use crate::{Error, Relation, Result};

const DROPOUT: f32 = 0.1;
/// GPT-2's states are wide enough to memorise every name in a few clauses.
const INPUT_DROPOUT: f32 = 0.3;
/// The LSTM that reads without GPT-2 learns one vector for each remainder of a token's number.
const WORD_BUCKETS: usize = 4093;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Cal,
    /// The paper's baselines, with an LSTM in place of attention.
    Gpt2Lstm,
    Lstm,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Size {
    pub width: usize,
    /// Of cross-attention, and as many of self-attention. For the baselines, of LSTM.
    pub layers: usize,
    pub heads: usize,
}

impl Size {
    pub(super) fn check(self) -> Result<()> {
        let Self { width, layers, heads } = self;
        if !(1..=1024).contains(&width) || !(1..=12).contains(&layers) || !width.is_multiple_of(heads) {
            let limits = "the width is 1 to 1024 and a multiple of the heads, and there are 1 to 12 layers";
            return Err(Error::Request(format!(
                "a head of width {width} with {heads} heads and {layers} layers: {limits}"
            )));
        }
        Ok(())
    }
}

enum Input {
    States(Linear),
    Words(Embedding),
}

pub(super) struct Network {
    size: Size,
    input: Input,
    recurrent: Vec<Lstm>,
    context_norm: LayerNorm,
    kinds: Embedding,
    query: Linear,
    cross: Vec<Block>,
    within: Vec<Block>,
    norm: LayerNorm,
    classifier: Mlp,
}

struct Block {
    norms: [LayerNorm; 2],
    /// Query, key, value and output.
    projections: [Linear; 4],
    mlp: Mlp,
    heads: usize,
}

impl Network {
    pub fn new(weights: &mut Weights, architecture: Architecture, size: Size, state_width: usize) -> Self {
        let width = size.width;
        let (attending, recurrent) =
            if architecture == Architecture::Cal { (size.layers, 0) } else { (0, size.layers) };
        Self {
            size,
            input: match architecture {
                Architecture::Lstm => Input::Words(Embedding::new(weights, WORD_BUCKETS, width, 1.0)),
                _ => Input::States(Linear::new(weights, state_width, width)),
            },
            recurrent: (0..recurrent).map(|_| Lstm::new(weights, width, width, false)).collect(),
            context_norm: LayerNorm::new(weights, width),
            kinds: Embedding::new(weights, Kind::COUNT, width, 1.0),
            query: Linear::new(weights, 4 * width + PLACES, 2 * width),
            cross: (0..attending).map(|_| Block::new(weights, size).matching(weights, width)).collect(),
            within: (0..attending).map(|_| Block::new(weights, size)).collect(),
            norm: LayerNorm::new(weights, 2 * width),
            classifier: Mlp::new(weights, &[2 * width, width, Relation::ALL.len()], Activation::Gelu),
        }
    }

    /// One row for each pair, and one column for each relation.
    pub fn logits(&self, pass: &Pass, passage: &Passage, encoding: &Encoding, pairs: &[Pair]) -> Tensor {
        let (context, mut tokens) = self.read(pass, passage, encoding, pairs);
        for block in &self.cross {
            tokens = block.forward(pass, &tokens, Some(&context));
        }
        for block in &self.within {
            tokens = block.forward(pass, &tokens, None);
        }
        self.classifier.forward(pass, &self.norm.forward(pass, &tokens.reshape(pairs.len(), 2 * self.size.width)))
    }

    /// The pair's attention to each token of the passage, as the mean over layers, heads and its two ends.
    pub fn attention(&self, pass: &Pass, passage: &Passage, encoding: &Encoding, pair: Pair) -> Vec<f32> {
        let (context, mut tokens) = self.read(pass, passage, encoding, &[pair]);
        let (mut map, size) = (vec![0.0; context.rows()], self.size.width / self.size.heads);
        let share = ((2 * self.size.heads * self.size.layers) as f32).recip();
        for block in &self.cross {
            let queries = block.projections[0].forward(pass, &block.norms[0].forward(pass, &tokens));
            let keys = block.projections[1].forward(pass, &context);
            for head in (0..self.size.width).step_by(size).map(|start| start..start + size) {
                let scores = queries.slice(head.clone()).linear(&keys.slice(head).transposed(), None);
                for weights in scores.affine((size as f32).sqrt().recip(), 0.0).softmax().each_row() {
                    map.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight * share);
                }
            }
            tokens = block.forward(pass, &tokens, Some(&context));
        }
        map
    }

    /// The passage's tokens, and two tokens for each pair.
    fn read(&self, pass: &Pass, passage: &Passage, encoding: &Encoding, pairs: &[Pair]) -> (Tensor, Tensor) {
        let length = passage.tokens.len();
        let input = match &self.input {
            Input::States(project) => project.forward(pass, &pass.dropout(&encoding.tensor(length), INPUT_DROPOUT)),
            Input::Words(words) => words.forward(pass, passage.tokens.iter().map(|&id| id as usize % WORD_BUCKETS)),
        };
        let read = self.recurrent.iter().fold(input, |input, layer| layer.forward(pass, &input, length));
        let context = self.context_norm.forward(pass, &read);

        // A name is the mean of the tokens of its mentions.
        let mut shares = vec![0.0; passage.names.len() * length];
        for (name, row) in passage.names.iter().zip(shares.chunks_exact_mut(length)) {
            let tokens = || name.sites.iter().flat_map(|site| site.tokens.clone());
            let share = (tokens().count() as f32).recip();
            tokens().for_each(|token| row[token] += share);
        }
        let names = Tensor::new(shares, passage.names.len(), length).linear(&context, None);
        let names = pass
            .dropout(&names, DROPOUT)
            .add(&self.kinds.forward(pass, passage.names.iter().map(|name| name.kind as usize)));

        let nearest: Vec<_> = pairs.iter().map(|&pair| passage.nearest(pair)).collect();
        let places = pairs.iter().zip(&nearest).flat_map(|(&pair, &sites)| passage.places(pair, sites));
        let ends = names.pick_rows(pairs.iter().flat_map(|&(source, destination)| [source, destination]));
        let mentions = context.pick_rows(nearest.iter().flatten().map(|site| site.tokens.end - 1));
        let ends = ends.beside(&mentions);
        let ends =
            ends.reshape(pairs.len(), 4 * self.size.width).beside(&Tensor::new(places.collect(), pairs.len(), PLACES));
        let tokens = self.query.forward(pass, &ends).reshape(2 * pairs.len(), self.size.width);
        (context, tokens.add(&mentions))
    }
}

impl Block {
    fn new(weights: &mut Weights, Size { width, heads, .. }: Size) -> Self {
        Self {
            norms: [(); 2].map(|()| LayerNorm::new(weights, width)),
            projections: [(); 4].map(|()| Linear::new(weights, width, width)),
            mlp: Mlp::new(weights, &[width, 2 * width, width], Activation::Gelu).with_dropout(DROPOUT),
            heads,
        }
    }

    /// Starts queries and keys near the identity, so that a name first attends to tokens like itself. From a random
    /// start, attention over hundreds of tokens stays even, and learns nothing from so few labels.
    fn matching(self, weights: &mut Weights, width: usize) -> Self {
        for projection in &self.projections[..2] {
            weights.values_mut(projection.weight).iter_mut().step_by(width + 1).for_each(|weight| *weight += 1.0);
        }
        self
    }

    /// All pairs share the passage's keys and values. With no passage, each pair attends to itself.
    fn forward(&self, pass: &Pass, tokens: &Tensor, passage: Option<&Tensor>) -> Tensor {
        let ([query, key, value, output], normed) = (&self.projections, self.norms[0].forward(pass, tokens));
        let lengths =
            passage.map_or_else(|| vec![(2, 2); tokens.rows() / 2], |passage| vec![(tokens.rows(), passage.rows())]);
        let (seen, heads) = (passage.unwrap_or(&normed), Heads { count: self.heads, lengths, noise: None });
        let attended = query.forward(pass, &normed).attend(&key.forward(pass, seen), &value.forward(pass, seen), heads);
        let tokens = tokens.add(&pass.dropout(&output.forward(pass, &attended), DROPOUT));
        tokens.add(&self.mlp.forward(pass, &self.norms[1].forward(pass, &tokens)))
    }
}
