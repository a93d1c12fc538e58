//! `evolve`: new classes from unlabelled traffic.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use cellwitness_learn::{Evolution, EvolveOptions, Reweighting, Table};
use cellwitness_learned::flows::Sample;
use cellwitness_report::printable;
use cellwitness_track::Pseudonyms;

use super::input::{Mismatches, open_model, read_tables};
use super::output::{check_output, save_model};
use super::{Format, write_json};
use crate::captures::is_capture;
use crate::pupil::{Pupil, observe};

/// A longer capture is sampled evenly.
const MOST_FLOW_ROWS: usize = 500_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// An `evolving` or `evolving-paper` model
    model: PathBuf,
    /// Tables of unlabelled rows, or captures
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the evolved model, which may be the model itself
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// How a fingerprint reweights attention [default: growing; paper for `evolving-paper`]
    #[arg(long, value_enum)]
    weights: Option<Weights>,
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Weights {
    /// The more a feature contributes, the more attention it gets
    Growing,
    /// The paper's equation 3
    Paper,
    None,
}

pub fn run(arguments: Arguments) -> Result<()> {
    check_output(&arguments.output, &arguments.inputs)?;
    let (archive, mut detector) = open_model(&arguments.model)?;
    let table = unlabelled_rows(&arguments.inputs, arguments.seed)?;
    Mismatches::default().note(&detector, &table);
    let reweighting = arguments.weights.map(|weights| match weights {
        Weights::Growing => Reweighting::Growing,
        Weights::Paper => Reweighting::Paper,
        Weights::None => Reweighting::None,
    });
    let evolution = detector.evolve(&table, EvolveOptions { reweighting, seed: arguments.seed })?;
    save_model(archive, &detector, &arguments.output)?;
    match arguments.format {
        Format::Jsonl => write_json(&mut io::stdout(), "evolution", evolution),
        Format::Text => Ok(write_text(&mut io::stdout().lock(), &evolution, table.len())?),
    }
}

/// The rows of the tables, and the flows of the captures.
fn unlabelled_rows(inputs: &[PathBuf], seed: u64) -> Result<Table> {
    let (captures, tables): (Vec<_>, Vec<_>) = inputs.iter().cloned().partition(|path| is_capture(path));
    let mut table = read_tables(&tables)?;
    if !captures.is_empty() {
        let pupil = Pupil {
            baseline: None,
            predictor: None,
            flows: Sample::new(MOST_FLOW_ROWS, seed),
            draft: Default::default(),
        };
        // Only the flows' numbers are kept, so any pseudonym key will do.
        table.append(observe(&captures, Pseudonyms::new(&[], false), None, pupil)?.flows.finish(1).0)?;
    }
    Ok(table)
}

fn write_text(out: &mut impl Write, evolution: &Evolution, rows: usize) -> io::Result<()> {
    let new = evolution.classes.iter().filter(|class| !class.widened).count();
    writeln!(out, "rows: {rows}, unfamiliar: {}, new classes: {new}", evolution.flagged)?;
    for class in &evolution.classes {
        let (how, fingerprint) = (if class.widened { "widened by" } else { "from" }, class.fingerprint.to_string());
        writeln!(out, "{}, {how} {} rows: {}", printable(&class.name), class.rows.len(), printable(&fingerprint))?;
    }
    if let Some(fingerprint) = &evolution.reweighted_by {
        writeln!(out, "attention reweighted for: {}", printable(&fingerprint.to_string()))?;
    }
    if evolution.over_limit > 0 {
        writeln!(out, "{} more groups got no class, since the model is full; drop some classes", evolution.over_limit)?;
    }
    Ok(())
}
