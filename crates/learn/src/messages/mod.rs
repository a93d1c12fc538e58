//! Networks over the bits of messages: a predictor of bits from a context, and classifiers of whole matrices.

mod classifier;
mod predictor;

use rand::SeedableRng;
use rand::seq::SliceRandom;

pub use classifier::{MatrixClassifier, Reader};
pub use predictor::{BitExample, BitPredictor};

use crate::nn::{Objective, Pass, Schedule, Tensor, Weights, fit};
use crate::{Progress, Random};

/// One example in this many is kept out of training, to stop it early.
const HELD_OUT: usize = 8;
const MAX_VALIDATION: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Training {
    pub epochs: usize,
    pub batch: usize,
    /// The most batches in an epoch, which bounds the time on a large capture.
    pub batches: usize,
    pub rate: f32,
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { epochs: 100, batch: 64, batches: 30, rate: 0.005, seed: 0 }
    }
}

/// Examples by number, and the loss of any list of them.
struct Examples<Loss> {
    kept: Vec<usize>,
    held: Vec<usize>,
    training: Training,
    loss: Loss,
}

impl<Loss: Fn(&Pass, &[usize]) -> Tensor> Objective for Examples<Loss> {
    fn batches(&self, random: &mut Random) -> Vec<Vec<usize>> {
        // A small set is gone through several times, so that an epoch is always worth judging.
        let rounds = (self.training.batch * self.training.batches / self.kept.len()).clamp(1, 8);
        let mut batches = shuffled_batches(self.kept.repeat(rounds), self.training.batch, random);
        batches.truncate(self.training.batches);
        batches
    }

    fn loss(&self, pass: &Pass, batch: &[usize], _random: &mut Random) -> Tensor {
        (self.loss)(pass, batch)
    }

    fn validation_loss(&self, pass: &Pass) -> Option<f32> {
        (!self.held.is_empty()).then(|| (self.loss)(pass, &self.held).values()[0])
    }
}

impl Training {
    fn run(self, weights: &mut Weights, count: usize, loss: impl Fn(&Pass, &[usize]) -> Tensor, progress: Progress) {
        let mut random = Random::seed_from_u64(self.seed);
        let Some(mut kept) = shuffled_batches(0..count, count.max(1), &mut random).pop() else { return };
        let held = kept.split_off(count - (count / HELD_OUT).min(MAX_VALIDATION));
        let schedule = Schedule { epochs: self.epochs, rate: self.rate, decay: 0.0, patience: 10 };
        fit(weights, &Examples { kept, held, training: self, loss }, schedule, &mut random, progress);
    }
}

/// All of `rows` in random order, in batches of at most `size` that differ little in length.
fn shuffled_batches(rows: impl IntoIterator<Item = usize>, size: usize, random: &mut Random) -> Vec<Vec<usize>> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.shuffle(random);
    let count = rows.len().div_ceil(size);
    (0..count).map(|batch| rows[batch * rows.len() / count..(batch + 1) * rows.len() / count].to_vec()).collect()
}
