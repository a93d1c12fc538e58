//! Results to text, JSON lines, EVE, HTML and evidence captures.

pub mod message;
mod words;

pub use words::{printable, timestamp};
