//! From a table's columns to the scaled numbers and category codes that detectors read.

mod layout;
mod scale;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use layout::Layout;
use scale::Scale;
pub(crate) use scale::{Scaling, is_encoded};

use crate::labels::same_name;
use crate::nn::Tensor;
use crate::table::{Cell, Column, key};
use crate::wording::{describe_cell, listed};
use crate::{Error, Result, Table};

/// Rarer categories share code 0 with missing and unseen ones.
const MAX_LEVELS: usize = 100;
const MAX_WIDTH: usize = 10_000;

/// The user's corrections to what is made of each column.
#[derive(Clone, Debug, Default)]
pub struct ColumnChoices {
    pub ignore: Vec<String>,
    /// Used although they look like identifiers.
    pub include: Vec<String>,
    /// Read as categories although they hold numbers.
    pub categorical: Vec<String>,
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
            let count = column.cells().filter(|cell| !cell.number().is_some_and(f64::is_nan)).count();
            let words = column.cells().filter(|cell| cell.is_word()).count();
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
            let cause = format!("the numbers and categories make more than {MAX_WIDTH} inputs; use --ignore");
            return Err(Error::TooLarge(cause));
        }
        if encoder.names().next().is_none() { Err(Error::NoFeatures(table.source())) } else { Ok(encoder) }
    }

    pub fn is_sound(&self) -> bool {
        self.layout().is_sound() && self.numbers.iter().all(|(_, scale)| scale.is_sound())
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
        let (columns, count) = (table.require(self.names())?, rows.len());
        let mut values = vec![0.0; columns.len() * count];
        for (feature, (column, codes)) in columns.iter().zip(values.chunks_exact_mut(count.max(1))).enumerate() {
            if let Some((_, scale)) = self.numbers.get(feature) {
                scale.encode_all(&table.numbers(column, rows.clone())?, codes);
            } else {
                let found = column.map_cells(rows.clone(), |cell| category_code(self.levels(feature), cell));
                codes.iter_mut().zip(found).for_each(|(code, found)| *code = found);
            }
        }
        Ok(Tensor::new(values, columns.len(), count).transposed())
    }

    /// For each categorical column that has one, the first value that training did not keep.
    pub fn strange_categories(&self, table: &Table) -> Vec<(&str, String)> {
        let first = |name: &str, levels: &[String]| {
            let strange = |cell: Cell| cell.name().filter(|_| category_code(levels, cell) == 0.0).map(String::from);
            table.find(name)?.map_cells(0..table.len(), strange).flatten().next()
        };
        self.categories.iter().filter_map(|(name, levels)| Some((&**name, first(name, levels)?))).collect()
    }

    /// The code of one feature's value, in which NaN is a missing one.
    pub fn encode_value(&self, feature: usize, value: f64) -> f32 {
        match self.numbers.get(feature) {
            Some((_, scale)) => scale.encode(value),
            None if value.is_nan() => 0.0,
            None => category_code(self.levels(feature), Cell::Number(value)),
        }
    }

    /// An encoded value as the table would have it, to four figures.
    pub fn describe(&self, feature: usize, code: f32) -> String {
        if let Some((_, scale)) = self.numbers.get(feature) {
            return describe_cell(Cell::Number(scale.decode(code)));
        }
        let level = (code as usize).checked_sub(1).and_then(|level| self.levels(feature).get(level));
        level.map_or("other", |level| level).into()
    }

    fn levels(&self, feature: usize) -> &[String] {
        &self.categories[feature - self.numbers.len()].1
    }
}

fn category_code(levels: &[String], cell: Cell) -> f32 {
    let position = |name: Cow<str>| levels.iter().position(|level| same_name(level, &name));
    cell.name().and_then(position).map_or(0.0, |level| level as f32 + 1.0)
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
