//! Tables to models, scores and explanations.

pub mod nn;

/// The generator behind every seed. Its stream is the same on every platform.
pub type Random = rand_chacha::ChaCha8Rng;
