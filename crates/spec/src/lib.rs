//! 3GPP specifications to dependency graphs, prover models and verdicts.
//!
//! [`Document::from_bytes`] reads a file, [`Graph::extract`] finds the relations in it, and [`verify`] proves what they imply.
//! [`cal`] learns to find more, and [`refine`] checks them against captures and experiments.

/// A regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| $crate::compile(&$pattern));
        &*COMPILED
    }};
}

mod asn1;
pub mod cal;
mod clauses;
pub mod draw;
mod error;
mod extract;
mod graph;
mod json;
mod limits;
mod names;
mod read;
pub mod refine;
pub mod verify;

use std::collections::HashMap;
use std::hash::Hash;

pub use clauses::Selection;
pub use error::{Error, Result};
pub use graph::{
    Basis, Change, Direction, Edge, Flow, FlowStep, Graph, Message, Protocol, Record, Relation, Rule, Status,
};
pub use json::json_lines;
use names::plain;
pub use read::{Clause, Document, Paragraph, read_file};

/// Words and digits are ASCII here. Their Unicode classes are slow to compile and keep the fastest engine from running.
fn compile(pattern: &str) -> regex::Regex {
    let classes = [(r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)"), (r"\w", "[[:word:]]"), (r"\d", "[0-9]")];
    let ascii = classes.iter().fold(pattern.to_owned(), |pattern, (class, ascii)| pattern.replace(class, ascii));
    regex::Regex::new(&ascii).expect("the pattern is valid")
}

/// The values of each key, in the order given.
fn grouped<K: Eq + Hash, V>(pairs: impl IntoIterator<Item = (K, V)>) -> HashMap<K, Vec<V>> {
    let mut groups: HashMap<K, Vec<V>> = HashMap::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}
