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
mod found;
mod inference;
mod lexicon;
mod permissions;
mod protection;
mod sentence;
mod structure;

use std::collections::HashMap;

pub(crate) use found::excerpt;
use found::{Found, Ground};
pub(crate) use lexicon::{Kind, Lexicon, Mention};
pub(crate) use sentence::Sentence;

use crate::asn1::Schema;
use crate::limits::MAX_SENTENCE_MEMORY;
use crate::{Clause, Document, Edge, Graph, Message, Relation, Rule, Selection, grouped};

/// A document with its identifiers found.
pub(crate) struct Reading<'a> {
    pub document: &'a Document,
    pub schema: Schema,
    pub messages: Vec<Message>,
    pub lexicon: Lexicon,
    /// For each clause, in order.
    pub sentences: Vec<Vec<Sentence>>,
    is_cut_short: bool,
    /// The place of the first message of each name, and the places of the clauses of each number.
    message_places: HashMap<String, usize>,
    clause_places: HashMap<&'a str, Vec<usize>>,
}

/// For each identifier, the places of the clauses that name it, in order.
struct Naming<'a>(HashMap<&'a str, Vec<usize>>);

impl Naming<'_> {
    fn first_with_both(&self, one: &str, other: &str) -> Option<usize> {
        let (one, other) = (self.0.get(one)?, self.0.get(other)?);
        let (few, many) = if one.len() < other.len() { (one, other) } else { (other, one) };
        few.iter().copied().find(|clause| many.binary_search(clause).is_ok())
    }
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
        let mut room = MAX_SENTENCE_MEMORY;
        let sentences = document.clauses.iter().map(|clause| sentence::split(clause, &lexicon, &mut room)).collect();
        let is_cut_short = room == 0 || lexicon.is_full;
        let message_places =
            messages.iter().enumerate().rev().map(|(at, message)| (message.name.clone(), at)).collect();
        let clause_places = grouped(document.clauses.iter().enumerate().map(|(at, clause)| (&*clause.number, at)));
        Self { document, schema, messages, lexicon, sentences, is_cut_short, message_places, clause_places }
    }

    pub fn message(&self, name: &str) -> Option<&Message> {
        self.message_places.get(name).map(|&at| &self.messages[at])
    }

    fn clause_place(&self, number: &str) -> Option<usize> {
        self.clause_places.get(number)?.first().copied()
    }

    /// Every sentence, with the place of its clause.
    fn each_sentence(&self) -> impl Iterator<Item = (usize, &Sentence)> {
        self.sentences.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |one| (at, one)))
    }

    fn naming(&self, is_wanted: impl Fn(&Clause) -> bool) -> Naming<'_> {
        let clauses = self.sentences.iter().enumerate().filter(|(at, _)| is_wanted(&self.document.clauses[*at]));
        let mut naming =
            grouped(clauses.flat_map(|(at, all)| all.iter().flat_map(Sentence::names).map(move |name| (name, at))));
        naming.values_mut().for_each(Vec::dedup);
        Naming(naming)
    }

    pub fn graph(&self, selection: &Selection) -> Graph {
        let mut found = Found::new(self.document);
        let mut messages = self.messages.clone();
        structure::add(self, &mut messages, &mut found);
        self.read_sentences(&mut found);
        let rules = permissions::add(self, &mut found);
        inference::add(self, &mut found);

        let mut graph = Graph { messages, rules, unparsed_definitions: self.schema.unparsed, ..Graph::default() };
        graph.is_cut_short = found.is_full() || self.is_cut_short;
        graph.flows = flows::find(self);
        graph.flows.retain(|flow| flow.steps.iter().any(|step| selection.contains(&flow.document, &step.clause)));
        graph.merge(Graph { edges: self.select(found.edges, selection), ..Graph::default() });
        graph
    }

    pub fn sentence_edges(&self) -> Vec<Edge> {
        let mut found = Found::new(self.document);
        self.read_sentences(&mut found);
        found.edges
    }

    fn read_sentences(&self, found: &mut Found) {
        for (clause, sentences) in self.sentences.iter().enumerate() {
            contents::add(self, clause, sentences, found);
            derivation::add(self, clause, sentences, found);
            protection::add(self, clause, sentences, found);
        }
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
        let naming = self.naming(|clause| selected(&clause.number));
        edges
            .retain(|edge| selected(&edge.clause) || naming.first_with_both(&edge.source, &edge.destination).is_some());
        edges
    }
}

impl Graph {
    pub fn extract(document: &Document, selection: &Selection) -> Self {
        Reading::new(document).graph(selection)
    }
}
