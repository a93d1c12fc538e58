//! The neural detectors, each written once on the fused layers.

mod anomaly;
mod autoencoders;
mod cnn;
mod flow;
mod inputs;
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
const SCORING_BATCH: usize = 32;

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

impl Plan {
    /// These networks grow with the square of a size, and would exhaust memory.
    fn check_size(&self) -> Result<()> {
        let (size, limit, what) = match self.kind {
            Kind::AutoInt | Kind::FtTransformer | Kind::Gate => (self.layout.features(), 400, "features; use --select"),
            Kind::TabTransformer => (self.layout.categories.len(), 400, "categorical features; use --select"),
            Kind::Node => (self.settings.count("blocks") * self.settings.count("trees"), 2048, "trees in all blocks"),
            _ => return Ok(()),
        };
        if size > limit { Err(Error::Setting(format!("{} takes at most {limit} {what}", self.kind))) } else { Ok(()) }
    }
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
        plan.check_size()?;
        let mut weights = Weights::new(seed);
        let (store, layout, settings) = (&mut weights, &plan.layout, &plan.settings);
        let architecture: Arc<dyn Architecture> = match plan.kind {
            Kind::AutoInt => Arc::new(transformers::AutoInt::new(store, layout, settings)),
            Kind::FtTransformer => Arc::new(transformers::FtTransformer::new(store, layout, settings)),
            Kind::TabTransformer => Arc::new(transformers::TabTransformer::new(store, layout, settings)),
            Kind::CategoryEmbedding => Arc::new(inputs::CategoryEmbedding::new(store, layout, settings)),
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
        rows.map_batches(SCORING_BATCH, |_, rows| self.architecture.scores(&Pass::inference(&self.weights), rows))
    }

    /// For a classifier of several classes.
    pub(crate) fn judge(&self, rows: &Tensor) -> Vec<Judgement> {
        rows.map_batches(SCORING_BATCH, |_, rows| Judgement::of_logits(&self.outputs(rows)))
    }

    pub(crate) fn flow_classifier(&self) -> Option<(&FlowClassifier, Pass<'_>)> {
        Some((self.architecture.as_flow_classifier()?, Pass::inference(&self.weights)))
    }

    pub(crate) fn fits(&self, layout: &Layout, classes: usize) -> bool {
        self.plan.layout == *layout && self.plan.classes == classes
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
        // A layout cannot be wider than the weights that read it.
        let size = weights.0.iter().map(Vec::len).sum();
        let mut widths = plan.layout.categories.iter().copied().chain([plan.layout.features(), plan.classes]);
        if plan.layout.numbers > 1 << 20 || widths.any(|width| !(1..=size).contains(&width)) {
            return Err(Error::Inconsistent);
        }
        let mut network = Self::new(plan, 0)?;
        network.weights.load(&weights).map_err(|_| Error::Inconsistent)?;
        Ok(network)
    }
}
