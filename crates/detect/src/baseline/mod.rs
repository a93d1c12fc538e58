//! The field baseline: what each field of each kind of message is expected to hold, and the XOR with what it holds.

mod deviation;
mod evidence;
mod inference;
mod judge;
mod layout;
mod learner;
mod memory;
mod model;
mod plan;

pub use judge::{CHECK, Judge};
pub use layout::{Layout, Shapes, Slot, drifts};
pub use learner::Learner;
pub use memory::Memory;
pub use model::{Baseline, Census};

/// Its name in a model file.
pub const SECTION: &str = "baseline";
