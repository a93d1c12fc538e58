//! Mobile network signalling, from bytes to fields with their bit ranges and back.

mod field;
mod message;
pub mod protocols;

pub use field::{Field, Format, Key, Privacy, Spec};
pub use message::{Message, Node, Place, Span};
