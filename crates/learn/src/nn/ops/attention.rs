//! Scaled dot-product attention.
//!
//! A sequence's scores have one row for each key and one column for each head and query. The softmax then runs down
//! long rows, with no sum across a vector, however short the sequence is.

use crate::nn::math::{column_sums, exp, simd, update, update_by, update_with, update_with_two};
use crate::nn::matmul::{View, add_product};
use crate::nn::tensor::Back;
use crate::nn::{Noise, Tensor};

pub struct Heads {
    pub count: usize,
    /// The number of queries and of keys in each sequence.
    pub lengths: Vec<(usize, usize)>,
    /// Dropout on the attention weights.
    pub noise: Option<Noise>,
}

/// Where one sequence lies in the queries, in the keys and values, and in the scores.
#[derive(Clone, Copy)]
struct Sequence {
    queries: Span,
    keys: Span,
    heads: usize,
    scores_start: usize,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    rows: usize,
    width: usize,
    head_width: usize,
}

impl Span {
    fn head(self, values: &[f32], head: usize) -> View<'_> {
        View::strided(&values[self.start + head * self.head_width..], self.rows, self.head_width, self.width)
    }

    fn add_to_head(self, values: &mut [f32], head: usize, left: View, right: View) {
        add_product(&mut values[self.start + head * self.head_width..], self.width, left, right);
    }
}

impl Heads {
    fn sequences(&self, width: usize) -> impl Iterator<Item = Sequence> {
        let span = move |start, rows| Span { start, rows, width, head_width: width / self.count };
        let placed = self.lengths.iter().scan([0; 3], move |starts, &(queries, keys)| {
            let [query, key, scores_start] = *starts;
            *starts = [query + queries * width, key + keys * width, scores_start + self.count * queries * keys];
            Some(Sequence { queries: span(query, queries), keys: span(key, keys), heads: self.count, scores_start })
        });
        placed.filter(|sequence| sequence.size() > 0)
    }

    /// `weights` after dropout, in `scratch` if any are dropped.
    fn dropped<'a>(&self, weights: &'a [f32], start: usize, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        let Some(noise) = self.noise else { return weights };
        weights.clone_into(scratch);
        noise.apply(scratch, start);
        scratch
    }
}

impl Sequence {
    fn columns(self) -> usize {
        self.heads * self.queries.rows
    }

    fn size(self) -> usize {
        self.keys.rows * self.columns()
    }

    fn head(self, scores: &[f32], head: usize) -> View<'_> {
        View::strided(&scores[head * self.queries.rows..], self.keys.rows, self.queries.rows, self.columns())
    }

    /// Fills `scores` with the product of each row of `by_key` and each row of `by_query`, head by head.
    fn match_up(self, scores: &mut Vec<f32>, by_key: &[f32], by_query: &[f32]) {
        scores.clear();
        scores.resize(self.size(), 0.0);
        for head in 0..self.heads {
            let (left, right) = (self.keys.head(by_key, head), self.queries.head(by_query, head).transposed());
            add_product(&mut scores[head * self.queries.rows..], self.columns(), left, right);
        }
    }

    fn mix_for_queries(self, output: &mut [f32], scores: &[f32], by_key: &[f32]) {
        for head in 0..self.heads {
            self.queries.add_to_head(output, head, self.head(scores, head).transposed(), self.keys.head(by_key, head));
        }
    }

    fn mix_for_keys(self, output: &mut [f32], scores: &[f32], by_query: &[f32]) {
        for head in 0..self.heads {
            self.keys.add_to_head(output, head, self.head(scores, head), self.queries.head(by_query, head));
        }
    }
}

impl Tensor {
    /// Attention from the queries in `self`. The heads share the columns equally.
    pub fn attend(&self, keys: &Self, values: &Self, heads: Heads) -> Self {
        let width = self.columns();
        assert!(width.is_multiple_of(heads.count), "the heads do not divide the width");
        let scale = ((width / heads.count) as f32).sqrt().recip();
        let tracked = [self, keys, values].iter().any(|input| input.is_tracked());
        let mut kept = Vec::with_capacity(if tracked { heads.sequences(width).map(Sequence::size).sum() } else { 0 });
        let (mut output, mut weights, mut scratch) = (vec![0.0; self.values().len()], Vec::new(), Vec::new());
        for sequence in heads.sequences(width) {
            sequence.match_up(&mut weights, keys.values(), self.values());
            simd!(softmax_down(&mut weights, sequence.columns(), scale));
            let dropped = heads.dropped(&weights, sequence.scores_start, &mut scratch);
            sequence.mix_for_queries(&mut output, dropped, values.values());
            if tracked {
                kept.extend_from_slice(&weights);
            }
        }
        self.with_values(output).derived_from([self, keys, values], move |Back { inputs, gradient, .. }| {
            let [queries, keys, values] = inputs.each_ref().map(Self::values);
            let mut results = inputs.each_ref().map(|input| Self::zeros(input.rows(), width));
            let [of_queries, of_keys, of_values] = results.each_mut().map(Self::values_mut);
            let mut of_scores = weights;
            for sequence in heads.sequences(width) {
                let weights = &kept[sequence.scores_start..][..sequence.size()];
                let dropped = heads.dropped(weights, sequence.scores_start, &mut scratch);
                sequence.mix_for_keys(of_values, dropped, gradient.values());
                sequence.match_up(&mut of_scores, values, gradient.values());
                simd!(back_through_softmax(&mut of_scores, weights, dropped, sequence.columns(), scale));
                sequence.mix_for_queries(of_queries, &of_scores, keys);
                sequence.mix_for_keys(of_keys, &of_scores, queries);
            }
            results.map(Some)
        })
    }
}

#[inline(always)]
fn softmax_down(scores: &mut [f32], columns: usize, scale: f32) {
    let mut peaks = vec![f32::NEG_INFINITY; columns];
    for row in scores.chunks_exact(columns) {
        update_with(&mut peaks, row, |peak, score| if score > peak { score } else { peak });
    }
    for row in scores.chunks_exact_mut(columns) {
        update_with(row, &peaks, |score, peak| (score - peak) * scale);
    }
    update_by!(scores, exp);
    let mut shares = column_sums(scores, columns);
    update(&mut shares, f32::recip);
    for row in scores.chunks_exact_mut(columns) {
        update_with(row, &shares, |score, share| score * share);
    }
}

/// Turns the gradient of the dropped weights into that of the scores.
#[inline(always)]
fn back_through_softmax(gradient: &mut [f32], weights: &[f32], dropped: &[f32], columns: usize, scale: f32) {
    update_with(gradient, dropped, |gradient, dropped| gradient * dropped * scale);
    let totals = column_sums(gradient, columns);
    for (row, weights) in gradient.chunks_exact_mut(columns).zip(weights.chunks_exact(columns)) {
        update_with_two(row, weights, &totals, |gradient, weight, total| weight.mul_add(-total, gradient));
    }
}
