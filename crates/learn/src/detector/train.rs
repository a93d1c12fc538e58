//! From a labelled table to a detector.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::{BACKGROUND_CENTRES, Binary, Class, Detector, Scorer};
use crate::centres::{centres, typical_row};
use crate::encoding::{Encoder, Scaling};
use crate::evolving::{Evolving, Paper};
use crate::labels::{Groups, NORMAL};
use crate::networks::{Network, Plan};
use crate::nn::{Epoch, Tensor};
use crate::shap::Background;
use crate::table::MAX_BYTES;
use crate::threshold::HeldOut;
use crate::trees::{Boosted, Forest, Shape, grow_anytime_tree};
use crate::wording::listed;
use crate::{ColumnChoices, Error, Kind, Labels, Layout, Random, Result, Selection, Settings, Table};

/// One of this many parts of the rows is held out.
const FOLDS: usize = 5;
/// With this many attacks one fold is enough to set a threshold on, and the others are not tried.
const PLENTY_OF_ATTACKS: usize = 1000;
/// Bursts of clean flows form crowds at up to about this distance from a few minutes of earlier ones.
const LIVE_NOVELTY: &str = "novelty=7";
const BACKGROUND_SAMPLE: usize = 2000;

/// Told of each epoch of each network that is trained.
pub type Progress<'a> = &'a dyn Fn(Epoch);

#[derive(Clone, Debug)]
pub struct Options {
    pub kind: Kind,
    pub seed: u64,
    /// Changes to the detector's settings, each `name=value`.
    pub settings: Vec<String>,
    /// The share of normal rows that may be flagged.
    pub false_alarms: Option<f64>,
    pub selection: Option<Selection>,
    pub columns: ColumnChoices,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kind: Kind::Auto,
            seed: 0,
            settings: Vec::new(),
            false_alarms: None,
            selection: None,
            columns: ColumnChoices::default(),
        }
    }
}

/// The encoded table, and all else that training any model needs.
pub(crate) struct Trainer<'a> {
    pub rows: Tensor,
    pub encoder: &'a Encoder,
    pub layout: Layout,
    pub groups: Groups,
    pub settings: Settings,
    pub options: &'a Options,
    pub random: Random,
    /// No row was labelled normal, so the unlabelled ones stand in.
    pub presumed: bool,
    pub progress: Progress<'a>,
}

/// A scorer, its threshold, and how that was set.
pub(crate) type Calibrated = (Scorer, (f32, String));

impl Detector {
    /// An `evolving` detector from normal rows alone, which flags about one fresh normal row in 10,000, or as few as
    /// the number of rows can show. It needs 2 rows, and does well with a few thousand. It expects rows to come in
    /// bursts, as live traffic does, so only a crowd that is far from all of them becomes a class.
    pub fn baseline(table: &Table, seed: u64, progress: Progress) -> Result<Self> {
        let (settings, false_alarms) = (vec![LIVE_NOVELTY.into()], Some(1e-4));
        let options = Options { kind: Kind::Evolving, seed, settings, false_alarms, ..Options::default() };
        Self::train(table, &Labels::all_normal(table.len()), &options, progress)
    }

