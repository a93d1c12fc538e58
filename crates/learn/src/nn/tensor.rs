//! Matrices, and the one place where a fused operation joins burn's graph.

use std::fmt;

use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops};
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, TensorData};
use burn_flex::{Flex, FlexTensor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::matmul::View;

type Graph = Autodiff<Flex>;

/// A row-major matrix. Clones share their values.
#[derive(Clone, Debug)]
pub struct Tensor {
    value: FlexTensor,
    /// Absent where no gradient is wanted, so that scoring never touches the graph.
    node: Option<Box<FloatTensor<Graph>>>,
}

/// What an operation's backward pass is given.
pub(crate) struct Back<const N: usize> {
    pub inputs: [Tensor; N],
    pub output: Tensor,
    pub gradient: Tensor,
    /// The inputs that need a gradient. One returned for another input is dropped.
    pub wanted: [bool; N],
}

impl Tensor {
    pub fn new(values: Vec<f32>, rows: usize, columns: usize) -> Self {
        assert_eq!(values.len(), rows * columns, "the values do not fill the matrix");
        Self::untracked(FlexTensor::from_data(TensorData::new(values, [rows, columns])))
    }

    pub fn from_rows<'a>(rows: impl IntoIterator<Item = &'a [f32]>, columns: usize) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self::new(rows.concat(), rows.len(), columns)
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(vec![0.0; rows * columns], rows, columns)
    }

    fn untracked(value: FlexTensor) -> Self {
        Self { value, node: None }
    }

    pub fn rows(&self) -> usize {
        self.value.layout().shape()[0]
    }

    pub fn columns(&self) -> usize {
        self.value.layout().shape()[1]
    }

    pub fn values(&self) -> &[f32] {
        self.value.storage()
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.columns()..][..self.columns()]
    }

    pub fn each_row(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values().chunks_exact(self.columns())
    }

    /// The same values, through which no gradient flows.
    pub fn detached(&self) -> Self {
        Self::untracked(self.value.clone())
    }

    /// What stands for `self` in the graph, and its values. In scoring they can then be changed without a copy.
    pub(crate) fn split_off_values(self) -> (Self, Self) {
        if self.is_tracked() { (self.clone(), self.detached()) } else { (Self::zeros(0, 1), self) }
    }

    /// The same values in another shape.
    pub fn reshape(&self, rows: usize, columns: usize) -> Self {
        let output = Self::untracked(self.value.reshape([rows, columns].into()));
        output.derived_from([self], |back| [Some(back.gradient)])
    }

    /// Copies the values first if they are shared.
    pub(crate) fn values_mut(&mut self) -> &mut [f32] {
        self.value.storage_mut()
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(self.values(), self.rows(), self.columns())
    }

    pub(crate) fn with_values(&self, values: Vec<f32>) -> Self {
        Self::new(values, self.rows(), self.columns())
    }

    pub(crate) fn is_tracked(&self) -> bool {
        self.node.is_some()
    }

    /// A leaf of the graph, whose gradient [`gradients`](Self::gradients) returns.
    pub(crate) fn tracked(&self) -> Self {
        let node = Graph::from_inner(self.value.clone()).require_grad();
        Self { value: self.value.clone(), node: Some(Box::new(node)) }
    }

    /// The gradient of this loss for each of `leaves` that it depends on.
    pub(crate) fn gradients(self, leaves: &[Self]) -> Vec<Option<Self>> {
        let mut gradients = self.node.map(|node| Graph::backward(*node));
        let mut take = |leaf: &Self| leaf.node.as_ref()?.grad_remove(gradients.as_mut()?);
        leaves.iter().map(|leaf| take(leaf).map(Self::untracked)).collect()
    }

    /// Records that `self` was computed from `inputs`. A returned gradient may have any shape of the right size.
    pub(crate) fn derived_from<const N: usize>(
        mut self,
        inputs: [&Self; N],
        backward: impl FnOnce(Back<N>) -> [Option<Self>; N] + Send + 'static,
    ) -> Self {
        if inputs.iter().any(|input| input.is_tracked()) {
            self.node = Some(Box::new(Step::record(inputs, &self, Box::new(backward))));
        }
        self
    }
}

type BackwardPass<const N: usize> = Box<dyn FnOnce(Back<N>) -> [Option<Tensor>; N] + Send>;

struct Step<const N: usize> {
    inputs: [Tensor; N],
    output: Tensor,
    backward: BackwardPass<N>,
}

impl<const N: usize> Step<N> {
    fn record(inputs: [&Tensor; N], output: &Tensor, backward: BackwardPass<N>) -> FloatTensor<Graph> {
        let nodes = inputs.map(|input| match &input.node {
            Some(node) => node.node(),
            None => Graph::from_inner(input.value.clone()).node(),
        });
        let step = Self { inputs: inputs.map(Tensor::detached), output: output.detached(), backward };
        step.prepare::<NoCheckpointing>(nodes).compute_bound().stateless(output.value.clone())
    }
}

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let shapes = self.inputs.each_ref().map(|input| [input.rows(), input.columns()]);
        let gradient = Tensor::untracked(gradients.consume::<Flex>(&ops.node));
        let wanted = ops.parents.each_ref().map(Option::is_some);
        let results = (self.backward)(Back { inputs: self.inputs, output: self.output, gradient, wanted });
        for ((parent, result), shape) in ops.parents.into_iter().zip(results).zip(shapes) {
            if let (Some(parent), Some(result)) = (parent, result) {
                let shaped = result.value.reshape(shape.into());
                // Unshared, so that burn can add it to an earlier gradient in place.
                drop(result);
                gradients.register::<Flex>(parent.id, shaped);
            }
        }
    }
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("fused operation")
    }
}

impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.columns(), self.values()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (columns, values) = <(usize, Vec<f32>)>::deserialize(deserializer)?;
        let rows = values.len().checked_div(columns).filter(|&rows| rows > 0 && rows * columns == values.len());
        let rows = rows.filter(|_| values.iter().all(|value| value.is_finite()));
        Ok(Self::new(
            values,
            rows.ok_or_else(|| serde::de::Error::custom("a matrix is empty, ragged or infinite"))?,
            columns,
        ))
    }
}
