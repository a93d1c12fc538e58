//! The detectors by name, and each one's settings.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

macro_rules! kinds {
    ($($kind:ident $name:literal $($shared:ident)? $defaults:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// Later entries replace earlier ones.
            fn defaults(self) -> &'static [&'static str] {
                match self {
                    $(Self::$kind => &[$($shared,)? $defaults],)*
                }
            }
        }
    };
}

const TRAINING: &str = "epochs=200 batch=100 batches=20 rate=0.001 decay=0 patience=10";
const FLOW_TRAINING: &str = "epochs=100 batch=128 batches=20 rate=0.001 decay=0 patience=5 filters=32 units=32";

kinds! {
    Auto "auto" "trees=300 leaf-share=0.02",
    BoostedTrees "boosted-trees" "trees=200 depth=4 rate=0.1 feature-share=0.5 penalty=5",
    AutoInt "autoint" TRAINING "embedding=16 width=32 heads=2 blocks=3 dropout=0.1",
    CategoryEmbedding "category-embedding" TRAINING "layers=32-64-16 dropout=0.1",
    SlCnn "sl-cnn" TRAINING "rate=0.0001 filters=31 layers=62-62-62",
    FtTransformer "ft-transformer" TRAINING "embedding=16 heads=8 blocks=6 expansion=4 dropout=0.1",
    Gate "gate" TRAINING "stages=3 trees=10 depth=4",
    Node "node" TRAINING "blocks=3 trees=10 depth=6 extra-outputs=3 dropout=0.1",
    TabNet "tabnet" TRAINING "rate=0.02 width=8 steps=3 gamma=1.3 shared=2 own=2 virtual-batch=32 sparsity=0.001",
    TabTransformer "tab-transformer" TRAINING "embedding=32 heads=8 blocks=6 expansion=4 dropout=0.1 layers=64-32-16",
    Dae "dae" TRAINING "layers=128-64-32 noise=0.7 mask-weight=2 head=512-256-512-64",
    DeepSad "deep-sad" TRAINING "layers=100-50 code=128 eta=1",
    DevNet "devnet" TRAINING "layers=20 margin=5 draws=5000",
    PReNet "prenet" TRAINING "layers=100-50 code=128 partners=30",
    SslCnn "ssl-cnn" TRAINING "rate=0.0001 filters=31 layers=62-62-62",
    Evolving "evolving" FLOW_TRAINING "rate=0.003 group=12 width=64 heads=4 hidden=256 dropout=0.1 layers=48-16 penalty=3 memory=4000 novelty=0",
    EvolvingPaper "evolving-paper" FLOW_TRAINING "width=64 heads=4 hidden=256 dropout=0.1 layers=48-16 penalty=3",
    CnnBiLstm "cnn-bilstm" FLOW_TRAINING "",
    Hatt "hatt" "grace=50 delta=0.0000001 tie=0.05",
}

impl Kind {
    /// `auto`, `boosted-trees` and the SS7 paper's thirteen.
    pub const STUDY: &[Self] = Self::ALL.split_at(15).0;
    /// The detectors that the explainable-detection paper sets against unseen attacks.
    pub const FOR_FLOWS: &[Self] = Self::ALL.split_at(15).1;

    pub fn uses_unlabelled_rows(self) -> bool {
        matches!(self, Self::Auto | Self::Dae | Self::DeepSad | Self::DevNet | Self::PReNet | Self::SslCnn)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::Setting(format!("there is no detector {name:?}")))
    }
}

/// A detector's settings: each a number, or for layer widths a list such as `32-64-16`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(BTreeMap<String, Vec<f64>>);

impl Settings {
    /// The defaults, with `changes` of the form `name=value` applied.
    pub fn new(kind: Kind, changes: &[String]) -> Result<Self> {
        let defaults = kind.defaults().iter().flat_map(|list| list.split_whitespace());
        Self(defaults.map(parse).collect::<Result<_>>()?).changed(kind, changes)
    }

