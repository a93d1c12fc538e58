//! `score`: one score and class for each row, in order.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use cellwitness_learn::{Table, TableReader, UNKNOWN};
use cellwitness_report::printable;

use super::{note_definitions, open_model, print_notes, write_json};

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

/// Few enough to stay in cache, and enough that finding the columns in each part costs nothing.
const PART_CELLS: usize = 1 << 18;

/// Nothing is written until every row has been read, so a bad row cannot leave half a result.
pub fn run(arguments: Arguments) -> Result<()> {
    let (_, detector) = open_model(&arguments.model)?;
    let mut verdicts = Vec::new();
    for path in &arguments.tables {
        let (sender, parts) = mpsc::sync_channel(2);
        let path = path.clone();
        let reader = thread::spawn(move || read_parts(&path, &sender));
        for (number, part) in parts.into_iter().enumerate() {
            print_notes(&part.notes);
            if number == 0 {
                note_definitions(&detector, &part);
            }
            verdicts.extend(detector.score(&part)?);
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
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

fn read_parts(path: &Path, parts: &mpsc::SyncSender<Table>) -> Result<()> {
    let mut reader = TableReader::open(path)?;
    while parts.send(reader.part(PART_CELLS)?).is_ok() && !reader.is_done() {}
    Ok(())
}

/// A class name as a CSV cell that a spreadsheet will not run as a formula.
fn cell(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@']) && name.parse::<f64>().is_err();
    let text = format!("{}{}", if is_formula { "'" } else { "" }, printable(name));
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
