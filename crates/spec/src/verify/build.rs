//! A procedure and the graph to a [`Model`]: keys derived along `generate` edges, messages protected as the graph says.

use std::collections::HashMap;

use super::Property;
use super::model::{Action, Goal, Model, Operation, Query, RUN, Term, Transfer, Witness, symbol};
use super::procedure::{Channel, Procedure, Step};
use super::protection::Protection;
use crate::extract::Kind;
use crate::{Graph, Relation, plain};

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
    fn exchange(&mut self, index: usize, protection: &Protection) {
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

    /// The sender's side of every agreement that rests on this message.
    fn announce(&mut self, index: usize, from: usize, channel: &str, parts: &[Part]) {
        let steps = &self.procedure.steps;
        if steps[index].is_judged() {
            for (event, arguments) in message_events(channel, parts, |part| &part.sent) {
                self.act(from, Action::Event(format!("sent_{event}"), arguments));
            }
        }
        let until_its_next = steps
            .iter()
            .enumerate()
            .skip(index)
            .take_while(|(at, step)| *at == index || step.from != steps[index].from);
        for (at, step) in until_its_next {
            if let Some(agreement) = step.agreement.as_ref().filter(|agreement| agreement.with == steps[index].from) {
                let (event, arguments) = (self.new_name("running"), self.values(from, &agreement.on));
                self.running.insert(at, event.clone());
                self.act(from, Action::Event(event, arguments));
            }
        }
    }

    /// The receiver's side, and the goals. `proof` is the MAC, token or signature, if there is one.
    fn accept(
        &mut self,
        index: usize,
        (from, to): (usize, usize),
        channel: &str,
        parts: &[Part],
        proof: Option<String>,
    ) {
        let step = &self.procedure.steps[index];
        let goal = |subject: &str, property, fields: &[String], query| Goal {
            step: index,
            subject: subject.into(),
            property,
            fields: fields.into(),
            query,
        };
        if let Some(rest) = parts.last().filter(|_| step.is_judged()) {
            for (event, arguments) in message_events(channel, parts, |part| &part.received) {
                self.act(to, Action::Event(format!("accepted_{event}"), arguments));
            }
            let agreement = |event: String, injective, values: Vec<String>| {
                let witness = Witness::Received { from, to, values };
                Query::Agreement {
                    sent: format!("sent_{event}"),
                    accepted: format!("accepted_{event}"),
                    injective,
                    witness,
                }
            };
            let origin = |injective| {
                agreement(format!("any_{channel}"), injective, vec![proof.clone().unwrap_or_else(|| rest.wire.clone())])
            };
            let all: Vec<String> = parts.iter().flat_map(|part| part.fields.clone()).collect();
            let hidden: Vec<String> =
                parts.iter().filter(|part| part.role != PartRole::Input).flat_map(|part| part.fields.clone()).collect();
            self.model.goals.extend([
                goal(&step.message, Property::Secrecy, &hidden, Query::Secret(rest.sent.clone())),
                goal(
                    &step.message,
                    Property::Integrity,
                    &all,
                    agreement(channel.into(), false, parts.iter().map(|part| part.wire.clone()).collect()),
                ),
                goal(&step.message, Property::Authentication, &[], origin(false)),
                goal(&step.message, Property::Replay, &[], origin(true)),
            ]);
            for part in parts.iter().filter(|part| part.role == PartRole::Focus) {
                let subject = format!("{}.{}", step.message, part.label);
                self.model.goals.extend([
                    goal(&subject, Property::Secrecy, &part.fields, Query::Secret(part.sent.clone())),
                    goal(
                        &subject,
                        Property::Integrity,
                        &part.fields,
                        agreement(part.sent.clone(), false, vec![part.wire.clone()]),
                    ),
                ]);
            }
        }
        if let Some((agreement, sent)) = step.agreement.as_ref().zip(self.running.remove(&index)) {
            let (accepted, arguments) = (self.new_name("commit"), self.values(to, &agreement.on));
            self.act(to, Action::Event(accepted.clone(), arguments));
            let subject = format!(
                "{}: {} agrees with {} on {} {}",
                self.procedure.name,
                step.to,
                agreement.with,
                agreement.on.join(" and "),
                agreement.when
            );
            let query = Query::Agreement { sent, accepted, injective: true, witness: Witness::Equal { party: to } };
            self.model.goals.push(goal(subject.trim(), Property::Authentication, &agreement.on, query));
        }
    }

    /// What a party holds under this identifier, derived or made up if it holds nothing yet.
    fn value(&mut self, party: usize, identifier: &str) -> String {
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

    fn values(&mut self, party: usize, identifiers: &[String]) -> Vec<Term> {
        identifiers.iter().map(|identifier| Term::Name(self.value(party, identifier))).collect()
    }

    fn compute(&mut self, party: usize, identifier: &str, more: &[Term]) -> String {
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

    fn check(&mut self, party: usize, identifier: &str, more: &[Term]) {
        if let Some(received) = self.held.get(&(party, identifier.into())).cloned() {
            let expected = self.derivation(party, identifier, more);
            self.act(party, Action::Check(expected, Term::Name(received)));
        }
    }

    fn renew(&mut self, party: usize, step: &Step) {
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

    fn sources(&self, identifier: &str) -> impl Iterator<Item = &'_ str> {
        let stated = self
            .graph
            .edges
            .iter()
            .filter(move |edge| edge.relation == Relation::Generate && edge.destination == identifier);
        let assumed = self.procedure.shared.functions.get(identifier).into_iter().flatten();
        stated.map(|edge| &edge.source).chain(assumed).map(String::as_str)
    }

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

/// That the message went at all, that it went with these contents, and the same for each field in focus.
fn message_events(channel: &str, parts: &[Part], name: impl Fn(&Part) -> &String) -> Vec<(String, Vec<Term>)> {
    let term = |part| Term::name(name(part));
    let whole = [(format!("any_{channel}"), Vec::new()), (channel.into(), parts.iter().map(term).collect())];
    let focused =
        parts.iter().filter(|part| part.role == PartRole::Focus).map(|part| (part.sent.clone(), vec![term(part)]));
    whole.into_iter().chain(focused).collect()
}
