//! The recurrence of an LSTM over whole sequences. Gates are in the order input, forget, cell, output.

use crate::nn::Tensor;
use crate::nn::math::{sigmoid, simd, tanh, update_by, update_with, update_with_two};
use crate::nn::matmul::{View, add_product, product};
use crate::nn::tensor::Back;

impl Tensor {
    /// The state at each position, given each position's share of the gates in `self`.
    pub fn lstm(&self, recurrent: &Self, length: usize, reverse: bool) -> Self {
        let (rows, units, batch) = (self.rows(), recurrent.rows(), self.rows() / length);
        // The work is done step by step, with all sequences' rows for one step together.
        let step_of = move |position: usize| if reverse { length - 1 - position } else { position };
        let by_step = move || (0..rows).map(move |row| row % batch * length + step_of(row / batch));
        let by_sequence = move || (0..rows).map(move |row| step_of(row % length) * batch + row / length);
        let size = batch * units;

        let mut gates = self.detached().pick_rows(by_step());
        // Both begin with one step of zeros.
        let (mut cells, mut states) = (vec![0.0; (length + 1) * size], vec![0.0; (length + 1) * size]);
        for (step, gates) in gates.values_mut().chunks_exact_mut(4 * size).enumerate() {
            add_product(gates, 4 * units, View::new(&states[step * size..], batch, units), recurrent.view());
            let (before, after) = cells[step * size..].split_at_mut(size);
            simd!(advance(gates, before, &mut after[..size], &mut states[(step + 1) * size..][..size], units));
        }
        let output = Self::from_rows(by_sequence().map(|row| &states[size + row * units..][..units]), units);

        output.derived_from([self, recurrent], move |Back { inputs: [_, recurrent], gradient, .. }| {
            let (mut of_states, mut of_cells) = (gradient.pick_rows(by_step()), vec![0.0; size]);
            let (of_states, backwards) = (of_states.values_mut(), recurrent.transposed());
            for (step, gates) in gates.values_mut().chunks_exact_mut(4 * size).enumerate().rev() {
                let (before, after) = cells[step * size..][..2 * size].split_at_mut(size);
                simd!(retreat(gates, before, after, &of_states[step * size..], &mut of_cells, units));
                if step > 0 {
                    let of_gates = View::new(gates, batch, 4 * units);
                    add_product(&mut of_states[(step - 1) * size..], units, of_gates, backwards.view());
                }
            }
            let of_recurrent = product(View::new(&states, rows, units).transposed(), gates.view());
            [Some(gates.pick_rows(by_sequence())), Some(recurrent.with_values(of_recurrent))]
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

/// One step forward. Leaves the activated gates in `gates`.
#[inline(always)]
fn advance(gates: &mut [f32], before: &[f32], cells: &mut [f32], states: &mut [f32], units: usize) {
    for (row, gates) in gates.chunks_exact_mut(4 * units).enumerate() {
        update_by!(gates[..2 * units], sigmoid);
        let [input, forget, candidate, output] = quarters(gates, units);
        update_by!(candidate, tanh);
        update_by!(output, sigmoid);
        let (cells, states) = (&mut cells[row * units..][..units], &mut states[row * units..][..units]);
        update_with_two(cells, forget, &before[row * units..], |_, forget, before| forget * before);
        update_with_two(cells, input, candidate, |cell, input, candidate| input.mul_add(candidate, cell));
        states.copy_from_slice(cells);
        update_by!(states, tanh);
        update_with(states, output, |squashed, output| squashed * output);
    }
}

/// One step back. Replaces `gates` with their gradient, and spends `cells`, which no earlier step needs.
#[inline(always)]
fn retreat(
    gates: &mut [f32],
    before: &[f32],
    cells: &mut [f32],
    of_states: &[f32],
    of_cells: &mut [f32],
    units: usize,
) {
    update_by!(cells, tanh);
    for (row, gates) in gates.chunks_exact_mut(4 * units).enumerate() {
        let [inputs, forgets, candidates, outputs] = quarters(gates, units);
        let (before, squashed) = (&before[row * units..][..units], &cells[row * units..][..units]);
        let (of_states, of_cells) = (&of_states[row * units..][..units], &mut of_cells[row * units..][..units]);
        for unit in 0..units {
            let (input, forget, candidate, output) = (inputs[unit], forgets[unit], candidates[unit], outputs[unit]);
            let of_cell = of_cells[unit] + of_states[unit] * output * (1.0 - squashed[unit] * squashed[unit]);
            inputs[unit] = of_cell * candidate * input * (1.0 - input);
            forgets[unit] = of_cell * before[unit] * forget * (1.0 - forget);
            candidates[unit] = of_cell * input * (1.0 - candidate * candidate);
            outputs[unit] = of_states[unit] * squashed[unit] * output * (1.0 - output);
            of_cells[unit] = of_cell * forget;
        }
    }
}
