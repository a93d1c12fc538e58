//! The neural detectors, each written once on the fused layers.

mod anomaly;
mod autoencoders;
mod cnn;
mod flow;
mod inputs;
mod perceptron;
mod soft_trees;
mod tabnet;
mod training;
mod transformers;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use flow::FlowClassifier;
pub use training::{Batch, Stage};

use crate::detector::Judgement;
use crate::nn::{Pass, SavedWeights, Tensor, Weights};
use crate::{Error, Kind, Layout, Random, Result, Settings};

/// Rows scored together: enough to spread each call's fixed cost, and few enough to stay in cache.
const SCORING_BATCH: usize = 36;
/// The same for a network of a few small dense layers.
const LIGHT_BATCH: usize = 144;
/// Training keeps about six copies of each.
const MAX_WEIGHTS: usize = 1 << 25;

/// What differs between the networks. The defaults are those of a supervised classifier.
trait Architecture: Send + Sync {
    /// The outputs for encoded rows.
    fn forward(&self, pass: &Pass, rows: &Tensor) -> Tensor;

    /// Higher for an attack.
    fn scores(&self, pass: &Pass, rows: &Tensor) -> Vec<f32> {
        self.forward(pass, rows).softmax().each_row().map(|row| row[1..].iter().sum()).collect()
    }

    fn stages(&self) -> &'static [Stage] {
        &[Stage::Labelled]
    }

    fn loss(&self, pass: &Pass, batch: &Batch, _random: &mut Random) -> Tensor {
        self.forward(pass, &batch.rows).cross_entropy(&batch.classes)
    }

    /// Sets the weights that depend on the data, before training. `rows` counts the training rows.
    fn prepare(&self, _weights: &mut Weights, _sample: &Batch, _rows: usize, _random: &mut Random) {}

    /// The same, after training.
    fn finish(&self, _weights: &mut Weights, _sample: &Batch) {}

    fn as_flow_classifier(&self) -> Option<&FlowClassifier> {
        None
    }
}

/// Everything that a network's shape depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub settings: Settings,
    pub layout: Layout,
    /// Including normal. With that alone, the evolving kinds build their baseline autoencoder.
    pub classes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Network {
    plan: Plan,
    architecture: Arc<dyn Architecture>,
    pub weights: Weights,
}

impl Network {
    /// An untrained network.
    pub fn new(plan: Plan, seed: u64) -> Result<Self> {
        let network = Self::with_weights(plan, Weights::at_most(MAX_WEIGHTS, seed))?;
        if !network.weights.is_whole() {
            let cause = format!("with these settings {} has more than {MAX_WEIGHTS} weights", network.plan.kind);
            return Err(Error::TooLarge(cause));
        }
        Ok(network)
    }

    fn with_weights(plan: Plan, mut weights: Weights) -> Result<Self> {
        let (store, layout, settings) = (&mut weights, &plan.layout, &plan.settings);
        let architecture: Arc<dyn Architecture> = match plan.kind {
            Kind::AutoInt => Arc::new(transformers::AutoInt::new(store, layout, settings)),
            Kind::FtTransformer => Arc::new(transformers::FtTransformer::new(store, layout, settings)),
            Kind::TabTransformer => Arc::new(transformers::TabTransformer::new(store, layout, settings)),
            Kind::CategoryEmbedding => Arc::new(perceptron::CategoryEmbedding::new(store, layout, settings)),
            Kind::SlCnn | Kind::SslCnn => Arc::new(cnn::Cnn::new(store, layout, settings, plan.kind == Kind::SslCnn)),
            Kind::Gate => Arc::new(soft_trees::Gate::new(store, layout, settings)),
            Kind::Node => Arc::new(soft_trees::Node::new(store, layout, settings)),
            Kind::TabNet => Arc::new(tabnet::TabNet::new(store, layout, settings)),
            Kind::Dae => Arc::new(autoencoders::Denoising::new(store, layout, settings)),
            Kind::DeepSad => Arc::new(anomaly::DeepSad::new(store, layout, settings)),
            Kind::DevNet => Arc::new(anomaly::DevNet::new(store, layout, settings)),
            Kind::PReNet => Arc::new(anomaly::PReNet::new(store, layout, settings)),
            Kind::Evolving | Kind::EvolvingPaper if plan.classes == 1 => {
                Arc::new(autoencoders::Baseline::new(store, layout, settings))
            }
            Kind::Evolving | Kind::EvolvingPaper | Kind::CnnBiLstm => Arc::new(FlowClassifier::new(store, &plan)),
            Kind::Auto | Kind::BoostedTrees | Kind::Hatt => {
                return Err(Error::Setting(format!("{} is not a neural network", plan.kind)));
            }
        };
        Ok(Self { plan, architecture, weights })
    }

    /// The last layer's values for encoded rows.
    pub fn outputs(&self, rows: &Tensor) -> Tensor {
        self.architecture.forward(&Pass::inference(&self.weights), rows)
    }

    pub fn scores(&self, rows: &Tensor) -> Vec<f32> {
        let Plan { kind, classes, .. } = self.plan;
        let is_light =
            classes == 1 || matches!(kind, Kind::CategoryEmbedding | Kind::DeepSad | Kind::DevNet | Kind::PReNet);
        let batch = if is_light { LIGHT_BATCH } else { SCORING_BATCH };
        rows.map_batches(batch, |_, rows| self.architecture.scores(&Pass::inference(&self.weights), rows))
    }

    /// For a classifier of several classes.
    pub(crate) fn judge(&self, rows: &Tensor) -> Vec<Judgement> {
        rows.map_batches(SCORING_BATCH, |_, rows| Judgement::of_logits(&self.outputs(rows)))
    }

    pub(crate) fn flow_classifier(&self) -> Option<(&FlowClassifier, Pass<'_>)> {
        Some((self.architecture.as_flow_classifier()?, Pass::inference(&self.weights)))
    }

    pub(crate) fn fits(&self, kind: Kind, layout: &Layout, classes: usize) -> bool {
        self.plan.kind == kind && self.plan.layout == *layout && self.plan.classes == classes
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    plan: Plan,
    weights: SavedWeights,
}

impl From<Network> for Saved {
    fn from(network: Network) -> Self {
        Self { weights: network.weights.save(), plan: network.plan }
    }
}

impl TryFrom<Saved> for Network {
    type Error = Error;

    fn try_from(Saved { plan, weights }: Saved) -> Result<Self> {
        plan.settings.check(plan.kind)?;
        if !plan.layout.is_sound() || plan.classes == 0 {
            return Err(Error::Inconsistent);
        }
        let mut network = Self::with_weights(plan, Weights::at_most(weights.count(), 0))?;
        network.weights.load(&weights).map_err(|_| Error::Inconsistent)?;
        Ok(network)
    }
}
