//! `compare`: detectors side by side.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use cellwitness_learn::Kind;
use cellwitness_learn::compare::{Splits, study, unseen};
use cellwitness_report::printable;

use super::output::create_output;
use super::train::{Training, detector_names};
use super::{Format, page, print_notes, progress_bar, write_json};
use crate::files;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    training: Training,
    /// [default: auto, boosted-trees and the thirteen; with --unseen, the four for flows]
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    #[arg(value_parser = detector_names(), ignore_case = true)]
    detectors: Vec<Kind>,
    /// The number of random splits
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    splits: u16,
    /// The share of each class that a split tests on
    #[arg(long, default_value_t = 0.2, value_name = "SHARE")]
    test_share: f64,
    /// Take the splits from a JSON file: for each, a list of its test rows, counted from 0
    #[arg(long, value_name = "FILE", conflicts_with_all = ["splits", "test_share"])]
    test_rows: Option<PathBuf>,
    /// Also train with these many unlabelled rows for each labelled one, such as `1 10 50`
    #[arg(long, value_name = "TIMES", num_args = 1.., value_delimiter = ',')]
    unlabelled: Vec<f64>,
    /// Leave each family out of training in turn: a label or a word of several [default: every label]
    #[arg(long, value_name = "FAMILY", num_args = 0.., conflicts_with_all = ["splits", "test_share", "test_rows", "unlabelled"])]
    unseen: Option<Vec<String>>,
    /// Write the tables and box plots as one page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the box plots as an image
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let inputs = || arguments.training.tables.iter().chain(&arguments.test_rows);
    let report = arguments.report.as_ref().map(|path| create_output(path, inputs())).transpose()?;
    let plot =
        arguments.plot.as_ref().map(|path| create_output(path, inputs().chain(&arguments.report))).transpose()?;
    let splits = match &arguments.test_rows {
        Some(path) => Splits::Given(files::parse(path, "list of test rows", |text| serde_json::from_str(text))?),
        None => Splits::Random { count: arguments.splits.into(), test_share: arguments.test_share },
    };
    let sources = arguments.training.tables.clone();
    let (table, labels, options) = arguments.training.read()?;
    let bar = progress_bar("{wide_bar} {pos} of {len} trainings, {eta} left")?;
    let done = |done: usize, all: usize| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    };
    let kinds = |default| if arguments.detectors.is_empty() { default } else { &arguments.detectors[..] };
    let comparison = if let Some(families) = &arguments.unseen {
        unseen(&table, &labels, kinds(Kind::FOR_FLOWS), &options, families, &done)
    } else {
        study(&table, &labels, kinds(Kind::STUDY), &options, &splits, &arguments.unlabelled, &done)
    };
    let comparison = comparison.with_context(|| format!("cannot compare detectors on {}", table.source()))?;
    bar.finish_and_clear();
    print_notes(&comparison.notes);

    let scope = match arguments.unseen {
        None => format!("Percent, over {} splits", comparison.trials.len()),
        Some(_) => format!("Percent, over the families left out: {}", comparison.trials.join(", ")),
    };
    // The files come first, since a closed pipe ends the run.
    if let Some(report) = report {
        let page = page::of(&comparison, &scope, &sources, arguments.unseen.is_some())?;
        report.write(|out| Ok(out.write_all(page.as_bytes())?))?;
    }
    if let Some(plot) = plot {
        plot.write(|out| Ok(out.write_all(comparison.box_plots(0..usize::MAX).as_bytes())?))?;
    }
    match arguments.format {
        Format::Jsonl => write_json(&mut io::stdout(), "comparison", &comparison),
        Format::Text => Ok(write!(io::stdout(), "{}\n\n{comparison}", printable(&scope))?),
    }
}
