//! Where an encoded row keeps its numbers and categories, and its one-hot form.

use serde::{Deserialize, Serialize};

use super::{MAX_LEVELS, MAX_WIDTH, is_encoded};
use crate::nn::Tensor;
use crate::statistics::position_of_largest;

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

    pub(crate) fn is_sound(&self) -> bool {
        self.numbers <= MAX_WIDTH
            && self.categories.iter().all(|codes| (1..=MAX_LEVELS + 1).contains(codes))
            && (1..=MAX_WIDTH).contains(&self.one_hot_width())
    }

    /// Whether encoding could have made `row`.
    pub(crate) fn admits(&self, row: &[f32]) -> bool {
        row.len() == self.features()
            && is_encoded(row)
            && self.categories.iter().zip(&row[self.numbers..]).all(|(&count, &code)| (code as usize) < count)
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
