//! `score`: one score and class for each row, in order.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use cellwitness_learn::UNKNOWN;
use cellwitness_report::printable;

use super::input::{for_each_part, open_model};
use super::write_json;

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

/// Nothing is written until every row has been read, so a bad row cannot leave half a result.
pub fn run(arguments: Arguments) -> Result<()> {
    let (_, detector) = open_model(&arguments.model)?;
    let mut verdicts = Vec::new();
    for path in &arguments.tables {
        for_each_part(path, &detector, |part| {
            verdicts.extend(detector.score(&part)?);
            Ok(())
        })?;
    }

    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match arguments.format {
        Format::Jsonl => verdicts.iter().try_for_each(|verdict| write_json(&mut out, "score", verdict))?,
        Format::Csv => {
            let names = detector.classes().iter().map(|class| &*class.name).chain([UNKNOWN]);
            let cells: BTreeMap<_, _> = names.map(|name| (name, cell(name))).collect();
            writeln!(out, "score,class")?;
            verdicts.iter().try_for_each(|verdict| writeln!(out, "{},{}", verdict.score, cells[verdict.class]))?;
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
