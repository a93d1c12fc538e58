//! A predictor of a message's bits from its context.

use serde::{Deserialize, Serialize};

use super::Training;
use crate::Progress;
use crate::nn::{Activation, Mismatch, Mlp, Pass, SavedWeights, Tensor, Weights};

/// The explainable-detection paper's first network: a sigmoid perceptron from a context to the bits expected.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct BitPredictor {
    widths: [usize; 3],
    layers: Mlp,
    weights: Weights,
}

/// A context, and each bit that followed it, or none where the message lacked it.
#[derive(Clone, Debug)]
pub struct BitExample {
    pub context: Vec<f32>,
    pub bits: Vec<Option<bool>>,
}

impl BitPredictor {
    /// An untrained predictor with one hidden layer. No size may be 0.
    pub fn new(context: usize, hidden: usize, bits: usize, seed: u64) -> Self {
        Self::with_weights([context, hidden, bits], Weights::new(seed))
    }

    fn with_weights(widths: [usize; 3], mut weights: Weights) -> Self {
        Self { widths, layers: Mlp::new(&mut weights, &widths, Activation::Sigmoid), weights }
    }

    /// The lengths of a context and of a prediction.
    pub fn sizes(&self) -> (usize, usize) {
        (self.widths[0], self.widths[2])
    }

    /// Every example must have the [`sizes`](Self::sizes).
    pub fn train(&mut self, examples: &[BitExample], training: Training, progress: Progress) {
        let loss = |pass: &Pass, batch: &[usize]| {
            let contexts = Tensor::from_rows(batch.iter().map(|&at| &examples[at].context[..]), self.widths[0]);
            let bits = batch.iter().flat_map(|&at| &examples[at].bits);
            let (targets, mask): (Vec<_>, Vec<_>) =
                bits.map(|&bit| (f32::from(bit == Some(true)), f32::from(bit.is_some()))).unzip();
            // Summed over bits, so that early stopping still notices one hard bit among many easy ones.
            let mean = self.layers.forward(pass, &contexts).binary_cross_entropy(&targets, Some(&mask));
            mean.affine(self.widths[2] as f32, 0.0)
        };
        training.run(&mut self.weights, examples.len(), loss, progress);
    }

    /// The probability that each bit is 1.
    pub fn predict(&self, context: &[f32]) -> Vec<f32> {
        let logits =
            self.layers.forward(&Pass::inference(&self.weights), &Tensor::from_rows([context], self.widths[0]));
        logits.activate(Activation::Sigmoid).values().to_vec()
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    shape: [usize; 3],
    weights: SavedWeights,
}

impl From<BitPredictor> for Saved {
    fn from(predictor: BitPredictor) -> Self {
        Self { shape: predictor.widths, weights: predictor.weights.save() }
    }
}

impl TryFrom<Saved> for BitPredictor {
    type Error = Mismatch;

    fn try_from(Saved { shape, weights }: Saved) -> Result<Self, Mismatch> {
        if shape.contains(&0) {
            return Err(Mismatch);
        }
        let mut predictor = Self::with_weights(shape, Weights::at_most(weights.count(), 0));
        predictor.weights.load(&weights).map(|()| predictor)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::Random;

    #[test]
    fn the_predictor_is_sure_of_what_follows_from_the_context_and_of_nothing_else() {
        let mut random = Random::seed_from_u64(1);
        let mut example = |_| {
            let [a, b, noise]: [bool; 3] = random.random();
            BitExample { context: vec![a.into(), b.into()], bits: vec![Some(a ^ b), Some(noise), a.then_some(true)] }
        };
        let mut predictor = BitPredictor::new(2, 32, 3, 0);
        predictor.train(&(0..2000).map(&mut example).collect::<Vec<_>>(), Training::default(), &|_| ());
        let predictor = BitPredictor::try_from(Saved::from(predictor)).unwrap();
        let (differing, equal) = (predictor.predict(&[1.0, 0.0]), predictor.predict(&[1.0, 1.0]));
        assert!(differing[0] > 0.98 && equal[0] < 0.02 && equal[2] > 0.98, "{differing:?} {equal:?}");
        assert!((0.3..0.7).contains(&equal[1]));
    }

    #[test]
    fn saved_sizes_that_the_weights_do_not_fill_are_refused() {
        for shape in [[2, 0, 3], [2, 5, 3], [1 << 30, 1 << 30, 3], [usize::MAX; 3]] {
            let weights = BitPredictor::new(2, 4, 3, 0).weights.save();
            assert!(BitPredictor::try_from(Saved { shape, weights }).is_err(), "{shape:?}");
        }
    }
}
