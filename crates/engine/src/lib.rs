//! Runs the three stages, from frames to findings. It opens no socket and reads no clock.
//!
//! [`Frames`] turns frames into messages, a [`Tap`] correlates and inspects those, and a
//! [`Shard`](cellwitness_detect::Shard) follows subscribers and peers. [`Analysis`] is a tap with one shard.

mod analysis;
mod frames;
mod pipeline;
mod summary;
mod tap;

pub use analysis::{Analysis, Outlet, Setup};
pub use frames::Frames;
pub use pipeline::Batch;
pub use summary::{NotEvaluated, Summary};
pub use tap::{Tap, TapState};
