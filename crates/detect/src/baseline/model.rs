//! What `learn` stores.

use std::collections::{BTreeMap, BTreeSet};

use cellwitness_track::{Pseudonyms, Shown, is_private};
use cellwitness_wire::Node;
use serde::{Deserialize, Serialize};

/// Rules with less support than this give `low` findings, not alerts.
pub const TRUSTED_SUPPORT: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// Of the pseudonym key, if the model holds anything made with it.
    pub key_fingerprint: Option<u64>,
    pub messages: u64,
    /// In training, some message's two connection ids disagreed.
    pub(super) ids_vary: bool,
    pub(super) kinds: BTreeMap<u64, Kind>,
    pub(super) slots: BTreeMap<u64, std::sync::Arc<[Rule]>>,
    pub(super) protocols: BTreeSet<cellwitness_wire::protocols::Protocol>,
}

#[derive(Serialize, Deserialize)]
pub struct Kind {
    pub support: u32,
    /// Absent where training was still meeting new fields.
    pub outline: Option<Outline>,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub known: BTreeSet<u64>,
    /// The paths that every such message had: each with its group's path, and its text.
    pub required: Vec<(u64, u64, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rule {
    /// How many devices it held on.
    pub support: u32,
    pub expectation: Expectation,
}

/// By owner. It keeps its order, so that the same training gives the same file.
pub type Owned = hashlink::LinkedHashMap<u64, Value>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Expectation {
    OneOf(Vec<Value>),
    PerDevice(Owned),
    PerNode(Owned),
    /// The latest earlier field with this name or place.
    Echo(u64),
    /// The sender's previous value of this element, plus the step.
    Counter {
        element: u64,
        step: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Value {
    pub digest: u64,
    pub shown: Shown,
    /// Empty for a private field, of which only the keyed digest is kept.
    pub bits: Vec<u8>,
}

impl Value {
    pub fn of(node: Node, pseudonyms: &Pseudonyms) -> Self {
        let digest = pseudonyms.value_digest(node);
        if is_private(node) || node.field().len > 64 * 8 {
            return Self { digest, shown: Shown::Concealed(digest), bits: Vec::new() };
        }
        Self { digest, shown: Shown::clear(node), bits: node.bytes().into_owned() }
    }
}

/// How many fields have each kind of expectation.
#[derive(Default)]
pub struct Census {
    pub kinds_of_message: usize,
    pub constant: usize,
    pub per_device: usize,
    pub per_node: usize,
    pub echo: usize,
    pub counter: usize,
    pub free: usize,
    /// Rules that rest on too few devices to raise an alert.
    pub weak: usize,
}

impl Baseline {
    pub fn census(&self) -> Census {
        let mut census = Census { kinds_of_message: self.kinds.len(), ..Census::default() };
        for rules in self.slots.values() {
            census.weak += usize::from(rules.first().is_some_and(|rule| rule.support < TRUSTED_SUPPORT));
            *match rules.first().map(|rule| &rule.expectation) {
                Some(Expectation::OneOf(_)) => &mut census.constant,
                Some(Expectation::PerDevice(_)) => &mut census.per_device,
                Some(Expectation::PerNode(_)) => &mut census.per_node,
                Some(Expectation::Echo(_)) => &mut census.echo,
                Some(Expectation::Counter { .. }) => &mut census.counter,
                None => &mut census.free,
            } += 1;
        }
        census
    }
}
