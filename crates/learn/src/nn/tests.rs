//! Each fused operation's output and gradients, against the same thing written in burn's stock operations.

use std::ops::Range;

use burn_autodiff::Autodiff;
use burn_backend::ops::{ActivationOps, FloatTensorOps};
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Slice, TensorData, TensorMetadata};
use burn_flex::{Flex, FlexTensor};
use rand::{Rng, SeedableRng};

use super::*;
use crate::Random;

type Burn = Autodiff<Flex>;

#[derive(Clone)]
struct Stock(FloatTensor<Burn>);

macro_rules! stock {
    ($($name:ident = $function:ident($($other:ident)?),)*) => {
        $(fn $name(&self $(, $other: &Self)?) -> Self {
            Self(Burn::$function(self.0.clone() $(, $other.0.clone())?))
        })*
    };
}

impl Stock {
    stock! {
        add = float_add(other), sub = float_sub(other), mul = float_mul(other), div = float_div(other),
        matmul = float_matmul(other), transposed = float_transpose(), sqrt = float_sqrt(), exp = float_exp(),
        log = float_log(), tanh = float_tanh(), relu = relu(), gelu = gelu(), sigmoid = sigmoid(),
    }

    fn of(tensor: &Tensor) -> Self {
        let data = TensorData::new(tensor.values().to_vec(), [tensor.rows(), tensor.columns()]);
        Self(Burn::from_inner(FlexTensor::from_data(data)).require_grad())
    }

    fn affine(&self, scale: f32, shift: f32) -> Self {
        Self(Burn::float_add_scalar(Burn::float_mul_scalar(self.0.clone(), scale.into()), shift.into()))
    }

    fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self(Burn::float_slice(self.0.clone(), &[Slice::from(rows), Slice::from(columns)]))
    }

    fn rows(&self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.0.shape()[1])
    }

    fn columns(&self, columns: Range<usize>) -> Self {
        self.part(0..self.0.shape()[0], columns)
    }

    fn join(dimension: usize, parts: impl IntoIterator<Item = Self>) -> Self {
        Self(Burn::float_cat(parts.into_iter().map(|part| part.0).collect(), dimension))
    }

    fn mean(&self, dimension: usize) -> Self {
        Self(Burn::float_mean_dim(self.0.clone(), dimension))
    }

    fn sum(&self, dimension: usize) -> Self {
        Self(Burn::float_sum_dim(self.0.clone(), dimension))
    }

    fn softmax(&self) -> Self {
        Self(Burn::softmax(self.0.clone(), 1))
    }

    fn standardised(&self, dimension: usize) -> Self {
        let centred = self.sub(&self.mean(dimension));
        centred.div(&centred.mul(&centred).mean(dimension).affine(1.0, 1e-5).sqrt())
    }

    fn entmoid(&self) -> Self {
        let x = self.affine(1.0, 2.0).relu().sub(&self.affine(1.0, -2.0).relu()).affine(1.0, -2.0);
        x.mul(&x.mul(&x).affine(-1.0, 8.0).sqrt()).affine(0.125, 0.5)
    }
}

fn random([rows, columns]: [usize; 2], seed: usize) -> Tensor {
    let mut random = Random::seed_from_u64(seed as u64);
    Tensor::new((0..rows * columns).map(|_| random.random_range(-1.5..1.5)).collect(), rows, columns)
}

#[track_caller]
fn assert_close(ours: &[f32], theirs: &FlexTensor) {
    let theirs = theirs.to_contiguous();
    assert_eq!(ours.len(), theirs.storage::<f32>().len());
    for (ours, theirs) in ours.iter().zip(theirs.storage::<f32>()) {
        assert!((ours - theirs).abs() <= 1e-4 * theirs.abs().max(1.0), "{ours} is not {theirs}");
    }
}

#[track_caller]
fn agree(shapes: &[[usize; 2]], ours: impl Fn(&[Tensor]) -> Tensor, theirs: impl Fn(&[Stock]) -> Stock) {
    let inputs: Vec<_> = shapes.iter().enumerate().map(|(seed, &shape)| random(shape, seed).tracked()).collect();
    let stock: Vec<_> = inputs.iter().map(Stock::of).collect();
    let (output, expected) = (ours(&inputs), theirs(&stock));
    assert_close(output.values(), expected.0.primitive());
    let direction = random([output.rows(), output.columns()], 99);
    let gradients = output.mul(&direction).gradients(&inputs);
    let expected = Burn::backward(expected.mul(&Stock::of(&direction)).0);
    for (gradient, input) in gradients.iter().zip(&stock) {
        assert_close(gradient.as_ref().unwrap().values(), &input.0.grad(&expected).unwrap());
    }
}

