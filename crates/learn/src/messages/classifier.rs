//! Classifiers of a message's whole matrix of bits.

use super::Training;
use crate::Progress;
use crate::nn::{Activation, Conv1d, Linear, Lstm, Pass, Tensor, Weights, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Two convolutions down the rows, pooled, and a dense layer.
    Cnn,
    /// An LSTM that reads the rows in turn.
    Lstm,
}

/// The supervised detectors that the paper sets against XOR: is this message's matrix tampered with?
#[derive(Clone, Debug)]
pub struct MatrixClassifier {
    layers: MatrixLayers,
    weights: Weights,
}

#[derive(Clone, Debug)]
struct MatrixLayers {
    rows: usize,
    columns: usize,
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
        let (length, columns) = (self.rows, self.columns);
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
        Self { layers: MatrixLayers { rows, columns, body, head }, weights }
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

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::Random;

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
            assert!(
                examples[300..].iter().all(|(matrix, tampered)| (classifier.probability(matrix) > 0.5) == *tampered)
            );
        }
    }
}
