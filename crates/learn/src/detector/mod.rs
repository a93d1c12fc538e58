//! A trained detector: its columns, its classes, and whichever model scores the rows.

mod explain;
mod rows;
mod train;

use cellwitness_store::Archive;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use explain::{Contribution, Explanation};
pub(crate) use rows::Binding;
pub use rows::RowScorer;
pub(crate) use train::{Calibrated, Trainer, check};
pub use train::{Options, Progress};

use crate::encoding::Encoder;
use crate::evolving::{Evolving, Fingerprint, Paper};
use crate::labels::{NORMAL, same_name};
use crate::networks::Network;
use crate::nn::Tensor;
use crate::shap::Background;
use crate::statistics::position_of_largest;
use crate::trees::{Boosted, Forest, Tree};
use crate::{Definitions, Error, Kind, Layout, Result, Settings, Table};

/// The class of a row that is not normal and fits no other class.
pub const UNKNOWN: &str = "unknown";
const SECTION: &str = "detector";
/// Rows that go through the trees together.
const TREE_BATCH: usize = 512;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// The number of rows that it was learned from.
    pub rows: usize,
    /// Only a class that evolved has one.
    pub fingerprint: Option<Fingerprint>,
    /// A trained class cannot be taken out of a network, so its rows are called unknown instead.
    pub dropped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Verdict<'a> {
    pub score: f32,
    pub class: &'a str,
    /// Whether the score is above the threshold, and so the class is not the normal one.
    pub flagged: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Scorer {
    /// Attack or not; where there are several kinds of attack, a forest for each then says which.
    Binary {
        model: Binary,
        namers: Vec<Forest>,
    },
    Anytime(Tree<Vec<f32>>),
    Classifier(Box<Network>),
    Paper(Box<Paper>),
    Evolving(Box<Evolving>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Binary {
    Forest(Forest),
    Boosted(Boosted),
    Network(Box<Network>),
}

/// A score, and the class that a row has if the score is above the threshold; none for unknown.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Judgement {
    pub score: f32,
    pub class: Option<usize>,
}

impl Judgement {
    /// From each class's probability.
    pub fn of(probabilities: &[f32]) -> Self {
        let attacks = probabilities[1..].iter().copied();
        Self { score: attacks.clone().sum(), class: Some(1 + position_of_largest(attacks)) }
    }

    pub fn of_logits(logits: &Tensor) -> Vec<Self> {
        logits.softmax().each_row().map(Self::of).collect()
    }
}

impl Binary {
    fn scores(&self, layout: &Layout, rows: &Tensor) -> Vec<f32> {
        match self {
            Self::Forest(forest) => rows.map_batches(TREE_BATCH, |_, rows| forest.scores(&layout.one_hot(rows))),
            Self::Boosted(trees) => rows.map_batches(TREE_BATCH, |_, rows| trees.scores(&layout.one_hot(rows))),
            Self::Network(network) => network.scores(rows),
        }
    }
}

impl Scorer {
    fn judge(&self, layout: &Layout, rows: &Tensor) -> Vec<Judgement> {
        match self {
            Self::Binary { model, namers } => rows.map_batches(TREE_BATCH, |_, rows| {
                let votes: Vec<_> = namers.iter().map(|namer| namer.scores(&layout.one_hot(rows))).collect();
                let class = |row: usize| Some(1 + position_of_largest(votes.iter().map(|votes| votes[row])));
                let scores = model.scores(layout, rows).into_iter().enumerate();
                scores.map(|(row, score)| Judgement { score, class: class(row) }).collect()
            }),
            Self::Anytime(tree) => layout.one_hot(rows).each_row().map(|row| Judgement::of(tree.leaf(row))).collect(),
            Self::Classifier(network) => network.judge(rows),
            Self::Paper(paper) => paper.judge(rows, Paper::BATCH),
            Self::Evolving(evolving) => evolving.judge(layout, rows),
        }
    }

    fn is_sound(&self, layout: &Layout, classes: usize) -> bool {
        let width = layout.one_hot_width();
        match self {
            Self::Binary { model, namers } => {
                let sound = match model {
                    Binary::Forest(forest) => forest.is_sound(width),
                    Binary::Boosted(trees) => trees.is_sound(width),
                    Binary::Network(network) => network.fits(layout, 2),
                };
                sound && namers.len().max(1) + 1 == classes && namers.iter().all(|namer| namer.is_sound(width))
            }
            Self::Anytime(tree) => classes > 1 && tree.is_sound(width, |leaf| leaf.len() == classes),
            Self::Classifier(network) => network.fits(layout, classes),
            Self::Paper(paper) => paper.is_sound(layout, classes),
            Self::Evolving(evolving) => evolving.is_sound(layout, classes),
        }
    }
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

    fn is_sound(&self) -> bool {
        let (layout, Background { rows, weights }) = (self.encoder.layout(), &self.background);
        self.encoder.is_sound()
            && self.settings.check(self.kind).is_ok()
            && matches!(self.scorer, Scorer::Evolving(_)) == (self.kind == Kind::Evolving)
            && self.scorer.is_sound(&layout, self.classes.len())
            && [rows.columns(), self.typical.len()] == [layout.features(); 2]
            && rows.rows() == weights.len()
            && rows.each_row().all(|row| layout.admits(row))
            && !weights.is_empty()
            && weights.iter().all(|weight| (f32::MIN_POSITIVE..=1.0).contains(weight))
    }

    /// Puts the detector in `archive`, whose other sections stay.
    pub fn store(&self, archive: &mut Archive) -> std::io::Result<()> {
        archive.put(SECTION, self)
    }

    /// One verdict for each row. Columns are matched by name, and extra ones are ignored.
    pub fn score(&self, table: &Table) -> Result<Vec<Verdict<'_>>> {
        let judgements = self.scorer.judge(&self.encoder.layout(), &self.encoder.encode(table)?);
        Ok(judgements.into_iter().map(|judgement| self.verdict(judgement)).collect())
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

    /// Normal comes first.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub fn class(&self, name: &str) -> Option<&Class> {
        self.classes.iter().find(|class| same_name(&class.name, name))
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

    pub fn rename_class(&mut self, name: &str, new_name: &str) -> Result<()> {
        let (at, new_name) = (self.position(name)?, new_name.trim());
        if new_name.is_empty() || same_name(new_name, UNKNOWN) || self.position(new_name).is_ok_and(|other| other != at)
        {
            return Err(Error::Class(format!("the name {new_name:?} is empty or taken")));
        }
        self.classes[at].name = new_name.into();
        Ok(())
    }

    /// Forgets a class that evolved. Rows of a trained class become unknown.
    pub fn drop_class(&mut self, name: &str) -> Result<()> {
        let at = self.position(name)?;
        if at == NORMAL {
            return Err(Error::Class("the normal class cannot be dropped".into()));
        }
        if let Scorer::Evolving(evolving) = &mut self.scorer
            && evolving.forget(at)
        {
            self.classes.remove(at);
        } else {
            self.classes[at].dropped = true;
        }
        Ok(())
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.classes.iter().position(|class| same_name(&class.name, name)).ok_or_else(|| {
            let names: Vec<_> = self.classes.iter().map(|class| &class.name).collect();
            Error::Class(format!("the model has no class {name:?}; it has {}", crate::error::listed(&names)))
        })
    }
}
