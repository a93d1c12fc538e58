//! CAL, the paper's model: frozen GPT-2 reads a passage, and a small head says how each pair of identifiers in it is
//! related. It learns from the edges that the rules find, and from the results of experiments.

mod encoder;
mod examples;
mod gpt2;
mod hub;
mod metrics;
mod network;
mod passage;
mod train;
mod weights;

use std::collections::BTreeMap;
use std::path::Path;

use cellwitness_learn::nn::{Pass, SavedWeights, Weights};
use cellwitness_store::{Archive, Kind};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::encoder::Encoding;
pub use self::encoder::{DEFAULT_GPT2, Encoder};
pub use self::examples::Label;
pub use self::metrics::Score;
pub use self::network::Size;
use self::network::{Architecture, Network};
use self::passage::{Pair, Passage};
pub use self::train::{Options, Training};
use crate::extract::Reading;
use crate::names::identity;
use crate::{Basis, Document, Edge, Error, Graph, Relation, Result, Selection};

const SECTION: &str = "cal";
/// From this probability on, CAL asserts a relation.
const THRESHOLD: f32 = 0.5;
/// The same, for an edge that is added to those of the rules.
const SURE: f64 = 0.9;

/// Told the stage, and how many of how many steps are done.
pub type Progress<'a> = &'a (dyn Fn(&'static str, usize, usize) + Sync);
/// For each relation, in the order of [`Relation::ALL`].
type Probabilities = [f32; 6];

pub struct Cal {
    encoder: Encoder,
    options: Options,
    head: Head,
    /// What experiments have taught it, which overrules the rules in any further training.
    labels: Vec<Label>,
}

struct Head {
    network: Network,
    weights: Weights,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    gpt2: String,
    gpt2_layers: usize,
    gpt2_fingerprint: u64,
    options: Options,
    labels: Vec<Label>,
    weights: SavedWeights,
}

/// Where a pair of identifiers looks in one passage.
#[derive(Debug, Serialize)]
pub struct AttentionMap {
    pub source: String,
    pub destination: String,
    pub reference: String,
    pub probabilities: BTreeMap<Relation, f32>,
    /// The weights add up to 1.
    pub tokens: Vec<(String, f32)>,
}

impl Head {
    fn new(architecture: Architecture, options: &Options, encoder: &Encoder) -> Self {
        let mut weights = Weights::new(options.seed);
        Self { network: Network::new(&mut weights, architecture, options.size, encoder.width()), weights }
    }

    fn probabilities(&self, passage: &Passage, encoding: &Encoding, pairs: &[Pair]) -> Vec<Probabilities> {
        let logits = self.network.logits(&Pass::inference(&self.weights), passage, encoding, pairs);
        let probabilities = logits.activate(cellwitness_learn::nn::Activation::Sigmoid);
        probabilities.values().as_chunks().0.to_vec()
    }

    fn rate(&self, passage: &Passage, encoding: &Encoding) -> Vec<Probabilities> {
        self.probabilities(passage, encoding, &passage.pairs().collect::<Vec<_>>())
    }
}

/// A pair's probabilities over all the passages that name both its ends.
struct Opinion<'a> {
    mean: Probabilities,
    passages: f32,
    /// The highest probability, and where it was given.
    surest: (f32, &'a Passage, Pair),
}

/// By document, source and destination.
fn pool<'a>(rated: impl IntoIterator<Item = (&'a Passage, Vec<Probabilities>)>) -> BTreeMap<[&'a str; 3], Opinion<'a>> {
    let mut opinions = BTreeMap::new();
    for (passage, ratings) in rated {
        for (pair, probabilities) in passage.pairs().zip(ratings) {
            let ((source, destination), highest) = (passage.ends(pair), probabilities.into_iter().fold(0.0, f32::max));
            let first = Opinion { mean: [0.0; 6], passages: 0.0, surest: (highest, passage, pair) };
            let Opinion { mean, passages, surest } =
                opinions.entry([&*passage.document, source, destination]).or_insert(first);
            *passages += 1.0;
            mean.iter_mut().zip(probabilities).for_each(|(mean, new)| *mean += (new - *mean) / *passages);
            if highest > surest.0 {
                *surest = (highest, passage, pair);
            }
        }
    }
    opinions
}

/// Runs `work` on all threads, and counts each item done.
fn each<T: Sync, U: Send>(
    items: &[T],
    stage: &'static str,
    progress: Progress,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let done = std::sync::atomic::AtomicUsize::new(0);
    let count = || progress(stage, done.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1, items.len());
    items.par_iter().map(|item| work(item).inspect(|_| count())).collect()
}

impl Cal {
    /// `gpt2` says where the weights are now, if not where they were in training.
    pub fn open(path: &Path, gpt2: Option<&str>, cache: Option<&Path>) -> Result<Self> {
        let saved: Saved = Archive::open(path, Kind::Model)?
            .get(SECTION)?
            .ok_or_else(|| Error::Request(format!("{} was not made by `spec train`", path.display())))?;
        saved.options.check()?;
        let encoder = Encoder::open(gpt2.unwrap_or(&saved.gpt2), saved.gpt2_layers, cache)?;
        if encoder.fingerprint != saved.gpt2_fingerprint {
            let cause = format!("was trained on other weights than those now at {}", encoder.source);
            return Err(Error::Request(format!("{} {cause}; name the right ones with --gpt2", path.display())));
        }
        let mut head = Head::new(Architecture::Cal, &saved.options, &encoder);
        head.weights.load(&saved.weights).map_err(|error| Error::Damaged(path.into(), error.to_string()))?;
        Ok(Self { encoder, options: saved.options, head, labels: saved.labels })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let saved = Saved {
            gpt2: self.encoder.source.clone(),
            gpt2_layers: self.encoder.layers,
            gpt2_fingerprint: self.encoder.fingerprint,
            options: self.options,
            labels: self.labels.clone(),
            weights: self.head.weights.save(),
        };
        let mut archive = Archive::new(Kind::Model);
        archive.put(SECTION, &saved)?;
        Ok(archive.save(path)?)
    }

    /// The edges that CAL alone finds.
    pub fn graph(&self, document: &Document, selection: &Selection, progress: Progress) -> Result<Graph> {
        Ok(Graph { edges: self.edges(&Reading::new(document), selection, progress)?, ..Graph::default() })
    }

    /// The rules' graph, with those of CAL's edges on which the ASN.1 and the tables have no say.
    pub fn graph_with_rules(&self, document: &Document, selection: &Selection, progress: Progress) -> Result<Graph> {
        let reading = Reading::new(document);
        let (mut graph, mut edges) = (reading.graph(selection), self.edges(&reading, selection, progress)?);
        let stated: std::collections::HashSet<_> = graph
            .edges
            .iter()
            .flat_map(|edge| [(&edge.source, &edge.destination), (&edge.destination, &edge.source)])
            .collect();
        edges.retain(|edge| edge.confidence >= SURE && !stated.contains(&(&edge.source, &edge.destination)));
        edges.retain(|edge| reading.leaves_open(&graph.rules, edge));
        graph.edges.extend(edges);
        Ok(graph)
    }

    fn edges(&self, reading: &Reading, selection: &Selection, progress: Progress) -> Result<Vec<Edge>> {
        let passages = passage::split(reading, selection);
        let rate = |passage: &Passage| Ok(self.head.rate(passage, &self.encoder.encode(&passage.tokens)?));
        let mut edges = Vec::new();
        for ([document, source, destination], opinion) in
            pool(passages.iter().zip(each(&passages, "reading", progress, rate)?))
        {
            let (_, passage, pair) = opinion.surest;
            for (relation, probability) in
                Relation::ALL.into_iter().zip(opinion.mean).filter(|(_, sure)| *sure >= THRESHOLD)
            {
                edges.push(Edge {
                    source: source.into(),
                    destination: destination.into(),
                    relation,
                    // Only the ASN.1 is certain.
                    confidence: (f64::from(probability) * 100.0).floor().min(99.0) / 100.0,
                    document: document.into(),
                    clause: passage.clause.clone(),
                    basis: Basis::Model,
                    evidence: passage.evidence(pair),
                    status: None,
                });
            }
        }
        Ok(edges)
    }

    /// The map for the passage in which the two names stand closest.
    pub fn attention(&self, documents: &[Document], selection: &Selection, ends: [&str; 2]) -> Result<AttentionMap> {
        let passages: Vec<_> =
            documents.iter().flat_map(|document| passage::split(&Reading::new(document), selection)).collect();
        let naming_both = passages.iter().filter_map(|passage| {
            let [source, destination] =
                ends.map(|end| passage.names.iter().position(|name| identity(&name.text) == identity(end)));
            Some((passage, source.zip(destination)?))
        });
        let distance = |(passage, pair): &(&Passage, Pair)| {
            let [source, destination] = passage.nearest(*pair);
            source.tokens.start.abs_diff(destination.tokens.start)
        };
        let (passage, pair) = naming_both
            .min_by_key(distance)
            .ok_or_else(|| Error::Request(format!("no selected passage names both {} and {}", ends[0], ends[1])))?;
        let encoding = self.encoder.encode(&passage.tokens)?;
        let weights = self.head.network.attention(&Pass::inference(&self.head.weights), passage, &encoding, pair);
        let words = passage.tokens.iter().map(|&token| String::from_utf8_lossy(&passage::spelling(token)).into());
        let (source, destination) = passage.ends(pair);
        Ok(AttentionMap {
            source: source.into(),
            destination: destination.into(),
            reference: format!("{} {}", passage.document, passage.clause),
            probabilities: Relation::ALL
                .into_iter()
                .zip(self.head.probabilities(passage, &encoding, &[pair])[0])
                .collect(),
            tokens: words.zip(weights).collect(),
        })
    }
}