    pub(crate) fn changed(&self, kind: Kind, changes: &[String]) -> Result<Self> {
        let mut settings = self.clone();
        for change in changes {
            let (name, value) = parse(change)?;
            if !settings.has(&name) {
                return Err(Error::Setting(format!("{kind} has no setting {name:?}; it has {settings}")));
            }
            settings.0.insert(name, value);
        }
        settings.check(kind).map(|()| settings)
    }

    pub(crate) fn check(&self, kind: Kind) -> Result<()> {
        for default in kind.defaults().iter().flat_map(|list| list.split_whitespace()) {
            let (name, _) = parse(default)?;
            let (low, high, whole) = match &*name {
                "dropout" | "noise" | "leaf-share" | "decay" | "sparsity" | "tie" => (0.0, 0.99, false),
                "rate" | "delta" | "feature-share" => (1e-12, 1.0, false),
                "novelty" | "gamma" | "margin" | "eta" | "penalty" | "mask-weight" => (0.0, 1e3, false),
                "extra-outputs" | "own" => (0.0, 16.0, true),
                "depth" => (1.0, 8.0, true),
                "blocks" | "stages" | "steps" | "shared" | "heads" | "expansion" => (1.0, 16.0, true),
                "trees" if matches!(kind, Kind::Gate) => (1.0, 32.0, true),
                "embedding" | "filters" | "units" | "width" => (1.0, 256.0, true),
                "epochs" | "batches" | "patience" | "draws" | "memory" | "grace" => (1.0, 1e5, true),
                _ => (1.0, 2048.0, true),
            };
            let longest = if ["layers", "head"].contains(&&*name) { 16 } else { 1 };
            let values = self.0.get(&name).map_or(&[][..], Vec::as_slice);
            let fits = |value: &f64| (low..=high).contains(value) && (!whole || value.fract() == 0.0);
            if !(1..=longest).contains(&values.len()) || !values.iter().all(fits) {
                let what = if longest > 1 {
                    "widths"
                } else if whole {
                    "a whole number"
                } else {
                    "a number"
                };
                return Err(Error::Setting(format!("the setting {name} takes {what} from {low} to {high}")));
            }
        }
        if self.has("heads") && self.has("width") && !self.count("width").is_multiple_of(self.count("heads")) {
            return Err(Error::Setting("the setting heads must divide width".into()));
        }
        Ok(())
    }

    pub(crate) fn is_changed_by(&self, change: &str) -> bool {
        parse(change).is_ok_and(|(name, _)| self.has(&name))
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn number(&self, name: &str) -> f32 {
        self.0[name][0] as f32
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        self.0[name][0] as usize
    }

    /// The widths in a list, between `first` and those in `last`.
    pub(crate) fn widths(&self, first: usize, name: &str, last: &[usize]) -> Vec<usize> {
        let listed = self.0[name].iter().map(|&width| width as usize);
        [first].into_iter().chain(listed).chain(last.iter().copied()).collect()
    }
}

fn parse(setting: &str) -> Result<(String, Vec<f64>)> {
    let read = |(name, value): (&str, &str)| {
        let list = || value.split(['-', ',']).map(|part| part.trim().parse()).collect();
        Some((
            name.trim().to_lowercase().replace('_', "-"),
            value.trim().parse().map(|only| vec![only]).or_else(|_| list()).ok()?,
        ))
    };
    setting.split_once('=').and_then(read).ok_or_else(|| Error::Setting(format!("{setting:?} is not NAME=NUMBER")))
}

impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let joined = |values: &Vec<f64>| values.iter().map(f64::to_string).collect::<Vec<_>>().join("-");
        let entries: Vec<_> = self.0.iter().map(|(name, values)| format!("{name}={}", joined(values))).collect();
        formatter.write_str(&entries.join(" "))
    }
}
