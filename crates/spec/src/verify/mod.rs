//! From the graph and the message order to prover models, verdicts, attack traces and proven fixes.

mod build;
mod model;
mod procedure;
mod protection;
mod prover;
mod proverif;
mod report;
mod verifpal;

use std::collections::HashSet;
use std::path::Path;

use cellwitness_store::{Access, write_atomically};
use serde::Serialize;

use self::model::{Goal, Model, Query, Witness, symbol};
pub use self::procedure::Flows;
use self::procedure::Procedure;
pub use self::protection::Ground;
use self::protection::Protection;
pub use self::prover::{Prover, ProverKind};
pub use self::report::{report, summary};
use crate::graph::named_as_in_json;
use crate::{Error, Graph, Result, Selection};

/// Each message is looked up among all the others. TS 38.331 and TS 24.501 have under 200 together.
const MAX_MESSAGES: usize = 2000;

named_as_in_json!(Property, Outcome, ProverKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Property {
    /// The attacker cannot read the contents.
    Secrecy,
    /// The contents that the receiver accepts are those that its peer sent.
    Integrity,
    /// The receiver accepts the message only if its peer sent one.
    Authentication,
    /// The receiver accepts the message no more often than its peer sent it.
    Replay,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Holds,
    Violated,
    /// The pass of a bounded search.
    NoAttackFound,
    #[default]
    Unknown,
}

impl Outcome {
    fn passes(self) -> bool {
        matches!(self, Self::Holds | Self::NoAttackFound)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// A message, `Message.field`, or an agreement in words.
    pub subject: String,
    pub property: Property,
    pub verdict: Outcome,
    pub prover: Option<ProverKind>,
    pub procedure: String,
    pub clause: String,
    pub before_security: bool,
    pub fields: Vec<String>,
    /// What the specification says of the message's protection, and where.
    pub grounds: Vec<Ground>,
    pub trace: Vec<String>,
    pub fix: Option<Fix>,
    /// Why the verdict is `unknown`.
    pub note: Option<String>,
}

/// The smallest added protection under which the prover passed the property.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    pub change: String,
    pub verdict: Outcome,
}

#[derive(Debug, Default)]
struct Answer {
    outcome: Outcome,
    trace: Vec<String>,
}

struct Answers {
    answers: Vec<Answer>,
    /// Whether an undisturbed run can finish. If not, a property could hold only because nothing happens.
    reachable: bool,
}

/// One procedure with its model.
pub struct Case<'a> {
    graph: &'a Graph,
    procedure: Procedure,
    protections: Vec<Protection>,
    model: Model,
}

/// The procedures of `flows`, or else the built-in ones followed by every other message that has a rule.
pub fn cases<'a>(graph: &'a Graph, flows: Option<&Flows>, selection: &Selection) -> Result<Vec<Case<'a>>> {
    if graph.messages.len().max(graph.rules.len()) > MAX_MESSAGES {
        return Err(Error::Request(format!(
            "at most {MAX_MESSAGES} messages can be verified; give fewer specifications"
        )));
    }
    let procedures = match flows {
        Some(flows) => flows.procedures(graph, selection, false),
        None => Flows::built_in().procedures(graph, selection, true),
    };
    let has_protections =
        graph.edges.iter().any(|edge| edge.relation == crate::Relation::Integrity) || !graph.rules.is_empty();
    if procedures.is_empty() || !has_protections {
        let wanted = "nothing to verify: no selected procedure has its messages and their protection in these files";
        return Err(Error::Request(format!("{wanted}; supply the whole of TS 38.331, TS 24.501 or TS 33.501")));
    }
    let case = |procedure: Procedure| {
        let protections: Vec<_> = procedure.steps.iter().map(|step| Protection::of(graph, &procedure, step)).collect();
        Case { graph, model: build::model(graph, &procedure, &protections), procedure, protections }
    };
    Ok(procedures.into_iter().map(case).collect())
}

/// Writes each case for every prover.
pub fn write_models(cases: &[Case], folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Error::Request(format!("cannot create {}: {error}", folder.display())))?;
    let mut taken = HashSet::new();
    for (index, case) in cases.iter().enumerate() {
        let name = symbol(&case.procedure.name);
        let name = if taken.insert(name.clone()) { name } else { format!("{name}_{index}") };
        for kind in ProverKind::ALL {
            let text = kind.write(&case.model, &case.model.goals);
            write_atomically(&folder.join(&name).with_extension(kind.extension()), Access::Shared, text.as_bytes())?;
        }
    }
    Ok(())
}

