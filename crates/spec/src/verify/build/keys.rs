//! What each party holds, derived along the graph's `generate` edges.

use super::Builder;
use crate::Relation;
use crate::extract::Kind;
use crate::verify::model::{Action, RUN, Term, symbol};
use crate::verify::procedure::Step;

impl Builder<'_> {
    /// What a party holds under this identifier, derived or made up if it holds nothing yet.
    pub(super) fn value(&mut self, party: usize, identifier: &str) -> String {
        let slot = (party, identifier.to_owned());
        if let Some(name) = self.held.get(&slot) {
            return name.clone();
        }
        let name = match Kind::by_convention(identifier) {
            Some(Kind::Counter) => RUN.into(),
            Some(Kind::Key | Kind::Token) => self.compute(party, identifier, &[]),
            _ => self.fresh(party, identifier),
        };
        self.held.insert(slot, name.clone());
        name
    }

    pub(super) fn values(&mut self, party: usize, identifiers: &[String]) -> Vec<Term> {
        identifiers.iter().map(|identifier| Term::Name(self.value(party, identifier))).collect()
    }

    pub(super) fn compute(&mut self, party: usize, identifier: &str, more: &[Term]) -> String {
        let term = self.derivation(party, identifier, more);
        self.assign(party, identifier, term)
    }

    /// A key with no secret among its inputs is one that the attacker can derive too.
    fn derivation(&mut self, party: usize, identifier: &str, more: &[Term]) -> Term {
        let sources: Vec<&str> = self.sources(identifier).collect();
        let earlier = self.procedure.shared.values.iter().take_while(|value| *value != identifier);
        let (keys, others): (Vec<&String>, Vec<&String>) = earlier
            .filter(|value| sources.contains(&value.as_str()))
            .partition(|value| Kind::by_convention(value) == Some(Kind::Key));
        let at_hand = |value: &&String| {
            matches!(Kind::by_convention(value), Some(Kind::Counter | Kind::Token))
                || self.held.contains_key(&(party, (*value).clone()))
        };
        // The text also names a key's distant ancestors, which a party further down the hierarchy never sees.
        let inputs: Vec<String> =
            keys.last().copied().into_iter().chain(others.into_iter().filter(at_hand)).cloned().collect();
        let arguments = [self.values(party, &inputs), more.to_vec()].concat();
        Term::Hash(format!("derive_{}_{}", symbol(identifier), arguments.len()), arguments)
    }

    pub(super) fn check(&mut self, party: usize, identifier: &str, more: &[Term]) {
        if let Some(received) = self.held.get(&(party, identifier.into())).cloned() {
            let expected = self.derivation(party, identifier, more);
            self.act(party, Action::Check(expected, Term::Name(received)));
        }
    }

    pub(super) fn renew(&mut self, party: usize, step: &Step) {
        let Some(key) = &step.renews else { return };
        let inputs = std::iter::once(key)
            .chain(step.carries.iter().filter(|field| self.sources(key).any(|source| source == *field)));
        let arguments = self.values(party, &inputs.cloned().collect::<Vec<_>>());
        let renewed =
            self.assign(party, key, Term::Hash(format!("renew_{}_{}", symbol(key), arguments.len()), arguments));
        let later: Vec<&String> = self.procedure.shared.values.iter().skip_while(|value| *value != key).collect();
        self.held.retain(|(holder, name), _| {
            *holder != party || !later.contains(&name) || Kind::by_convention(name) != Some(Kind::Key)
        });
        self.held.insert((party, key.clone()), renewed);
    }

    pub(super) fn sources(&self, identifier: &str) -> impl Iterator<Item = &'_ str> {
        let stated = self
            .graph
            .edges
            .iter()
            .filter(move |edge| edge.relation == Relation::Generate && edge.destination == identifier);
        let assumed = self.procedure.shared.functions.get(identifier).into_iter().flatten();
        stated.map(|edge| &edge.source).chain(assumed).map(String::as_str)
    }
}
