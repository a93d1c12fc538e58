//! `explain`: KernelSHAP for one row.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cellwitness_learn::{Detector, Explanation};
use cellwitness_report::printable;
use serde::Serialize;

use super::{Format, note_definitions, open_model, read_tables, write_json};

#[derive(clap::Args)]
pub struct Arguments {
    model: PathBuf,
    table: PathBuf,
    /// The row, counted from 1 below the header [default: the one with the highest score]
    #[arg(long, value_name = "N")]
    row: Option<usize>,
    /// How many features to list as text; the others are summed
    #[arg(long, default_value_t = 12, value_name = "N")]
    top: usize,
    /// How many mixtures of the row and normal rows to score; more give a closer estimate
    #[arg(long, default_value_t = Detector::EXPLAINING_SAMPLES as u32, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    samples: u32,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Serialize)]
struct Line {
    row: usize,
    #[serde(flatten)]
    explanation: Explanation,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (_, detector) = open_model(&arguments.model)?;
    let (name, table) = (arguments.table.display(), read_tables(std::slice::from_ref(&arguments.table))?);
    note_definitions(&detector, &table);
    let row = match arguments.row {
        Some(row) => row,
        None => {
            let highest = (1..).zip(detector.score(&table)?).min_by(|a, b| b.1.score.total_cmp(&a.1.score));
            highest.with_context(|| format!("{name} has no rows"))?.0
        }
    };
    ensure!((1..=table.len()).contains(&row), "{name} has no row {row}: its {} rows count from 1", table.len());
    let line = Line { row, explanation: detector.explain_with(&table, row - 1, arguments.samples as usize)? };
    match arguments.format {
        Format::Jsonl => write_json(&mut io::stdout(), "explanation", line),
        Format::Text => Ok(write_text(&mut io::stdout().lock(), line, arguments.top)?),
    }
}

fn write_text(out: &mut impl Write, Line { row, explanation }: Line, top: usize) -> io::Result<()> {
    let Explanation { score, class, threshold, base, mut contributions } = explanation;
    writeln!(out, "row {row}: {}, score {score:.4} against a threshold of {threshold:.4}\n", printable(&class))?;
    contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
    let (listed, rest) = contributions.split_at(top.min(contributions.len()));
    writeln!(out, "{base:10.4}  the score of a normal row")?;
    for part in listed {
        writeln!(out, "{:+10.4}  {}", part.contribution, printable(&part.to_string()))?;
    }
    if !rest.is_empty() {
        writeln!(
            out,
            "{:+10.4}  {} other features",
            rest.iter().map(|part| part.contribution).sum::<f64>(),
            rest.len()
        )?;
    }
    writeln!(out, "{score:10.4}  this row's score")
}
