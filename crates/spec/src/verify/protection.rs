//! What the graph says protects one step, and the smallest things that could be added.

use super::Property;
use super::procedure::{Channel, Procedure, Step};
use crate::extract::Kind;
use crate::{Direction, Edge, Graph, Relation};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Protection {
    pub mac_key: Option<String>,
    pub cipher_key: Option<String>,
    pub counted: bool,
    pub tokens: Vec<String>,
    pub tokens_cover_all: bool,
    pub signed: bool,
    /// Values that are not sent, but that the signature covers as each end knows them.
    pub bound: Vec<String>,
    pub sealed: bool,
    /// The rule and the edges behind the above, each with its clause.
    pub grounds: Vec<Ground>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Ground {
    pub statement: String,
    pub reference: String,
}

impl Protection {
    pub(super) fn of(graph: &Graph, procedure: &Procedure, step: &Step) -> Self {
        let rule = procedure.rule(graph, step);
        Self::under_keys(
            graph,
            procedure,
            step,
            !step.before_security || rule.is_some_and(|rule| !rule.before_security),
        )
    }

    fn under_keys(graph: &Graph, procedure: &Procedure, step: &Step, keyed: bool) -> Self {
        let mut protection = Self::default();
        if step.channel != Channel::Radio {
            return protection;
        }
        let definitions = procedure.definitions(graph, step);
        let is_about = |edge: &&Edge| definitions.iter().any(|message| message.name == edge.destination);
        for edge in graph.edges.iter().filter(|edge| edge.relation < Relation::Include).filter(is_about) {
            let in_play = procedure.shared.values.contains(&edge.source);
            match (edge.relation, Kind::by_convention(&edge.source)) {
                (Relation::Integrity, Some(Kind::Key)) if keyed && in_play => {
                    protection.mac_key = Some(edge.source.clone())
                }
                (Relation::Confidentiality, Some(Kind::Key)) if keyed && in_play => {
                    protection.cipher_key = Some(edge.source.clone())
                }
                (Relation::Accounting, Some(Kind::Counter)) if keyed => protection.counted = true,
                (Relation::Authentication, Some(Kind::Token)) if in_play => {
                    protection
                        .tokens
                        .extend(Some(edge.source.clone()).filter(|token| !protection.tokens.contains(token)));
                }
                _ => continue,
            }
            protection.grounds.push(Ground { statement: edge.to_string(), reference: edge.reference() });
        }
        if let Some(rule) = procedure.rule(graph, step) {
            let allowed = match (keyed, rule.unprotected_after_security, rule.unciphered_after_security) {
                (false, ..) => Some("unprotected before security"),
                (true, true, _) => Some("unprotected after security"),
                (true, false, true) => Some("unciphered after security"),
                (true, false, false) => None,
            };
            let ground = |how| Ground {
                statement: format!("{} may be sent {how}", rule.message),
                reference: rule.reference.clone(),
            };
            protection.grounds.splice(0..0, allowed.map(ground));
        }
        protection
    }

    /// Stronger protections that might restore `property`, smallest first, each with the change in words.
    pub(super) fn strengthened(
        &self,
        graph: &Graph,
        procedure: &Procedure,
        step: &Step,
        property: Property,
    ) -> Vec<(String, Self)> {
        let (message, protocol) = (&step.message, procedure.protocol);
        let [mac_key, cipher_key] =
            [Relation::Integrity, Relation::Confidentiality].map(|relation| protocol.key(relation));
        let has_keys = !step.before_security;
        let mut candidates = Vec::new();
        let mut offer = |applies: bool, change: String, protection: Self| {
            if applies && protection != *self {
                candidates.push((change, protection));
            }
        };
        let deferred = Self::under_keys(graph, procedure, step, true);
        offer(deferred.mac_key.is_some(), format!("accept {message} only after security is activated"), deferred);

        let counted = self.counted || property == Property::Replay;
        let counter =
            if counted && !self.counted { format!(", over {} too", protocol.counter()) } else { String::new() };
        if property == Property::Secrecy {
            // A message with a token tells its receiver which keys to use, so it cannot be ciphered with them.
            offer(
                has_keys && self.tokens.is_empty(),
                format!("cipher {message} with {cipher_key}"),
                Self { cipher_key: Some(cipher_key.into()), ..self.clone() },
            );
            let change = format!("encrypt {message} to a public key of the network, as is done for the SUCI");
            offer(step.direction() == Direction::Uplink, change, Self { sealed: true, ..self.clone() });
            return candidates;
        }
        if let Some(token) = self.tokens.first() {
            let change = format!("compute {token} over the whole message{counter}");
            offer(true, change, Self { tokens_cover_all: true, counted, ..self.clone() });
        }
        if has_keys || step.direction() == Direction::Uplink {
            let key = if has_keys { mac_key.into() } else { format!("a {mac_key} kept from an earlier connection") };
            let change = match self.mac_key {
                Some(_) => format!("include {} in the MAC of {message}", protocol.counter()),
                None => format!("integrity protect {message} with {key}{counter}"),
            };
            offer(true, change, Self { mac_key: Some(mac_key.into()), counted, ..self.clone() });
        } else {
            let fresh = if counted { ", over a time stamp too" } else { "" };
            let agreed = step.agreement.iter().flat_map(|agreement| &agreement.on);
            let bound: Vec<String> = agreed.filter(|name| !step.carries.contains(name)).cloned().collect();
            offer(
                true,
                format!("sign {message}, and whom it is for, with a network key that the UE is given{fresh}"),
                Self { signed: true, counted, ..self.clone() },
            );
            offer(
                !bound.is_empty(),
                format!("sign {message} and the {}, with a network key that the UE is given", bound.join(" and ")),
                Self { signed: true, counted: true, bound, ..self.clone() },
            );
        }
        candidates
    }
}
