//! The ways in which networks read an encoded row.

use crate::Layout;
use crate::nn::{Init, Parameter, Pass, Tensor, Weights};

/// A row's numbers, followed by a learned vector for each category.
pub struct Flat {
    numbers: usize,
    tables: Vec<Parameter>,
    /// The number of columns that each feature becomes.
    pub widths: Vec<usize>,
}

impl Flat {
    pub fn new(weights: &mut Weights, layout: &Layout) -> Self {
        let mut flat = Self { numbers: layout.numbers, tables: Vec::new(), widths: vec![1; layout.numbers] };
        for &codes in &layout.categories {
            let width = codes.div_ceil(2).min(50);
            let table = weights.add(codes, width, Init::Deviation(1.0));
            // An unseen category is never trained, and should say nothing.
            weights.values_mut(table).iter_mut().take(width).for_each(|weight| *weight = 0.0);
            flat.tables.push(table);
            flat.widths.push(width);
        }
        flat
    }

    pub fn width(&self) -> usize {
        self.widths.iter().sum()
    }

    pub fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let vectors = self
            .tables
            .iter()
            .zip(self.numbers..)
            .map(|(&table, column)| pass.get(table).pick_rows(rows.each_row().map(|row| row[column] as usize)));
        side_by_side(numbers(rows, self.numbers).into_iter().chain(vectors))
    }
}

/// One vector for each feature: a number scales its own, and a category looks its own up.
pub struct Tokens {
    layout: Layout,
    width: usize,
    /// The features before this one get no token.
    first: usize,
    scales: Option<Parameter>,
    table: Option<Parameter>,
}

impl Tokens {
    pub fn new(weights: &mut Weights, layout: &Layout, width: usize, with_numbers: bool) -> Self {
        let (init, codes) = (Self::init(width), layout.categories.iter().sum());
        let first = if with_numbers { 0 } else { layout.numbers };
        let scales = (first < layout.numbers).then(|| weights.add(layout.numbers, width, init));
        let table = (codes > 0).then(|| weights.add(codes, width, init));
        Self { layout: layout.clone(), width, first, scales, table }
    }

    pub fn init(width: usize) -> Init {
        let bound = (width as f32).sqrt().recip();
        Init::Uniform(-bound, bound)
    }

    pub fn count(&self) -> usize {
        self.layout.features() - self.first
    }

    /// One row for each input row, holding its tokens end to end.
    pub fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor {
        let repeated = (0..self.layout.numbers).flat_map(|column| std::iter::repeat_n(column, self.width));
        let numbers = self.scales.map(|scales| rows.pick_columns(repeated).mul(pass.get(scales)));
        let categories = self.table.map(|table| {
            let vectors = pass.get(table).pick_rows(rows.each_row().flat_map(|row| self.layout.codes(row)));
            vectors.reshape(rows.rows(), self.layout.categories.len() * self.width)
        });
        side_by_side(numbers.into_iter().chain(categories))
    }
}

/// The first `count` columns, if there are any.
pub fn numbers(rows: &Tensor, count: usize) -> Option<Tensor> {
    (count > 0).then(|| if count == rows.columns() { rows.clone() } else { rows.slice(0..count) })
}

/// Joins halves, since adding one part at a time would copy the first as often as there are parts.
pub fn side_by_side(parts: impl IntoIterator<Item = Tensor>) -> Tensor {
    fn joined(parts: &[Tensor]) -> Tensor {
        match parts.len() {
            ..=1 => parts[0].clone(),
            count => joined(&parts[..count / 2]).beside(&joined(&parts[count / 2..])),
        }
    }
    joined(&Vec::from_iter(parts))
}

/// One-hot rows, with zeros added up to `width`.
pub fn padded(layout: &Layout, rows: &Tensor, width: usize) -> Tensor {
    let wide = layout.one_hot(rows);
    if wide.columns() == width { wide } else { wide.beside(&Tensor::zeros(rows.rows(), width - wide.columns())) }
}
