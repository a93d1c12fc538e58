//! Small neural networks on burn's graph, with a fused forward and backward pass for each layer.
//!
//! Every [`Tensor`] is a matrix. A batch of sequences has one row for each position, sequence after sequence.
//! Layers hold only [`Parameter`] handles, so a network is rebuilt by its constructor and then given saved weights.
//!
//! ```
//! use cellwitness_learn::nn::{Activation, Adam, Mlp, Pass, Tensor, Weights};
//!
//! let mut weights = Weights::new(7);
//! let network = Mlp::new(&mut weights, &[2, 16, 2], Activation::Gelu);
//! let input = Tensor::new(vec![0., 0., 0., 1., 1., 0., 1., 1.], 4, 2);
//! let mut adam = Adam::new(0.05);
//! for _ in 0..200 {
//!     adam.step(&mut weights, |pass| network.forward(pass, &input).cross_entropy(&[0, 1, 1, 0]));
//! }
//! let output = network.forward(&Pass::inference(&weights), &input).softmax();
//! assert!(output.row(0)[0] > 0.9 && output.row(1)[1] > 0.9);
//! ```

mod layers;
pub(crate) mod math;
pub(crate) mod matmul;
mod ops;
mod tensor;
#[cfg(test)]
mod tests;
mod train;
mod weights;

pub(crate) use layers::{Attention, BatchNorm, Conv1d};
pub use layers::{Embedding, LayerNorm, Linear, Lstm, Mlp};
pub use ops::{Activation, Heads};
pub(crate) use ops::{Sparsity, Window};
pub use tensor::Tensor;
pub use train::{Adam, Epoch};
pub(crate) use train::{Objective, Schedule, fit};
pub use weights::{Init, Mismatch, Noise, Parameter, Pass, SavedWeights, Weights};
