//! Relations found by rule: in the ASN.1, in tables and in sentence patterns.

/// A pattern over a [`Sentence`]'s shape, in which `{list}` stands for identifiers and the small words between them.
macro_rules! shape {
    ($pattern:literal) => {
        regex!($pattern.replace("{list}", $crate::extract::sentence::LIST))
    };
}

mod contents;
mod definitions;
mod derivation;
mod flows;
mod lexicon;
mod permissions;
mod protection;
mod sentence;
mod structure;

use std::collections::HashSet;

pub(crate) use lexicon::{Kind, Lexicon, Mention};
pub(crate) use sentence::Sentence;

use crate::asn1::Schema;
use crate::{Basis, Document, Edge, Graph, Message, Relation, Rule, Selection};

/// Longer evidence is cut; its clause has the rest.
const MAX_EVIDENCE: usize = 400;

/// A document with its identifiers found.
pub(crate) struct Reading<'a> {
    pub document: &'a Document,
    pub schema: Schema,
    pub messages: Vec<Message>,
    pub lexicon: Lexicon,
    /// For each clause, in order.
    pub sentences: Vec<Vec<Sentence>>,
}

impl<'a> Reading<'a> {
    pub fn new(document: &'a Document) -> Self {
        let mut schema = Schema::default();
        // The ASN.1 of annexes is made of examples.
        for (index, clause) in document.clauses.iter().enumerate() {
            if clause.number.starts_with(char::is_numeric) {
                schema.add(&clause.asn1, index);
            }
        }
        let messages = definitions::messages(document);
        let lexicon = Lexicon::new(document, &schema, &messages);
        let sentences = document.clauses.iter().map(|clause| sentence::split(clause, &lexicon)).collect();
        Self { document, schema, messages, lexicon, sentences }
    }

    pub fn message(&self, name: &str) -> Option<&Message> {
        self.messages.iter().find(|message| message.name == name)
    }

    pub fn graph(&self, selection: &Selection) -> Graph {
        let mut found = Found { document: self.document, edges: Vec::new() };
        let mut messages = self.messages.clone();
        structure::add(self, &mut messages, &mut found);
        found.edges.extend(self.sentence_edges());
        let rules = permissions::add(self, &mut found);
        protection::infer(self, &mut found);

        let mut graph = Graph { messages, rules, unparsed_definitions: self.schema.unparsed, ..Graph::default() };
        graph.flows = flows::find(self);
        graph.flows.retain(|flow| flow.steps.iter().any(|step| selection.contains(&flow.document, &step.clause)));
        graph.merge(Graph { edges: self.select(found.edges, selection), ..Graph::default() });
        graph
    }

    pub fn sentence_edges(&self) -> Vec<Edge> {
        let mut found = Found { document: self.document, edges: Vec::new() };
        for (clause, sentences) in self.sentences.iter().enumerate() {
            contents::add(self, clause, sentences, &mut found);
            derivation::add(self, clause, sentences, &mut found);
            protection::add(self, clause, sentences, &mut found);
        }
        found.edges
    }

    /// Whether a guessed edge could be true although the rules did not find it. The ASN.1 and the tables list all
    /// that a message holds and how it is protected, and each relation joins only certain kinds of identifier.
    pub fn leaves_open(&self, rules: &[Rule], guess: &Edge) -> bool {
        let [source, destination] = [&guess.source, &guess.destination].map(|name| Kind::by_convention(name));
        let is_unlisted_message =
            self.message(&guess.destination).is_some() && rules.iter().all(|rule| rule.message != guess.destination);
        match guess.relation {
            Relation::Include => {
                let is_undefined = self.message(&guess.source).is_some_and(|message| message.direction.is_none());
                self.schema.types.is_empty() && is_undefined
            }
            Relation::Generate => {
                matches!(destination, Some(Kind::Key | Kind::Token)) && self.message(&guess.source).is_none()
            }
            Relation::Authentication => source == Some(Kind::Token) && self.message(&guess.destination).is_some(),
            Relation::Accounting => source == Some(Kind::Counter) && is_unlisted_message,
            Relation::Confidentiality | Relation::Integrity => source == Some(Kind::Key) && is_unlisted_message,
        }
    }

    /// An edge is selected by its own clause, or by a clause that names both its ends.
    fn select(&self, mut edges: Vec<Edge>, selection: &Selection) -> Vec<Edge> {
        if selection.is_everything() {
            return edges;
        }
        let selected = |clause: &str| selection.contains(&self.document.name, clause);
        let clauses = self.document.clauses.iter().zip(&self.sentences).filter(|(clause, _)| selected(&clause.number));
        let named: Vec<HashSet<&str>> =
            clauses.map(|(_, sentences)| sentences.iter().flat_map(Sentence::names).collect()).collect();
        let together =
            |edge: &Edge| named.iter().any(|names| names.contains(&*edge.source) && names.contains(&*edge.destination));
        edges.retain(|edge| selected(&edge.clause) || together(edge));
        edges
    }
}

impl Graph {
    pub fn extract(document: &Document, selection: &Selection) -> Self {
        Reading::new(document).graph(selection)
    }
}

/// Why an edge is believed.
#[derive(Clone, Copy)]
struct Ground<'a> {
    clause: usize,
    basis: Basis,
    confidence: f64,
    evidence: &'a str,
}

impl<'a> Ground<'a> {
    fn sentence(clause: usize, sentence: &'a Sentence, confidence: f64) -> Self {
        Self { clause, basis: Basis::Sentence, confidence, evidence: &sentence.text }
    }
}

/// Every statement of every edge, repeats included.
struct Found<'a> {
    document: &'a Document,
    edges: Vec<Edge>,
}

impl Found<'_> {
    fn add(&mut self, source: &str, relation: Relation, destination: &str, ground: Ground) {
        if source.eq_ignore_ascii_case(destination) {
            return;
        }
        self.edges.push(Edge {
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

    fn add_all(&mut self, sources: &[&str], relation: Relation, destinations: &[&str], ground: Ground) {
        for source in sources {
            for destination in destinations {
                self.add(source, relation, destination, ground);
            }
        }
    }
}

pub(crate) fn excerpt(text: &str) -> String {
    if text.len() <= MAX_EVIDENCE {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(MAX_EVIDENCE)])
    }
}
