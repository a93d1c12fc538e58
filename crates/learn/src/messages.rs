//! Networks over the bits of messages: a predictor of bits from a context, and classifiers of whole matrices.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use crate::nn::{
    Activation, Conv1d, Linear, Lstm, Mismatch, Mlp, Objective, Pass, SavedWeights, Schedule, Tensor, Weights, Window,
    fit, shuffled_batches,
};
use crate::{Progress, Random};

/// Widths above this are refused when a saved network is read.
const MAX_WIDTH: usize = 1 << 16;
/// One example in this many is kept out of training, to stop it early.
const HELD_OUT: usize = 8;
const MAX_VALIDATION: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct Training {
    pub epochs: usize,
    pub batch: usize,
    /// The most batches in an epoch, which bounds the time on a large capture.
    pub batches: usize,
    pub rate: f32,
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { epochs: 100, batch: 64, batches: 30, rate: 0.005, seed: 0 }
    }
}

/// Examples by number, and the loss of any list of them.
struct Examples<Loss> {
    kept: Vec<usize>,
    held: Vec<usize>,
    training: Training,
    loss: Loss,
}

impl<Loss: Fn(&Pass, &[usize]) -> Tensor> Objective for Examples<Loss> {
    fn batches(&self, random: &mut Random) -> Vec<Vec<usize>> {
        // A small set is gone through several times, so that an epoch is always worth judging.
        let rounds = (self.training.batch * self.training.batches / self.kept.len()).clamp(1, 8);
        let mut batches = shuffled_batches(self.kept.repeat(rounds), self.training.batch, random);
        batches.truncate(self.training.batches);
        batches
    }

    fn loss(&self, pass: &Pass, batch: &[usize], _random: &mut Random) -> Tensor {
        (self.loss)(pass, batch)
    }

    fn validation_loss(&self, pass: &Pass) -> Option<f32> {
        (!self.held.is_empty()).then(|| (self.loss)(pass, &self.held).values()[0])
    }
}

impl Training {
    fn run(self, weights: &mut Weights, count: usize, loss: impl Fn(&Pass, &[usize]) -> Tensor, progress: Progress) {
        let mut random = Random::seed_from_u64(self.seed);
        let Some(mut kept) = shuffled_batches(0..count, count.max(1), &mut random).pop() else { return };
        let held = kept.split_off(count - (count / HELD_OUT).min(MAX_VALIDATION));
        let schedule = Schedule { epochs: self.epochs, rate: self.rate, decay: 0.0, patience: 10 };
        fit(weights, &Examples { kept, held, training: self, loss }, schedule, &mut random, progress);
    }
}

/// The saved form of either network.
#[derive(Serialize, Deserialize)]
struct Saved<Shape> {
    shape: Shape,
    weights: SavedWeights,
}

/// The explainable-detection paper's first network: a sigmoid perceptron from a context to the bits expected.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved<[usize; 3]>", into = "Saved<[usize; 3]>")]
pub struct BitPredictor {
    widths: [usize; 3],
    layers: Mlp,
    weights: Weights,
}

/// A context, and each bit that followed it, or none where the message lacked it.
#[derive(Clone, Debug)]
pub struct BitExample {
    pub context: Vec<f32>,
    pub bits: Vec<Option<bool>>,
}

impl BitPredictor {
    /// An untrained predictor with one hidden layer. No size may be 0.
    pub fn new(context: usize, hidden: usize, bits: usize, seed: u64) -> Self {
        let (widths, mut weights) = ([context, hidden, bits], Weights::new(seed));
        Self { widths, layers: Mlp::new(&mut weights, &widths, Activation::Sigmoid), weights }
    }

    /// The lengths of a context and of a prediction.
    pub fn sizes(&self) -> (usize, usize) {
        (self.widths[0], self.widths[2])
    }

