//! The detectors by name, with each one's defaults and the widest table that it takes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Layout, Result};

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

            /// Each `name=value`. Later entries replace earlier ones.
            pub(crate) fn defaults(self) -> impl Iterator<Item = &'static str> {
                let lists: &[&str] = match self {
                    $(Self::$kind => &[$($shared,)? $defaults],)*
                };
                lists.iter().flat_map(|list| list.split_whitespace())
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

    /// Some detectors grow with the square of a table's width, or faster, and would exhaust time or memory.
    pub(crate) fn check_width(self, layout: &Layout) -> Result<()> {
        let (width, limit, what) = match self {
            Self::AutoInt | Self::FtTransformer | Self::Gate => (layout.features(), 400, "features"),
            Self::TabTransformer => (layout.categories.len(), 400, "categorical features"),
            _ if Self::FOR_FLOWS.contains(&self) => (layout.one_hot_width(), 1000, "inputs, counting each category"),
            _ => return Ok(()),
        };
        if width > limit {
            return Err(Error::TooLarge(format!("{self} takes at most {limit} {what}, not {width}; use --select")));
        }
        Ok(())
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
