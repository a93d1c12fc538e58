//! Procedures: who sends which message, in what order. They come from flow files and from the text.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Deserialize;

use crate::limits::MAX_STEPS;
use crate::names::identity;
use crate::{Direction, Error, Graph, Message, Protocol, Result, Rule, Selection, read_file};

/// The built-in flow file has 6 kB.
const MAX_FILE: usize = 256 << 10;
/// In one context. Each may be derived from the one before, which takes a call within a call.
const MAX_VALUES: usize = 256;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flows {
    #[serde(default)]
    context: BTreeMap<String, Context>,
    #[serde(default)]
    procedure: Vec<Procedure>,
}

/// What the parties share before a procedure starts.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Context {
    /// Each secret with the parties that hold it.
    pub secrets: BTreeMap<String, Vec<String>>,
    /// The keys and inputs in play. Each is derived only from those before it.
    pub values: Vec<String>,
    /// Derivations that another standard defines.
    #[serde(default)]
    pub functions: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Procedure {
    pub name: String,
    pub protocol: Protocol,
    #[serde(default)]
    pub clause: String,
    /// The protocol's own if absent.
    context: Option<String>,
    /// Identifiers without which the graph is not about this procedure.
    #[serde(default)]
    needs: Vec<String>,
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub shared: Context,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    pub message: String,
    /// The message's definition gives these two if they are left out.
    pub from: String,
    pub to: String,
    pub channel: Channel,
    pub before_security: bool,
    /// Fields that keys or tokens are computed from.
    pub carries: Vec<String>,
    /// Fields that get verdicts of their own.
    pub focus: Vec<String>,
    /// What the receiver computes again and compares. By default, the message's tokens.
    pub checks: Vec<String>,
    /// A key that both ends replace with its successor for this message.
    pub renews: Option<String>,
    pub agreement: Option<Agreement>,
    judged: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Channel {
    #[default]
    Radio,
    /// Confidential and authentic, with each answer tied to its request.
    Secure,
    /// Confidential and authentic, but an answer may reach another run.
    Unbound,
}

/// On accepting a message, its receiver agrees with one distinct run of `with` on these values.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Agreement {
    pub with: String,
    pub on: Vec<String>,
    #[serde(default)]
    pub when: String,
}

impl Step {
    pub fn is_judged(&self) -> bool {
        self.judged.unwrap_or(self.channel == Channel::Radio)
    }

    pub fn direction(&self) -> Direction {
        if self.from == "UE" { Direction::Uplink } else { Direction::Downlink }
    }

    fn address(&mut self, protocol: Protocol, direction: Direction) {
        let mut ends = ["UE", if protocol == Protocol::Rrc { "gNB" } else { "AMF" }];
        if direction == Direction::Downlink {
            ends.reverse();
        }
        [self.from, self.to] = ends.map(String::from);
    }
}

impl Procedure {
    /// Each definition or mention of the step's message. Documents spell names in their own ways.
    pub fn definitions<'a>(&self, graph: &'a Graph, step: &Step) -> Vec<&'a Message> {
        let name = identity(&step.message);
        let same = |message: &&Message| {
            message.protocol.is_none_or(|protocol| protocol == self.protocol) && identity(&message.name) == name
        };
        graph.messages.iter().filter(same).collect()
    }

    pub fn rule<'a>(&self, graph: &'a Graph, step: &Step) -> Option<&'a Rule> {
        let applies =
            |rule: &&Rule| rule.protocol == self.protocol && rule.direction.is_none_or(|only| only == step.direction());
        graph.rules.iter().filter(applies).find(|rule| identity(&rule.message) == identity(&step.message))
    }

    /// Fills in who sends each message, or gives nothing if the graph is not about this procedure.
    fn placed_in(mut self, graph: &Graph) -> Option<Self> {
        for index in 0..self.steps.len() {
            if self.steps[index].from.is_empty() {
                let direction =
                    self.definitions(graph, &self.steps[index]).iter().find_map(|message| message.direction)?;
                self.steps[index].address(self.protocol, direction);
            }
        }
        self.needs.iter().all(|name| graph.edges.iter().any(|edge| edge.destination == *name)).then_some(self)
    }
}

impl Flows {
    pub(super) fn built_in() -> Self {
        toml::from_str(include_str!("procedures.toml")).expect("the built-in flows are valid")
    }