    /// Only `evolving` can learn from [`Labels::all_normal`]; the others need an attack too.
    pub fn train(table: &Table, labels: &Labels, options: &Options, progress: Progress) -> Result<Self> {
        assert_eq!(labels.of_row.len(), table.len(), "the labels are of another table");
        let (kind, labels) = (options.kind, labels.clone().without_empty_classes());
        let live = (kind == Kind::Evolving && table.is_from_capture()).then(|| LIVE_NOVELTY.into());
        let settings = Settings::new(kind, live.as_slice())?.changed(kind, &options.settings)?;
        let (mut random, mut notes) = (Random::seed_from_u64(options.seed), Vec::new());
        let mut groups = labels.groups(&mut random);
        let presumed = groups.normal().is_empty();
        if presumed {
            notes.push(format!(
                "no row is labelled normal, so the {} unlabelled rows stand in",
                groups.unlabelled.len()
            ));
            groups.classes[NORMAL] = std::mem::take(&mut groups.unlabelled);
        }
        check(&labels, &groups, options)?;
        if !groups.unlabelled.is_empty() && !kind.uses_unlabelled_rows() {
            notes.push(format!("{kind} does not learn from the {} unlabelled rows", groups.unlabelled.len()));
        }

        let scaling = if Kind::FOR_FLOWS.contains(&kind) { Scaling::Logarithmic } else { Scaling::Standard };
        let mut encoder = Encoder::fit(table, labels.column.as_deref(), &options.columns, scaling, &mut notes)?;
        let mut rows = encoder.encode(table)?;
        if let Some(selection) = options.selection {
            let kept = selection.apply(&rows, &groups);
            encoder.retain(&kept);
            rows = rows.pick_columns((0..kept.len()).filter(|&feature| kept[feature]));
            notes.push(format!(
                "selected {} of {} features: {:?}",
                rows.columns(),
                kept.len(),
                encoder.names().collect::<Vec<_>>()
            ));
        }

        let layout = encoder.layout();
        check_size(kind, &layout, rows.rows())?;
        let normal = rows.pick_rows(groups.normal().iter().copied().take(BACKGROUND_SAMPLE));
        let (typical, (centres, weights)) =
            (typical_row(&normal, &layout), centres(&normal, &layout, BACKGROUND_CENTRES));
        let classes = labels.names.into_iter().zip(&groups.classes).map(|(name, rows)| Class::new(name, rows.len()));
        let classes = classes.collect();
        let mut trainer =
            Trainer { rows, encoder: &encoder, layout, groups, settings, options, random, presumed, progress };
        let (scorer, (threshold, calibration)) = trainer.run()?;
        let settings = trainer.settings;
        let detector = Self {
            kind,
            settings,
            seed: options.seed,
            encoder,
            classes,
            threshold,
            calibration,
            definitions: table.definitions,
            background: Background { rows: centres, weights },
            typical,
            scorer,
            notes,
        };
        if detector.is_sound() { Ok(detector) } else { Err(Error::Diverged) }
    }
}

pub(crate) fn check(labels: &Labels, groups: &Groups, options: &Options) -> Result<()> {
    if options.false_alarms.is_some_and(|rate| !(rate > 0.0 && rate < 1.0)) {
        return Err(Error::Setting("the false-alarm rate is a share between 0 and 1, such as 0.01".into()));
    }
    if labels.names.len() == 1 && (options.kind != Kind::Evolving || options.selection.is_some()) {
        let cause = "label some attacks, or learn a baseline of all features with --detector evolving";
        return Err(Error::Labels(format!("the labels have a single class, {}; {cause}", listed(&labels.names))));
    }
    if groups.normal().len() < 2 {
        return Err(Error::Labels(format!(
            "at least 2 rows must be {:?}, and {} are",
            labels.names[NORMAL],
            groups.normal().len()
        )));
    }
    Ok(())
}

/// A table of categories is small, but each becomes a column of its own in training.
fn check_size(kind: Kind, layout: &Layout, rows: usize) -> Result<()> {
    let (inputs, limit) = (layout.one_hot_width(), MAX_BYTES / size_of::<f64>() as u64);
    if rows as u64 * inputs as u64 > limit {
        let cause = format!("{rows} rows of {inputs} inputs, counting each category, are more than {limit} values");
        return Err(Error::TooLarge(cause + "; use --select, or a sample of the rows"));
    }
    kind.check_width(layout)
}

