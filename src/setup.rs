//! The options that say how to analyse, and the loading of what they name.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use cellwitness_detect::baseline::{self, Baseline};
use cellwitness_detect::checks::Needs;
use cellwitness_detect::{Context, Networks, Profile, Rules};
use cellwitness_engine::Setup;
use cellwitness_store::{Archive, Kind};
use cellwitness_track::Keyring;

use crate::{files, secret};

#[derive(clap::Args, Clone, Default)]
pub struct Keys {
    /// Lab subscribers' keys (CSV: imsi, k, opc or op), to decipher NAS and verify its MACs
    #[arg(long, value_name = "FILE")]
    pub keys: Option<PathBuf>,
}

impl Keys {
    pub fn load(&self) -> Result<Option<Arc<Keyring>>> {
        self.keys.as_ref().map(|path| files::parse(path, "key file", Keyring::parse).map(Arc::new)).transpose()
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Which addresses are the home network's, a partner's or a hub's (TOML)
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// A model from `learn`, `train` or `evolve`; may be given several times
    #[arg(long = "model", value_name = "FILE")]
    pub models: Vec<PathBuf>,
    #[command(flatten)]
    pub keys: Keys,
    /// Protection rules from `spec graph --format rules`
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Show subscribers' identities, not their pseudonyms
    #[arg(long)]
    pub reveal: bool,
}

impl Options {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.profile.iter().chain(&self.models).chain(&self.keys.keys).chain(&self.rules)
    }

    pub fn load(&self) -> Result<Setup> {
        let profile = self.profile.as_ref().map(|path| files::parse(path, "profile", Profile::parse)).transpose()?;
        let rules =
            self.rules.as_ref().map(|path| files::parse(path, "rules", Rules::parse).map(Arc::new)).transpose()?;
        let (keyring, networks) = (self.keys.load()?, Arc::new(Networks::new(profile.as_ref())));
        let given =
            [(profile.is_some(), Needs::Profile), (keyring.is_some(), Needs::Keys), (rules.is_some(), Needs::Rules)];
        let mut setup = Setup {
            context: Context { pseudonyms: secret::pseudonyms(self.reveal)?, networks, update_judges: Vec::new() },
            keyring,
            rules,
            baselines: Vec::new(),
            watchers: Vec::new(),
            provides: given.into_iter().filter_map(|(is_given, needs)| is_given.then_some(needs)).collect(),
        };
        for path in &self.models {
            let (archive, before) = (Archive::open(path, Kind::Model)?, setup.provides.len());
            if let Some(baseline) = archive.get::<Baseline>(baseline::SECTION)? {
                if let Some(fingerprint) = baseline.key_fingerprint {
                    secret::ensure_same_key(fingerprint, &setup.context.pseudonyms, path, "run `learn` again")?;
                }
                setup.baselines.push(baseline.into());
                setup.provides.push(Needs::Model);
            }
            cellwitness_learned::load(&archive, &mut setup)
                .with_context(|| format!("cannot use {}", path.display()))?;
            ensure!(
                setup.provides.len() > before,
                "{} holds nothing that applies to captures; use it with `score`",
                path.display()
            );
        }
        Ok(setup)
    }
}
