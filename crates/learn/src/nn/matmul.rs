//! Matrix products for small and strided operands.
//!
//! Each output is summed in the same order whatever the shapes, so a row scores bit for bit the same alone as in a
//! batch. General libraries switch kernels by shape, and their packing costs more than an attention head's product.
#![expect(clippy::needless_range_loop, reason = "fixed-size loops unroll into registers")]

use std::cell::RefCell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::math::{add_scaled, simd};

/// Terms summed before the accumulators are stored, so that a block of the right operand stays in cache.
const DEPTH_BLOCK: usize = 256;
const MAX_PANEL: usize = 64;

thread_local! {
    static BUFFERS: RefCell<[Vec<f32>; 2]> = const { RefCell::new([Vec::new(), Vec::new()]) };
}

/// A matrix whose stored lines (rows, or columns if `transposed`) begin `stride` values apart.
#[derive(Clone, Copy)]
pub struct View<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    stride: usize,
    transposed: bool,
}

impl<'a> View<'a> {
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        Self::strided(values, rows, columns, columns)
    }

    pub fn strided(values: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        Self { values, rows, columns, stride, transposed: false }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    /// Copies `width` columns from `column` on, for the rows from `row` on, into lines of `panel` values.
    #[inline(always)]
    fn pack(self, packed: &mut [f32], panel: usize, row: usize, column: usize, width: usize) {
        if self.transposed {
            for lane in 0..width {
                let source = &self.values[(column + lane) * self.stride + row..];
                for (line, &value) in packed.chunks_exact_mut(panel).zip(source) {
                    line[lane] = value;
                }
            }
        } else {
            let (source, rows) = (&self.values[row * self.stride + column..], packed.len() / panel);
            copy_rows(packed, panel, source, self.stride, [rows, width]);
        }
    }
}

pub fn product(left: View, right: View) -> Vec<f32> {
    let mut output = vec![0.0; left.rows * right.columns];
    add_product(&mut output, right.columns, left, right);
    output
}

/// Adds `left` times `right` to the matrix whose rows begin `stride` values apart in `output`.
pub fn add_product(output: &mut [f32], stride: usize, left: View, right: View) {
    assert_eq!(left.columns, right.rows, "the inner sizes of a product differ");
    if left.rows == 1 && !left.transposed && !right.transposed {
        return simd!(add_row_product(&mut output[..right.columns], &left.values[..left.columns], right));
    }
    BUFFERS.with_borrow_mut(|[packed, spare]| {
        let product = Product { output, stride, left, right, packed, spare };
        dispatch!(Level::new(), simd => product.add(simd));
    });
}

#[inline(always)]
fn add_row_product(output: &mut [f32], row: &[f32], right: View) {
    let line = |at: usize| &right.values[at * right.stride..][..right.columns];
    let output = &mut output[..right.columns];
    let (fours, rest) = row.as_chunks::<4>();
    for (at, factors) in fours.iter().enumerate() {
        let lines = [line(4 * at), line(4 * at + 1), line(4 * at + 2), line(4 * at + 3)];
        for column in 0..right.columns {
            for term in 0..4 {
                output[column] = lines[term][column].mul_add(factors[term], output[column]);
            }
        }
    }
    for (at, &factor) in rest.iter().enumerate() {
        add_scaled(output, line(4 * fours.len() + at), factor);
    }
}

struct Product<'a> {
    output: &'a mut [f32],
    stride: usize,
    left: View<'a>,
    right: View<'a>,
    packed: &'a mut Vec<f32>,
    spare: &'a mut Vec<f32>,
}

/// A block of the right operand's rows, cut into panels `WIDE` vectors wide. The first `in_place` need no copy.
#[derive(Clone, Copy)]
struct Block {
    start: usize,
    depth: usize,
    in_place: usize,
}

trait Vector<S: Simd>: SimdFloat<S, Element = f32> {}
impl<S: Simd, V: SimdFloat<S, Element = f32>> Vector<S> for V {}

