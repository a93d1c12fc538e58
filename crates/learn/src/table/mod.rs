//! Tables of numbers and text, with columns found by name however the header spells it.

mod flow_names;
mod header;
mod names;
mod numbers;
mod read;

use foldhash::HashMap;

pub use flow_names::Definitions;
pub(crate) use flow_names::absent_value;
pub(crate) use names::key;
pub use read::TableReader;

use crate::{Error, Result};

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

#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub name: String,
    /// NaN where the cell is empty or text.
    numbers: Vec<f64>,
    /// One more than the cell's position in `texts`, or 0. Ends at the last text.
    codes: Vec<u32>,
    texts: Vec<String>,
    code_of: HashMap<String, u32>,
    /// A file of the table that lacks this column.
    pub absent_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Empty,
    Number(f64),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    /// NaN for a missing value, and none for text that is no number.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Empty => Some(f64::NAN),
            Self::Number(number) => Some(number),
            Self::Text(text) => numbers::word_value(text),
        }
    }

    /// As a label or category, in which `1.0` is `1`.
    pub fn name(self) -> Option<std::borrow::Cow<'a, str>> {
        match self {
            Self::Empty => None,
            Self::Number(number) => Some((number + 0.0).to_string().into()),
            Self::Text(text) => Some(text.into()),
        }
    }
}

impl Column {
    pub fn get(&self, row: usize) -> Cell<'_> {
        match (self.numbers[row], self.codes.get(row)) {
            (number, _) if !number.is_nan() => Cell::Number(number),
            (_, Some(&code)) if code > 0 => Cell::Text(&self.texts[code as usize - 1]),
            _ => Cell::Empty,
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        (0..self.numbers.len()).map(|row| self.get(row))
    }

    fn push(&mut self, cell: Cell) {
        if let Cell::Text(text) = cell {
            let code = self.code_of.get(text).copied().unwrap_or_else(|| {
                self.texts.push(text.into());
                self.code_of.insert(text.into(), self.texts.len() as u32);
                self.texts.len() as u32
            });
            self.codes.resize(self.numbers.len(), 0);
            self.codes.push(code);
        }
        self.numbers.push(if let Cell::Number(number) = cell { number } else { f64::NAN });
    }

    fn with_cells<'a>(name: &str, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut column = Self { name: name.trim().into(), ..Self::default() };
        cells.for_each(|cell| column.push(cell));
        column
    }
}

impl Table {
    /// A table of numbers, in which NaN is a missing value. Every row must be as long as `names`.
    pub fn from_rows<T: Copy + Into<f64>>(
        names: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = impl AsRef<[T]>>,
    ) -> Self {
        let mut columns: Vec<_> = names.iter().map(|name| Column::with_cells(name.as_ref(), [].into_iter())).collect();
        for row in rows {
            assert_eq!(row.as_ref().len(), columns.len(), "a row does not match the column names");
            columns.iter_mut().zip(row.as_ref()).for_each(|(column, &value)| column.numbers.push(value.into()));
        }
        Self::from_columns("the table", columns)
    }

    fn from_columns(source: &str, columns: Vec<Column>) -> Self {
        let rows = columns.first().map_or(0, |column| column.numbers.len());
        let mut table = Self { rows, sources: vec![(source.into(), 0)], ..Self::default() };
        for mut column in columns {
            flow_names::normalise(&mut column);
            table.add_column(column);
        }
        table.definitions = Definitions::of(&table);
        table
    }

    /// Drops an exact repeat, and numbers any other column whose name is taken.
    fn add_column(&mut self, mut column: Column) {
        let (name, mut twin) = (column.name.clone(), None);
        for repeat in 1.. {
            let Some(&earlier) = self.by_key.get(&key(&column.name)) else { break };
            twin = twin.or(self.columns[earlier].cells().eq(column.cells()).then_some(earlier));
            column.name = format!("{name}.{repeat}");
        }
        if let Some(twin) = twin {
            // A model may have been trained on rows in which the two differed.
            self.by_key.insert(key(&column.name), twin);
            return self.notes.push(format!("{}: column {name:?} is repeated, and is used once", self.source()));
        }
        if column.name != name {
            self.notes.push(format!("{}: another column {name:?} is read as {:?}", self.source(), column.name));
        }
        self.by_key.insert(key(&column.name), self.columns.len());
        self.columns.push(column);
    }

    /// Adds `other`'s rows below, matching columns by name.
    pub fn append(&mut self, mut other: Self) {
        if self.sources.is_empty() {
            return *self = other;
        }
        for column in &other.columns {
            let added = match self.find(&column.name) {
                Some(ours) if key(&ours.name) == key(&column.name) => continue,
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
    }

    /// A column's cells as labels, with none for an empty cell.
    pub fn labels_in(&self, column: &str) -> Option<impl Iterator<Item = Option<std::borrow::Cow<'_, str>>>> {
        Some(self.find(column)?.cells().map(Cell::name))
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// A copy of the given rows.
    pub fn pick(&self, rows: &[usize]) -> Self {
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
    pub(crate) fn source(&self) -> String {
        self.sources.first().map_or_else(|| "the table".into(), |(name, _)| name.clone())
    }

    /// A column as numbers, with NaN where a value is missing.
    pub(crate) fn numbers(&self, column: &Column, rows: std::ops::Range<usize>) -> Result<Vec<f64>> {
        let mut numbers = column.numbers[rows.clone()].to_vec();
        for (row, number) in (rows.start..column.codes.len()).zip(&mut numbers) {
            *number = column.get(row).number().ok_or_else(|| {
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
