//! Mobile network signalling, from bytes to fields with their bit ranges and back.

mod backlog;
pub mod capture;
mod field;
mod message;
pub mod protocols;
mod table;
mod tally;
pub mod transport;

pub use backlog::Backlog;
pub use field::{Field, Format, Key, Privacy, Spec};
pub use message::{Message, Node, Place, Span};
pub use table::Table;
pub use tally::Tally;

/// Times are nanoseconds since 1970, as the capture gives them.
pub const SECOND: u64 = 1_000_000_000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;
