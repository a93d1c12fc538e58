//! Layers: fused operations together with their parameters.

use super::{Activation, Heads, Init, Parameter, Pass, Tensor, Weights, Window};

#[derive(Clone, Debug)]
pub struct Linear {
    /// One row for each input.
    pub weight: Parameter,
    pub bias: Option<Parameter>,
}

impl Linear {
    pub fn new(weights: &mut Weights, inputs: usize, outputs: usize) -> Self {
        Self::with_bias(weights, inputs, outputs, true)
    }

    pub fn with_bias(weights: &mut Weights, inputs: usize, outputs: usize, bias: bool) -> Self {
        let bound = (inputs as f32).sqrt().recip();
        let init = Init::Uniform(-bound, bound);
        Self { weight: weights.add(inputs, outputs, init), bias: bias.then(|| weights.add(1, outputs, init)) }
    }

    pub fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        input.linear(pass.get(self.weight), self.bias.map(|bias| pass.get(bias)))
    }
}

/// Linear layers with an activation and dropout between them, and neither after the last.
#[derive(Clone, Debug)]
pub struct Mlp {
    pub layers: Vec<Linear>,
    activation: Activation,
    dropout: f32,
}

impl Mlp {
    /// `widths` runs from the input to the output.
    pub fn new(weights: &mut Weights, widths: &[usize], activation: Activation) -> Self {
        Self::with_bias(weights, widths, activation, true)
    }

    pub fn with_bias(weights: &mut Weights, widths: &[usize], activation: Activation, bias: bool) -> Self {
        let layers = widths.windows(2).map(|pair| Linear::with_bias(weights, pair[0], pair[1], bias)).collect();
        Self { layers, activation, dropout: 0.0 }
    }

    pub fn with_dropout(self, dropout: f32) -> Self {
        Self { dropout, ..self }
    }

    pub fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        self.layers[1..].iter().fold(self.layers[0].forward(pass, input), |hidden, layer| {
            layer.forward(pass, &pass.dropout(&hidden.activate(self.activation), self.dropout))
        })
    }
}

#[derive(Clone, Debug)]
pub struct Embedding(Parameter);

impl Embedding {
    pub fn new(weights: &mut Weights, count: usize, width: usize, deviation: f32) -> Self {
        Self(weights.add(count, width, Init::Deviation(deviation)))
    }

    pub fn forward(&self, pass: &Pass, ids: impl IntoIterator<Item = usize>) -> Tensor {
        pass.get(self.0).pick_rows(ids)
    }
}

#[derive(Clone, Debug)]
pub struct LayerNorm {
    scale: Parameter,
    shift: Parameter,
}

impl LayerNorm {
    pub fn new(weights: &mut Weights, width: usize) -> Self {
        Self { scale: weights.add(1, width, Init::Constant(1.0)), shift: weights.add(1, width, Init::Constant(0.0)) }
    }

    pub fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        input.layer_norm(pass.get(self.scale), pass.get(self.shift))
    }
}

#[derive(Clone, Debug)]
pub struct BatchNorm {
    affine: LayerNorm,
    mean: Parameter,
    variance: Parameter,
    virtual_batch: usize,
}

impl BatchNorm {
    pub fn new(weights: &mut Weights, width: usize) -> Self {
        Self::ghost(weights, width, usize::MAX)
    }

    /// Normalises each run of at most `virtual_batch` training rows by itself.
    pub fn ghost(weights: &mut Weights, width: usize, virtual_batch: usize) -> Self {
        let affine = LayerNorm::new(weights, width);
        Self { affine, mean: weights.add_buffer(width, 0.0), variance: weights.add_buffer(width, 1.0), virtual_batch }
    }

    pub fn forward(&self, pass: &Pass, input: &Tensor) -> Tensor {
        const MOMENTUM: f32 = 0.1;
        let (scale, shift) = (pass.get(self.affine.scale), pass.get(self.affine.shift));
        if !pass.is_training() {
            return input.standardise(pass.get(self.mean), pass.get(self.variance), scale, shift);
        }
        let (output, statistics) = input.batch_norm(scale, shift, self.virtual_batch);
        for (buffer, seen) in [self.mean, self.variance].into_iter().zip(statistics) {
            let running = pass.get(buffer).values().iter().zip(seen);
            pass.change(buffer, running.map(|(old, new)| old + MOMENTUM * (new - old)).collect());
        }
        output
    }
}

/// Multi-head attention with its four projections.
#[derive(Clone, Debug)]
pub struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
    dropout: f32,
}

impl Attention {
    /// `heads` must divide `width`.
    pub fn new(weights: &mut Weights, width: usize, heads: usize, dropout: f32) -> Self {
        Self::with_inner_width(weights, width, width, heads, dropout, true)
    }