impl Product<'_> {
    #[inline(always)]
    fn add<S: Simd>(self, simd: S) {
        if const { S::f32s::LEN <= 8 } {
            self.add_blocks::<S, S::f32s, 2>(simd);
        } else {
            // AVX-512 has registers for panels four vectors wide, which a narrow product would leave idle.
            match self.right.columns {
                ..=16 => self.add_blocks::<S, f32x8<S>, 2>(simd),
                columns if (columns - 1) % MAX_PANEL < MAX_PANEL / 2 => self.add_blocks::<S, S::f32s, 2>(simd),
                _ => self.add_blocks::<S, S::f32s, 4>(simd),
            }
        }
    }

    #[inline(always)]
    fn add_blocks<S: Simd, V: Vector<S>, const WIDE: usize>(mut self, simd: S) {
        let (panel, rows, right) = (WIDE * V::LEN, self.left.rows, self.right);
        // Rows far apart share cache sets, which a tall product would pay for many times over.
        let scattered = right.transposed || (right.stride > 128 && rows > 48);
        let readable = right.values.len().saturating_sub(right.rows.saturating_sub(1) * right.stride);
        let in_place = if scattered { 0 } else { right.columns.div_ceil(panel).min(readable / panel) };
        for start in (0..right.rows).step_by(DEPTH_BLOCK) {
            let block = Block { start, depth: DEPTH_BLOCK.min(right.rows - start), in_place };
            self.packed.clear();
            self.packed.resize((right.columns.div_ceil(panel) - in_place) * block.depth * panel, 0.0);
            for (at, packed) in self.packed.chunks_exact_mut(block.depth * panel).enumerate() {
                let column = (in_place + at) * panel;
                right.pack(packed, panel, start, column, panel.min(right.columns - column));
            }
            let mut row = 0;
            while row < rows {
                row += match rows - row {
                    1 => self.strip::<S, V, WIDE, 1>(simd, row, block),
                    2 | 3 => self.strip::<S, V, WIDE, 2>(simd, row, block),
                    4 | 5 | 8 => self.strip::<S, V, WIDE, 4>(simd, row, block),
                    _ => self.strip::<S, V, WIDE, 6>(simd, row, block),
                };
            }
        }
    }

    /// Adds one block's share to `ROWS` rows of the output, and returns `ROWS`.
    #[inline(always)]
    fn strip<S: Simd, V: Vector<S>, const WIDE: usize, const ROWS: usize>(
        &mut self,
        simd: S,
        row: usize,
        block: Block,
    ) -> usize {
        let (panel, left, right, stride) = (WIDE * V::LEN, self.left, self.right, self.stride);
        for at in 0..right.columns.div_ceil(panel) {
            let (column, width) = (at * panel, panel.min(right.columns - at * panel));
            let (lines, line_stride) = match at.checked_sub(block.in_place) {
                None => (&right.values[block.start * right.stride + column..], right.stride),
                Some(copied) => (&self.packed[copied * block.depth * panel..], panel),
            };
            let tile = Tile { left, row, block, lines, line_stride, width };
            // Whole vectors are read and written, so at the very end of the output they need a longer copy.
            let (output, reach) = (&mut self.output[row * stride + column..], (ROWS - 1) * stride + panel);
            let is_short = output.len() < reach;
            if is_short {
                self.spare.resize(ROWS * panel, 0.0);
                copy_rows(self.spare, panel, output, stride, [ROWS, width]);
            }
            let (target, target_stride) = if is_short { (&mut self.spare[..], panel) } else { (&mut *output, stride) };
            tile.add::<S, V, WIDE, ROWS>(simd, target, target_stride);
            if is_short {
                copy_rows(output, stride, self.spare, panel, [ROWS, width]);
            }
        }
        ROWS
    }
}

fn copy_rows(target: &mut [f32], target_stride: usize, source: &[f32], stride: usize, [rows, width]: [usize; 2]) {
    for row in 0..rows {
        target[row * target_stride..][..width].copy_from_slice(&source[row * stride..][..width]);
    }
}

/// A few rows of the left operand, from `row` on, times one panel of a block. Its sums stay in registers.
struct Tile<'a> {
    left: View<'a>,
    row: usize,
    block: Block,
    lines: &'a [f32],
    line_stride: usize,
    /// The columns of the panel that lie inside the output.
    width: usize,
}

impl Tile<'_> {
    #[inline(always)]
    fn add<S: Simd, V: Vector<S>, const WIDE: usize, const ROWS: usize>(
        self,
        simd: S,
        output: &mut [f32],
        stride: usize,
    ) {
        let Self { left, row, block, lines, line_stride, width } = self;
        let mut sums = [[V::splat(simd, 0.0); WIDE]; ROWS];
        for r in 0..ROWS {
            sums[r] = load(simd, &output[r * stride..]);
        }
        if left.transposed {
            let factors = &left.values[block.start * left.stride + row..];
            for term in 0..block.depth {
                let (line, factors) =
                    (load(simd, &lines[term * line_stride..]), &factors[term * left.stride..][..ROWS]);
                for r in 0..ROWS {
                    accumulate(simd, &mut sums[r], factors[r], line);
                }
            }
        } else {
            let mut factors = [left.values; ROWS];
            for r in 0..ROWS {
                factors[r] = &left.values[(row + r) * left.stride + block.start..][..block.depth];
            }
            for term in 0..block.depth {
                let line = load(simd, &lines[term * line_stride..]);
                for r in 0..ROWS {
                    accumulate(simd, &mut sums[r], factors[r][term], line);
                }
            }
        }
        if width < WIDE * V::LEN {
            // The lanes past the edge are stored too, row after row, so they must hold what they held.
            let lanes = V::from_fn(simd, |lane| lane as f32);
            for r in 0..ROWS {
                let old = load::<S, V, WIDE>(simd, &output[r * stride..]);
                for at in 0..WIDE {
                    let inside = lanes.simd_lt(V::splat(simd, width as f32 - (at * V::LEN) as f32));
                    sums[r][at] = inside.select(sums[r][at], old[at]);
                }
            }
        }
        for r in 0..ROWS {
            let line = &mut output[r * stride..][..WIDE * V::LEN];
            for at in 0..WIDE {
                sums[r][at].store_slice(&mut line[at * V::LEN..][..V::LEN]);
            }
        }
    }
}

#[inline(always)]
fn accumulate<S: Simd, V: Vector<S>, const WIDE: usize>(simd: S, sums: &mut [V; WIDE], factor: f32, line: [V; WIDE]) {
    let factor = V::splat(simd, factor);
    for at in 0..WIDE {
        sums[at] = line[at].mul_add_precise(factor, sums[at]);
    }
}

#[inline(always)]
fn load<S: Simd, V: Vector<S>, const WIDE: usize>(simd: S, values: &[f32]) -> [V; WIDE] {
    let (values, mut vectors) = (&values[..WIDE * V::LEN], [V::splat(simd, 0.0); WIDE]);
    for at in 0..WIDE {
        vectors[at] = V::from_slice(simd, &values[at * V::LEN..][..V::LEN]);
    }
    vectors
}
