//! The intermediate model, from which each prover's input is written.
//!
//! Any number of security contexts exist, each with its own secrets. In each, the procedure runs any number of times.
//! The parties of one run share [`RUN`], a public value that is never used again: it stands for a counter that both
//! ends keep in step. The attacker controls every transfer by radio.

use super::Property;
use super::procedure::Channel;

pub const RUN: &str = "run";

#[derive(Clone, Debug)]
pub enum Term {
    Name(String),
    /// A one-way function of this name.
    Hash(String, Vec<Term>),
    /// A cryptographic operation on a key and a message.
    Keyed(Operation, Box<[Term; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Mac,
    Encrypt,
    /// Of a message whose MAC was good. It fails on anything but a ciphertext, which spares the prover many cases.
    Decrypt,
    /// Never fails: a stream cipher turns a forged message into noise, which the receiver takes for content.
    DecryptUnchecked,
    Sign,
    /// Encryption to the public half of a key pair.
    Seal,
    Unseal,
}

#[derive(Debug)]
pub(super) enum Action {
    Fresh(String),
    Let(String, Term),
    /// The party stops unless the two are equal.
    Check(Term, Term),
    /// The party stops unless `signature` is good under the public half of the key pair `key`.
    Verify {
        key: String,
        message: Term,
        signature: String,
    },
    /// The values keep their names on arrival, whatever the attacker has made of them.
    Send(Transfer),
    Event(String, Vec<Term>),
}

#[derive(Debug)]
pub(super) struct Transfer {
    /// Unique in the model.
    pub channel: String,
    pub message: String,
    pub to: usize,
    /// Each value's name in the model and in words.
    pub values: Vec<(String, String)>,
    pub medium: Channel,
}

#[derive(Clone, Debug)]
pub enum Query {
    Secret(String),
    /// Each `accepted` event follows a `sent` event with the same arguments; if `injective`, one of its own.
    Agreement {
        sent: String,
        accepted: String,
        injective: bool,
        witness: Witness,
    },
}

/// The same agreement for a prover that has no events.
#[derive(Clone, Debug)]
pub enum Witness {
    /// `to` accepts these values only as `from` sent them.
    Received { from: usize, to: usize, values: Vec<String> },
    /// When this party reaches its event, the two events have equal arguments.
    Equal { party: usize },
}

#[derive(Clone, Debug)]
pub struct Goal {
    pub step: usize,
    pub subject: String,
    pub property: Property,
    pub fields: Vec<String>,
    pub query: Query,
}

#[derive(Debug, Default)]
pub(super) struct Model {
    pub parties: Vec<String>,
    /// The context's secrets, with the parties that hold them.
    pub secrets: Vec<(String, Vec<usize>)>,
    /// The context's private keys, with their owners. Everyone has the public halves.
    pub key_pairs: Vec<(String, usize)>,
    /// Each with the party that takes it, in the order of an undisturbed run.
    pub actions: Vec<(usize, Action)>,
    pub goals: Vec<Goal>,
}

impl Term {
    pub fn name(name: impl Into<String>) -> Self {
        Self::Name(name.into())
    }

    pub fn keyed(operation: Operation, key: Self, message: Self) -> Self {
        Self::Keyed(operation, Box::new([key, message]))
    }
}

impl Model {
    pub fn transfers(&self) -> impl Iterator<Item = (usize, &Transfer)> {
        self.actions.iter().filter_map(|(party, action)| {
            if let Action::Send(transfer) = action { Some((*party, transfer)) } else { None }
        })
    }
}

/// Nothing from a specification reaches a model except through this.
pub fn symbol(text: &str) -> String {
    let spelt = text.to_ascii_lowercase().replace('*', " star");
    let words: Vec<&str> = spelt.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut symbol = words.join("_");
    symbol.truncate(48);
    if symbol.starts_with(|first: char| first.is_ascii_lowercase()) { symbol } else { format!("x{symbol}") }
}
