//! Models in Verifpal's language, and its JSON report.
//!
//! Verifpal's only agreement is injective. With one run there is nothing to replay, so that run shows forgery alone;
//! the replay goals are asked again with two.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Deserialize;

use super::model::{Action, Goal, Model, Operation, Query, RUN, Term, Witness, symbol};
use super::procedure::Channel;
use super::{Answer, Answers, Outcome};

/// `HASH` takes no more arguments.
const MAX_ARGUMENTS: usize = 5;

/// The goals are followed by one reachability query for each party: the secret that it leaks on finishing gets out.
pub(super) fn write(model: &Model, goals: &[Goal]) -> String {
    let party = |index: usize| principal(model, index);
    let mut writer = Writer { model, text: String::new(), open: None, labels: BTreeSet::new() };
    for (key, owner) in &model.key_pairs {
        writer.line(*owner, format!("knows private {key}\n\tpublic_{key} = PUBKEY({key})"));
        writer.share(*owner, &format!("public_{key}"));
    }
    for (secret, holders) in &model.secrets {
        holders.iter().for_each(|holder| writer.line(*holder, format!("knows private {secret}")));
    }
    // A party of its own hands out the counter, so that the attacker can still leave any real party idle.
    writer.line(model.parties.len(), format!("generates {RUN}"));
    writer.share(model.parties.len(), RUN);
    model.actions.iter().for_each(|(actor, action)| writer.action(*actor, action));
    (0..model.parties.len())
        .for_each(|index| writer.line(index, format!("generates finished{index}\n\tleaks finished{index}")));
    writer.close();

    let labels = Vec::from_iter(writer.labels).join(", ");
    let known: String = (0..model.parties.len())
        .map(|index| format!("principal {}[\n\tknows public {labels}\n]\n", party(index)))
        .collect();
    let mut text = format!("attacker[active]\n\n{known}\n{}\nqueries[\n", writer.text);
    for goal in goals {
        _ = writeln!(text, "\t// {} of {}", goal.property, symbol(&goal.subject));
        queries(model, goal).iter().for_each(|query| _ = writeln!(text, "\t{query}"));
    }
    text.push_str("\t// reachability: these must fail\n");
    (0..model.parties.len()).for_each(|index| _ = writeln!(text, "\tconfidentiality? finished{index}"));
    text + "]\n"
}

fn principal(model: &Model, index: usize) -> String {
    model.parties.get(index).map_or("Counter".into(), |party| format!("P{index}_{}", symbol(party)))
}

/// A goal holds if all of its queries do.
fn queries(model: &Model, goal: &Goal) -> Vec<String> {
    let party = |index| principal(model, index);
    match &goal.query {
        Query::Secret(name) => vec![format!("confidentiality? {name}")],
        Query::Agreement { witness: Witness::Received { from, to, values }, .. } => {
            values.iter().map(|value| format!("authentication? {} -> {}: {value}", party(*from), party(*to))).collect()
        }
        Query::Agreement { sent, accepted, witness: Witness::Equal { party: actor }, .. } => {
            let other = party(usize::from(*actor == 0));
            vec![format!(
                "equivalence? {sent}, {accepted}[precondition[{} -> {other}: reached_{accepted}]]",
                party(*actor)
            )]
        }
    }
}

struct Writer<'a> {
    model: &'a Model,
    text: String,
    /// The party whose block is being written.
    open: Option<usize>,
    labels: BTreeSet<String>,
}

