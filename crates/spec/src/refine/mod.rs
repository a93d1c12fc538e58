//! The paper's feedback loop: what captures and experiments say of each edge.

mod captures;
mod experiments;
mod schema;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Deserialize;

use self::captures::Observation;
pub use self::experiments::Experiment;
use self::experiments::{Finding, Plan};
use crate::cal::Label;
use crate::names::identity;
use crate::{Edge, Graph, Message, Result, Status, json_lines};

/// The confidence of an edge that an experiment has confirmed.
const CONFIRMED: f64 = 0.99;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Record {
    Observation(Observation),
    Result(Finding),
    /// What `refine` writes besides.
    #[serde(rename = "experiment", alias = "edge", alias = "definition", alias = "rule", alias = "flow")]
    Other,
}

/// What captures, the lab or another test bed have shown.
#[derive(Default)]
pub struct Evidence {
    observations: Vec<Observation>,
    findings: HashMap<String, Finding>,
}

/// What one round has made of one edge.
pub struct Ruling {
    /// With its status, and with the reason as its evidence.
    pub edge: Edge,
    pub by_experiment: bool,
}

impl Evidence {
    /// Adds JSON lines, and returns how many were evidence. `path` is the name that errors use.
    pub fn add(&mut self, lines: &[u8], path: &Path) -> Result<usize> {
        let records: Vec<Record> = json_lines(lines, path)?;
        let count = records.iter().filter(|record| !matches!(record, Record::Other)).count();
        for record in records {
            match record {
                Record::Observation(observation) => self.observations.push(observation),
                Record::Result(finding) => _ = self.findings.insert(finding.id.clone(), finding),
                Record::Other => {}
            }
        }
        Ok(count)
    }
}

impl Ruling {
    /// What the model should learn from it. A capture shows one implementation's habits, so it teaches nothing.
    pub fn label(&self) -> Option<Label> {
        self.by_experiment.then(|| Label::new(&self.edge, self.edge.status == Some(Status::Observed)))
    }
}

/// The messages by their exact names. Failing that a name is matched loosely, since `SECURITY MODE COMMAND` and
/// `SecurityModeCommand` are two messages.
struct Messages<'a>(HashMap<String, &'a Message>);

impl<'a> Messages<'a> {
    fn of(graph: &'a Graph) -> Self {
        let known = || graph.messages.iter().rev().filter(|message| message.protocol.is_some());
        let loose = known().map(|message| (identity(&message.name), message));
        Self(loose.chain(known().map(|message| (message.name.clone(), message))).collect())
    }

    fn get(&self, name: &str) -> Option<&'a Message> {
        self.0.get(name).or_else(|| self.0.get(&identity(name))).copied()
    }
}

/// The experiments for the edges that are less sure than `below`, those of the least sure first.
pub fn experiments(graph: &Graph, below: f64) -> Vec<Experiment> {
    let messages = Messages::of(graph);
    let mut edges: Vec<&Edge> = graph.standing_edges().filter(|edge| edge.confidence < below).collect();
    edges.sort_by(|a, b| a.confidence.total_cmp(&b.confidence));
    let mut seen = HashSet::new();
    let planned = edges.into_iter().filter_map(|edge| Plan::new(edge, &messages)).flat_map(Plan::experiments);
    planned.filter(|experiment| seen.insert(experiment.id.clone())).collect()
}

/// Gives every edge a status, and returns those on which the evidence had something to say. `whole` is the graph
/// of every clause, of which `graph` may be a part.
pub fn apply(graph: &mut Graph, whole: &Graph, evidence: &Evidence) -> Vec<Ruling> {
    let (messages, flow) = (Messages::of(whole), captures::InformationFlow::new(whole, &evidence.observations));
    let mut schema = schema::Schema::of(whole);
    let mut rule = |edge: &Edge| {
        let tested = Plan::new(edge, &messages).and_then(|plan| plan.conclusion(&evidence.findings));
        let by_experiment = tested.is_some();
        let (holds, reason) =
            tested.or_else(|| flow.conclusion(edge, &messages)).or_else(|| schema.conclusion(edge, &messages))?;
        let (status, confidence) = match (holds, by_experiment) {
            (false, _) => (Status::Contradicted, 0.0),
            (true, true) => (Status::Observed, edge.confidence.max(CONFIRMED)),
            (true, false) => (Status::Observed, edge.confidence),
        };
        Some(Ruling {
            edge: Edge { status: Some(status), confidence, evidence: reason, ..edge.clone() },
            by_experiment,
        })
    };
    let rulings: Vec<_> =
        graph.edges.iter().map(|edge| Some(edge).filter(|edge| edge.stands()).and_then(&mut rule)).collect();
    for (edge, ruling) in graph.edges.iter_mut().zip(&rulings) {
        match ruling {
            // An edge that holds keeps the sentence behind it.
            Some(Ruling { edge: ruled, .. }) if ruled.stands() => {
                (edge.status, edge.confidence) = (ruled.status, ruled.confidence)
            }
            Some(contradicted) => *edge = contradicted.edge.clone(),
            None => _ = edge.status.get_or_insert(Status::Unobserved),
        }
    }
    rulings.into_iter().flatten().collect()
}

/// Whether a decoder's field is the one that the standard names. A decoder may add a release, or drop a star.
fn is_field(decoded: &str, name: &str) -> bool {
    identity(crate::asn1::without_release(decoded)) == identity(name).trim_end_matches('*')
}
