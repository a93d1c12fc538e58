//! A few rows that stand for many.

use crate::Layout;
use crate::neighbours::Neighbours;
use crate::nn::Tensor;
use crate::statistics::{position_of_largest, quantile};

/// Each number's median and each category's most common code.
pub fn typical_row(rows: &Tensor, layout: &Layout) -> Vec<f32> {
    let typical = |(feature, values): (usize, &[f32])| match feature.checked_sub(layout.numbers) {
        None => quantile(values.iter().copied(), 0.5),
        Some(category) => {
            let count = |code| values.iter().filter(|&&value| value as usize == code).count() as f32;
            position_of_largest((0..layout.categories[category]).map(count)) as f32
        }
    };
    rows.transposed().each_row().enumerate().map(typical).collect()
}

/// Up to `count` k-medians centres of rows that are in random order, and the share of the rows that each stands for.
pub fn centres(rows: &Tensor, layout: &Layout, count: usize) -> (Tensor, Vec<f32>) {
    let (wide, mut centres) = (layout.one_hot(rows), rows.pick_rows(0..count.min(rows.rows())));
    let mut groups = Vec::new();
    for _ in 0..8 {
        groups = vec![Vec::new(); centres.rows()];
        for (row, nearest) in Neighbours::new(layout.one_hot(&centres)).nearest(&wide).into_iter().enumerate() {
            groups[nearest.row].push(row);
        }
        groups.retain(|group| !group.is_empty());
        let medians = groups.iter().flat_map(|group| typical_row(&rows.pick_rows(group.iter().copied()), layout));
        centres = Tensor::new(medians.collect(), groups.len(), rows.columns());
    }
    (centres, groups.iter().map(|group| group.len() as f32 / rows.rows() as f32).collect())
}