#[test]
fn linear_for_every_shape_of_tile() {
    for [rows, inner, columns] in
        [[1, 7, 19], [2, 1, 1], [5, 9, 8], [13, 300, 35], [50, 16, 144], [7, 5, 50], [20, 6, 128], [263, 3, 2]]
    {
        let shapes = [[rows, inner], [inner, columns], [1, columns]];
        agree(&shapes, |x| x[0].linear(&x[1], Some(&x[2])), |x| x[0].matmul(&x[1]).add(&x[2]));
        agree(&shapes[..2], |x| x[0].linear(&x[1], None), |x| x[0].matmul(&x[1]));
    }
}

#[test]
fn a_row_alone_gives_the_same_bits_as_in_a_batch() {
    let (input, weight, bias) = (random([23, 301], 1), random([301, 37], 2), random([1, 37], 3));
    let batch = input.linear(&weight, Some(&bias));
    for row in 0..23 {
        assert_eq!(input.pick_rows([row]).linear(&weight, Some(&bias)).values(), batch.row(row));
    }
}

#[test]
fn an_infinite_row_does_not_spoil_its_neighbours() {
    let (mut input, weight) = (random([9, 4], 1), random([4, 3], 2));
    let clean = input.linear(&weight, None);
    input.values_mut()[0] = f32::INFINITY;
    assert_eq!(input.linear(&weight, None).values()[3..], clean.values()[3..]);
}

#[test]
fn the_logarithm_agrees_with_the_standard_one() {
    for x in (0..5000).map(|step| 1.0 + 1e-12 * 1.15_f64.powi(step)).chain([1.0]) {
        assert!((math::ln(x) - x.ln()).abs() <= 1e-15 * x.ln(), "{x}");
    }
}

#[test]
fn activations_plain_and_gated() {
    type Function = fn(&Stock) -> Stock;
    let pairs: [(Activation, Function); 7] = [
        (Activation::Relu, Stock::relu),
        (Activation::LeakyRelu, |x| Stock(Burn::leaky_relu(x.0.clone(), 0.01.into()))),
        (Activation::Gelu, Stock::gelu),
        (Activation::Sigmoid, Stock::sigmoid),
        (Activation::Tanh, Stock::tanh),
        (Activation::Entmoid, Stock::entmoid),
        (Activation::Exp, Stock::exp),
    ];
    for (ours, theirs) in pairs {
        agree(&[[5, 21]], |x| x[0].affine(3.0, 0.1).activate(ours), |x| theirs(&x[0].affine(3.0, 0.1)));
        agree(&[[5, 21]; 2], |x| x[0].gated(&x[1], ours), |x| x[0].mul(&theirs(&x[1])));
    }
}

#[test]
fn sums_products_and_rearrangements() {
    agree(
        &[[4, 5], [1, 5], [4, 5]],
        |x| x[0].mul(&x[1]).add(&x[2]).add(&x[1]),
        |x| x[0].mul(&x[1]).add(&x[2]).add(&x[1]),
    );
    agree(
        &[[4, 5], [4, 2]],
        |x| x[0].beside(&x[1]).slice(3..7).transposed(),
        |x| Stock::join(1, x.to_vec()).columns(3..7).transposed(),
    );
    agree(&[[4, 5]], |x| x[0].pick_rows([3, 0, 3]), |x| Stock::join(0, [3, 0, 3].map(|at| x[0].rows(at..at + 1))));
    agree(&[[4, 5]], |x| x[0].pick_columns([1, 1]), |x| Stock::join(1, [1, 1].map(|at| x[0].columns(at..at + 1))));
    agree(&[[6, 5]], |x| x[0].mean_of_sequences(3), |x| Stock::join(0, [0..3, 3..6].map(|at| x[0].rows(at).mean(0))));
}

#[test]
fn normalisations() {
    let shapes = [[10, 19], [1, 19], [1, 19]];
    agree(&shapes, |x| x[0].layer_norm(&x[1], &x[2]), |x| x[0].standardised(1).mul(&x[1]).add(&x[2]));
    agree(
        &shapes,
        |x| x[0].batch_norm(&x[1], &x[2], 6).0,
        |x| Stock::join(0, [0..5, 5..10].map(|run| x[0].rows(run).standardised(0))).mul(&x[1]).add(&x[2]),
    );
}

