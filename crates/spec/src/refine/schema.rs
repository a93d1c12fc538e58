//! No run can show that a field is never sent, but the message's ASN.1 can.

use std::collections::{HashMap, HashSet};

use super::Messages;
use crate::names::identity;
use crate::{Basis, Edge, Graph, Message, Protocol, Relation, grouped};

pub struct Schema<'a> {
    children: HashMap<&'a str, Vec<&'a str>>,
    /// The last message asked about, with all that it holds if the ASN.1 defines it. Edges come grouped by holder.
    opened: Option<(&'a str, Option<Vec<String>>)>,
}

impl<'a> Schema<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let defining = graph.edges.iter().filter(|edge| edge.basis == Basis::Asn1);
        Self { children: grouped(defining.map(|edge| (&*edge.source, &*edge.destination))), opened: None }
    }

    /// That the edge does not hold, and why, if its message has no place for its field.
    pub fn conclusion(&mut self, edge: &Edge, messages: &Messages<'a>) -> Option<(bool, String)> {
        if edge.relation != Relation::Include || edge.basis == Basis::Asn1 {
            return None;
        }
        let message = messages.get(&edge.source).filter(|message| message.protocol == Some(Protocol::Rrc))?;
        // Another standard has its own names for the fields: `NCC` for `nextHopChainingCount`.
        if edge.basis == Basis::Sentence && edge.document != message.document {
            return None;
        }
        if self.opened.as_ref().is_none_or(|(name, _)| *name != message.name) {
            self.opened = Some((&message.name, self.contents(message)));
        }
        let (contents, field) = (self.opened.as_ref()?.1.as_ref()?, identity(&edge.destination));
        let is_absent = contents.iter().all(|name| !name.ends_with(&field));
        is_absent.then(|| (false, format!("the ASN.1 of {} has no place for {}", message.name, edge.destination)))
    }

    fn contents(&self, message: &'a Message) -> Option<Vec<String>> {
        let (mut inside, mut pending) = (HashSet::new(), vec![&*message.name]);
        while let Some(name) = pending.pop() {
            if inside.insert(name) {
                pending.extend(self.children.get(name).into_iter().flatten());
            }
        }
        let is_defined = !message.fields.is_empty() && message.fields.iter().all(|field| inside.contains(&**field));
        is_defined.then(|| inside.into_iter().map(identity).collect())
    }
}
