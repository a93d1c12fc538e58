//! Simulated mobile networks, written to capture files with their truth. Nothing is ever sent.
//!
//! ```
//! use cellwitness_sim::{Kind, Scenario, simulate};
//!
//! let folder = tempfile::tempdir()?;
//! let scenario = Scenario { subscribers: 30, seed: 7, ..Scenario::new(Kind::Registration) };
//! let run = simulate(&scenario, folder.path())?;
//! assert!(run.frames > 0 && run.attacks.iter().any(|attack| attack.kind == "null-integrity"));
//! # Ok::<(), cellwitness_sim::Error>(())
//! ```

mod limits;
mod link;
mod profile;
mod registration;
mod roaming;
mod scenario;
mod stage;
mod tap;
mod truth;
mod user_plane;

use std::io::{self, Write};
use std::path::Path;

use cellwitness_store::{Access, AtomicFile};
pub use link::Link;
pub use scenario::{Ciphering, Flood, Integrity, Kind, Scenario, Transport};
use stage::Stage;
pub use truth::{Attack, FloodTruth, Outcome};

pub const TRAFFIC: &str = "traffic.pcapng";
pub const TRUTH: &str = "truth.jsonl";
pub const PROFILE: &str = "profile.toml";
pub const KEYS: &str = "keys.csv";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Scenario(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What was written.
pub struct Run {
    pub frames: u64,
    pub attacks: Vec<Attack>,
    /// Attacks that were planned but found no fitting victim in time.
    pub unstaged: usize,
}

/// Writes [`TRAFFIC`], [`TRUTH`], [`PROFILE`] and [`KEYS`] into `folder`, which is made if need be.
pub fn simulate(scenario: &Scenario, folder: &Path) -> Result<Run, Error> {
    scenario.validate().map_err(Error::Scenario)?;
    let unmade = |error: io::Error| io::Error::new(error.kind(), format!("cannot make {}: {error}", folder.display()));
    std::fs::create_dir_all(folder).map_err(unmade)?;

    // No file is replaced until all four are written, since they belong together.
    let create = |name, access| AtomicFile::create(&folder.join(name), access);
    let (mut traffic, mut truth) = (create(TRAFFIC, Access::Shared)?, create(TRUTH, Access::Shared)?);
    let (mut home, mut keys) = (create(PROFILE, Access::Shared)?, create(KEYS, Access::OwnerOnly)?);
    let stage = Stage::new(scenario, &mut traffic)?;
    let (run, profile) = match scenario.kind {
        Kind::Roaming | Kind::RoamingStudy => (roaming::play(scenario, stage)?, roaming::profile(scenario.kind)),
        Kind::Registration => (registration::play(scenario, stage)?, profile::home_only()),
        Kind::UpfFlood => (user_plane::play(scenario, stage)?, profile::home_only()),
    };
    for attack in &run.attacks {
        serde_json::to_writer(&mut truth, attack).map_err(io::Error::from)?;
        writeln!(truth)?;
    }
    home.write_all(profile.as_bytes())?;
    profile::write_keys(&mut keys, scenario.subscribers)?;
    let mut files = [traffic, truth, home, keys];
    files.iter_mut().try_for_each(AtomicFile::flush)?;
    files.into_iter().try_for_each(AtomicFile::commit)?;
    Ok(run)
}
