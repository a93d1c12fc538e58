//! Sliding windows along sequences: the unfolding behind a convolution, and max pooling.

use std::ops::Range;

use crate::nn::Tensor;
use crate::nn::math::{add_scaled, simd, update_with};
use crate::nn::tensor::Back;

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    /// Keeps a sequence's length; `size` must be odd.
    pub fn centred(size: usize) -> Self {
        Self { size, stride: 1, padding: size / 2 }
    }

    /// The number of windows along a sequence of `length`.
    pub fn count(self, length: usize) -> usize {
        (length + 2 * self.padding - self.size) / self.stride + 1
    }

    /// For each window, the input rows in it and the number of padding rows before them.
    fn places(self, rows: usize, length: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        (0..rows).step_by(length).flat_map(move |base| {
            (0..self.count(length)).map(move |window| {
                let start = window * self.stride;
                let end = (start + self.size - self.padding).min(length);
                (base + start.saturating_sub(self.padding)..base + end, self.padding.saturating_sub(start))
            })
        })
    }
}

impl Tensor {
    /// One row for each window of each sequence, holding the window's rows end to end.
    pub(crate) fn unfold(&self, length: usize, window: Window) -> Self {
        let (input, channels, width) = (self.values(), self.columns(), window.size * self.columns());
        let count = self.rows() / length * window.count(length);
        let mut values = vec![0.0; count * width];
        for (row, (inside, before)) in values.chunks_exact_mut(width).zip(window.places(self.rows(), length)) {
            let part = &input[inside.start * channels..inside.end * channels];
            row[before * channels..][..part.len()].copy_from_slice(part);
        }
        Self::new(values, count, width).derived_from([self], move |Back { inputs: [input], gradient, .. }| {
            let mut sums = vec![0.0; input.values().len()];
            simd!(for (row, (inside, before)) in gradient.each_row().zip(window.places(input.rows(), length)) {
                add_scaled(&mut sums[inside.start * channels..inside.end * channels], &row[before * channels..], 1.0);
            });
            [Some(input.with_values(sums))]
        })
    }

    pub(crate) fn max_pool(&self, length: usize, window: Window) -> Self {
        let (input, channels) = (self.values(), self.columns());
        let count = self.rows() / length * window.count(length);
        let mut values = vec![f32::NEG_INFINITY; count * channels];
        simd!(for (peaks, (inside, _)) in values.chunks_exact_mut(channels).zip(window.places(self.rows(), length)) {
            // A run of fixed length keeps its peaks in a register.
            let (runs, rest) = peaks.as_chunks_mut::<16>();
            for (at, run) in runs.iter_mut().enumerate() {
                let mut peaks = *run;
                raise(&mut peaks, &input[16 * at..], inside.clone(), channels);
                *run = peaks;
            }
            raise(rest, &input[channels - rest.len()..], inside, channels);
        });
        Self::new(values, count, channels).derived_from([self], move |back| {
            let Back { inputs: [input], output, mut gradient, .. } = back;
            let (values, mut sums) = (input.values(), vec![0.0; input.values().len()]);
            let windows = gradient.values_mut().chunks_exact_mut(channels).zip(output.each_row());
            simd!(for ((unclaimed, peaks), (inside, _)) in windows.zip(window.places(input.rows(), length)) {
                for row in inside {
                    claim(&mut sums[row * channels..], unclaimed, &values[row * channels..], peaks);
                }
            });
            [Some(input.with_values(sums))]
        })
    }
}

#[inline(always)]
fn raise(peaks: &mut [f32], input: &[f32], rows: Range<usize>, channels: usize) {
    for row in rows {
        let values = &input[row * channels..][..peaks.len()];
        update_with(peaks, values, |peak, value| if value > peak { value } else { peak });
    }
}

/// Moves the gradient to where a value equals the peak, so that of equal values only the first gets it.
#[inline(always)]
fn claim(sums: &mut [f32], unclaimed: &mut [f32], values: &[f32], peaks: &[f32]) {
    for (((sum, unclaimed), value), peak) in sums.iter_mut().zip(unclaimed).zip(values).zip(peaks) {
        let share = if value == peak { *unclaimed } else { 0.0 };
        *sum += share;
        *unclaimed -= share;
    }
}
