//! One message: composed, protected and sent, then checked and opened.

use super::{Builder, Part, PartRole};
use crate::verify::model::{Action, Operation, RUN, Term, Transfer};
use crate::verify::procedure::{Channel, Step};
use crate::verify::protection::Protection;
use crate::{Relation, plain};

impl Builder<'_> {
    pub(super) fn exchange(&mut self, index: usize, protection: &Protection) {
        let step = &self.procedure.steps[index];
        let (from, to) = (self.party(&step.from), self.party(&step.to));
        let mut parts = self.compose(from, step, protection);
        self.renew(from, step);
        let channel = self.new_name(&step.message);
        let link = (step.channel != Channel::Radio).then(|| self.link_key(from, to));

        let is_hidden = |part: &Part| {
            link.is_some() || part.role != PartRole::Input && (protection.sealed || protection.cipher_key.is_some())
        };
        let key_for = |builder: &mut Self, party, key: &Option<String>| {
            link.clone().or_else(|| Some(builder.value(party, key.as_ref()?)))
        };
        let sealing = protection.sealed.then(|| self.key_pair(to));
        let (hide, reveal) = match (protection.sealed, link.is_some() || protection.mac_key.is_some()) {
            (true, _) => (Operation::Seal, Operation::Unseal),
            (false, true) => (Operation::Encrypt, Operation::Decrypt),
            (false, false) => (Operation::Encrypt, Operation::DecryptUnchecked),
        };
        for part in parts.iter_mut().filter(|part| is_hidden(part)) {
            let key = sealing.clone().or_else(|| key_for(self, from, &protection.cipher_key)).unwrap_or_default();
            part.wire = self.assign(
                from,
                &format!("ciphered {}", part.label),
                Term::keyed(hide, Term::Name(key), Term::name(&part.sent)),
            );
        }
        let wires = parts.iter().map(|part| Term::name(&part.wire));
        let body = Term::Hash(
            format!("body_{channel}"),
            protection.counted.then(|| Term::name(RUN)).into_iter().chain(wires).collect(),
        );
        let mut values: Vec<(String, String)> =
            parts.iter().map(|part| (part.wire.clone(), part.label.clone())).collect();

        let mut tokens = Vec::new();
        for token in &protection.tokens {
            let covered = self.covered(token, &parts, protection.tokens_cover_all.then_some(&body));
            let name = match self.held.get(&(from, token.clone())) {
                Some(forwarded) => forwarded.clone(),
                None => self.compute(from, token, &covered),
            };
            values.push((name.clone(), token.clone()));
            tokens.push((token, name, covered));
        }
        // Provers keep the attacker off a secure channel by themselves.
        let mac = key_for(self, from, &protection.mac_key)
            .filter(|_| step.channel != Channel::Secure)
            .map(|key| self.assign(from, "mac", Term::keyed(Operation::Mac, Term::Name(key), body.clone())));
        let signer = protection.signed.then(|| self.key_pair(from));
        let signed = |builder: &mut Self, party| {
            Term::Hash(
                format!("signed_{channel}"),
                [builder.values(party, &protection.bound), vec![body.clone()]].concat(),
            )
        };
        let signature = signer.as_ref().map(|key| {
            let signed = signed(self, from);
            self.assign(from, "signature", Term::keyed(Operation::Sign, Term::name(key), signed))
        });
        values.extend(mac.iter().map(|name| (name.clone(), "MAC".into())));
        values.extend(signature.iter().map(|name| (name.clone(), "signature".into())));
        let proof = values.get(parts.len()..).and_then(<[_]>::last).map(|(name, _)| name.clone());

        self.announce(index, from, &channel, &parts);
        let transfer =
            Transfer { channel: channel.clone(), message: step.message.clone(), to, values, medium: step.channel };
        self.act(from, Action::Send(transfer));

        for part in parts.iter().filter(|part| part.role == PartRole::Input && !is_hidden(part)) {
            self.held.insert((to, part.label.clone()), part.wire.clone());
        }
        self.renew(to, step);
        if let (Some(mac), Some(key)) = (mac, key_for(self, to, &protection.mac_key)) {
            self.act(to, Action::Check(Term::keyed(Operation::Mac, Term::Name(key), body.clone()), Term::Name(mac)));
        }
        if let (Some(key), Some(signature)) = (signer, signature) {
            let message = signed(self, to);
            self.act(to, Action::Verify { key, message, signature });
        }
        for part in &mut parts {
            part.received = part.wire.clone();
            if is_hidden(part) {
                let key = sealing.clone().or_else(|| key_for(self, to, &protection.cipher_key)).unwrap_or_default();
                part.received = self.assign(
                    to,
                    &format!("received {}", part.label),
                    Term::keyed(reveal, Term::Name(key), Term::name(&part.wire)),
                );
                if part.role == PartRole::Input {
                    self.held.insert((to, part.label.clone()), part.received.clone());
                }
            }
        }
        self.held.extend(tokens.iter().map(|(token, name, _)| ((to, (*token).clone()), name.clone())));
        for (token, _, covered) in tokens.iter().filter(|_| step.checks.is_empty()) {
            self.check(to, token, covered);
        }
        step.checks.iter().for_each(|name| self.check(to, name, &[]));
        self.accept(index, (from, to), &channel, &parts, proof);
    }

    fn compose(&mut self, from: usize, step: &Step, protection: &Protection) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut add = |label: &str, fields, role, sent: String| {
            parts.push(Part { label: label.into(), fields, role, wire: sent.clone(), sent, received: String::new() });
        };
        for name in &step.carries {
            add(name, vec![name.clone()], PartRole::Input, self.value(from, name));
        }
        for name in &step.focus {
            add(name, vec![name.clone()], PartRole::Focus, self.fresh(from, name));
        }
        if step.is_judged() || step.carries.is_empty() {
            let fields =
                self.procedure.definitions(self.graph, step).into_iter().flat_map(|message| message.fields.clone());
            let apart = |field: &String| {
                [&step.carries, &step.focus, &protection.tokens].iter().any(|names| names.contains(field))
            };
            add(
                "contents",
                fields.filter(|field| !apart(field)).collect(),
                PartRole::Rest,
                self.fresh(from, &format!("{} contents", step.message)),
            );
        }
        parts
    }

    /// The parts that a token's computation takes in: `c-RNTI`, if its input variable holds `source-c-RNTI`.
    fn covered(&self, token: &str, parts: &[Part], whole: Option<&Term>) -> Vec<Term> {
        let inputs: Vec<&str> = self.sources(token).collect();
        let inside = self
            .graph
            .edges
            .iter()
            .filter(|edge| edge.relation == Relation::Include && inputs.contains(&&*edge.source));
        let names: Vec<String> =
            inside.map(|edge| &*edge.destination).chain(inputs.iter().copied()).map(plain).collect();
        let is_covered = |part: &&Part| {
            part.role != PartRole::Input
                && !part.fields.is_empty()
                && part.fields.iter().all(|field| names.iter().any(|name| name.ends_with(&plain(field))))
        };
        whole.map_or_else(
            || parts.iter().filter(is_covered).map(|part| Term::name(&part.wire)).collect(),
            |body| vec![body.clone()],
        )
    }
}