    /// A flow file, which may use the built-in contexts.
    pub fn open(path: &Path) -> Result<Self> {
        let invalid = |cause: String| Error::Request(format!("{} is not a valid flow file: {cause}", path.display()));
        let bytes = read_file(path)?;
        if bytes.len() > MAX_FILE {
            return Err(Error::TooLarge(path.into(), format!("a flow file holds at most {} kB", MAX_FILE >> 10)));
        }
        let mut flows: Self =
            toml::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| invalid(error.to_string()))?;
        if let Some((name, _)) = flows.context.iter().find(|(_, context)| context.values.len() > MAX_VALUES) {
            return Err(invalid(format!("the context {name:?} has more than {MAX_VALUES} values")));
        }
        flows.context = Self::built_in().context.into_iter().chain(flows.context).collect();
        for procedure in &flows.procedure {
            flows.check(procedure).map_err(|cause| invalid(format!("procedure {:?} {cause}", procedure.name)))?;
        }
        Ok(flows)
    }

    fn check(&self, procedure: &Procedure) -> std::result::Result<(), String> {
        if let Some(unknown) = procedure.context.as_ref().filter(|name| !self.context.contains_key(*name)) {
            return Err(format!("uses the context {unknown:?}, which is not defined"));
        }
        if !(1..=MAX_STEPS).contains(&procedure.steps.len()) {
            return Err(format!("must have between 1 and {MAX_STEPS} steps"));
        }
        let is_unaddressed =
            |step: &&Step| step.from.is_empty() != step.to.is_empty() || !step.from.is_empty() && step.from == step.to;
        match procedure.steps.iter().find(|step| step.message.is_empty() || is_unaddressed(step)) {
            Some(step) => {
                Err(format!("needs a message, and two different parties or none, in the step {:?}", step.message))
            }
            None => Ok(()),
        }
    }

    /// The procedures that the graph describes. With `rest`, every other message that has a rule follows them.
    pub(super) fn procedures(&self, graph: &Graph, selection: &Selection, rest: bool) -> Vec<Procedure> {
        let mut procedures: Vec<_> =
            self.procedure.iter().filter_map(|procedure| procedure.clone().placed_in(graph)).collect();
        if rest {
            procedures.extend(remaining(graph, &procedures));
        }
        for procedure in &mut procedures {
            let name = procedure.context.clone().unwrap_or_else(|| procedure.protocol.to_string());
            procedure.shared = self.context.get(&name).cloned().unwrap_or_default();
        }
        procedures.retain(|procedure| {
            let messages = procedure.steps.iter().flat_map(|step| procedure.definitions(graph, step));
            messages.into_iter().any(|message| selection.contains(&message.document, &procedure.clause))
                || selection.is_everything()
        });
        procedures
    }
}

/// Messages that no flow file covers, in the order that the text gives, before security and after it as allowed.
fn remaining(graph: &Graph, covered: &[Procedure]) -> Vec<Procedure> {
    let steps = covered.iter().flat_map(|procedure| procedure.steps.iter().map(|step| (procedure.protocol, step)));
    let mut seen: HashSet<_> =
        steps.map(|(protocol, step)| (protocol, identity(&step.message), Some(step.direction()))).collect();
    let mut take = |rule: &&Rule| {
        rule.direction.is_some() && seen.insert((rule.protocol, identity(&rule.message), rule.direction))
    };
    let mut groups: Vec<(String, String, Vec<&Rule>)> = Vec::new();
    for flow in &graph.flows {
        let rule = |step: &crate::FlowStep| {
            graph.rules.iter().find(|rule| rule.message == step.message && rule.direction == Some(step.direction))
        };
        let rules =
            flow.steps.iter().take(MAX_STEPS).filter(|step| !step.alternative).filter_map(rule).filter(&mut take);
        groups.push((flow.title.clone(), flow.clause.clone(), rules.collect()));
    }
    for rule in graph.rules.iter().filter(take) {
        let sent_in = graph.flows.iter().flat_map(|flow| &flow.steps).find(|step| step.message == rule.message);
        let defined_in =
            || graph.messages.iter().find(|message| message.name == rule.message).map(|message| message.clause.clone());
        groups.push((
            rule.message.clone(),
            sent_in.map(|step| step.clause.clone()).or_else(defined_in).unwrap_or_default(),
            vec![rule],
        ));
    }
    let mut procedures = Vec::new();
    for (title, clause, rules) in groups {
        for (before_security, when) in [(true, "before"), (false, "after")] {
            let step = |rule: &&Rule| {
                let is_protected_later =
                    graph.edges.iter().any(|edge| edge.destination == rule.message && edge.source == "KRRCint");
                let occurs = if before_security {
                    rule.before_security && !has_token(graph, rule)
                } else {
                    !rule.before_security || is_protected_later || has_token(graph, rule)
                };
                let mut step = Step { message: rule.message.clone(), before_security, ..Step::default() };
                step.address(rule.protocol, rule.direction.filter(|_| occurs)?);
                Some(step)
            };
            let steps: Vec<Step> = rules.iter().filter_map(step).collect();
            if let Some(rule) = rules.first().filter(|_| !steps.is_empty()) {
                let (name, protocol, clause) = (format!("{title} {when} security"), rule.protocol, clause.clone());
                procedures.push(Procedure {
                    name,
                    protocol,
                    clause,
                    context: None,
                    needs: Vec::new(),
                    steps,
                    shared: Context::default(),
                });
            }
        }
    }
    procedures
}

/// Such a message travels unprotected, but only where there are keys to compute its MAC.
fn has_token(graph: &Graph, rule: &Rule) -> bool {
    graph.edges.iter().any(|edge| edge.destination == rule.message && edge.source.ends_with("MAC-I"))
}