    /// Every example must have the [`sizes`](Self::sizes).
    pub fn train(&mut self, examples: &[BitExample], training: Training, progress: Progress) {
        let loss = |pass: &Pass, batch: &[usize]| {
            let contexts = Tensor::from_rows(batch.iter().map(|&at| &examples[at].context[..]), self.widths[0]);
            let bits = batch.iter().flat_map(|&at| &examples[at].bits);
            let (targets, mask): (Vec<_>, Vec<_>) =
                bits.map(|&bit| (f32::from(bit == Some(true)), f32::from(bit.is_some()))).unzip();
            // Summed over bits, so that early stopping still notices one hard bit among many easy ones.
            let mean = self.layers.forward(pass, &contexts).binary_cross_entropy(&targets, Some(&mask));
            mean.affine(self.widths[2] as f32, 0.0)
        };
        training.run(&mut self.weights, examples.len(), loss, progress);
    }

    /// The probability that each bit is 1.
    pub fn predict(&self, context: &[f32]) -> Vec<f32> {
        let logits =
            self.layers.forward(&Pass::inference(&self.weights), &Tensor::from_rows([context], self.widths[0]));
        logits.activate(Activation::Sigmoid).values().to_vec()
    }
}

impl From<BitPredictor> for Saved<[usize; 3]> {
    fn from(predictor: BitPredictor) -> Self {
        Self { shape: predictor.widths, weights: predictor.weights.save() }
    }
}

impl TryFrom<Saved<[usize; 3]>> for BitPredictor {
    type Error = Mismatch;

