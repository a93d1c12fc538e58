//! Tables of numbers and text, with columns found by name however the header spells it.

mod column;
mod flow_names;
mod header;
mod names;
mod numbers;
mod read;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

pub(crate) use column::{Cell, Column};
pub use flow_names::Definitions;
pub(crate) use flow_names::absent_value;
pub(crate) use names::key;
pub use read::TableReader;

use crate::{Error, Result};

const MAX_COLUMNS: usize = 10_000;
/// The most that one table takes in memory.
pub(crate) const MAX_BYTES: u64 = 4 << 30;
const CELL_BYTES: usize = size_of::<f64>();

#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<Column>,
    by_key: HashMap<String, usize>,
    rows: usize,
    /// The rows of the file that came in earlier parts.
    rows_above: usize,
    /// Each file's name and first row.
    sources: Vec<(String, usize)>,
    /// What the reader skipped or repaired, for the user.
    pub notes: Vec<String>,
    /// Whose flow features these are, as far as the header shows.
    pub definitions: Option<Definitions>,
}

impl Table {
    /// A table of numbers, in which NaN is a missing value. Every row must be as long as `names`.
    pub fn from_rows<T: Copy + Into<f64>>(
        names: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = impl AsRef<[T]>>,
    ) -> Self {
        let mut columns: Vec<_> = names.iter().map(|name| Column::named(name.as_ref())).collect();
        for row in rows {
            assert_eq!(row.as_ref().len(), columns.len(), "a row does not match the column names");
            columns.iter_mut().zip(row.as_ref()).for_each(|(column, &value)| column.numbers.push(value.into()));
        }
        Self::from_columns("the table", columns)
    }

    fn from_columns(source: &str, columns: Vec<Column>) -> Self {
        let rows = columns.first().map_or(0, |column| column.numbers.len());
        let mut table = Self { rows, sources: vec![(source.into(), 0)], ..Self::default() };
        let mut repeats = HashMap::default();
        for mut column in columns {
            flow_names::normalise(&mut column);
            table.add_column(column, &mut repeats);
        }
        table.definitions = Definitions::of(&table);
        table
    }

    /// Drops an exact repeat, and numbers any other column whose name is taken. `repeats` counts them for each column.
    fn add_column(&mut self, mut column: Column, repeats: &mut HashMap<usize, usize>) {
        let mut place = key(&column.name);
        if let Some(&first) = self.by_key.get(&place) {
            let (name, repeat) = (column.name.clone(), repeats.entry(first).or_default());
            while self.by_key.contains_key(&place) {
                *repeat += 1;
                column.name = format!("{name}.{repeat}");
                place = key(&column.name);
            }
            if self.columns[first].cells().eq(column.cells()) {
                // A model may have been trained on rows in which the two differed.
                self.by_key.insert(place, first);
                return self.notes.push(format!("{}: column {name:?} is repeated, and is used once", self.source()));
            }
            self.notes.push(format!("{}: another column {name:?} is read as {:?}", self.source(), column.name));
        }
        self.by_key.insert(place, self.columns.len());
        self.columns.push(column);
    }

