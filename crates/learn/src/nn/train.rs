//! Adam, and the training loop that every network shares.

use super::math::simd;
use super::{Pass, Tensor, Weights};
use crate::Random;

const BETAS: (f32, f32) = (0.9, 0.999);

pub struct Adam {
    pub rate: f32,
    /// Decoupled weight decay, as in AdamW.
    pub decay: f32,
    steps: i32,
    moments: Vec<(Vec<f32>, Vec<f32>)>,
}

impl Adam {
    pub fn new(rate: f32) -> Self {
        Self { rate, decay: 0.0, steps: 0, moments: Vec::new() }
    }

    /// Takes one step down `loss` and returns its value. A loss that is not finite leaves the weights alone.
    pub fn step(&mut self, weights: &mut Weights, loss: impl FnOnce(&Pass) -> Tensor) -> f32 {
        let (loss, gradients) = weights.differentiate(loss);
        if !loss.is_finite() {
            return loss;
        }
        self.steps += 1;
        self.moments.resize(gradients.len(), Default::default());
        let rate = self.rate / (1.0 - BETAS.0.powi(self.steps));
        let correction = 1.0 / (1.0 - BETAS.1.powi(self.steps));
        let kept = 1.0 - self.rate * self.decay;
        for ((tensor, gradient), (means, squares)) in weights.tensors.iter_mut().zip(gradients).zip(&mut self.moments) {
            let Some(gradient) = gradient else { continue };
            let (values, gradient) = (tensor.values_mut(), gradient.values());
            means.resize(values.len(), 0.0);
            squares.resize(values.len(), 0.0);
            simd!(descend(values, gradient, means, squares, [rate, correction, kept]));
        }
        loss
    }
}

#[inline(always)]
fn descend(values: &mut [f32], gradient: &[f32], means: &mut [f32], squares: &mut [f32], factors: [f32; 3]) {
    let [rate, correction, kept] = factors;
    // The moments of an idle weight would otherwise decay into slow subnormal numbers.
    let flush = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
    let (gradient, means, squares) =
        (&gradient[..values.len()], &mut means[..values.len()], &mut squares[..values.len()]);
    for at in 0..values.len() {
        means[at] = flush(BETAS.0.mul_add(means[at], (1.0 - BETAS.0) * gradient[at]));
        squares[at] = flush(BETAS.1.mul_add(squares[at], (1.0 - BETAS.1) * gradient[at] * gradient[at]));
        values[at] = values[at] * kept - rate * means[at] / ((squares[at] * correction).sqrt() + 1e-8);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub epochs: usize,
    pub rate: f32,
    pub decay: f32,
    /// Epochs without a better validation loss after which training stops.
    pub patience: usize,
}

/// What a network is trained on.
pub trait Objective {
    /// One epoch's batches, as row numbers.
    fn batches(&self, random: &mut Random) -> Vec<Vec<usize>>;

    fn loss(&self, pass: &Pass, batch: &[usize], random: &mut Random) -> Tensor;

    /// The loss on rows kept out of the batches. Without one, every epoch is run and the last is kept.
    fn validation_loss(&self, _pass: &Pass) -> Option<f32> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    pub number: usize,
    pub of: usize,
    pub loss: f32,
    pub validation_loss: Option<f32>,
}

/// Trains until the validation loss stops falling, and leaves `weights` as they were when it was lowest.
pub fn fit(
    weights: &mut Weights,
    objective: &dyn Objective,
    schedule: Schedule,
    random: &mut Random,
    progress: &dyn Fn(Epoch),
) {
    /// A smaller fall in the loss does not earn more patience.
    const NEGLIGIBLE: f32 = 1e-3;
    let mut adam = Adam { decay: schedule.decay, ..Adam::new(schedule.rate) };
    let (mut best, mut lowest, mut last_gain) = (None, f32::INFINITY, 0);
    for number in 1..=schedule.epochs {
        let batches = objective.batches(random);
        let total: f32 =
            batches.iter().map(|batch| adam.step(weights, |pass| objective.loss(pass, batch, random))).sum();
        let validation_loss = objective.validation_loss(&Pass::inference(weights));
        progress(Epoch { number, of: schedule.epochs, loss: total / batches.len() as f32, validation_loss });
        let Some(loss) = validation_loss else { continue };
        if loss < lowest - NEGLIGIBLE {
            last_gain = number;
        }
        if loss < lowest {
            (best, lowest) = (Some(weights.tensors.clone()), loss);
        }
        if number - last_gain >= schedule.patience {
            break;
        }
    }
    if let Some(best) = best {
        weights.tensors = best;
    }
}
