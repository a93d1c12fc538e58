//! A network's parameters, their saved form, and one pass over them.

use std::cell::{Cell, RefCell};

use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use super::Tensor;
use super::math::simd;
use crate::Random;

/// A handle to one matrix of a [`Weights`].
#[derive(Clone, Copy, Debug)]
pub struct Parameter(usize);

#[derive(Clone, Copy)]
pub enum Init {
    Constant(f32),
    /// Even between two bounds.
    Uniform(f32, f32),
    /// Even about zero, with this standard deviation.
    Deviation(f32),
}

#[derive(Clone, Debug)]
pub struct Weights {
    pub(super) tensors: Vec<Tensor>,
    pub(super) trainable: Vec<bool>,
    /// Draws the first values, and then the seed of each training pass.
    random: Random,
    /// How many more values may be added; none once a parameter did not fit.
    room: Option<usize>,
}

/// The values of every parameter, in the order in which the network made them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedWeights(pub Vec<Vec<f32>>);

impl SavedWeights {
    /// The number of values in all.
    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the saved weights do not fit the network")]
pub struct Mismatch;

impl Weights {
    pub fn new(seed: u64) -> Self {
        Self::at_most(usize::MAX, seed)
    }

    /// Parameters beyond `values` in all are left empty, so that sizes from a file or a user cannot exhaust memory.
    pub fn at_most(values: usize, seed: u64) -> Self {
        Self { tensors: Vec::new(), trainable: Vec::new(), random: Random::seed_from_u64(seed), room: Some(values) }
    }

    /// Whether every parameter fitted. If not, the network cannot be run.
    pub fn is_whole(&self) -> bool {
        self.room.is_some()
    }

    pub fn add(&mut self, rows: usize, columns: usize, init: Init) -> Parameter {
        self.room = self.room.and_then(|room| room.checked_sub(rows.checked_mul(columns)?));
        let (rows, columns) = if self.is_whole() { (rows, columns) } else { (0, 1) };
        let (low, high) = match init {
            Init::Constant(value) => (value, value),
            Init::Uniform(low, high) => (low, high),
            Init::Deviation(deviation) => (-deviation * 3_f32.sqrt(), deviation * 3_f32.sqrt()),
        };
        let values = (0..rows * columns).map(|_| low + (high - low) * self.random.random::<f32>()).collect();
        self.tensors.push(Tensor::new(values, rows, columns));
        self.trainable.push(true);
        Parameter(self.tensors.len() - 1)
    }

    /// A row that is saved with the weights but has no gradient, such as a running mean.
    pub fn add_buffer(&mut self, columns: usize, value: f32) -> Parameter {
        let buffer = self.add(1, columns, Init::Constant(value));
        self.trainable[buffer.0] = false;
        buffer
    }

    pub fn values_mut(&mut self, parameter: Parameter) -> &mut [f32] {
        self.tensors[parameter.0].values_mut()
    }

    pub fn save(&self) -> SavedWeights {
        SavedWeights(self.tensors.iter().map(|tensor| tensor.values().to_vec()).collect())
    }

    pub fn load(&mut self, saved: &SavedWeights) -> Result<(), Mismatch> {
        let sizes = self.tensors.iter().map(|tensor| tensor.values().len());
        let is_finite = saved.0.iter().flatten().all(|value| value.is_finite());
        if !(self.is_whole() && is_finite && sizes.eq(saved.0.iter().map(Vec::len))) {
            return Err(Mismatch);
        }
        for (tensor, values) in self.tensors.iter_mut().zip(&saved.0) {
            tensor.values_mut().copy_from_slice(values);
        }
        Ok(())
    }

    /// Runs `loss` in training mode. Returns its value and each parameter's gradient.
    pub(super) fn differentiate(&mut self, loss: impl FnOnce(&Pass) -> Tensor) -> (f32, Vec<Option<Tensor>>) {
        let leaf = |(tensor, &trainable): (&Tensor, &bool)| if trainable { tensor.tracked() } else { tensor.clone() };
        let leaves: Vec<_> = self.tensors.iter().zip(&self.trainable).map(leaf).collect();
        let pass = Pass { tensors: &leaves, seed: Some(Cell::new(self.random.random())), changes: RefCell::default() };
        let loss = loss(&pass);
        for (buffer, values) in pass.changes.take() {
            self.tensors[buffer.0] = self.tensors[buffer.0].with_values(values);
        }
        (loss.values()[0], loss.gradients(&leaves))
    }
}

/// One run of a network: in training, with gradients and dropout, or in inference, with neither.
pub struct Pass<'a> {
    tensors: &'a [Tensor],
    seed: Option<Cell<u32>>,
    changes: RefCell<Vec<(Parameter, Vec<f32>)>>,
}

impl<'a> Pass<'a> {
    pub fn inference(weights: &'a Weights) -> Self {
        Self { tensors: &weights.tensors, seed: None, changes: RefCell::default() }
    }

    pub fn get(&self, parameter: Parameter) -> &'a Tensor {
        &self.tensors[parameter.0]
    }

    pub fn is_training(&self) -> bool {
        self.seed.is_some()
    }

    /// A fresh dropout mask, or none in inference.
    pub fn noise(&self, rate: f32) -> Option<Noise> {
        let seed = self.seed.as_ref().filter(|_| rate > 0.0)?;
        seed.set(scramble(seed.get().wrapping_add(0x9e37_79b9)));
        Some(Noise { seed: seed.get(), rate })
    }

    pub fn dropout(&self, input: &Tensor, rate: f32) -> Tensor {
        self.noise(rate).map_or_else(|| input.clone(), |noise| input.dropout(noise))
    }

    /// Gives a buffer new values once the pass is over.
    pub(super) fn change(&self, buffer: Parameter, values: Vec<f32>) {
        self.changes.borrow_mut().push((buffer, values));
    }
}

/// A dropout mask as a function of position, so that the backward pass draws it again rather than store it.
#[derive(Clone, Copy)]
pub struct Noise {
    seed: u32,
    rate: f32,
}

impl Noise {
    /// Drops and rescales `values`, which begin at position `start` of the mask.
    pub(crate) fn apply(self, values: &mut [f32], start: usize) {
        simd!(mask(values, self.seed.wrapping_add(start as u32), self.rate));
    }
}

#[inline(always)]
fn mask(values: &mut [f32], mut position: u32, rate: f32) {
    let (cut, scale) = ((f64::from(rate) * f64::from(u32::MAX)) as u32, 1.0 / (1.0 - rate));
    for value in values {
        *value *= if scramble(position) < cut { 0.0 } else { scale };
        position = position.wrapping_add(1);
    }
}

#[inline(always)]
fn scramble(mut bits: u32) -> u32 {
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x7feb_352d);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
    bits ^ (bits >> 16)
}