#[test]
fn ragged_cross_attention() {
    let heads = || Heads { count: 2, lengths: vec![(3, 7), (9, 2)], noise: None };
    let sequence = |x: &[Stock], queries: Range<usize>, keys: Range<usize>| {
        let head = |columns: Range<usize>| {
            let [key, value] = [&x[1], &x[2]].map(|input| input.part(keys.clone(), columns.clone()));
            x[0].part(queries.clone(), columns).matmul(&key.transposed()).affine(0.5, 0.0).softmax().matmul(&value)
        };
        Stock::join(1, [0..4, 4..8].map(head))
    };
    agree(
        &[[12, 8], [9, 8], [9, 8]],
        |x| x[0].attend(&x[1], &x[2], heads()),
        |x| Stock::join(0, [sequence(x, 0..3, 0..7), sequence(x, 3..12, 7..9)]),
    );
}

#[test]
fn wide_heads_give_the_same_in_training_as_in_scoring() {
    let (mut weights, input) = (Weights::new(1), random([30, 4], 1));
    let attention = super::Attention::with_inner_width(&mut weights, 4, 12, 3, 0.0, false);
    let scored = attention.forward(&Pass::inference(&weights), &input, &input, 5);
    let (error, gradients) =
        weights.differentiate(|pass| attention.forward(pass, &input, &input, 5).squared_error(scored.values()));
    assert!(error < 1e-12 && gradients.iter().all(Option::is_some), "{error}");
}

#[test]
fn dropout_uses_one_mask_in_both_directions() {
    let mut noise = None;
    Weights::new(1).differentiate(|pass| {
        noise = pass.noise(0.25);
        Tensor::zeros(1, 1)
    });
    let mask = |rows, columns| Tensor::zeros(rows, columns).affine(0.0, 1.0).dropout(noise.unwrap());
    let mean = mask(100, 100).values().iter().sum::<f32>() / 1e4;
    assert!((mean - 1.0).abs() < 0.02, "{mean}");
    agree(&[[6, 9]], |x| x[0].dropout(noise.unwrap()), |x| x[0].mul(&Stock::of(&mask(6, 9))));
    let kept = Stock::of(&mask(7, 5)).transposed();
    agree(
        &[[5, 4], [7, 4], [7, 4]],
        |x| x[0].attend(&x[1], &x[2], Heads { count: 1, lengths: vec![(5, 7)], noise }),
        |x| x[0].matmul(&x[1].transposed()).affine(0.5, 0.0).softmax().mul(&kept).matmul(&x[2]),
    );
}

#[test]
fn lstm_in_both_directions() {
    for reverse in [false, true] {
        let sequence = |x: &[Stock], start: usize| {
            let (mut state, mut cell) = (Stock::of(&Tensor::zeros(1, 3)), Stock::of(&Tensor::zeros(1, 3)));
            let mut states = vec![state.clone(); 4];
            for at in if reverse { [3, 2, 1, 0] } else { [0, 1, 2, 3] } {
                let gates = x[0].rows(start + at..start + at + 1).add(&state.matmul(&x[1]));
                let [input, forget, candidate, output] = [0, 3, 6, 9].map(|from| gates.columns(from..from + 3));
                cell = forget.sigmoid().mul(&cell).add(&input.sigmoid().mul(&candidate.tanh()));
                state = output.sigmoid().mul(&cell.tanh());
                states[at] = state.clone();
            }
            Stock::join(0, states)
        };
        agree(
            &[[56, 12], [3, 12]],
            |x| x[0].clone().lstm(&x[1], 4, reverse),
            |x| Stock::join(0, (0..56).step_by(4).map(|at| sequence(x, at))),
        );
    }
}

#[test]
fn windows() {
    let window = Window { size: 3, stride: 2, padding: 1 };
    let each_window = |input: &Stock, padding: f32, combine: fn([Stock; 3]) -> Stock| {
        let edge = Stock::of(&Tensor::new(vec![padding; 35], 1, 35));
        let padded =
            Stock::join(0, [edge.clone(), input.rows(0..5), edge.clone(), edge.clone(), input.rows(5..10), edge]);
        Stock::join(0, [0, 2, 4, 7, 9, 11].map(|at| combine([at, at + 1, at + 2].map(|row| padded.rows(row..row + 1)))))
    };
    agree(&[[10, 35]], |x| x[0].unfold(5, window), |x| each_window(&x[0], 0.0, |rows| Stock::join(1, rows)));
    let peak = |rows| Stock(Burn::float_max_dim(Stock::join(0, rows).0, 0));
    agree(&[[10, 35]], |x| x[0].max_pool(5, window), |x| each_window(&x[0], -9.0, peak));
}

