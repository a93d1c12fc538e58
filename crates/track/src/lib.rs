//! Messages to dialogues, devices and subscribers.

pub mod access;
mod correlator;
mod event;
mod evidence;
mod identity;
mod keys;
mod name;
pub mod roaming;

pub use correlator::{Correlator, Shared};
pub use event::{Attempt, Event, Observer, Seen};
pub use evidence::{Address, Cite, Path, Spot, mix, short_text};
pub use identity::{IdentityKind, Pseudonyms, Shown, Subscriber, is_private};
pub use keys::{KeyFileError, Keyring};
pub use name::Name;