impl Trainer<'_> {
    fn run(&mut self) -> Result<Calibrated> {
        match self.options.kind {
            Kind::Auto => Ok(self.trees(Self::forest)),
            Kind::BoostedTrees => Ok(self.trees(Self::boosted)),
            Kind::Evolving => Evolving::train(self),
            Kind::EvolvingPaper => Paper::train(self),
            Kind::Hatt => Ok(self.anytime_tree()),
            Kind::CnnBiLstm => {
                let scorer = Scorer::Classifier(Box::new(self.network(self.groups.classes.len())?));
                Ok(self.calibrated(scorer))
            }
            _ => {
                let model = Binary::Network(Box::new(self.network(2)?));
                let scorer = Scorer::Binary { model, namers: self.namers(Self::columns) };
                Ok(self.calibrated(scorer))
            }
        }
    }

    /// The rows that networks learn from, and those held out.
    pub fn split(&self) -> (Groups, Groups) {
        self.groups.fold(0, FOLDS)
    }

    pub fn pick(&self, rows: &[usize]) -> Tensor {
        self.rows.pick_rows(rows.iter().copied())
    }

    pub fn network(&mut self, classes: usize) -> Result<Network> {
        let plan =
            Plan { kind: self.options.kind, settings: self.settings.clone(), layout: self.layout.clone(), classes };
        let (mut network, (kept, held)) = (Network::new(plan, self.random.random())?, self.split());
        network.fit(&self.rows, [&kept, &held], &mut self.random, self.progress)?;
        Ok(network)
    }

    fn calibrated(&self, scorer: Scorer) -> Calibrated {
        let (_, held) = self.split();
        let scores = |rows: &[usize]| scorer.scores(&self.layout, &self.pick(rows));
        let held_out = HeldOut { normal: scores(held.normal()), attacks: scores(&held.attacks()) };
        (scorer, held_out.threshold(self.options.false_alarms, self.presumed))
    }

    /// Trees are quick enough for every row to be held out in turn, and the final ones then learn from all.
    fn trees(&mut self, fit: fn(&mut Self, &Tensor, &Groups) -> Binary) -> Calibrated {
        let (columns, groups, mut held_out) = (self.columns(), self.groups.clone(), HeldOut::default());
        for fold in 0..if groups.attacks().len() < PLENTY_OF_ATTACKS { FOLDS } else { 1 } {
            let (kept, held) = groups.fold(fold, FOLDS);
            let model = fit(self, &columns, &kept);
            held_out.normal.extend(model.scores(&self.layout, &self.pick(held.normal())));
            held_out.attacks.extend(model.scores(&self.layout, &self.pick(&held.attacks())));
        }
        let scorer = Scorer::Binary { model: fit(self, &columns, &groups), namers: self.namers(|_| columns) };
        (scorer, held_out.threshold(self.options.false_alarms, self.presumed))
    }

    /// One row for each one-hot column, as trees read them.
    fn columns(&self) -> Tensor {
        self.layout.one_hot(&self.rows).transposed()
    }

    fn forest(&mut self, columns: &Tensor, groups: &Groups) -> Binary {
        let attacks = groups.attacks();
        // The setting is for ten attacks; more can support finer leaves.
        let leaf_share = self.settings.number("leaf-share") * (10.0 / attacks.len().max(10) as f32).sqrt();
        let shape = Shape { trees: self.settings.count("trees"), leaf_share, attention: None };
        Binary::Forest(Forest::fit(columns, [&groups.background(), &attacks], &shape, &mut self.random))
    }

    fn boosted(&mut self, columns: &Tensor, groups: &Groups) -> Binary {
        Binary::Boosted(Boosted::fit(columns, [groups.normal(), &groups.attacks()], &self.settings, &mut self.random))
    }

    /// With one kind of attack there is nothing to name, and `columns` is not called.
    fn namers(&mut self, columns: impl FnOnce(&Self) -> Tensor) -> Vec<Forest> {
        if self.groups.classes.len() <= 2 {
            return Vec::new();
        }
        let (columns, attacks) = (columns(self), &self.groups.classes[1..]);
        let namer = |class: usize| {
            let others = [attacks[..class].concat(), attacks[class + 1..].concat()].concat();
            let shape = Shape { trees: 30, leaf_share: 0.001, attention: None };
            Forest::fit(&columns, [&others, &attacks[class]], &shape, &mut self.random)
        };
        (0..attacks.len()).map(namer).collect()
    }

    fn anytime_tree(&mut self) -> Calibrated {
        let (kept, _) = self.split();
        let classes = kept.classes.iter().enumerate();
        let mut stream: Vec<_> = classes.flat_map(|(class, rows)| rows.iter().map(move |&row| (row, class))).collect();
        stream.shuffle(&mut self.random);
        let tree = grow_anytime_tree(&self.layout.one_hot(&self.rows), &stream, kept.classes.len(), &self.settings);
        self.calibrated(Scorer::Anytime(tree))
    }
}