#[test]
fn maps_onto_the_simplex() {
    agree(&[[6, 11]], |x| x[0].softmax(), |x| x[0].softmax());
    // Given its support, each has a closed form; a wrong support would not reproduce the output.
    let support = |sparsity| {
        let output = random([6, 11], 0).sparse_softmax(sparsity);
        Stock::of(&output.with_values(output.values().iter().map(|&value| f32::from(value > 0.0)).collect()))
    };
    let inside = support(Sparsity::Sparsemax);
    agree(
        &[[6, 11]],
        |x| x[0].sparse_softmax(Sparsity::Sparsemax),
        |x| x[0].sub(&x[0].mul(&inside).sum(1).affine(1.0, -1.0).div(&inside.sum(1))).relu(),
    );
    let inside = support(Sparsity::Entmax);
    let entmax = |x: &[Stock]| {
        let half = x[0].affine(0.5, 0.0);
        let centred = half.sub(&half.mul(&inside).sum(1).div(&inside.sum(1)));
        let spare = centred.mul(&centred).mul(&inside).sum(1).affine(-1.0, 1.0);
        let excess = centred.add(&spare.div(&inside.sum(1)).sqrt()).relu();
        excess.mul(&excess)
    };
    agree(&[[6, 11]], |x| x[0].sparse_softmax(Sparsity::Entmax), entmax);
}

#[test]
fn differentiable_trees() {
    let tree = |x: &[Stock], tree: usize| {
        let side = |level: usize, bit: usize| {
            let split = x[0].columns(2 * tree + level..2 * tree + level + 1);
            if bit == 0 { split } else { split.affine(-1.0, 1.0) }
        };
        let reach = Stock::join(1, (0..4).map(|leaf| side(0, leaf & 1).mul(&side(1, leaf >> 1))));
        reach.matmul(&x[1].rows(3 * tree..3 * tree + 3).transposed())
    };
    agree(&[[5, 4], [6, 4]], |x| x[0].oblivious_trees(&x[1]), |x| Stock::join(1, [tree(x, 0), tree(x, 1)]));

    let leaf = |x: &[Stock], leaf: usize| {
        let opened = x[0].affine((leaf % 2 + 1) as f32, 0.0).sub(&x[1].rows(leaf..leaf + 1)).entmoid();
        opened.mul(&x[2].rows(leaf..leaf + 1)).sum(1)
    };
    agree(
        &[[5, 11], [4, 11], [4, 11]],
        |x| x[0].stumps(&x[1], &x[2]),
        |x| Stock::join(1, (0..4).map(|at| leaf(x, at))),
    );
}

#[test]
fn losses() {
    let targets = Tensor::new(vec![0., 1., 0., 0., 0., 1.], 2, 3);
    let (wanted, weights) = (Stock::of(&targets), random([2, 3], 5));
    agree(
        &[[2, 3]],
        |x| x[0].cross_entropy(&[1, 2]),
        |x| x[0].softmax().log().mul(&wanted).sum(1).mean(0).affine(-1., 0.),
    );
    agree(
        &[[2, 3]],
        |x| x[0].squared_error(targets.values()),
        |x| x[0].sub(&wanted).mul(&x[0].sub(&wanted)).mean(1).mean(0),
    );
    agree(
        &[[2, 3]],
        |x| x[0].binary_cross_entropy(targets.values(), Some(weights.values())),
        |x| x[0].exp().affine(1.0, 1.0).log().sub(&x[0].mul(&wanted)).mul(&Stock::of(&weights)).mean(1).mean(0),
    );
}

#[test]
fn adam_follows_its_formula_and_weights_survive_saving() {
    let mut weights = Weights::new(0);
    let parameter = weights.add(1, 1, Init::Constant(1.0));
    let (mut adam, mut value, mut mean, mut square) = (Adam::new(0.1), 1.0_f64, 0.0, 0.0);
    for step in 1..=20 {
        adam.step(&mut weights, |pass| pass.get(parameter).squared_error(&[0.0]));
        (mean, square) = (0.9 * mean + 0.2 * value, 0.999 * square + 0.004 * value * value);
        value -= 0.1 * mean / (1.0 - 0.9_f64.powi(step)) / (square / (1.0 - 0.999_f64.powi(step))).sqrt();
    }
    let mut loaded = Weights::new(1);
    assert!(loaded.load(&weights.save()).is_err());
    loaded.add(1, 1, Init::Constant(0.0));
    loaded.load(&weights.save()).unwrap();
    assert!((f64::from(loaded.values_mut(parameter)[0]) - value).abs() < 1e-4);
}
