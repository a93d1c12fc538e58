//! The commands that work on tables and their models.

mod compare;
mod evolve;
mod explain;
mod model;
mod page;
mod score;
mod train;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cellwitness_learn::{Detector, Table};
use cellwitness_report::printable;
use cellwitness_store::{Access, Archive, Kind};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::files::Output;
use crate::lines::write_json;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a detector on labelled tables
    Train(train::Arguments),
    /// Give each row of a table a score and a class
    Score(score::Arguments),
    /// Show which features drove a row's score
    Explain(explain::Arguments),
    /// Compare detectors over repeated splits, or on attacks left out of training
    Compare(compare::Arguments),
    /// Learn new attack classes from unlabelled traffic
    Evolve(evolve::Arguments),
    /// Show what a model holds, or rename or drop a class
    Model(model::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Train(arguments) => train::run(arguments),
            Self::Score(arguments) => score::run(arguments),
            Self::Explain(arguments) => explain::run(arguments),
            Self::Compare(arguments) => compare::run(arguments),
            Self::Evolve(arguments) => evolve::run(arguments),
            Self::Model(arguments) => model::run(arguments),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
}

/// Reads several files as one table.
fn read_tables(paths: &[PathBuf]) -> Result<Table> {
    let mut table = Table::default();
    for path in paths {
        table.append(Table::open(path)?);
    }
    print_notes(&table.notes);
    Ok(table)
}

fn open_model(path: &Path) -> Result<(Archive, Detector)> {
    let archive = Archive::open(path, Kind::Model)?;
    let lacking = || format!("{} holds no detector for tables; `train` makes one", path.display());
    let detector = Detector::load(&archive)?.with_context(lacking)?;
    Ok((archive, detector))
}

fn save_model(mut archive: Archive, detector: &Detector, path: &Path) -> Result<()> {
    detector.store(&mut archive)?;
    Ok(archive.save(path)?)
}

/// Fails before the work starts if `output` is an input or cannot be written.
fn check_output(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    Output::create(output, Access::Shared, inputs).map(drop)
}

/// The two versions of CICFlowMeter share column names, so a model would read the other's table without complaint.
fn note_definitions(detector: &Detector, table: &Table) {
    if let Some((trained, given)) =
        detector.definitions().zip(table.definitions).filter(|(trained, given)| trained != given)
    {
        eprintln!(
            "note: the model was trained on the {trained} CICFlowMeter definitions and this table has the {given} \
             ones, which measure some features differently"
        );
    }
}

fn print_notes(notes: &[String]) {
    notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
}

fn progress_bar(template: &str) -> Result<ProgressBar> {
    Ok(ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}