    /// Adds `other`'s rows below, matching columns by name.
    pub fn append(&mut self, mut other: Self) -> Result<()> {
        if self.sources.is_empty() {
            *self = other;
            return Ok(());
        }
        let is_new = |column: &&Column| self.find(&column.name).is_none_or(|ours| key(&ours.name) != key(&column.name));
        let new: Vec<_> = other.columns.iter().filter(is_new).collect();
        let text_bytes = self.columns.iter().chain(&other.columns).map(|column| column.text_bytes).sum();
        check_size(self.rows + other.rows, self.columns.len() + new.len(), text_bytes).map_err(|cause| {
            Error::Read { file: other.source(), cause: format!("with the files before it, {cause}") }
        })?;
        for column in new {
            let added = match self.find(&column.name) {
                Some(twin) => Column { name: column.name.clone(), ..twin.clone() },
                None => Column {
                    absent_from: Some(self.source()),
                    ..Column::with_cells(&column.name, std::iter::repeat_n(Cell::Empty, self.rows))
                },
            };
            self.by_key.insert(key(&added.name), self.columns.len());
            self.columns.push(added);
        }
        for column in &mut self.columns {
            let below = other.find(&column.name);
            (0..other.rows).for_each(|row| column.push(below.map_or(Cell::Empty, |below| below.get(row))));
            let absent_from = below.map_or_else(|| Some(other.source()), |below| below.absent_from.clone());
            column.absent_from = column.absent_from.take().or(absent_from);
        }
        if self.definitions.zip(other.definitions).is_some_and(|(ours, theirs)| ours != theirs) {
            self.notes.push(format!("{} defines its flow features differently from {}", other.source(), self.source()));
        }
        self.sources.extend(other.sources.into_iter().map(|(name, start)| (name, self.rows + start)));
        self.notes.append(&mut other.notes);
        self.rows += other.rows;
        Ok(())
    }

    /// A column's cells as labels, with none for an empty cell.
    pub fn labels_in(&self, column: &str) -> Option<impl Iterator<Item = Option<Cow<'_, str>>>> {
        Some(self.find(column)?.cells().map(Cell::name))
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// A copy of the given rows.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        let pick = |column: &Column| Column {
            absent_from: column.absent_from.clone(),
            ..Column::with_cells(&column.name, rows.iter().map(|&row| column.get(row)))
        };
        Self {
            columns: self.columns.iter().map(pick).collect(),
            by_key: self.by_key.clone(),
            rows: rows.len(),
            rows_above: 0,
            sources: vec![(format!("a part of {}", self.source()), 0)],
            notes: Vec::new(),
            definitions: self.definitions,
        }
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Column> {
        self.by_key.get(&key(name)).map(|&at| &self.columns[at])
    }

    /// The named columns, each of which every file must have.
    pub(crate) fn require<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<&Column>> {
        let (mut found, mut missing, mut file) = (Vec::new(), Vec::new(), None);
        for name in names {
            match self.find(name) {
                Some(column @ Column { absent_from: None, .. }) => found.push(column),
                other => {
                    let lacking = other.and_then(|column| column.absent_from.clone()).unwrap_or_else(|| self.source());
                    if *file.get_or_insert_with(|| lacking.clone()) == lacking {
                        missing.push(name.to_owned());
                    }
                }
            }
        }
        file.map_or(Ok(found), |file| Err(Error::MissingColumns { file, names: missing }))
    }

    /// The name of the first file.
    pub fn source(&self) -> String {
        self.sources.first().map_or_else(|| "the table".into(), |(name, _)| name.clone())
    }

    /// A column as numbers, with NaN where a value is missing.
    pub(crate) fn numbers<'a>(&self, column: &'a Column, rows: Range<usize>) -> Result<Cow<'a, [f64]>> {
        let mut numbers = Cow::from(&column.numbers[rows.clone()]);
        for row in rows.start..rows.end.min(column.codes.len()) {
            numbers.to_mut()[row - rows.start] = column.get(row).number().ok_or_else(|| {
                let (file, start) = &self.sources[self.sources.partition_point(|(_, start)| *start <= row) - 1];
                let text = column.get(row).name().unwrap_or_default().chars().take(60).collect();
                Error::NotANumber {
                    place: format!("{file}, row {}", self.rows_above + row - start + 1),
                    column: column.name.clone(),
                    text,
                }
            })?;
        }
        Ok(numbers)
    }
}

fn check_size(rows: usize, columns: usize, text_bytes: usize) -> Result<(), String> {
    if columns > MAX_COLUMNS {
        return Err(format!("it has {columns} columns, and the limit is {MAX_COLUMNS}"));
    }
    if rows as u64 * (columns * CELL_BYTES) as u64 + text_bytes as u64 > MAX_BYTES {
        return Err(format!("it takes more than {} GiB of memory; use a sample of its rows", MAX_BYTES >> 30));
    }
    Ok(())
}
