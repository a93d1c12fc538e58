//! A trained detector: its columns, its classes, and whichever model scores the rows.

mod classes;
mod explain;
mod rows;
mod scorer;
mod train;

use cellwitness_store::Archive;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use classes::Class;
pub use explain::{Contribution, Explanation};
pub(crate) use rows::Binding;
pub use rows::RowScorer;
use scorer::Binary;
pub(crate) use scorer::{Judgement, Scorer};
pub(crate) use train::{Calibrated, Trainer, check};
pub use train::{Options, Progress};

use crate::encoding::Encoder;
use crate::labels::NORMAL;
use crate::shap::Background;
use crate::{Definitions, Error, Kind, Result, Settings, Table};

/// The class of a row that is not normal and fits no other class.
pub const UNKNOWN: &str = "unknown";
const SECTION: &str = "detector";
const BACKGROUND_CENTRES: usize = 8;

/// It is `Send` and `Sync`, and is checked for consistency whenever it is deserialised.
#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Detector {
    pub(crate) kind: Kind,
    pub(crate) settings: Settings,
    pub(crate) seed: u64,
    pub(crate) encoder: Encoder,
    /// Normal, then the classes of the training table, then those that evolved.
    pub(crate) classes: Vec<Class>,
    pub(crate) threshold: f32,
    pub(crate) calibration: String,
    pub(crate) definitions: Option<Definitions>,
    /// Centres of the normal rows, against which rows are explained.
    pub(crate) background: Background,
    /// The median normal row.
    pub(crate) typical: Vec<f32>,
    pub(crate) scorer: Scorer,
    /// What training left out or assumed, for the user.
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Verdict<'a> {
    pub score: f32,
    pub class: &'a str,
    /// Whether the score is above the threshold, and so the class is not the normal one.
    pub flagged: bool,
}

impl Serialize for Detector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Detector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Some(Self::deserialize(deserializer)?)
            .filter(Self::is_sound)
            .ok_or_else(|| serde::de::Error::custom(Error::Inconsistent))
    }
}

impl Detector {
    /// The detector in a model file, if it has one. [`columns`](Self::columns) then says what it needs.
    pub fn load(archive: &Archive) -> Result<Option<Self>> {
        Ok(archive.get(SECTION)?)
    }

    /// Each test may rely on those before it.
    fn is_sound(&self) -> bool {
        let (layout, Background { rows, weights }) = (self.encoder.layout(), &self.background);
        self.encoder.is_sound()
            && self.settings.check(self.kind).is_ok()
            && self.kind.check_width(&layout).is_ok()
            && self.threshold.is_finite()
            && self.scorer.is_sound(self.kind, &layout, self.classes.len())
            && (1..=BACKGROUND_CENTRES).contains(&weights.len())
            && rows.rows() == weights.len()
            && rows.each_row().chain([&self.typical[..]]).all(|row| layout.admits(row))
            && weights.iter().all(|weight| (f32::MIN_POSITIVE..=1.0).contains(weight))
            && self.scorer.scores(&layout, rows).iter().all(|score| score.is_finite())
    }

    /// Puts the detector in `archive`, whose other sections stay.
    pub fn store(&self, archive: &mut Archive) -> std::io::Result<()> {
        archive.put(SECTION, self)
    }

    /// One verdict for each row. Columns are matched by name, and extra ones are ignored.
    pub fn score(&self, table: &Table) -> Result<Vec<Verdict<'_>>> {
        let judgements = self.scorer.judge(&self.encoder.layout(), &self.encoder.encode(table)?, self.threshold);
        Ok(judgements.into_iter().map(|judgement| self.verdict(judgement)).collect())
    }

    /// For each categorical column that has one, the first value that is scored as if it were missing.
    pub fn strange_categories(&self, table: &Table) -> Vec<(&str, String)> {
        self.encoder.strange_categories(table)
    }

    pub(crate) fn verdict(&self, Judgement { score, class }: Judgement) -> Verdict<'_> {
        let flagged = score > self.threshold;
        let class = if flagged { class } else { Some(NORMAL) }.map(|class| &self.classes[class]);
        Verdict { score, class: class.filter(|class| !class.dropped).map_or(UNKNOWN, |class| &class.name), flagged }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The names of the features.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.encoder.names()
    }

    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// How the threshold was set, in words.
    pub fn calibration(&self) -> &str {
        &self.calibration
    }

    /// Whose flow features it was trained on, if it was trained on flows.
    pub fn definitions(&self) -> Option<Definitions> {
        self.definitions
    }
}
