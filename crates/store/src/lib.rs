//! Atomic files, and the versioned container of models and checkpoints.

mod archive;
mod atomic;

pub use archive::{Archive, Error, Kind};
pub use atomic::{Access, AtomicFile, write_atomically};
