//! Operations that only move or sum values.

use std::ops::Range;

use rayon::prelude::*;

use crate::nn::Tensor;
use crate::nn::math::{add_scaled, column_sums, simd};
use crate::nn::tensor::Back;

impl Tensor {
    /// `other`'s columns to the right of `self`'s.
    pub fn beside(&self, other: &Self) -> Self {
        assert_eq!(self.rows(), other.rows(), "matrices set side by side differ in height");
        let (split, columns) = (self.columns(), self.columns() + other.columns());
        let mut values = Vec::with_capacity(self.rows() * columns);
        for (left, right) in self.each_row().zip(other.each_row()) {
            values.extend_from_slice(left);
            values.extend_from_slice(right);
        }
        Self::new(values, self.rows(), columns).derived_from([self, other], move |Back { gradient, wanted, .. }| {
            [wanted[0].then(|| gradient.slice(0..split)), wanted[1].then(|| gradient.slice(split..columns))]
        })
    }

    /// A range of columns.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(self.rows() * range.len());
        self.each_row().for_each(|row| values.extend_from_slice(&row[range.clone()]));
        Self::new(values, self.rows(), range.len()).derived_from(
            [self],
            move |Back { inputs: [input], gradient, .. }| {
                let mut spread = vec![0.0; input.values().len()];
                for (row, part) in spread.chunks_exact_mut(input.columns()).zip(gradient.each_row()) {
                    row[range.clone()].copy_from_slice(part);
                }
                [Some(input.with_values(spread))]
            },
        )
    }

    /// The given rows, which may repeat.
    pub fn pick_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let (rows, columns, values): (Vec<_>, _, _) = (rows.into_iter().collect(), self.columns(), self.values());
        let output = Self::from_rows(rows.iter().map(|row| &values[row * columns..][..columns]), columns);
        output.derived_from([self], move |Back { inputs: [input], gradient, .. }| {
            let mut sums = vec![0.0; input.values().len()];
            simd!(for (row, part) in rows.iter().zip(gradient.each_row()) {
                add_scaled(&mut sums[row * columns..][..columns], part, 1.0);
            });
            [Some(input.with_values(sums))]
        })
    }

    /// The given columns, which may repeat.
    pub fn pick_columns(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let mut values = Vec::with_capacity(self.rows() * columns.len());
        self.each_row().for_each(|row| values.extend(columns.iter().map(|&column| row[column])));
        Self::new(values, self.rows(), columns.len()).derived_from([self], move |back| {
            let Back { inputs: [input], gradient, .. } = back;
            let mut sums = vec![0.0; input.values().len()];
            for (row, parts) in sums.chunks_exact_mut(input.columns()).zip(gradient.each_row()) {
                columns.iter().zip(parts).for_each(|(&column, part)| row[column] += part);
            }
            [Some(input.with_values(sums))]
        })
    }

    /// One row for each sequence of `length` rows: their mean.
    pub fn mean_of_sequences(&self, length: usize) -> Self {
        let columns = self.columns();
        let sums = self.values().chunks_exact(length * columns).flat_map(|sequence| column_sums(sequence, columns));
        let output = Self::new(sums.map(|sum| sum / length as f32).collect(), self.rows() / length, columns);
        output.derived_from([self], move |Back { inputs: [input], gradient, .. }| {
            [Some(gradient.affine(1.0 / length as f32, 0.0).pick_rows((0..input.rows()).map(|row| row / length)))]
        })
    }

    /// Joins what `work` makes of each run of `size` rows and its first row's number. Runs are shared among threads.
    pub fn map_batches<T: Send>(&self, size: usize, work: impl Fn(usize, &Self) -> Vec<T> + Sync) -> Vec<T> {
        let (rows, columns) = (self.rows(), self.columns());
        let batch = |start: usize| {
            let end = rows.min(start + size);
            work(start, &Self::new(self.values()[start * columns..end * columns].into(), end - start, columns))
        };
        if (1..=size).contains(&rows) {
            work(0, self)
        } else if rows == 0 || rayon::current_num_threads() == 1 {
            (0..rows).step_by(size).flat_map(batch).collect()
        } else {
            (0..rows).into_par_iter().step_by(size).flat_map_iter(batch).collect()
        }
    }

    pub fn transposed(&self) -> Self {
        /// Rows that stay in cache while each of their columns is read.
        const STRIP: usize = 64;
        let (values, rows, columns) = (self.values(), self.rows(), self.columns());
        let mut flipped = vec![0.0; values.len()];
        for start in (0..rows).step_by(STRIP) {
            let strip = &values[start * columns..rows.min(start + STRIP) * columns];
            for column in 0..columns {
                let cells = flipped[column * rows + start..].iter_mut().zip(strip.chunks_exact(columns));
                cells.for_each(|(cell, row)| *cell = row[column]);
            }
        }
        Self::new(flipped, columns, rows).derived_from([self], |back| [Some(back.gradient.transposed())])
    }
}
