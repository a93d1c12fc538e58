//! The field baseline: what each field of each kind of message is expected to hold, and the XOR with what it holds.

mod evidence;
mod inference;
mod judge;
mod layout;
mod learner;
mod model;

pub use judge::{CHECK, Judge, Memory};
pub use layout::{Layout, Shapes, Slot, drifts};
pub use learner::Learner;
pub use model::{Baseline, Census};
