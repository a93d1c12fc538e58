//! Pairs roaming requests with their answers, and names the subscriber that each is about.

mod dialogues;
mod diameter;
mod directory;
mod gtp;
mod map;
mod operation;
mod roles;
mod route;
mod sessions;

use std::sync::Arc;

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Backlog, Message, Node, SECOND, Table};
pub use gtp::UserPacket;
pub use map::MOST_COMPONENTS;
pub use operation::{Action, Answer, Claim, Operation, Standing};
pub use roles::Roles;
use serde::{Deserialize, Serialize};
pub use sessions::Session;
use smol_str::SmolStr;

use self::directory::{Directory, Party};
use crate::correlator::Shared;
use crate::{Address, Attempt, Event, Observer, Seen, mix};

const MOST_PENDING: usize = 500_000;
const MOST_NAMES: usize = 50_000;
/// Longer than any Diameter or GTP timer, with its retries.
const ANSWER_PATIENCE: u64 = 60 * SECOND;
/// How long after a look-up its update or delivery may come.
const FOLLOW_UP_PATIENCE: u64 = 30 * SECOND;

const UNANSWERED: &str = "requests never answered";
const UNASKED: &str = "answers with no request";
const REPEATED: &str = "requests seen again";

#[derive(Serialize, Deserialize)]
pub struct Roaming {
    dialogues: dialogues::Dialogues,
    /// Diameter, GTP and PFCP requests, by transaction.
    pending: Backlog<Pending>,
    sessions: sessions::Sessions,
    directory: Directory,
    senders: roles::Senders,
    lookups: Lookups,
    /// Diameter hosts and realms, by the digest of their bytes.
    names: Table<u64, SmolStr>,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    operation: Arc<Operation>,
    /// What the request will change in a session, if it is accepted.
    change: Option<Box<sessions::Change>>,
}

impl Default for Roaming {
    fn default() -> Self {
        let (dialogues, sessions, directory, senders) = Default::default();
        Self {
            dialogues,
            sessions,
            directory,
            senders,
            pending: Backlog::new(MOST_PENDING),
            lookups: Lookups(Table::new(MOST_PENDING)),
            names: Table::new(MOST_NAMES),
        }
    }
}

impl Roaming {
    pub fn message(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) {
        let followed = match message.protocol {
            Protocol::Map | Protocol::Sccp => self.map(envelope, message, shared, observer),
            Protocol::Diameter => self.diameter(envelope, message, shared, observer),
            Protocol::Gtpv1 | Protocol::Gtpv2 | Protocol::Pfcp => self.control(envelope, message, shared, observer),
            Protocol::Gtpu => return self.user_plane(envelope, message, shared, observer),
            _ => None,
        };
        if followed.is_none() {
            shared.unattached(envelope, message, false, observer);
        }
    }

    pub fn expire(&mut self, now: u64, last_message: u64, shared: &mut Shared, observer: &mut impl Observer) {
        shared.coverage.add(UNANSWERED, self.pending.prune(now, ANSWER_PATIENCE) + self.dialogues.expire(now));
        self.sessions.expire(now);
        self.directory.expire(now);
        while let Some((_, attempt)) = self.lookups.0.expire(now, FOLLOW_UP_PATIENCE) {
            // One in the capture's last moments had no time to be followed.
            if now != u64::MAX || attempt.cite.time + 2 * SECOND < last_message {
                observer.event(Event::Lookup(attempt));
            }
        }
    }

    pub fn overflowed(&self) -> u64 {
        let tables = self.pending.overflowed() + self.lookups.0.overflowed;
        tables + self.dialogues.overflowed() + self.sessions.overflowed() + self.directory.overflowed()
    }

    /// Whether `operation` is one that still waits for its answer, sent again or seen on a second link.
    fn repeats(&self, operation: &Operation) -> bool {
        self.pending.get(&operation.ticket).map(|pending| &pending.operation).is_some_and(|first| {
            (first.code, first.subject(), &first.node, &first.whereabouts().address)
                == (operation.code, operation.subject(), &operation.node, &operation.whereabouts().address)
        })
    }
}

/// Look-ups that wait for what they were made for.
#[derive(Serialize, Deserialize)]
struct Lookups(Table<u64, Attempt>);

impl Lookups {
    /// Shows a request to the checks, and hands it on.
    fn announce(
        &mut self,
        seen: &Seen,
        body: Node,
        mut operation: Operation,
        observer: &mut impl Observer,
    ) -> Arc<Operation> {
        operation.standing = observer.request(seen, body, &operation);
        let key = |action: Action| {
            mix(mix(operation.subject(), operation.sender.address.network_key()), action.is_sms().into())
        };
        match operation.action {
            _ if operation.standing == Standing::Entitled || operation.subscriber.is_none() => {}
            action if action.is_lookup() => _ = self.0.entry(key(action), operation.cite.time, || attempt(&operation)),
            action @ (Action::Update { .. } | Action::SmsDelivery) => {
                let lookup = self.0.remove(&key(action));
                lookup
                    .into_iter()
                    .for_each(|lookup| observer.event(Event::Lookup(Attempt { followed: true, ..lookup })));
            }
            _ => {}
        }
        let operation = Arc::new(operation);
        observer.event(Event::Request(operation.clone()));
        operation
    }

    /// An answer gave the IMSI behind a number, so what follows will be under that.
    fn rename(&mut self, operation: &Operation, renamed: &Operation) {
        let key = |subject| mix(mix(subject, operation.sender.address.network_key()), operation.action.is_sms().into());
        if let Some(lookup) = self.0.remove(&key(operation.subject())) {
            self.0.insert(key(renamed.subject()), operation.cite.time, lookup);
        }
    }
}

fn attempt(operation: &Operation) -> Attempt {
    Attempt { cite: operation.cite, peer: operation.node.clone(), subject: operation.subject(), followed: false }
}

/// A code as a refusal: its name where the tables have one.
fn refusal(code: Node) -> SmolStr {
    code.spec()
        .label(code.number())
        .map_or_else(|| smol_str::format_smolstr!("{} {}", code.spec().name, code.number()), SmolStr::new_static)
}

/// The group named for the message, among a layer's header fields.
fn body_of(root: Node<'_>) -> Option<Node<'_>> {
    root.children().filter(|child| child.spec().is_group()).last()
}

fn source_of(envelope: &Envelope) -> Address {
    Address::Ip(envelope.ends.source.ip())
}

impl Operation {
    fn new(seen: &Seen, ticket: u64, code: Node, sender: Claim, party: Option<Party>) -> Self {
        let (subscriber, home) = party.map_or((None, None), |party| (Some(party.subscriber), party.home));
        let mut frames: smallvec::SmallVec<_> = seen.message.spans.iter().map(|span| span.frame).collect();
        frames.dedup();
        Self {
            ticket,
            cite: *seen.cite,
            frames,
            protocol: seen.message.protocol,
            code: code.number() as u32,
            code_spot: crate::Spot::public(code),
            action: Action::Other,
            subscriber,
            home,
            node: sender.address.clone(),
            sender,
            ends: seen.envelope.ends,
            claims: Default::default(),
            receiver: None,
            subsystem: None,
            roles: Roles::default(),
            solicited: false,
            standing: Standing::Unremarkable,
        }
    }
}
