//! What the messages seen in captures say of an edge.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Messages, is_field};
use crate::names::identity;
use crate::{Edge, Graph, Protocol, Relation, Rule};

#[derive(Deserialize)]
pub struct Observation {
    protocol: Protocol,
    message: String,
    before_security: bool,
    integrity: bool,
    ciphered: Option<bool>,
    #[serde(default)]
    fields: Vec<String>,
}

pub struct InformationFlow<'a> {
    rules: &'a [Rule],
    seen: HashMap<(Protocol, String), Vec<&'a Observation>>,
}

impl<'a> InformationFlow<'a> {
    pub fn new(graph: &'a Graph, observations: &'a [Observation]) -> Self {
        let mut seen: HashMap<_, Vec<_>> = HashMap::new();
        for observation in observations {
            seen.entry((observation.protocol, identity(&observation.message))).or_default().push(observation);
        }
        Self { rules: &graph.rules, seen }
    }

    /// Whether the edge holds, and why. A field that is missing proves nothing, since most are optional.
    pub fn conclusion(&self, edge: &Edge, messages: &Messages) -> Option<(bool, String)> {
        let message =
            messages.get(if edge.relation == Relation::Include { &edge.source } else { &edge.destination })?;
        let (protocol, name) = (message.protocol?, &message.name);
        let sightings = self.seen.get(&(protocol, identity(name)))?;
        let holding = |field: &str| {
            let is_held = sightings.iter().flat_map(|seen| &seen.fields).any(|decoded| is_field(decoded, field));
            is_held.then(|| (true, format!("{name} was seen with {field}")))
        };
        let (protection, has): (_, fn(&Observation) -> Option<bool>) = match edge.relation {
            Relation::Include => return holding(&edge.destination),
            Relation::Authentication => return holding(&edge.source),
            Relation::Generate => return None,
            Relation::Confidentiality => ("ciphering", |seen| seen.ciphered),
            Relation::Integrity | Relation::Accounting => ("integrity protection", |seen| Some(seen.integrity)),
        };
        let is_counter = edge.relation == Relation::Accounting;
        let is_usual = edge.source == if is_counter { protocol.counter() } else { protocol.key(edge.relation) };
        if sightings.iter().any(|seen| has(seen) == Some(true)) {
            // A capture does not show which key was used.
            return is_usual.then(|| (true, format!("{name} was seen with {protection}")));
        }
        let mut rules = self.rules.iter().filter(|rule| rule.protocol == protocol && rule.message == *name);
        let is_protected_later = rules.any(|rule| rule.before_security && protocol == Protocol::Rrc);
        let denies = |seen: &&Observation| has(seen) == Some(false) && !(seen.before_security && is_protected_later);
        let is_denied = (is_usual || !is_counter) && sightings.iter().any(denies);
        is_denied.then(|| (false, format!("{name} was seen only without {protection}")))
    }
}
