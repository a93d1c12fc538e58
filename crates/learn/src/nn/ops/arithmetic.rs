//! Products, sums, activations and dropout.

use crate::nn::math::{self, column_sums, simd, update, update_with, update_with_two};
use crate::nn::matmul::{add_product, product};
use crate::nn::tensor::Back;
use crate::nn::{Noise, Tensor};

#[derive(Clone, Copy, Debug)]
pub enum Activation {
    Relu,
    LeakyRelu,
    Gelu,
    Sigmoid,
    Tanh,
    Entmoid,
    Exp,
}

impl Activation {
    #[inline(always)]
    fn value_and_slope(self, x: f32) -> (f32, f32) {
        match self {
            Self::Relu => (x.max(0.0), if x > 0.0 { 1.0 } else { 0.0 }),
            Self::LeakyRelu => (x.max(0.01 * x), if x > 0.0 { 1.0 } else { 0.01 }),
            Self::Gelu => {
                let (below, density) = math::normal(x);
                (x * below, x.mul_add(density, below))
            }
            Self::Sigmoid => {
                let y = math::sigmoid(x);
                (y, y * (1.0 - y))
            }
            Self::Tanh => {
                let y = math::tanh(x);
                (y, 1.0 - y * y)
            }
            Self::Entmoid => math::entmoid(x),
            Self::Exp => (math::exp(x), math::exp(x)),
        }
    }
}

/// Compiles `$body` once for each activation, with `$function` as its value and slope, so no loop holds a branch.
macro_rules! specialised {
    ($activation:expr, $function:ident => $body:expr) => {
        specialised!($activation, $function => $body, Relu LeakyRelu Gelu Sigmoid Tanh Entmoid Exp)
    };
    ($activation:expr, $function:ident => $body:expr, $($name:ident)*) => {
        match $activation {
            $(Activation::$name => {
                #[inline(always)]
                fn $function(x: f32) -> (f32, f32) {
                    Activation::$name.value_and_slope(x)
                }
                simd!($body)
            })*
        }
    };
}

impl Tensor {
    /// `self` times `weight`, plus `bias` on every row.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Self {
        let (rows, columns) = (self.rows(), weight.columns());
        let mut values = bias.map_or_else(|| vec![0.0; rows * columns], |bias| bias.values().repeat(rows));
        add_product(&mut values, columns, self.view(), weight.view());
        let output = Self::new(values, rows, columns);
        let of_factors = |input: &Self, weight: &Self, gradient: &Self, wanted: &[bool]| {
            let of_input = || input.with_values(product(gradient.view(), weight.view().transposed()));
            let of_weight = || weight.with_values(product(input.view().transposed(), gradient.view()));
            [wanted[0].then(of_input), wanted[1].then(of_weight)]
        };
        let Some(bias) = bias else {
            return output.derived_from([self, weight], move |back| {
                of_factors(&back.inputs[0], &back.inputs[1], &back.gradient, &back.wanted)
            });
        };
        output.derived_from(
            [self, weight, bias],
            move |Back { inputs: [input, weight, bias], gradient, wanted, .. }| {
                let [of_input, of_weight] = of_factors(&input, &weight, &gradient, &wanted);
                [of_input, of_weight, Some(gradient.folded_onto(&bias))]
            },
        )
    }

    /// Adds `other`, repeated as often as it fits: a row, one sequence, or the whole.
    pub fn add(&self, other: &Self) -> Self {
        self.combined(other, |value, other| value + other).derived_from([self, other], |back| {
            let of_other = back.wanted[1].then(|| back.gradient.folded_onto(&back.inputs[1]));
            [Some(back.gradient), of_other]
        })
    }

    /// Multiplies value by value, with `other` repeated as in [`add`](Self::add).
    pub fn mul(&self, other: &Self) -> Self {
        let times = |value, other| value * other;
        self.combined(other, times).derived_from([self, other], move |back| {
            let Back { inputs: [input, other], gradient, wanted, .. } = back;
            let of_other = wanted[1].then(|| gradient.combined(&input, times).folded_onto(&other));
            [wanted[0].then(|| gradient.combined(&other, times)), of_other]
        })
    }

    /// `scale` times each value, plus `shift`.
    pub fn affine(&self, scale: f32, shift: f32) -> Self {
        let output = self.with_values(self.values().iter().map(|value| value * scale + shift).collect());
        output.derived_from([self], move |Back { mut gradient, .. }| {
            update(gradient.values_mut(), |value| value * scale);
            [Some(gradient)]
        })
    }

    pub fn activate(&self, activation: Activation) -> Self {
        let mut values = self.values().to_vec();
        specialised!(activation, function => update(&mut values, #[inline(always)] |x| function(x).0));
        self.with_values(values).derived_from([self], move |Back { inputs: [input], mut gradient, .. }| {
            let (values, input) = (gradient.values_mut(), input.values());
            specialised!(activation, function => update_with(values, input, #[inline(always)] |g, x| g * function(x).1));
            [Some(gradient)]
        })
    }

    /// `self` times the activation of `gate`: a gated linear unit.
    pub fn gated(&self, gate: &Self, activation: Activation) -> Self {
        let open = move |values: &mut [f32], gate: &[f32]| {
            specialised!(activation, function => update_with(values, gate, #[inline(always)] |v, x| v * function(x).0));
        };
        let mut values = self.values().to_vec();
        open(&mut values, gate.values());
        self.with_values(values).derived_from(
            [self, gate],
            move |Back { inputs: [input, gate], mut gradient, .. }| {
                let (mut of_gate, input, gates) = (gradient.values().to_vec(), input.values(), gate.values());
                specialised!(activation, function => {
                    update_with_two(&mut of_gate, input, gates, #[inline(always)] |g, v, x| g * v * function(x).1)
                });
                open(gradient.values_mut(), gates);
                [Some(gradient), Some(gate.with_values(of_gate))]
            },
        )
    }

    pub(crate) fn dropout(&self, noise: Noise) -> Self {
        let mut output = self.detached();
        noise.apply(output.values_mut(), 0);
        output.derived_from([self], move |Back { mut gradient, .. }| {
            noise.apply(gradient.values_mut(), 0);
            [Some(gradient)]
        })
    }

    fn combined(&self, other: &Self, combine: impl Fn(f32, f32) -> f32 + Copy) -> Self {
        let (mut values, other) = (self.values().to_vec(), other.values());
        assert!(values.len().is_multiple_of(other.len()), "the second operand does not tile the first");
        simd!(for tile in values.chunks_exact_mut(other.len()) {
            update_with(tile, other, combine);
        });
        self.with_values(values)
    }

    /// Sums the tiles of `self` that have the size of `tile`.
    fn folded_onto(&self, tile: &Self) -> Self {
        let (values, size) = (self.values(), tile.values().len());
        if values.len() == size { self.clone() } else { tile.with_values(simd!(column_sums(values, size))) }
    }
}