impl Case<'_> {
    /// Without a prover, every verdict is `unknown`.
    pub fn verdicts(&self, prover: Option<&Prover>, with_fixes: bool) -> Result<Vec<Verdict>> {
        let goals = &self.model.goals;
        let (answers, doubt) = match prover.map(|prover| prover.prove(&self.model, goals)).transpose()? {
            None => (Vec::new(), "no prover is installed"),
            Some(None) => (Vec::new(), "the prover ran out of time"),
            Some(Some(Answers { reachable: false, .. })) => {
                (Vec::new(), "the procedure cannot finish as the graph describes it")
            }
            Some(Some(Answers { answers, .. })) => (answers, "the prover could not decide, or ran out of time"),
        };
        let (mut answers, mut tried) = (answers.into_iter(), Vec::new());
        let verdict = |goal: &Goal| {
            let Answer { outcome, mut trace } = answers.next().unwrap_or_default();
            let is_violated = outcome == Outcome::Violated;
            trace.extend(is_violated.then(|| self.conclusion(goal)));
            let fix = prover.filter(|_| is_violated && with_fixes).map(|prover| self.fix(prover, goal, &mut tried));
            Ok(Verdict {
                subject: goal.subject.clone(),
                property: goal.property,
                verdict: outcome,
                prover: prover.map(|prover| prover.kind),
                procedure: self.procedure.name.clone(),
                clause: self.procedure.clause.clone(),
                before_security: self.procedure.steps[goal.step].before_security,
                fields: goal.fields.clone(),
                grounds: self.protections[goal.step].grounds.clone(),
                trace,
                fix: fix.transpose()?.flatten(),
                note: (outcome == Outcome::Unknown).then(|| doubt.into()),
            })
        };
        goals.iter().map(verdict).collect()
    }

    /// `tried` keeps the outcomes of each strengthened model, since one change often serves several properties.
    fn fix(
        &self,
        prover: &Prover,
        goal: &Goal,
        tried: &mut Vec<(usize, Protection, Vec<Outcome>)>,
    ) -> Result<Option<Fix>> {
        let step = &self.procedure.steps[goal.step];
        let of_step =
            |goals: &[Goal]| goals.iter().filter(|other| other.step == goal.step).cloned().collect::<Vec<_>>();
        let place = of_step(&self.model.goals)
            .iter()
            .position(|other| other.subject == goal.subject && other.property == goal.property);
        for (change, stronger) in
            self.protections[goal.step].strengthened(self.graph, &self.procedure, step, goal.property)
        {
            let known = tried.iter().position(|(at, protection, _)| (*at, protection) == (goal.step, &stronger));
            if known.is_none() {
                let protections = [&self.protections[..goal.step], std::slice::from_ref(&stronger)].concat();
                let model = build::model(self.graph, &self.procedure, &protections);
                let answers = prover.prove(&model, &of_step(&model.goals))?.filter(|answers| answers.reachable);
                tried.push((
                    goal.step,
                    stronger,
                    answers.iter().flat_map(|all| &all.answers).map(|answer| answer.outcome).collect(),
                ));
            }
            let outcomes = &tried[known.unwrap_or(tried.len() - 1)].2;
            if let Some(&verdict) = place.and_then(|place| outcomes.get(place)).filter(|outcome| outcome.passes()) {
                return Ok(Some(Fix { change, verdict }));
            }
        }
        Ok(None)
    }

    fn conclusion(&self, goal: &Goal) -> String {
        let (step, subject) = (&self.procedure.steps[goal.step], &goal.subject);
        let (sender, receiver) = (&step.from, &step.to);
        match (goal.property, &goal.query) {
            (_, Query::Agreement { witness: Witness::Equal { .. }, .. }) => {
                format!(
                    "{receiver} goes on with a {} that no run of its peer shares with it alone.",
                    goal.fields.join(" and ")
                )
            }
            (Property::Secrecy, _) => format!("The attacker reads {subject}."),
            (Property::Integrity, _) => {
                format!("{receiver} accepts {subject} with contents that {sender} did not send.")
            }
            (Property::Authentication, _) => format!("{receiver} accepts {subject}, which {sender} never sent."),
            (Property::Replay, _) => format!("{receiver} accepts {subject} more often than {sender} sent it."),
        }
    }
}
