//! The experiments that settle an edge, and what their results mean for it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Messages, is_field};
use crate::extract::Kind;
use crate::graph::named_as_in_json;
use crate::{Basis, Edge, Message, Protocol, Relation};

named_as_in_json!(Action);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Read,
    Alter,
    Replay,
    Vary,
}

#[derive(Debug, Serialize)]
pub struct Experiment {
    /// The same in every run, so that results can come back at any time.
    pub id: String,
    action: Action,
    protocol: Option<Protocol>,
    message: Option<String>,
    target: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Accepted,
    Rejected,
    Readable,
    Hidden,
    Completed,
    Stalled,
    Compared,
    Unsupported,
}

#[derive(Deserialize)]
pub struct Finding {
    pub id: String,
    outcome: Outcome,
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    fields: Vec<String>,
    #[serde(default)]
    changed: Vec<String>,
    #[serde(default)]
    unchanged: Vec<String>,
}

/// The relay shows whether a message has a protection. Varying the source shows whether it is what gives it.
pub struct Plan<'a> {
    edge: &'a Edge,
    at_relay: Option<Experiment>,
    varying: Option<Experiment>,
}

impl Experiment {
    fn new(action: Action, message: Option<&Message>, target: Option<&String>) -> Self {
        let (protocol, message) =
            (message.and_then(|message| message.protocol), message.map(|message| message.name.clone()));
        let parts =
            [Some(action.to_string()), protocol.map(|protocol| protocol.to_string()), message.clone(), target.cloned()];
        Self {
            id: parts.into_iter().flatten().collect::<Vec<_>>().join("/"),
            action,
            protocol,
            message,
            target: target.cloned(),
        }
    }
}

impl<'a> Plan<'a> {
    pub fn new(edge: &'a Edge, messages: &Messages) -> Option<Self> {
        let source = Some(&edge.source);
        let on = |name: &str, action, target| Some(Experiment::new(action, Some(messages.get(name)?), target));
        let both =
            |action| Some((on(&edge.destination, action, None), Some(on(&edge.destination, Action::Vary, source)?)));
        let (at_relay, varying) = match edge.relation {
            Relation::Confidentiality => both(Action::Read)?,
            Relation::Integrity => both(Action::Alter)?,
            Relation::Accounting => both(Action::Replay)?,
            Relation::Authentication => (on(&edge.destination, Action::Alter, source), None),
            Relation::Include => (on(&edge.source, Action::Read, None), None),
            Relation::Generate => (None, Some(Experiment::new(Action::Vary, None, source))),
        };
        Some(Self { edge, at_relay, varying })
    }

    pub fn experiments(self) -> impl Iterator<Item = Experiment> {
        self.at_relay.into_iter().chain(self.varying)
    }

    /// Whether the edge holds, and why, if the results settle it.
    pub fn conclusion(&self, findings: &HashMap<String, Finding>) -> Option<(bool, String)> {
        let [at_relay, varied] = [&self.at_relay, &self.varying].map(|planned| findings.get(&planned.as_ref()?.id));
        let Edge { source, destination, relation, .. } = self.edge;
        let is_key = |name: &String| Kind::by_convention(name) == Some(Kind::Key);
        let (attack, effects): (_, &[&str]) = match relation {
            Relation::Include => {
                let is_held = at_relay?.fields.iter().any(|field| is_field(field, destination));
                return is_held.then(|| (true, format!("{source} was sent with {destination}")));
            }
            Relation::Generate => {
                // The text may name a parameter of another derivation of the same key, such as that of a handover.
                let may_be_elsewhere = self.edge.basis == Basis::Sentence && !is_key(source);
                return varied?
                    .effect(source, &[destination], destination)
                    .filter(|(holds, _)| *holds || !may_be_elsewhere);
            }
            Relation::Authentication => return at_relay?.forgery(source, destination),
            Relation::Confidentiality => (format!("reading {destination} without keys"), &["keystream"]),
            Relation::Integrity => (format!("altering {destination}"), &["mac"]),
            Relation::Accounting => (format!("replaying {destination}"), &["mac", "contents"]),
        };
        if matches!(at_relay?.outcome, Outcome::Accepted | Outcome::Readable) {
            return Some((false, format!("{attack} succeeded")));
        }
        let (at_relay, varied) =
            (at_relay.filter(|found| matches!(found.outcome, Outcome::Rejected | Outcome::Hidden))?, varied?);
        let (holds, effect) = varied.effect(source, effects, &format!("its {}", effects.join(" or ")))?;
        // A key that only feeds other keys is not the one that protects.
        let is_indirect = holds && is_key(source) && varied.changed.iter().any(is_key);
        (!is_indirect).then(|| (holds, format!("{attack} failed{}, and {effect}", at_relay.failed_checks())))
    }
}

impl Finding {
    fn effect(&self, source: &str, watched: &[&str], in_words: &str) -> Option<(bool, String)> {
        let has = |names: &[String], watched: &str| names.iter().any(|name| name.eq_ignore_ascii_case(watched));
        if watched.iter().any(|watched| has(&self.changed, watched)) {
            return Some((true, format!("another {source} changed {in_words}")));
        }
        let is_same = watched.iter().all(|watched| has(&self.unchanged, watched));
        is_same.then(|| (false, format!("another {source} did not change {in_words}")))
    }

    /// A MAC over the whole message refuses any altered field, which says nothing of this one.
    fn forgery(&self, field: &str, message: &str) -> Option<(bool, String)> {
        match self.outcome {
            Outcome::Accepted => Some((false, format!("{message} was accepted with another {field}"))),
            Outcome::Rejected if !self.checks.iter().any(|check| check == "mac") => {
                Some((true, format!("{message} was refused with another {field}{}", self.failed_checks())))
            }
            _ => None,
        }
    }

    fn failed_checks(&self) -> String {
        if self.checks.is_empty() { String::new() } else { format!(" (check: {})", self.checks.join(", ")) }
    }
}
