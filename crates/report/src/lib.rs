//! Results to text, JSON lines, EVE, HTML and evidence captures.

pub mod catalogue;
pub mod eve;
mod evidence;
mod findings;
pub mod html;
pub mod json;
pub mod message;
pub mod text;
mod words;

pub use evidence::Evidence;
pub use findings::{Findings, Sources};
pub use html::page;
pub use words::{printable, timestamp};
