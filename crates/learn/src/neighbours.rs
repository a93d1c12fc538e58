//! Distances between rows, and nearest neighbours.

use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encoding::is_encoded;
use crate::nn::Tensor;
use crate::nn::math::{dot, largest, simd};

/// Rows to a block, few enough to stay in cache while many queries pass.
const BLOCK: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Neighbours {
    pub rows: Tensor,
    /// Each block's rows transposed, and minus half their squared lengths.
    #[serde(skip)]
    blocks: OnceLock<Vec<(Tensor, Tensor)>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Nearest {
    pub row: usize,
    pub distance: f32,
}

impl Neighbours {
    pub fn new(rows: Tensor) -> Self {
        Self { rows, blocks: OnceLock::new() }
    }

    /// At most `limit` of `rows` such that every row is near one: within `radius`, or more if that takes too many.
    /// Also gives each row's distance from those chosen before it, which is what a fresh row's would be.
    pub fn cover(rows: &Tensor, radius: f32, limit: usize) -> (Vec<usize>, Vec<f32>) {
        let (mut chosen, mut distances) = (Vec::new(), Vec::new());
        for start in (0..rows.rows()).step_by(8 * BLOCK) {
            let (batch, earlier) = (start..rows.rows().min(start + 8 * BLOCK), chosen.len());
            let found = Self::new(rows.pick_rows(chosen.iter().copied())).nearest(&rows.pick_rows(batch.clone()));
            simd!(for (row, Nearest { distance: mut least, .. }) in batch.zip(found) {
                for &other in &chosen[earlier..] {
                    least = least.min(distance(rows.row(row), rows.row(other)));
                }
                distances.push(least);
                chosen.extend((least > radius).then_some(row));
            });
            if chosen.len() > limit {
                return Self::cover(rows, (1.5 * radius).max(0.01), limit);
            }
        }
        (chosen, distances)
    }

    pub fn is_sound(&self, width: usize) -> bool {
        self.rows.rows() > 0 && self.rows.columns() == width && is_encoded(self.rows.values())
    }

    pub fn nearest(&self, queries: &Tensor) -> Vec<Nearest> {
        queries.map_batches(BLOCK, |_, queries| self.search(queries, None))
    }

    /// For each of the rows, the nearest other one.
    pub fn nearest_other(&self) -> Vec<Nearest> {
        self.rows.map_batches(BLOCK, |start, queries| self.search(queries, Some(start)))
    }

    /// For each query, the nearest row other than the query itself, if it is one of them.
    pub fn nearest_unequal(&self, queries: &Tensor) -> Vec<Nearest> {
        let found = self.nearest(queries);
        let others = self.nearest_other();
        found.into_iter().map(|nearest| if nearest.distance == 0.0 { others[nearest.row] } else { nearest }).collect()
    }

    /// The distance between every two rows.
    pub fn all_distances(&self) -> Tensor {
        let count = self.rows.rows();
        let mut distances = vec![0.0; count * count];
        distances.par_chunks_mut(count.max(1)).enumerate().for_each(|(row, distances)| {
            simd!(for (found, other) in distances.iter_mut().zip(self.rows.each_row()) {
                *found = distance(self.rows.row(row), other);
            });
        });
        Tensor::new(distances, count, count)
    }

    /// `own_start` says which of the rows the queries are, so that none finds itself.
    fn search(&self, queries: &Tensor, own_start: Option<usize>) -> Vec<Nearest> {
        let mut best = vec![(f32::NEG_INFINITY, None); queries.rows()];
        for (start, (transposed, offsets)) in (0..).step_by(BLOCK).zip(self.blocks()) {
            let mut closeness = queries.linear(transposed, Some(offsets));
            let rows = closeness.values_mut().chunks_exact_mut(offsets.columns()).zip(&mut best).enumerate();
            simd!(for (query, (closeness, best)) in rows {
                if own_start == Some(start) {
                    closeness[query] = f32::NEG_INFINITY;
                }
                let closest = largest(closeness);
                if closest > best.0 {
                    *best = (closest, closeness.iter().position(|&value| value == closest).map(|at| start + at));
                }
            });
        }
        let measure = |(query, (_, row)): (&[f32], (f32, Option<usize>))| match row {
            Some(row) => Nearest { row, distance: distance(query, self.rows.row(row)) },
            None => Nearest { row: 0, distance: f32::INFINITY },
        };
        queries.each_row().zip(best).map(measure).collect()
    }

    fn blocks(&self) -> &[(Tensor, Tensor)] {
        let block = |start: usize| {
            let rows = self.rows.pick_rows(start..self.rows.rows().min(start + BLOCK));
            (rows.transposed(), Tensor::new(rows.each_row().map(|row| -0.5 * dot(row, row)).collect(), 1, rows.rows()))
        };
        self.blocks.get_or_init(|| (0..self.rows.rows()).step_by(BLOCK).map(block).collect())
    }
}

#[inline(always)]
fn distance(first: &[f32], second: &[f32]) -> f32 {
    crate::nn::math::sum_pairs(first, second, |first, second| (first - second) * (first - second)).sqrt()
}