impl Writer<'_> {
    fn action(&mut self, actor: usize, action: &Action) {
        let line = match action {
            Action::Fresh(name) => format!("generates {name}"),
            Action::Let(name, term) => format!("{name} = {}", self.term(term)),
            Action::Check(left, right) => format!("_ = ASSERT({}, {})?", self.term(left), self.term(right)),
            Action::Verify { key, message, signature } => {
                format!("_ = SIGNVERIF(public_{key}, {}, {signature})?", self.term(message))
            }
            Action::Send(transfer) => {
                let value = |(name, _): &(String, String)| {
                    if transfer.medium == Channel::Secure { format!("[{name}]") } else { name.clone() }
                };
                return self.send(
                    actor,
                    transfer.to,
                    &transfer.values.iter().map(value).collect::<Vec<_>>().join(", "),
                );
            }
            // A value counts as accepted once its receiver has used it.
            Action::Event(name, arguments) if name.starts_with("sent_") || arguments.is_empty() => return,
            Action::Event(name, arguments) => {
                format!("{name} = {}", self.term(&Term::Hash("agreed".into(), arguments.clone())))
            }
        };
        self.line(actor, line);
        if let Action::Event(name, _) = action
            && name.starts_with("commit_")
        {
            self.line(actor, format!("generates reached_{name}"));
            self.send(actor, usize::from(actor == 0), &format!("reached_{name}"));
        }
    }

    fn term(&mut self, term: &Term) -> String {
        match term {
            Term::Name(name) => name.clone(),
            Term::Hash(function, arguments) => {
                self.labels.insert(function.clone());
                let arguments: Vec<String> = arguments.iter().map(|argument| self.term(argument)).collect();
                let hashed = arguments
                    .chunks(MAX_ARGUMENTS - 1)
                    .fold(function.clone(), |so_far, more| format!("HASH({so_far}, {})", more.join(", ")));
                if arguments.is_empty() { format!("HASH({function})") } else { hashed }
            }
            Term::Keyed(operation, operands) => {
                let [key, message] = operands.each_ref().map(|operand| self.term(operand));
                match operation {
                    Operation::Mac => format!("MAC({key}, {message})"),
                    Operation::Encrypt => format!("ENC({key}, {message})"),
                    Operation::Decrypt | Operation::DecryptUnchecked => format!("DEC({key}, {message})"),
                    Operation::Sign => format!("SIGN({key}, {message})"),
                    Operation::Seal => format!("PKE_ENC(public_{key}, {message})"),
                    Operation::Unseal => format!("PKE_DEC({key}, {message})"),
                }
            }
        }
    }

    fn line(&mut self, actor: usize, line: String) {
        if self.open != Some(actor) {
            self.close();
            _ = writeln!(self.text, "principal {}[", principal(self.model, actor));
            self.open = Some(actor);
        }
        _ = writeln!(self.text, "\t{line}");
    }

    /// Gives every other party a value that the attacker sees but cannot change.
    fn share(&mut self, owner: usize, name: &str) {
        (0..self.model.parties.len())
            .filter(|other| *other != owner)
            .for_each(|other| self.send(owner, other, &format!("[{name}]")));
    }

    fn send(&mut self, from: usize, to: usize, values: &str) {
        self.close();
        _ = writeln!(self.text, "{} -> {}: {values}", principal(self.model, from), principal(self.model, to));
    }

    fn close(&mut self) {
        self.text.extend(self.open.take().map(|_| "]\n"));
    }
}

#[derive(Deserialize)]
struct Report {
    models: Vec<Analysed>,
}

#[derive(Deserialize)]
struct Analysed {
    analysis: Analysis,
}

#[derive(Deserialize)]
struct Analysis {
    queries: Vec<QueryResult>,
}

#[derive(Deserialize)]
struct QueryResult {
    /// An attack was found.
    resolved: bool,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    text: String,
}

/// Nothing if the output does not hold one result for each query.
pub(super) fn read(model: &Model, goals: &[Goal], output: &str) -> Option<Answers> {
    if output.contains("this check fails in the honest run") {
        return Some(Answers { answers: Vec::new(), reachable: false });
    }
    let results = serde_json::from_str::<Report>(output).ok()?.models.pop()?.analysis.queries;
    let mut rest = &results[..];
    let answer = |goal| {
        let attack = rest.split_off(..queries(model, goal).len())?.iter().find(|result| result.resolved);
        let trace = attack.iter().flat_map(|attack| &attack.steps).map(|step| in_words(model, &step.text)).collect();
        Some(Answer { outcome: if attack.is_some() { Outcome::Violated } else { Outcome::NoAttackFound }, trace })
    };
    let answers = goals.iter().map(answer).collect::<Option<_>>()?;
    (rest.len() == model.parties.len())
        .then(|| Answers { answers, reachable: rest.iter().all(|result| result.resolved) })
}

/// Puts back the standard's names for the model's.
fn in_words(model: &Model, text: &str) -> String {
    let word = |found: &regex::Captures| {
        let party = (0..model.parties.len()).find(|&index| principal(model, index).eq_ignore_ascii_case(&found[0]));
        let mut values =
            model.transfers().flat_map(|(_, transfer)| transfer.values.iter().map(move |value| (transfer, value)));
        let value = values
            .find(|(_, (name, _))| *name == found[0])
            .map(|(transfer, (_, label))| format!("{}.{label}", transfer.message));
        party.map(|index| model.parties[index].clone()).or(value).unwrap_or_else(|| found[0].into())
    };
    regex!(r"\w+").replace_all(text, word).into()
}
