//! Reading tables and models.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use cellwitness_learn::{Detector, Table, TableReader};
use cellwitness_store::{Archive, Kind};

use super::print_notes;

pub fn open_model(path: &Path) -> Result<(Archive, Detector)> {
    let archive = Archive::open(path, Kind::Model)?;
    let lacking = || format!("{} holds no detector for tables; `train` makes one", path.display());
    let detector = Detector::load(&archive)?.with_context(lacking)?;
    Ok((archive, detector))
}

/// Reads several files as one table.
pub fn read_tables(paths: &[PathBuf]) -> Result<Table> {
    let mut table = Table::default();
    for path in paths {
        table.append(Table::open(path)?)?;
    }
    print_notes(&table.notes);
    Ok(table)
}

/// Hands `work` a table of any size, a part at a time, while another thread reads on.
pub fn for_each_part(path: &Path, detector: &Detector, mut work: impl FnMut(Table) -> Result<()>) -> Result<()> {
    let ((sender, parts), path) = (mpsc::sync_channel(2), path.to_owned());
    // It is not waited for after an error, since standard input may never end.
    let reader = thread::spawn(move || TableReader::open(&path)?.try_for_each(|part| anyhow::Ok(sender.send(part?)?)));
    let mut mismatches = Mismatches::default();
    for part in parts {
        print_notes(&part.notes);
        mismatches.note(detector, &part);
        work(part)?;
    }
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Says once of each way in which a model would read a table without complaint, but not as meant.
#[derive(Default)]
pub struct Mismatches {
    has_noted_definitions: bool,
    noted_columns: BTreeSet<String>,
}

impl Mismatches {
    pub fn note(&mut self, detector: &Detector, table: &Table) {
        let mut notes = Vec::new();
        if let Some((trained, given)) = detector.definitions().zip(table.definitions)
            && trained != given
            && !std::mem::replace(&mut self.has_noted_definitions, true)
        {
            notes.push(format!(
                "the model was trained on the {trained} CICFlowMeter definitions and this table has the {given} ones, \
                 which measure some features differently"
            ));
        }
        for (column, value) in detector.strange_categories(table) {
            if self.noted_columns.insert(column.into()) {
                notes.push(format!("column {column:?} has values that the model does not know, such as {value:.60}"));
            }
        }
        print_notes(&notes);
    }
}
