//! One column, which holds each number in place and each different text once.

use std::ops::Range;

use foldhash::HashMap;

use super::numbers;

/// What a text costs to keep, besides its two copies.
const TEXT_OVERHEAD: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// NaN where the cell is empty or text.
    pub(super) numbers: Vec<f64>,
    /// One more than the cell's position in `texts`, or 0. Ends at the last text.
    pub(super) codes: Vec<u32>,
    pub(super) texts: Vec<String>,
    pub(super) code_of: HashMap<String, u32>,
    pub(super) text_bytes: usize,
    /// A file of the table that lacks this column.
    pub absent_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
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

    /// Text that is no number, not even one that a sign or unit spoils.
    pub fn is_word(self) -> bool {
        matches!(self, Self::Text(text) if self.number().is_none() && !numbers::is_decorated(text))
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

    /// What `make` gives for each of `rows`. It is asked once for each different cell.
    pub fn map_cells<T: Clone>(&self, rows: Range<usize>, make: impl Fn(Cell) -> T) -> impl Iterator<Item = T> {
        let mut made = HashMap::default();
        rows.map(move |row| {
            let cell = (self.numbers[row].to_bits(), self.codes.get(row).copied());
            made.entry(cell).or_insert_with(|| make(self.get(row))).clone()
        })
    }

    pub(super) fn push(&mut self, cell: Cell) {
        if let Cell::Text(text) = cell {
            let code = self.code_of.get(text).copied().unwrap_or_else(|| {
                self.text_bytes += 2 * text.len() + TEXT_OVERHEAD;
                self.texts.push(text.into());
                self.code_of.insert(text.into(), self.texts.len() as u32);
                self.texts.len() as u32
            });
            self.codes.resize(self.numbers.len(), 0);
            self.codes.push(code);
        }
        self.numbers.push(if let Cell::Number(number) = cell { number } else { f64::NAN });
    }

    pub(super) fn with_cells<'a>(name: &str, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut column = Self::named(name);
        cells.for_each(|cell| column.push(cell));
        column
    }

    pub(super) fn named(name: &str) -> Self {
        Self { name: name.trim().into(), ..Self::default() }
    }
}
