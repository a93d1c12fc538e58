//! Events to findings: checks, the field baseline, and the places where learned detectors plug in.

pub mod baseline;
pub mod categories;
pub mod checks;
mod draft;
mod examiner;
pub mod features;
mod finding;
mod geography;
mod inspector;
mod item;
mod ledger;
mod networks;
mod notes;
mod peers;
mod profile;
mod rules;
mod shard;
mod suspects;
mod timeline;
mod watcher;

pub use draft::Draft;
pub use examiner::{Examiner, ExaminerState, Occasion};
pub use finding::{Blame, Driver, Finding, Learned, MOST_EVIDENCE, Origin, Outcome, Severity, Stop};
pub use inspector::Inspector;
pub use item::Item;
pub use networks::Networks;
pub use notes::Notes;
pub use profile::{Profile, ProfileError};
pub use rules::{Rules, RulesError};
pub use shard::{Context, Shard, UpdateJudge};
pub use watcher::{Traffic, Watcher};
