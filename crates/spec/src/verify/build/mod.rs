//! A procedure and the graph to a [`Model`]: keys derived along `generate` edges, messages protected as the graph says.

mod exchange;
mod goals;
mod keys;

use std::collections::HashMap;

use super::model::{Action, Model, Term, symbol};
use super::procedure::Procedure;
use super::protection::Protection;
use crate::Graph;

/// `protections` has one entry for each step.
pub(super) fn model(graph: &Graph, procedure: &Procedure, protections: &[Protection]) -> Model {
    let mut builder =
        Builder { graph, procedure, model: Model::default(), held: HashMap::new(), running: HashMap::new(), names: 0 };
    for (secret, holders) in &procedure.shared.secrets {
        let holders: Vec<usize> = holders.iter().map(|holder| builder.party(holder)).collect();
        let name = builder.new_name(secret);
        builder.held.extend(holders.iter().map(|&holder| ((holder, secret.clone()), name.clone())));
        builder.model.secrets.push((name, holders));
    }
    for (index, protection) in protections.iter().enumerate() {
        builder.exchange(index, protection);
    }
    builder.model
}

struct Builder<'a> {
    graph: &'a Graph,
    procedure: &'a Procedure,
    model: Model,
    /// The name under which each party holds each identifier.
    held: HashMap<(usize, String), String>,
    /// For each step with an agreement, the partner's event.
    running: HashMap<usize, String>,
    names: usize,
}

/// One value of a message on its way. Fields that are protected alike behave alike, so one value stands for them.
struct Part {
    label: String,
    fields: Vec<String>,
    role: PartRole,
    sent: String,
    wire: String,
    received: String,
}

#[derive(Clone, Copy, PartialEq)]
enum PartRole {
    /// Keys and tokens are computed from it.
    Input,
    Focus,
    Rest,
}

impl Builder<'_> {
    fn party(&mut self, name: &str) -> usize {
        self.model.parties.iter().position(|party| party == name).unwrap_or_else(|| {
            self.model.parties.push(name.into());
            self.model.parties.len() - 1
        })
    }

    fn link_key(&mut self, from: usize, to: usize) -> String {
        let name = format!("link_key_{from}_to_{to}");
        if self.model.secrets.iter().all(|(secret, _)| *secret != name) {
            self.model.secrets.push((name.clone(), vec![from, to]));
        }
        name
    }

    fn key_pair(&mut self, owner: usize) -> String {
        let name = self.new_name("private key");
        self.model.key_pairs.push((name.clone(), owner));
        name
    }

    fn fresh(&mut self, party: usize, label: &str) -> String {
        let name = self.new_name(label);
        self.act(party, Action::Fresh(name.clone()));
        name
    }

    fn assign(&mut self, party: usize, label: &str, term: Term) -> String {
        let name = self.new_name(label);
        self.act(party, Action::Let(name.clone(), term));
        name
    }

    fn act(&mut self, party: usize, action: Action) {
        self.model.actions.push((party, action));
    }

    /// The letter keeps a name apart from those that provers make by adding `_1`.
    fn new_name(&mut self, label: &str) -> String {
        self.names += 1;
        format!("{}_v{}", symbol(label), self.names)
    }
}
