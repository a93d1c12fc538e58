//! `score`: one score and class for each row, in order.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use cellwitness_report::printable;

use super::{note_definitions, open_model, read_tables, write_json};

#[derive(clap::Args)]
pub struct Arguments {
    model: PathBuf,
    /// CSV or TSV files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (_, detector) = open_model(&arguments.model)?;
    let table = read_tables(&arguments.tables)?;
    note_definitions(&detector, &table);
    let verdicts = detector.score(&table)?;
    let mut out = BufWriter::new(io::stdout().lock());
    match arguments.format {
        Format::Jsonl => verdicts.iter().try_for_each(|verdict| write_json(&mut out, "score", verdict))?,
        Format::Csv => {
            writeln!(out, "score,class")?;
            verdicts.iter().try_for_each(|verdict| writeln!(out, "{},{}", verdict.score, cell(verdict.class)))?;
        }
    }
    Ok(out.flush()?)
}

/// A class name as a CSV cell that a spreadsheet will not run as a formula.
fn cell(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@']) && name.parse::<f64>().is_err();
    let text = format!("{}{}", if is_formula { "'" } else { "" }, printable(name));
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
