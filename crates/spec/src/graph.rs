//! The dependency graph, and its JSON lines.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::names::{identity, plain};
use crate::{Error, Result, json_lines};

/// Shows and parses a unit enumeration by its JSON name.
macro_rules! named_as_in_json {
    ($($type:ty),*) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(serde_json::to_value(self).ok().as_ref().and_then(|name| name.as_str()).unwrap_or_default())
            }
        }
    )*};
}
pub(crate) use named_as_in_json;

named_as_in_json!(Relation, Basis, Status, Protocol, Direction);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// The source, a key or an algorithm, ciphers the destination.
    Confidentiality,
    /// The source, a key or an algorithm, keeps the destination from being altered.
    Integrity,
    /// The source tells the receiver who sent the destination.
    Authentication,
    /// The source, a counter, tells one sending of the destination from the next.
    Accounting,
    /// The source holds the destination.
    Include,
    /// The source is an input from which the destination is computed.
    Generate,
}

impl Relation {
    pub const ALL: [Self; 6] =
        [Self::Confidentiality, Self::Integrity, Self::Authentication, Self::Accounting, Self::Include, Self::Generate];
}

impl FromStr for Relation {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        serde_json::from_value(name.trim().to_lowercase().into()).map_err(|error| error.to_string())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Asn1,
    Table,
    Sentence,
    /// Follows from other edges.
    Inferred,
    Model,
    /// Written into a graph file by its user.
    #[default]
    Given,
}

/// What captures or experiments say of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Observed,
    Unobserved,
    Contradicted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Nas,
    Rrc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Uplink,
    Downlink,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub source: String,
    pub destination: String,
    pub relation: Relation,
    #[serde(default = "undecided")]
    pub confidence: f64,
    #[serde(default)]
    pub document: String,
    #[serde(default)]
    pub clause: String,
    #[serde(default)]
    pub basis: Basis,
    #[serde(default)]
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

fn undecided() -> f64 {
    0.5
}

impl Edge {
    pub fn key(&self) -> (&str, &str, Relation) {
        (&self.source, &self.destination, self.relation)
    }

    /// A contradicted edge stays in a graph only as a record.
    pub fn stands(&self) -> bool {
        self.status != Some(Status::Contradicted)
    }

    pub fn reference(&self) -> String {
        format!("{} {}", self.document, self.clause).trim().into()
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} -{}-> {}", self.source, self.relation, self.destination)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub name: String,
    pub protocol: Option<Protocol>,
    pub direction: Option<Direction>,
    pub document: String,
    pub clause: String,
    /// What it holds directly, seen through wrappers.
    pub fields: Vec<String>,
}

/// The ways in which the standard allows a message to be sent, under some condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub protocol: Protocol,
    pub message: String,
    pub direction: Option<Direction>,
    pub before_security: bool,
    pub unprotected_after_security: bool,
    pub unciphered_after_security: bool,
    pub reference: String,
}

/// A procedure's messages, in the order in which its text sends them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub document: String,
    pub clause: String,
    pub title: String,
    pub protocol: Protocol,
    pub steps: Vec<FlowStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowStep {
    pub message: String,
    pub direction: Direction,
    pub clause: String,
    /// A rejection or failure, sent in place of the usual answer.
    pub alternative: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub edges: Vec<Edge>,
    pub messages: Vec<Message>,
    pub rules: Vec<Rule>,
    pub flows: Vec<Flow>,
    /// ASN.1 definitions that were too damaged to read.
    pub unparsed_definitions: usize,
    /// The text holds far more than any real standard, and the search stopped at a limit.
    pub is_cut_short: bool,
}

/// One JSON line of a graph.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Record {
    Edge(Edge),
    Definition(Message),
    Rule(Rule),
    Flow(Flow),
    /// `refine` prints these before its graph.
    #[serde(rename = "observation", alias = "result")]
    Evidence,
}

#[derive(Debug, Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum Change {
    Added(Edge),
    Removed(Edge),
}

impl Graph {
    /// Whether `bytes` are a graph's JSON lines rather than a specification.
    pub fn is_json(bytes: &[u8]) -> bool {
        regex!(r#"^\s*\{\s*""#).is_match(&encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1024)]).0)
    }

    pub fn from_json(bytes: &[u8], path: &Path) -> Result<Self> {
        let mut graph = Self::default();
        for record in json_lines(bytes, path)? {
            match record {
                Record::Edge(edge) => graph.edges.push(edge),
                Record::Definition(message) => graph.messages.push(message),
                Record::Rule(rule) => graph.rules.push(rule),
                Record::Flow(flow) => graph.flows.push(flow),
                Record::Evidence => {}
            }
        }
        Ok(graph)
    }

    pub fn standing_edges(&self) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(|edge| edge.stands())
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        let edges = self.edges.iter().cloned().map(Record::Edge);
        edges
            .chain(self.messages.iter().cloned().map(Record::Definition))
            .chain(self.rules.iter().cloned().map(Record::Rule))
            .chain(self.flows.iter().cloned().map(Record::Flow))
    }

    /// Adds another graph. Of two statements of one edge, a contradiction stays, or else the more confident.
    pub fn merge(&mut self, other: Self) {
        let mut places = HashMap::new();
        let mut edges: Vec<Edge> = Vec::new();
        for edge in self.edges.drain(..).chain(other.edges) {
            let key = (edge.source.clone(), edge.destination.clone(), edge.relation);
            let place = *places.entry(key).or_insert(edges.len());
            match edges.get_mut(place) {
                Some(kept) if (!edge.stands(), edge.confidence) > (!kept.stands(), kept.confidence) => *kept = edge,
                Some(_) => {}
                None => edges.push(edge),
            }
        }
        self.edges = edges;
        self.messages.extend(other.messages);
        self.rules.extend(other.rules);
        self.flows.extend(other.flows);
        self.unparsed_definitions += other.unparsed_definitions;
        self.is_cut_short |= other.is_cut_short;
    }

    /// Removes an edge, however its names are spelt.
    pub fn remove(&mut self, source: &str, destination: &str, relation: Relation) -> Result<()> {
        let (before, ends) = (self.edges.len(), (identity(source), identity(destination)));
        self.edges
            .retain(|edge| edge.relation != relation || (identity(&edge.source), identity(&edge.destination)) != ends);
        if self.edges.len() == before {
            return Err(Error::Request(format!("the graph has no {relation} edge from {source} to {destination}")));
        }
        Ok(())
    }

    /// Keeps the edges that touch one of `names`.
    pub fn focus(&mut self, names: &[String]) {
        let names: HashSet<String> = names.iter().map(|name| identity(name)).collect();
        self.edges
            .retain(|edge| names.contains(&identity(&edge.source)) || names.contains(&identity(&edge.destination)));
    }

    /// What `self` has gained and lost since `older`.
    pub fn changes_since(&self, older: &Self) -> Vec<Change> {
        fn missing_from<'a>(graph: &Graph, edges: &'a [Edge]) -> impl Iterator<Item = Edge> + use<'a> {
            let key = |edge: &Edge| (plain(&edge.source), plain(&edge.destination), edge.relation);
            let present: HashSet<_> = graph.standing_edges().map(key).collect();
            edges.iter().filter(move |edge| edge.stands() && !present.contains(&key(edge))).cloned()
        }
        let removed = missing_from(self, &older.edges).map(Change::Removed);
        removed.chain(missing_from(older, &self.edges).map(Change::Added)).collect()
    }
}

impl Change {
    pub fn edge(&self) -> &Edge {
        let (Self::Added(edge) | Self::Removed(edge)) = self;
        edge
    }
}
