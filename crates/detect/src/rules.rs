//! Checks captures against the protection rules that `spec graph --format rules` read from a specification.

use cellwitness_track::access::{Kind, NasStep, RrcStep};
use cellwitness_track::{Seen, Spot};
use cellwitness_wire::Node;
use foldhash::HashMap;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::checks::{Check, Needs};
use crate::profile::plain_name;
use crate::{Finding, Severity};

pub static CHECK: Check = Check {
    id: "specification-rule",
    summary: "A NAS or RRC message has less protection than the specification demands for it. The rules are read from the \
              specification's own text, and the finding cites the clause.",
    reference: "the clause in the rule",
    look_alikes: &["an unauthenticated emergency call", "an exception in the clause that the rule does not carry"],
    advice: "Read the cited clause. If it holds, the sender's stack is at fault or the message was injected.",
    fight: Some("FGT5009.001"),
    needs: Needs::Rules,
    protocols: &[],
    run: &[],
};

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("it is not the output of `spec graph --format rules`: {0}")]
    Form(#[from] serde_json::Error),
    #[error("it holds no rules")]
    Empty,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Layer {
    Nas,
    Rrc,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Uplink,
    Downlink,
}

#[derive(Deserialize)]
struct Rule {
    protocol: Layer,
    message: String,
    direction: Option<Direction>,
    before_security: bool,
    unprotected_after_security: bool,
    reference: String,
}

pub struct Rules(HashMap<(Layer, SmolStr), Vec<Rule>>);

impl Rules {
    pub fn parse(text: &str) -> Result<Self, RulesError> {
        let mut rules = HashMap::<_, Vec<Rule>>::default();
        for rule in serde_json::Deserializer::from_str(text).into_iter::<Rule>() {
            let rule = rule?;
            rules.entry((rule.protocol, plain_name(&rule.message))).or_default().push(rule);
        }
        if rules.is_empty() { Err(RulesError::Empty) } else { Ok(Self(rules)) }
    }

    pub(crate) fn nas(&self, step: &NasStep) -> Option<Finding> {
        let is_5g = step.connection.generation == cellwitness_track::access::Generation::Five;
        let header = step.nas.header.filter(|_| {
            is_5g && !step.nas.is_protected() && step.nas.kind != Kind::Hidden && !step.connection.emergency
        })?;
        self.judge(Layer::Nas, step.nas.name, step.connection.secured.is_some(), &step.seen, header)
    }

    pub(crate) fn rrc(&self, step: &RrcStep) -> Option<Finding> {
        let is_known = step.link.began_unsecured && !step.link.emergency;
        (is_known && !step.is_protected)
            .then(|| self.judge(Layer::Rrc, step.body.spec().name, step.link.is_secured, &step.seen, step.body))?
    }

    /// For a message that came with no protection.
    fn judge(&self, layer: Layer, name: &str, is_secured: bool, seen: &Seen, field: Node) -> Option<Finding> {
        let direction = if seen.downstream { Direction::Downlink } else { Direction::Uplink };
        let mut rules = self
            .0
            .get(&(layer, plain_name(name)))?
            .iter()
            .filter(|rule| rule.direction.is_none_or(|it| it == direction));
        let rule = rules
            .next()
            .filter(|rule| !if is_secured { rule.unprotected_after_security } else { rule.before_security })?;
        let when = if is_secured { "unprotected after security started" } else { "sent before security started" };
        let finding = CHECK.raise(seen, Severity::Medium, format!("{name} is {when}, which the specification forbids"));
        Some(Finding {
            reference: Some(rule.reference.clone()),
            ..finding.blame(Spot::new(field, "unprotected".into()), "integrity protected")
        })
    }
}
