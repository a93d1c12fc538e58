//! `train`: from labelled tables to a model.

use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result};
use cellwitness_learn::nn::Epoch;
use cellwitness_learn::{ColumnChoices, Detector, Kind, Labels, Options, Selection, Table};
use cellwitness_report::printable;
use cellwitness_store::{Archive, Error};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::input::{Mismatches, open_model, read_tables};
use super::output::{check_output, save_model};
use super::{print_notes, progress_bar};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    training: Training,
    #[arg(long, default_value = "auto", value_name = "NAME", value_parser = detector_names(), ignore_case = true)]
    detector: Kind,
    /// Add the tables' classes to this `evolving` model, which keeps its baseline and its classes
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["detector", "select", "ignore", "include", "categorical"])]
    extend: Option<PathBuf>,
    /// Where to write the model. If a model is there, only its detector for tables is replaced
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
}

/// What `train` and `compare` share.
#[derive(clap::Args)]
pub struct Training {
    /// CSV or TSV files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "TABLE")]
    pub tables: Vec<PathBuf>,
    /// The column that holds each row's class; an empty cell means unlabelled
    #[arg(long, default_value = "label", value_name = "COLUMN")]
    label: String,
    /// The label of normal rows [default: normal, benign, 0 or the like]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    normal: Option<String>,
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The share of normal rows that may be flagged [default: at most 0.01; for `evolving` 0.005, or 0.001 with no
    /// attacks]
    #[arg(long, value_name = "RATE")]
    false_alarms: Option<f64>,
    /// Keep the informative features, or the N best, by mutual information and mean absolute difference
    #[arg(long, value_name = "N")]
    select: Option<Option<usize>>,
    /// Change a setting, such as `epochs=50` or `layers=64-32`; `cellwitness model` lists a model's
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Use these columns although they look like identifiers
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    include: Vec<String>,
    /// Read these columns of numbers as categories
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    categorical: Vec<String>,
}

impl Training {
    pub fn read(self) -> Result<(Table, Labels, Options)> {
        let table = read_tables(&self.tables)?;
        let labels = Labels::read(&table, &self.label, self.normal.as_deref())
            .with_context(|| format!("cannot use the labels of {}", table.source()))?;
        let options = Options {
            seed: self.seed,
            settings: self.settings,
            false_alarms: self.false_alarms,
            selection: self.select.map(|count| count.map_or(Selection::Informative, Selection::Best)),
            columns: ColumnChoices { ignore: self.ignore, include: self.include, categorical: self.categorical },
            ..Options::default()
        };
        Ok((table, labels, options))
    }
}

pub fn detector_names() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.name())).try_map(|name| name.parse::<Kind>())
}

pub fn run(arguments: Arguments) -> Result<()> {
    check_output(&arguments.output, &arguments.training.tables)?;
    let (archive, base) = match &arguments.extend {
        Some(base) => open_model(base).map(|(archive, base)| (archive, Some(base)))?,
        None => (earlier_model(&arguments.output)?, None),
    };
    let (table, labels, options) = arguments.training.read()?;
    let bar = progress_bar("{wide_bar} epoch {pos} of at most {len}, {msg}")?;
    let progress = |epoch: Epoch| {
        bar.set_length(epoch.of as u64);
        bar.set_position(epoch.number as u64);
        bar.set_message(format!("loss {:.4}", epoch.validation_loss.unwrap_or(epoch.loss)));
    };
    let detector = match base {
        Some(base) => {
            Mismatches::default().note(&base, &table);
            base.extended(&table, &labels, &options, &progress)
        }
        None => Detector::train(&table, &labels, &Options { kind: arguments.detector, ..options }, &progress),
    };
    let detector = detector.with_context(|| format!("cannot train on {}", table.source()))?;
    bar.finish_and_clear();
    print_notes(&detector.notes);
    save_model(archive, &detector, &arguments.output)?;

    let mut classes: Vec<_> = detector.classes().iter().map(|class| format!("{} {}", class.rows, class.name)).collect();
    classes.extend((labels.unlabelled() > 0).then(|| format!("{} unlabelled", labels.unlabelled())));
    let (kind, features) = (detector.kind(), detector.columns().count());
    eprintln!("trained {kind} on {features} features and these rows: {}", printable(&classes.join(", ")));
    eprintln!("threshold {}, set {}", detector.threshold(), detector.calibration());
    Ok(())
}

/// The model at `path`, whose other sections are to be kept, or else an empty one.
fn earlier_model(path: &Path) -> Result<Archive> {
    let kind = cellwitness_store::Kind::Model;
    match path.is_file().then(|| Archive::open(path, kind)) {
        Some(Ok(archive)) => Ok(archive),
        Some(Err(error @ (Error::Newer(..) | Error::Read(..)))) => {
            Err(error).context("what the output holds would be lost")
        }
        _ => Ok(Archive::new(kind)),
    }
}
