//! Events to findings: checks, the field baseline, and the places where learned detectors plug in.

pub mod baseline;
pub mod categories;
pub mod checks;
mod draft;
pub mod features;
mod finding;
mod geography;
mod inspector;
mod ledger;
mod networks;
mod peers;
mod profile;
mod rules;
mod shard;
mod timeline;

pub use draft::Draft;
pub use finding::{Blame, Driver, Finding, Learned, MOST_EVIDENCE, Origin, Outcome, Severity, Stop};
pub use inspector::{Inspector, InspectorState, Item, Traffic, Watcher};
pub use networks::Networks;
pub use profile::{Profile, ProfileError};
pub use rules::{Rules, RulesError};
pub use shard::{Context, Shard, UpdateJudge};
