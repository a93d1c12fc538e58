//! GPT-2's forward pass, from the `model.safetensors` that Hugging Face publishes.

use std::io;
use std::path::Path;

use cellwitness_learn::nn::{Activation, Tensor};

use super::weights::WeightFile;

/// Queries are taken this many at a time, so that little is spent on the keys that lie in their future.
const QUERY_BLOCK: usize = 96;

/// A weight and a bias.
type Affine = [Tensor; 2];

struct Block {
    before_attention: Affine,
    attention: Affine,
    after_attention: Affine,
    before_mlp: Affine,
    widen: Affine,
    narrow: Affine,
}

pub struct Gpt2 {
    words: Tensor,
    positions: Tensor,
    blocks: Vec<Block>,
    heads: usize,
}

impl Gpt2 {
    /// Loads the first `layers` blocks.
    pub fn open(path: &Path, heads: usize, layers: usize) -> io::Result<Self> {
        let file = WeightFile::open(path)?;
        let matrix = |name: &str, shape| file.matrix(name, shape);
        let words = matrix("wte.weight", [Some(super::passage::VOCABULARY), None])?;
        let (width, positions) = (words.columns(), matrix("wpe.weight", [None, Some(words.columns())])?);
        if !width.is_multiple_of(heads) || positions.rows() < super::passage::MAX_TOKENS {
            return Err(io::Error::other("its heads do not divide its width, or its window is too short"));
        }
        let block = |layer| {
            let affine = |name: &str, rows, columns| -> io::Result<Affine> {
                let part = |part, rows| matrix(&format!("h.{layer}.{name}.{part}"), [Some(rows), Some(columns)]);
                Ok([part("weight", rows)?, part("bias", 1)?])
            };
            Ok(Block {
                before_attention: affine("ln_1", 1, width)?,
                attention: affine("attn.c_attn", width, 3 * width)?,
                after_attention: affine("attn.c_proj", width, width)?,
                before_mlp: affine("ln_2", 1, width)?,
                widen: affine("mlp.c_fc", width, 4 * width)?,
                narrow: affine("mlp.c_proj", 4 * width, width)?,
            })
        };
        Ok(Self { words, positions, heads, blocks: (0..layers).map(block).collect::<io::Result<_>>()? })
    }

    /// One row for each token: what `transformers` calls `hidden_states[layers]`, without the final norm.
    pub fn states(&self, tokens: &[u32]) -> Tensor {
        let linear = |input: &Tensor, [weight, bias]: &Affine| input.linear(weight, Some(bias));
        let norm = |input: &Tensor, [scale, shift]: &Affine| input.layer_norm(scale, shift);
        let words = self.words.pick_rows(tokens.iter().map(|&token| token as usize));
        self.blocks.iter().fold(words.add(&self.positions.pick_rows(0..tokens.len())), |states, block| {
            let attended = self.attend(&linear(&norm(&states, &block.before_attention), &block.attention));
            let states = states.add(&linear(&attended, &block.after_attention));
            states.add(&linear(&gelu(&linear(&norm(&states, &block.before_mlp), &block.widen)), &block.narrow))
        })
    }

    /// Causal attention. Each row of `projected` is a token's query, key and value.
    fn attend(&self, projected: &Tensor) -> Tensor {
        let (length, width) = (projected.rows(), projected.columns() / 3);
        let size = width / self.heads;
        let mut output = vec![0.0; length * width];
        let blocks = (0..length).step_by(QUERY_BLOCK).map(|start| start..length.min(start + QUERY_BLOCK));
        let masked: Vec<_> = blocks.map(|rows| (future(rows.clone()), rows)).collect();
        for column in (0..width).step_by(size) {
            let [queries, keys, values] =
                [0, 1, 2].map(|part| projected.slice(part * width + column..part * width + column + size));
            let (queries, keys) = (queries.affine((size as f32).sqrt().recip(), 0.0), keys.transposed());
            for (mask, rows) in &masked {
                let scores = queries.pick_rows(rows.clone()).linear(&keys.slice(0..rows.end), None);
                let mixed = scores.add(mask).softmax().linear(&values.pick_rows(0..rows.end), None);
                for (row, mixed) in rows.clone().zip(mixed.each_row()) {
                    output[row * width + column..][..size].copy_from_slice(mixed);
                }
            }
        }
        Tensor::new(output, length, width)
    }
}

/// Added to scores, it hides from each of `rows` the tokens after it.
fn future(rows: std::ops::Range<usize>) -> Tensor {
    let values = rows.clone().flat_map(|row| (0..rows.end).map(move |key| if key > row { -1e9 } else { 0.0 }));
    Tensor::new(values.collect(), rows.len(), rows.end)
}

/// The tanh form that GPT-2 was trained with, written as a sigmoid.
fn gelu(input: &Tensor) -> Tensor {
    const SLOPE: f32 = 1.595_769;
    let gate = input.values().iter().map(|x| SLOPE * x * (1.0 + 0.044_715 * x * x));
    input.gated(&Tensor::new(gate.collect(), input.rows(), input.columns()), Activation::Sigmoid)
}
