//! The statements that the rules make, each with its ground, within limits.

use super::Sentence;
use crate::limits::{MAX_NAME, MAX_STATEMENTS, MAX_VISITS};
use crate::{Basis, Document, Edge, Relation};

/// Longer evidence is cut; its clause has the rest.
const MAX_EVIDENCE: usize = 400;

/// Why an edge is believed.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub clause: usize,
    pub basis: Basis,
    pub confidence: f64,
    pub evidence: &'a str,
}

impl<'a> Ground<'a> {
    pub fn sentence(clause: usize, sentence: &'a Sentence, confidence: f64) -> Self {
        Self { clause, basis: Basis::Sentence, confidence, evidence: &sentence.text }
    }
}

/// Every statement of every edge, repeats included.
pub struct Found<'a> {
    document: &'a Document,
    pub edges: Vec<Edge>,
    statements: usize,
    visits: usize,
}

impl<'a> Found<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, edges: Vec::new(), statements: 0, visits: 0 }
    }

    /// From here on nothing more is added, and searches should stop.
    pub fn is_full(&self) -> bool {
        self.statements > MAX_STATEMENTS || self.visits > MAX_VISITS
    }

    /// Counts things looked at, and says whether the search may go on.
    pub fn visit(&mut self, count: usize) -> bool {
        self.visits += count;
        !self.is_full()
    }

    pub fn push(&mut self, edge: Edge) {
        self.statements += 1;
        self.edges.extend((!self.is_full()).then_some(edge));
    }

    pub fn add(&mut self, source: &str, relation: Relation, destination: &str, ground: Ground) {
        if self.is_full() || source.eq_ignore_ascii_case(destination) || source.len().max(destination.len()) > MAX_NAME
        {
            return;
        }
        self.push(Edge {
            source: source.into(),
            destination: destination.into(),
            relation,
            confidence: ground.confidence,
            document: self.document.name.clone(),
            clause: self.document.clauses[ground.clause].number.clone(),
            basis: ground.basis,
            evidence: excerpt(ground.evidence),
            status: None,
        });
    }

    pub fn add_all(&mut self, sources: &[&str], relation: Relation, destinations: &[&str], ground: Ground) {
        for source in sources {
            for destination in destinations {
                self.add(source, relation, destination, ground);
            }
        }
    }
}

pub fn excerpt(text: &str) -> String {
    if text.len() <= MAX_EVIDENCE {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(MAX_EVIDENCE)])
    }
}
