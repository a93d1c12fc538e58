//! From a table's columns to the scaled numbers and category codes that detectors read.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::listed;
use crate::labels::same_name;
use crate::nn::Tensor;
use crate::statistics::{mean_and_deviation, position_of_largest};
use crate::table::{Cell, Column, key};
use crate::{Error, Result, Table};

/// Rarer categories share code 0 with missing and unseen ones.
const MAX_LEVELS: usize = 100;
const MAX_WIDTH: usize = 10_000;
/// Encoded values stay within this, so that one absurd cell cannot overflow a network.
const LIMIT: f64 = 100.0;

/// The user's corrections to what is made of each column.
#[derive(Clone, Debug, Default)]
pub struct ColumnChoices {
    pub ignore: Vec<String>,
    /// Used although they look like identifiers.
    pub include: Vec<String>,
    /// Read as categories although they hold numbers.
    pub categorical: Vec<String>,
}

/// An encoded row is its numbers, then a code for each categorical column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub numbers: usize,
    /// The number of codes of each categorical column.
    pub categories: Vec<usize>,
}

impl Layout {
    pub fn features(&self) -> usize {
        self.numbers + self.categories.len()
    }

    pub fn one_hot_width(&self) -> usize {
        self.numbers + self.categories.iter().sum::<usize>()
    }

    pub(crate) fn admits(&self, row: &[f32]) -> bool {
        self.categories.iter().zip(&row[self.numbers..]).all(|(&count, &code)| (code as usize) < count)
    }

    /// For each one-hot column, the feature that it comes from.
    pub(crate) fn one_hot_owners(&self) -> impl Iterator<Item = usize> {
        let widths = std::iter::repeat_n(1, self.numbers).chain(self.categories.iter().copied());
        widths.enumerate().flat_map(|(feature, width)| std::iter::repeat_n(feature, width))
    }

    pub(crate) fn one_hot(&self, rows: &Tensor) -> Tensor {
        if self.categories.is_empty() {
            return rows.clone();
        }
        let width = self.one_hot_width();
        let mut values = vec![0.0; rows.rows() * width];
        for (wide, row) in values.chunks_exact_mut(width).zip(rows.each_row()) {
            wide[..self.numbers].copy_from_slice(&row[..self.numbers]);
            self.codes(row).for_each(|code| wide[self.numbers + code] = 1.0);
        }
        Tensor::new(values, rows.rows(), width)
    }

    /// The encoded rows that [`one_hot`](Self::one_hot) made `wide` from.
    pub(crate) fn narrowed(&self, wide: &Tensor) -> Tensor {
        let mut values = Vec::with_capacity(wide.rows() * self.features());
        for row in wide.each_row() {
            let mut cells = row.iter().copied();
            values.extend(cells.by_ref().take(self.numbers));
            values.extend(self.categories.iter().map(|&count| position_of_largest(cells.by_ref().take(count)) as f32));
        }
        Tensor::new(values, wide.rows(), self.features())
    }

