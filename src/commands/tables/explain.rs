//! `explain`: KernelSHAP for one row.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use cellwitness_learn::Explanation;
use cellwitness_report::printable;
use serde::Serialize;

use super::input::{for_each_part, open_model};
use super::{Format, write_json};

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
    #[arg(long, default_value_t = 4096, value_name = "N")]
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
    let (name, samples) = (arguments.table.display(), arguments.samples as usize);
    detector
        .check_explainable(samples)
        .with_context(|| format!("cannot explain with {}", arguments.model.display()))?;
    // The part that holds the chosen row, the row's place in it, and the rows above that part.
    let (mut chosen, mut rows, mut highest) = (None, 0, f32::NEG_INFINITY);
    for_each_part(&arguments.table, &detector, |part| {
        let above = rows;
        rows += part.len();
        let mut place = arguments.row.filter(|row| (above + 1..=rows).contains(row)).map(|row| row - above - 1);
        if arguments.row.is_none() {
            for (at, verdict) in detector.score(&part)?.iter().enumerate() {
                if verdict.score > highest {
                    (place, highest) = (Some(at), verdict.score);
                }
            }
        }
        chosen = place.map(|place| (part, place, above)).or(chosen.take());
        Ok(())
    })?;
    let (part, place, above) = chosen.with_context(|| match arguments.row {
        Some(row) => format!("{name} has no row {row}: its {rows} rows count from 1"),
        None => format!("{name} has no rows"),
    })?;
    let line = Line { row: above + place + 1, explanation: detector.explain(&part, place, samples)? };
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
