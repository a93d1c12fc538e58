//! The recurrence of an LSTM over whole sequences. Gates are in the order input, forget, cell, output.

use crate::nn::Tensor;
use crate::nn::math::{sigmoid, simd, tanh, update_with_two};
use crate::nn::matmul::{View, add_product, product};
use crate::nn::tensor::Back;

/// Sequences that take their steps together, few enough to stay in cache.
const TOGETHER: usize = 12;

#[derive(Clone, Copy)]
struct Shape {
    sequences: usize,
    length: usize,
    reverse: bool,
}

/// One position of some neighbouring sequences.
struct Step {
    /// In the first of the sequences.
    row: usize,
    /// The row read before it, unless it is the first.
    before: Option<usize>,
    sequences: usize,
}

impl Shape {
    fn steps(self) -> impl DoubleEndedIterator<Item = Step> {
        (0..self.sequences).step_by(TOGETHER).flat_map(move |first| {
            let row = move |step: usize| first * self.length + if self.reverse { self.length - 1 - step } else { step };
            let sequences = TOGETHER.min(self.sequences - first);
            (0..self.length).map(move |step| Step { row: row(step), before: step.checked_sub(1).map(row), sequences })
        })
    }

    /// The rows of a step that begins at `row`, in a matrix of `width` columns.
    fn view(self, values: &[f32], row: usize, sequences: usize, width: usize) -> View<'_> {
        View::strided(&values[row * width..], sequences, width, self.length * width)
    }
}

impl Tensor {
    /// The state at each position, given each position's share of the gates in `self`.
    pub fn lstm(self, recurrent: &Self, length: usize, reverse: bool) -> Self {
        let (rows, units) = (self.rows(), recurrent.rows());
        let shape = Shape { sequences: rows / length, length, reverse };
        let ((source, mut gates), zeros) = (self.split_off_values(), vec![0.0; units]);
        let gate_values = gates.values_mut();
        let (mut cells, mut states) = (vec![0.0; rows * units], vec![0.0; rows * units]);
        for step in shape.steps() {
            if let Some(before) = step.before {
                let earlier = shape.view(&states, before, step.sequences, units);
                add_product(&mut gate_values[step.row * 4 * units..], length * 4 * units, earlier, recurrent.view());
            }
            // In two loops, since the second must wait for the first and one long chain would leave the processor idle.
            let starts = (0..step.sequences).map(|sequence| (step.row + sequence * length) * units);
            simd!(for start in starts.clone() {
                let (cells, earlier) = match step.before {
                    None => (&mut cells[start..], &zeros[..]),
                    Some(before) => {
                        let earlier = start + before * units - step.row * units;
                        let rows = cells.get_disjoint_mut([start..start + units, earlier..earlier + units]);
                        let [cells, earlier] = rows.expect("a row is not before itself");
                        (cells, &*earlier)
                    }
                };
                let [input, forget, candidate, output] = quarters(&mut gate_values[4 * start..], units);
                advance(input, forget, candidate, output, cells, earlier);
            });
            simd!(for start in starts {
                let output = &gate_values[4 * start + 3 * units..];
                let state = &mut states[start..][..units];
                update_with_two(
                    state,
                    &cells[start..],
                    output,
                    #[inline(always)]
                    |_, cell, output| tanh(cell) * output,
                );
            });
        }

        Self::new(states, rows, units).derived_from([&source, recurrent], move |back| {
            let Back { inputs: [_, recurrent], output, mut gradient, .. } = back;
            let (of_states, backwards, states) = (gradient.values_mut(), recurrent.transposed(), output.values());
            let (mut of_cells, mut earlier_states) = (vec![0.0; shape.sequences * units], vec![0.0; rows * units]);
            let gate_values = gates.values_mut();
            for step in shape.steps().rev() {
                simd!(for offset in (0..step.sequences).map(|sequence| sequence * length) {
                    let (start, before) = ((step.row + offset) * units, step.before.map(|row| (row + offset) * units));
                    let earlier_cells = before.map_or(&zeros[..], |before| &cells[before..]);
                    let of_cells = &mut of_cells[(step.row + offset) / length * units..];
                    let [input, forget, candidate, output] = quarters(&mut gate_values[4 * start..], units);
                    let read = [earlier_cells, &cells[start..], &of_states[start..]];
                    retreat(input, forget, candidate, output, of_cells, read);
                    if let Some(before) = before {
                        earlier_states[start..][..units].copy_from_slice(&states[before..][..units]);
                    }
                });
                if let Some(before) = step.before {
                    let of_gates = shape.view(gate_values, step.row, step.sequences, 4 * units);
                    add_product(&mut of_states[before * units..], length * units, of_gates, backwards.view());
                }
            }
            let of_recurrent = product(View::new(&earlier_states, rows, units).transposed(), gates.view());
            [Some(gates), Some(recurrent.with_values(of_recurrent))]
        })
    }
}

#[inline(always)]
fn quarters(gates: &mut [f32], units: usize) -> [&mut [f32]; 4] {
    let (input, rest) = gates.split_at_mut(units);
    let (forget, rest) = rest.split_at_mut(units);
    let (candidate, output) = rest.split_at_mut(units);
    [input, forget, candidate, &mut output[..units]]
}

/// One sequence's next cells. Leaves the gates activated.
#[inline(always)]
fn advance(
    inputs: &mut [f32],
    forgets: &mut [f32],
    candidates: &mut [f32],
    outputs: &mut [f32],
    cells: &mut [f32],
    before: &[f32],
) {
    let units = inputs.len();
    let (cells, before) = (&mut cells[..units], &before[..units]);
    for unit in 0..units {
        (inputs[unit], forgets[unit]) = (sigmoid(inputs[unit]), sigmoid(forgets[unit]));
        (candidates[unit], outputs[unit]) = (tanh(candidates[unit]), sigmoid(outputs[unit]));
        cells[unit] = inputs[unit].mul_add(candidates[unit], forgets[unit] * before[unit]);
    }
}

/// One step back for one sequence. Replaces the gates with their gradient.
#[inline(always)]
fn retreat(
    inputs: &mut [f32],
    forgets: &mut [f32],
    candidates: &mut [f32],
    outputs: &mut [f32],
    of_cells: &mut [f32],
    [before, cells, of_states]: [&[f32]; 3],
) {
    let units = inputs.len();
    let (of_cells, before, cells, of_states) =
        (&mut of_cells[..units], &before[..units], &cells[..units], &of_states[..units]);
    for unit in 0..units {
        let (input, forget, candidate, output) = (inputs[unit], forgets[unit], candidates[unit], outputs[unit]);
        let squashed = tanh(cells[unit]);
        let of_cell = of_cells[unit] + of_states[unit] * output * (1.0 - squashed * squashed);
        inputs[unit] = of_cell * candidate * input * (1.0 - input);
        forgets[unit] = of_cell * before[unit] * forget * (1.0 - forget);
        candidates[unit] = of_cell * input * (1.0 - candidate * candidate);
        outputs[unit] = of_states[unit] * squashed * output * (1.0 - output);
        of_cells[unit] = of_cell * forget;
    }
}
