//! 3GPP specifications to dependency graphs, prover models and verdicts.
//!
//! [`Document::open`] reads a file, [`Graph::extract`] finds the relations in it, and [`verify`] proves what they imply.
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
mod read;
pub mod refine;
pub mod verify;

pub use clauses::Selection;
pub use error::{Error, Result};
pub use graph::{
    Basis, Change, Direction, Edge, Flow, FlowStep, Graph, Message, Protocol, Record, Relation, Rule, Status,
    json_lines, plain,
};
pub use read::{Clause, Document, Paragraph, read_file};

/// Words and digits are ASCII here. Their Unicode classes are slow to compile and keep the fastest engine from running.
fn compile(pattern: &str) -> regex::Regex {
    let classes = [(r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)"), (r"\w", "[[:word:]]"), (r"\d", "[0-9]")];
    let ascii = classes.iter().fold(pattern.to_owned(), |pattern, (class, ascii)| pattern.replace(class, ascii));
    regex::Regex::new(&ascii).expect("the pattern is valid")
}