    /// The heads share `inner` columns; `bias` is for the projections into them.
    pub fn with_inner_width(
        weights: &mut Weights,
        width: usize,
        inner: usize,
        heads: usize,
        dropout: f32,
        bias: bool,
    ) -> Self {
        let [query, key, value] = [(); 3].map(|()| Linear::with_bias(weights, width, inner, bias));
        Self { query, key, value, output: Linear::new(weights, inner, width), heads, dropout }
    }

    /// Each of `sequences` runs of `queries` attends to the matching run of `context`, which may be of another length.
    pub fn forward(&self, pass: &Pass, queries: &Tensor, context: &Tensor, sequences: usize) -> Tensor {
        let lengths = vec![(queries.rows() / sequences, context.rows() / sequences); sequences];
        let (width, inner) = (queries.columns(), pass.get(self.query.weight).columns());
        let can_fold = self.query.bias.is_none() && inner == width * self.heads;
        // Scoring keeps to one way, so that a row gets the same bits in any batch.
        if can_fold && pass.is_training() && context.rows() > 4 * width {
            return self.forward_folded(pass, queries, context, lengths);
        }
        let heads = Heads { count: self.heads, lengths, noise: pass.noise(self.dropout) };
        let (keys, values) = (self.key.forward(pass, context), self.value.forward(pass, context));
        self.output.forward(pass, &self.query.forward(pass, queries).attend(&keys, &values, heads))
    }

    /// Where each head is as wide as the input, its key projection folds into its query's and its value projection
    /// into the output's. All heads then attend to the context itself, as one head with more queries.
    fn forward_folded(&self, pass: &Pass, queries: &Tensor, context: &Tensor, lengths: Vec<(usize, usize)>) -> Tensor {
        let (rows, width) = (queries.rows(), queries.columns());
        let fold = |left: &Tensor, right: &Tensor| {
            let heads = (0..self.heads).map(|head| head * width..(head + 1) * width);
            let products = heads.map(|head| left.slice(head.clone()).linear(&right.slice(head).transposed(), None));
            products.reduce(|earlier, next| earlier.beside(&next)).expect("there is a head")
        };
        let [query, key, value, output] =
            [&self.query, &self.key, &self.value, &self.output].map(|layer| pass.get(layer.weight));
        let lengths = lengths.into_iter().map(|(queries, keys)| (self.heads * queries, keys)).collect();
        let asked = queries.linear(&fold(query, key), None).reshape(rows * self.heads, width);
        let mixed = asked.attend(context, context, Heads { count: 1, lengths, noise: pass.noise(self.dropout) });
        let bias = self.output.bias.map(|bias| pass.get(bias));
        mixed.reshape(rows, self.heads * width).linear(&fold(&output.transposed(), value).transposed(), bias)
    }
}

#[derive(Clone, Debug)]
pub struct Lstm {
    input: Linear,
    recurrent: Parameter,
    reverse: bool,
}

impl Lstm {
    pub fn new(weights: &mut Weights, inputs: usize, units: usize, reverse: bool) -> Self {
        let input = Linear::new(weights, inputs, 4 * units);
        if let Some(bias) = input.bias {
            // An open forget gate lets early positions reach the end from the first step.
            weights.values_mut(bias).iter_mut().skip(units).take(units).for_each(|bias| *bias = 1.0);
        }
        let bound = (units as f32).sqrt().recip();
        Self { input, recurrent: weights.add(units, 4 * units, Init::Uniform(-bound, bound)), reverse }
    }

    /// The state at every position of sequences of `length` rows.
    pub fn forward(&self, pass: &Pass, input: &Tensor, length: usize) -> Tensor {
        self.input.forward(pass, input).lstm(pass.get(self.recurrent), length, self.reverse)
    }

    /// One row for each sequence: the state once all of it has been read.
    pub fn last(&self, pass: &Pass, input: &Tensor, length: usize) -> Tensor {
        let end = if self.reverse { 0 } else { length - 1 };
        self.forward(pass, input, length).pick_rows((end..input.rows()).step_by(length))
    }
}

/// A convolution along sequences whose columns are the channels.
#[derive(Clone, Debug)]
pub struct Conv1d {
    kernel: Linear,
    pub window: Window,
}

impl Conv1d {
    pub fn new(weights: &mut Weights, channels: usize, filters: usize, window: Window) -> Self {
        Self { kernel: Linear::new(weights, window.size * channels, filters), window }
    }

    pub fn forward(&self, pass: &Pass, input: &Tensor, length: usize) -> Tensor {
        self.kernel.forward(pass, &input.unfold(length, self.window))
    }
}
