//! Protection edges that follow from other edges.

use std::collections::HashSet;

use super::{Found, Kind, Reading, Sentence, excerpt};
use crate::limits::MAX_STATEMENTS;
use crate::{Basis, Direction, Edge, Protocol, Relation, grouped};

pub fn add(reading: &Reading, found: &mut Found) {
    let mut seen = HashSet::new();
    let known: Vec<&Edge> = found.edges.iter().filter(|edge| seen.insert(edge.key())).collect();
    let inferred = from_algorithms(&known).chain(from_counters(reading, &known)).chain(from_contents(reading, &known));
    let inferred: Vec<Edge> = inferred.take(MAX_STATEMENTS).collect();
    inferred.into_iter().for_each(|edge| found.push(edge));
}

/// An algorithm that a key is derived for protects what the key does.
fn from_algorithms<'a>(known: &'a [&'a Edge]) -> impl Iterator<Item = Edge> + 'a {
    let algorithms = with(known, Relation::Generate).filter(|edge| edge.source.ends_with("Algorithm"));
    let algorithms = grouped(algorithms.map(|edge| (&edge.destination, edge)));
    with(known, Relation::Integrity).chain(with(known, Relation::Confidentiality)).flat_map(move |edge| {
        let infer = |algorithm: &&Edge| {
            inferred(
                (&algorithm.source, edge.relation, &edge.destination),
                0.9,
                edge,
                format!("{algorithm} and {edge}"),
            )
        };
        algorithms.get(&edge.source).into_iter().flatten().map(infer).collect::<Vec<_>>()
    })
}

/// A counter under the MAC tells one sending from the next.
fn from_counters(reading: &Reading, known: &[&Edge]) -> Vec<Edge> {
    let mut edges = Vec::new();
    for protocol in [Protocol::Rrc, Protocol::Nas] {
        let Some((clause, sentence)) = counter_is_checked(reading, protocol.counter()) else { continue };
        let keyed = with(known, Relation::Integrity).filter(|edge| edge.source == protocol.key(Relation::Integrity));
        for edge in keyed.filter(|edge| reading.message(&edge.destination).is_some()) {
            let counts = (protocol.counter(), Relation::Accounting, &*edge.destination);
            let clause = reading.document.clauses[clause].number.clone();
            edges.push(Edge { clause, ..inferred(counts, 0.9, edge, excerpt(&sentence.text)) });
        }
    }
    edges
}

/// A token or an identity in a message tells who sent it, and a counter in the token tells when.
fn from_contents(reading: &Reading, known: &[&Edge]) -> Vec<Edge> {
    let is = |name: &str, kind| Kind::by_convention(name) == Some(kind);
    let counters = with(known, Relation::Include).filter(|edge| is(&edge.destination, Kind::Counter));
    let (counters, mut edges) = (grouped(counters.map(|edge| (&edge.source, edge))), Vec::new());
    for edge in with(known, Relation::Include) {
        let Some(message) = reading.message(&edge.source) else { continue };
        let authenticates = (&*edge.destination, Relation::Authentication, &*edge.source);
        let is_identity = regex!(r"^(ue-|resume)Identity$|S-TMSI-Value$").is_match(&edge.destination);
        if is_identity && message.direction == Some(Direction::Uplink) {
            edges.push(inferred(authenticates, 0.6, edge, format!("{edge}, which names the sender")));
        } else if is(&edge.destination, Kind::Token) {
            edges.push(inferred(authenticates, 0.85, edge, format!("{edge}, which only a key's holder can compute")));
            for counter in counters.get(&edge.destination).into_iter().flatten() {
                let counts = (&*counter.destination, Relation::Accounting, &*edge.source);
                edges.push(inferred(counts, 0.75, counter, format!("{edge} and {counter}")));
            }
        }
    }
    edges
}

fn with<'a>(known: &'a [&'a Edge], relation: Relation) -> impl Iterator<Item = &'a Edge> {
    known.iter().copied().filter(move |edge| edge.relation == relation)
}

/// It cites the clause of `from`, and is no surer than that edge.
fn inferred(
    (source, relation, destination): (&str, Relation, &str),
    confidence: f64,
    from: &Edge,
    evidence: String,
) -> Edge {
    let (source, destination, confidence) = (source.into(), destination.into(), confidence.min(from.confidence));
    Edge { source, destination, relation, confidence, basis: Basis::Inferred, evidence, ..from.clone() }
}

/// The first sentence that makes `counter` a defence against replay.
fn counter_is_checked<'a>(reading: &'a Reading, counter: &str) -> Option<(usize, &'a Sentence)> {
    let pattern = regex!(r"is used as input for [\w ]*integrity|accepted at most (once|one time)|only accepts? each");
    reading
        .each_sentence()
        .find(|(_, sentence)| sentence.names().any(|name| name == counter) && pattern.is_match(&sentence.shape))
}
