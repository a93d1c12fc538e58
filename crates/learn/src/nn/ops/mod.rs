//! The fused operations, as methods of [`Tensor`](super::Tensor).

mod arithmetic;
mod attention;
mod loss;
mod lstm;
mod norm;
mod shape;
mod simplex;
mod trees;
mod window;

pub use arithmetic::Activation;
pub use attention::Heads;
pub use simplex::Sparsity;
pub use window::Window;
