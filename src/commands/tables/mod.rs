//! The commands that work on tables and their models.

mod compare;
mod evolve;
mod explain;
mod input;
mod model;
mod output;
mod page;
mod score;
mod train;

use std::process::ExitCode;

// Unlike the standard one, it does not panic if the reader has gone.
use anstream::eprintln;
use anyhow::Result;
use cellwitness_report::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::lines::{Format, write_json};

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

fn print_notes(notes: &[String]) {
    /// A header can hold thousands of repeated names.
    const SHOWN: usize = 50;
    notes.iter().take(SHOWN).for_each(|note| eprintln!("note: {}", printable(note)));
    if notes.len() > SHOWN {
        eprintln!("note: and {} more notes", notes.len() - SHOWN);
    }
}

fn progress_bar(template: &str) -> Result<ProgressBar> {
    Ok(ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}