    fn try_from(Saved { shape: [context, hidden, bits], weights }: Saved<[usize; 3]>) -> Result<Self, Mismatch> {
        let sound = [context, hidden, bits].iter().all(|width| (1..=MAX_WIDTH).contains(width));
        if !sound || hidden * (context + bits) > weights.0.iter().map(Vec::len).sum() {
            return Err(Mismatch);
        }
        let mut predictor = Self::new(context, hidden, bits, 0);
        predictor.weights.load(&weights).map(|()| predictor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reader {
    /// Two convolutions down the rows, pooled, and a dense layer.
    Cnn,
    /// An LSTM that reads the rows in turn.
    Lstm,
}

type MatrixShape = (Reader, usize, usize);

/// The supervised detectors that the paper sets against XOR: is this message's matrix tampered with?
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved<MatrixShape>", into = "Saved<MatrixShape>")]
pub struct MatrixClassifier {
    layers: MatrixLayers,
    weights: Weights,
}

#[derive(Clone, Debug)]
struct MatrixLayers {
    shape: MatrixShape,
    body: Body,
    head: Linear,
}

#[derive(Clone, Debug)]
enum Body {
    Cnn([Conv1d; 2]),
    Lstm(Lstm),
}

const UNITS: usize = 32;
const POOL: Window = Window { size: 3, stride: 2, padding: 1 };

impl MatrixLayers {
    fn logits<'a>(&self, pass: &Pass, matrices: impl IntoIterator<Item = &'a [f32]>) -> Tensor {
        let (_, length, columns) = self.shape;
        let matrices = Tensor::from_rows(matrices, length * columns);
        let (count, rows) = (matrices.rows(), matrices.reshape(matrices.rows() * length, columns));
        let summary = match &self.body {
            Body::Lstm(lstm) => lstm.last(pass, &rows, length),
            Body::Cnn(convolutions) => convolutions.iter().fold(rows, |rows, convolution| {
                let length = rows.rows() / count;
                convolution.forward(pass, &rows, length).max_pool(length, POOL).activate(Activation::Relu)
            }),
        };
        self.head.forward(pass, &summary.reshape(count, summary.values().len() / count))
    }
}

impl MatrixClassifier {
    /// An untrained classifier of row-major matrices. No size may be 0.
    pub fn new(reader: Reader, rows: usize, columns: usize, seed: u64) -> Self {
        let mut weights = Weights::new(seed);
        let (body, summary) = match reader {
            Reader::Lstm => (Body::Lstm(Lstm::new(&mut weights, columns, UNITS, false)), UNITS),
            Reader::Cnn => {
                let convolutions =
                    [columns, UNITS].map(|channels| Conv1d::new(&mut weights, channels, UNITS, Window::centred(3)));
                (Body::Cnn(convolutions), POOL.count(POOL.count(rows)) * UNITS)
            }
        };
        let head = Linear::new(&mut weights, summary, 1);
        Self { layers: MatrixLayers { shape: (reader, rows, columns), body, head }, weights }
    }

    /// Learns from matrices and whether each was tampered with. The two classes weigh the same.
    pub fn train(&mut self, examples: &[(Vec<f32>, bool)], training: Training, progress: Progress) {
        let share = examples.iter().filter(|(_, tampered)| *tampered).count() as f32 / examples.len() as f32;
        let loss = |pass: &Pass, batch: &[usize]| {
            let target = |&at: &usize| if examples[at].1 { (1.0, 0.5 / share) } else { (0.0, 0.5 / (1.0 - share)) };
            let (targets, weights): (Vec<f32>, Vec<_>) = batch.iter().map(target).unzip();
            self.layers
                .logits(pass, batch.iter().map(|&at| &examples[at].0[..]))
                .binary_cross_entropy(&targets, Some(&weights))
        };
        training.run(&mut self.weights, examples.len(), loss, progress);
    }

    /// The probability that a matrix was tampered with.
    pub fn probability(&self, matrix: &[f32]) -> f32 {
        self.layers.logits(&Pass::inference(&self.weights), [matrix]).activate(Activation::Sigmoid).values()[0]
    }
}

impl From<MatrixClassifier> for Saved<MatrixShape> {
    fn from(classifier: MatrixClassifier) -> Self {
        Self { shape: classifier.layers.shape, weights: classifier.weights.save() }
    }
}

impl TryFrom<Saved<MatrixShape>> for MatrixClassifier {
    type Error = Mismatch;

    fn try_from(Saved { shape: (reader, rows, columns), weights }: Saved<MatrixShape>) -> Result<Self, Mismatch> {
        if ![rows, columns].iter().all(|size| (1..=MAX_WIDTH).contains(size)) {
            return Err(Mismatch);
        }
        let mut classifier = Self::new(reader, rows, columns, 0);
        classifier.weights.load(&weights).map(|()| classifier)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    fn through_json<T: Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
    }

    #[test]
    fn the_predictor_is_sure_of_what_follows_from_the_context_and_of_nothing_else() {
        let mut random = Random::seed_from_u64(1);
        let mut example = |_| {
            let [a, b, noise]: [bool; 3] = random.random();
            BitExample { context: vec![a.into(), b.into()], bits: vec![Some(a ^ b), Some(noise), a.then_some(true)] }
        };
        let mut predictor = BitPredictor::new(2, 32, 3, 0);
        predictor.train(&(0..2000).map(&mut example).collect::<Vec<_>>(), Training::default(), &|_| ());
        let predictor = through_json(&predictor);
        let (differing, equal) = (predictor.predict(&[1.0, 0.0]), predictor.predict(&[1.0, 1.0]));
        assert!(differing[0] > 0.98 && equal[0] < 0.02 && equal[2] > 0.98, "{differing:?} {equal:?}");
        assert!((0.3..0.7).contains(&equal[1]));
    }

    #[test]
    fn both_classifiers_find_a_flipped_bit_in_fresh_matrices() {
        let mut random = Random::seed_from_u64(2);
        let mut example = |at: usize| {
            let mut matrix: Vec<f32> = (0..48).map(|cell| f32::from(cell % 8 < 4 && random.random())).collect();
            matrix[22] = f32::from(at.is_multiple_of(5));
            (matrix, at.is_multiple_of(5))
        };
        let examples: Vec<_> = (0..400).map(&mut example).collect();
        for reader in [Reader::Cnn, Reader::Lstm] {
            let mut classifier = MatrixClassifier::new(reader, 6, 8, 0);
            classifier.train(&examples[..300], Training::default(), &|_| ());
            let classifier = through_json(&classifier);
            assert!(
                examples[300..].iter().all(|(matrix, tampered)| (classifier.probability(matrix) > 0.5) == *tampered)
            );
        }
    }
}
