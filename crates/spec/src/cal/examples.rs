//! Passages with a label for each pair in them.

use std::collections::HashMap;

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::encoder::Encoding;
use super::passage::{self, Pair, Passage};
use super::{Encoder, Progress, each};
use crate::extract::{Kind, Reading};
use crate::names::identity;
use crate::{Edge, Error, Relation, Result, Selection};

/// How many related pairs, and how many of each sort of unrelated ones, a passage gives to one step.
const DRAWN: usize = 48;

/// Whether one relation holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub source: String,
    pub destination: String,
    pub relation: Relation,
    pub holds: bool,
    #[serde(default)]
    pub document: String,
    #[serde(default)]
    pub clause: String,
}

impl Label {
    pub fn new(edge: &Edge, holds: bool) -> Self {
        let Edge { source, destination, relation, document, clause, .. } = edge.clone();
        Self { source, destination, relation, holds, document, clause }
    }
}

/// What is said of each pair of names, however they are spelt. A later statement overrules an earlier one.
#[derive(Default)]
struct Relations(HashMap<[String; 2], [Option<bool>; 6]>);

impl Relations {
    pub fn of_edges<'a>(edges: impl IntoIterator<Item = &'a Edge>) -> Self {
        Self::of_labels(&edges.into_iter().map(|edge| Label::new(edge, true)).collect::<Vec<_>>())
    }

    pub fn of_labels(labels: &[Label]) -> Self {
        let mut relations = Self::default();
        for label in labels {
            let ends = [&label.source, &label.destination].map(|name| identity(name));
            relations.0.entry(ends).or_default()[label.relation as usize] = Some(label.holds);
        }
        relations
    }

    pub fn get(&self, source: &str, destination: &str) -> [Option<bool>; 6] {
        self.0.get(&[source, destination].map(identity)).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Labelled {
    pub pair: Pair,
    pub holds: [bool; 6],
}

pub(super) struct Example {
    pub passage: Passage,
    pub encoding: Encoding,
    /// Pairs that an experiment has settled.
    pub settled: Vec<Labelled>,
    pub related: Vec<Labelled>,
    /// Unrelated pairs that are easily taken for related: reversed ones, and those of keys, counters and messages.
    near_misses: Vec<Labelled>,
    unrelated: Vec<Labelled>,
}

/// A pair is related if the rules find so anywhere in its document, unless `labels` say otherwise.
pub(super) fn gather(
    encoder: &Encoder,
    readings: &[Reading],
    selection: &Selection,
    labels: &[Label],
    progress: Progress,
) -> Result<Vec<Example>> {
    let (settled, mut examples) = (Relations::of_labels(labels), Vec::new());
    for reading in readings {
        let passages = passage::split(reading, selection);
        let encodings = each(&passages, "reading", progress, |passage| encoder.encode(&passage.tokens))?;
        let found = Relations::of_edges(&reading.graph(&Selection::default()).edges);
        examples.extend(
            passages
                .into_iter()
                .zip(encodings)
                .map(|(passage, encoding)| Example::new(passage, encoding, &found, &settled)),
        );
    }
    if examples.iter().all(|example| example.related.is_empty() && example.settled.is_empty()) {
        return Err(Error::Request(
            "the selected clauses relate no two identifiers, so there is nothing to learn from".into(),
        ));
    }
    Ok(examples)
}

impl Example {
    fn new(passage: Passage, encoding: Encoding, found: &Relations, settled: &Relations) -> Self {
        let mut sorts: [Vec<Labelled>; 4] = Default::default();
        for pair in passage.pairs() {
            let (source, destination) = passage.ends(pair);
            let (stated, overruled) = (found.get(source, destination), settled.get(source, destination));
            let holds = std::array::from_fn(|relation| overruled[relation].or(stated[relation]).unwrap_or(false));
            let is_near_miss = found.get(destination, source) != [None; 6] || passage.names[pair.0].kind != Kind::Field;
            let sort = [overruled != [None; 6], holds.contains(&true), is_near_miss, true].iter().position(|is| *is);
            sorts[sort.unwrap_or_default()].push(Labelled { pair, holds });
        }
        let [settled, related, near_misses, unrelated] = sorts;
        Self { passage, encoding, settled, related, near_misses, unrelated }
    }

    /// The pairs for one step of training. The few that experiments have settled count several times over.
    pub fn draw(&self, random: &mut impl Rng) -> Vec<Labelled> {
        let mut drawn = self.settled.repeat(4);
        for sort in [&self.related, &self.near_misses, &self.unrelated] {
            drawn.extend(sort.choose_multiple(random, DRAWN));
        }
        drawn
    }
}
