//! The events at both ends of a message, and the properties that are asked of them.

use super::{Builder, Part, PartRole};
use crate::verify::Property;
use crate::verify::model::{Action, Goal, Query, Term, Witness};

impl Builder<'_> {
    /// The sender's side of every agreement that rests on this message.
    pub(super) fn announce(&mut self, index: usize, from: usize, channel: &str, parts: &[Part]) {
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
    pub(super) fn accept(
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
}

/// That the message went at all, that it went with these contents, and the same for each field in focus.
fn message_events(channel: &str, parts: &[Part], name: impl Fn(&Part) -> &String) -> Vec<(String, Vec<Term>)> {
    let term = |part| Term::name(name(part));
    let whole = [(format!("any_{channel}"), Vec::new()), (channel.into(), parts.iter().map(term).collect())];
    let focused =
        parts.iter().filter(|part| part.role == PartRole::Focus).map(|part| (part.sent.clone(), vec![term(part)]));
    whole.into_iter().chain(focused).collect()
}