    /// A row's categories, numbered through all the categorical columns.
    pub(crate) fn codes(&self, row: &[f32]) -> impl Iterator<Item = usize> {
        self.categories.iter().zip(&row[self.numbers..]).scan(0, |start, (&count, &code)| {
            *start += count;
            Some(*start - count + (code as usize).min(count - 1))
        })
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Scaling {
    /// Standard scores, with the tails drawn in.
    Standard,
    /// Standard scores of logarithms, for counts and times that span many orders of magnitude.
    Logarithmic,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Scale {
    scaling: Scaling,
    centre: f64,
    spread: f64,
    /// What stands for an infinity: the ends of the range seen.
    range: (f64, f64),
    /// The code of a missing value. Where many were missing it lies outside the range, since absence is a fact too.
    missing: f32,
}

impl Scale {
    fn fit(values: &[f64], scaling: Scaling) -> Self {
        // Any larger value would overflow when squared.
        let finite = values.iter().filter(|value| value.abs() < 1e150).copied();
        let range = (finite.clone().reduce(f64::min).unwrap_or(0.0), finite.clone().reduce(f64::max).unwrap_or(0.0));
        let (centre, spread) = match scaling {
            Scaling::Standard if range.0 == range.1 => (range.0, 1.0),
            Scaling::Standard => mean_and_deviation(finite),
            Scaling::Logarithmic => {
                let (centre, spread) = mean_and_deviation(finite.map(signed_log).collect::<Vec<_>>().into_iter());
                // A change of a few percent is no event, however steady the column was.
                (centre, spread.max(0.25))
            }
        };
        let mut scale = Self { scaling, centre, spread: spread.max(f64::MIN_POSITIVE), range, missing: 0.0 };
        if values.iter().filter(|value| value.is_nan()).count() * 100 > values.len() {
            scale.missing = scale.encode(range.0) - 1.0;
        }
        scale
    }

    fn is_sound(&self) -> bool {
        let numbers = [self.centre, self.spread, self.range.0, self.range.1, self.missing.into()];
        numbers.iter().all(|number| number.is_finite()) && self.spread > 0.0 && self.range.0 <= self.range.1
    }

    fn encode(&self, value: f64) -> f32 {
        let value = if value.is_infinite() { value.clamp(self.range.0, self.range.1) } else { value };
        let scaled = match self.scaling {
            _ if value.is_nan() => return self.missing,
            Scaling::Standard => signed_log((value - self.centre) / self.spread / 2.0) * 2.0,
            Scaling::Logarithmic => (signed_log(value) - self.centre) / self.spread,
        };
        scaled.clamp(-LIMIT, LIMIT) as f32
    }

    fn decode(&self, code: f32) -> f64 {
        let signed_exp = |value: f64| value.abs().exp_m1().copysign(value);
        match self.scaling {
            _ if code == self.missing && code != 0.0 => f64::NAN,
            _ if code == self.encode(0.0) => 0.0,
            Scaling::Standard => signed_exp(f64::from(code) / 2.0) * 2.0 * self.spread + self.centre,
            Scaling::Logarithmic => signed_exp(f64::from(code) * self.spread + self.centre),
        }
    }
}

fn signed_log(value: f64) -> f64 {
    (1.0 + value.abs()).ln().copysign(value)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Encoder {
    numbers: Vec<(String, Scale)>,
    categories: Vec<(String, Vec<String>)>,
}

impl Encoder {
    /// Chooses and scales the features. `notes` is told what was left out.
    pub fn fit(
        table: &Table,
        label: Option<&str>,
        choices: &ColumnChoices,
        scaling: Scaling,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let mut chosen = choices.ignore.iter().chain(&choices.include).chain(&choices.categorical);
        if let Some(name) = chosen.find(|name| table.find(name).is_none()) {
            return Err(Error::MissingColumns { file: table.source(), names: vec![name.clone()] });
        }
        let (mut encoder, mut left_out) = (Self::default(), [Vec::new(), Vec::new(), Vec::new()]);
        let [identifiers, answers, empty] = &mut left_out;
        for column in table.columns().iter().filter(|column| Some(&*column.name) != label) {
            let name = &*column.name;
            let among = |names: &[String]| names.iter().any(|other| key(other) == key(name));
            let insisted = among(&choices.include) || among(&choices.categorical);
            let present = column.cells().filter(|cell| !cell.number().is_some_and(f64::is_nan));
            let (count, words) = (present.clone().count(), present.filter(|cell| cell.number().is_none()).count());
            if among(&choices.ignore) {
                continue;
            } else if !insisted && table.is_identifier(column) {
                identifiers.push(name);
            } else if !insisted && gives_answer(name, label) {
                answers.push(name);
            } else if count == 0 {
                empty.push(name);
            } else if among(&choices.categorical) || 2 * words > count {
                let mut levels = levels_by_frequency(column);
                if !insisted && levels.len() > 10 && 2 * levels.len() > count {
                    identifiers.push(name);
                } else {
                    levels.truncate(MAX_LEVELS);
                    encoder.categories.push((name.into(), levels));
                }
            } else {
                encoder.numbers.push((name.into(), Scale::fit(&table.numbers(column, 0..table.len())?, scaling)));
            }
        }
        for (names, why) in left_out.iter().zip(["identifiers, times or remarks", "labels", "empty"]) {
            if !names.is_empty() {
                let names: Vec<_> = names.chunks(8).map(listed).collect();
                notes.push(format!("left out of the features as {why}: {}", names.join(", ")));
            }
        }
        if encoder.layout().one_hot_width() > MAX_WIDTH {
            let (file, cause) =
                (table.source(), format!("its numbers and categories make more than {MAX_WIDTH} inputs"));
            return Err(Error::Read { file, cause });
        }
        if encoder.names().next().is_none() { Err(Error::NoFeatures(table.source())) } else { Ok(encoder) }
    }

    pub fn is_sound(&self) -> bool {
        self.names().next().is_some() && self.numbers.iter().all(|(_, scale)| scale.is_sound())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.numbers.iter().map(|(name, _)| &**name).chain(self.categories.iter().map(|(name, _)| &**name))
    }

    pub fn position_of_number(&self, name: &str) -> Option<usize> {
        self.numbers.iter().position(|(known, _)| key(known) == key(name))
    }

    pub fn layout(&self) -> Layout {
        let categories = self.categories.iter().map(|(_, levels)| levels.len() + 1).collect();
        Layout { numbers: self.numbers.len(), categories }
    }

    /// Keeps the features for which `kept` is true.
    pub fn retain(&mut self, kept: &[bool]) {
        let mut kept = kept.iter();
        self.numbers.retain(|_| kept.next() == Some(&true));
        self.categories.retain(|_| kept.next() == Some(&true));
    }

    pub fn encode(&self, table: &Table) -> Result<Tensor> {
        self.encode_rows(table, 0..table.len())
    }

    pub fn encode_rows(&self, table: &Table, rows: Range<usize>) -> Result<Tensor> {
        let columns = table.require(self.names())?;
        let (width, split) = (columns.len(), self.numbers.len());
        let mut values = vec![0.0; rows.len() * width];
        for (at, (column, (_, scale))) in columns.iter().zip(&self.numbers).enumerate() {
            let cells = values.chunks_exact_mut(width).zip(table.numbers(column, rows.clone())?);
            cells.for_each(|(row, number)| row[at] = scale.encode(number));
        }
        for (at, (column, (_, levels))) in columns[split..].iter().zip(&self.categories).enumerate() {
            for (row, cell) in values.chunks_exact_mut(width).zip(rows.clone().map(|row| column.get(row))) {
                row[split + at] = category_code(levels, cell);
            }
        }
        Ok(Tensor::new(values, rows.len(), width))
    }

    /// The code of one feature's value, in which NaN is a missing one.
    pub fn encode_value(&self, feature: usize, value: f64) -> f32 {
        match self.numbers.get(feature) {
            Some((_, scale)) => scale.encode(value),
            None if value.is_nan() => 0.0,
            None => category_code(&self.categories[feature - self.numbers.len()].1, Cell::Number(value)),
        }
    }

    /// An encoded value as the table would have it, to four figures.
    pub fn describe(&self, feature: usize, code: f32) -> String {
        if let Some((_, scale)) = self.numbers.get(feature) {
            return describe_cell(Cell::Number(scale.decode(code)));
        }
        let levels = &self.categories[feature - self.numbers.len()].1;
        (code as usize).checked_sub(1).and_then(|level| levels.get(level)).map_or("other", |level| level).into()
    }
}

fn category_code(levels: &[String], cell: Cell) -> f32 {
    let position = |name: Cow<str>| levels.iter().position(|level| same_name(level, &name));
    cell.name().and_then(position).map_or(0.0, |level| level as f32 + 1.0)
}

/// As in "high Flow Packets/s (900, normally 12)".
pub(crate) fn contrast(feature: &str, value: &str, normal: &str) -> String {
    match (value.parse::<f64>(), normal.parse::<f64>()) {
        (Ok(ours), Ok(usual)) if ours != usual => {
            format!("{} {feature} ({value}, normally {normal})", if ours > usual { "high" } else { "low" })
        }
        _ => format!("{feature} is {value} (normally {normal})"),
    }
}

pub(crate) fn describe_cell(cell: Cell) -> String {
    match cell {
        Cell::Number(number) if !number.is_nan() => format!("{number:.3e}").parse().unwrap_or(number).to_string(),
        Cell::Text(text) => text.into(),
        _ => "missing".into(),
    }
}

/// Other columns that hold the label, or in the corrected CICIDS2017 a part of it.
fn gives_answer(name: &str, label: Option<&str>) -> bool {
    let name = key(name);
    label.is_some_and(|label| name == key(label) + ".1") || ["label", "attemptedcategory"].contains(&&*name)
}

fn levels_by_frequency(column: &Column) -> Vec<String> {
    let mut counts = HashMap::<String, usize>::default();
    column.cells().filter_map(Cell::name).for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
    let mut levels: Vec<_> = counts.into_iter().map(|(level, count)| (std::cmp::Reverse(count), level)).collect();
    levels.sort_unstable();
    levels.into_iter().map(|(_, level)| level).collect()
}
