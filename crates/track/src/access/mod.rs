//! Follows devices on N2, S1 and F1.

mod connections;
mod devices;
mod exchange;
mod nas;
mod rrc;
mod state;
mod unlock;

use cellwitness_wire::protocols::{Protocol, looks_like_plain_nas, try_open};
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Node, key};
pub use exchange::{MAC_UNVERIFIED, MAC_VERIFIED, MAC_WRONG, NAS_HIDDEN};
pub use nas::{Generation, Kind, Nas, Question, other_mode, security_capability};
pub use rrc::{Radios, RrcStep};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
pub use state::{Connection, Count, Device, Habit, Offer, Radio, Security, UsedChallenge};

use self::connections::{Connections, Found, Header, Procedure, is_sent_by_ran};
use self::devices::Devices;
use self::exchange::Exchange;
use crate::correlator::Shared;
use crate::{Address, Cite, Observer, Seen};

/// An NGAP or S1AP message of one connection.
pub struct Signalling<'a> {
    pub seen: Seen<'a>,
    pub body: Node<'a>,
    pub connection: &'a Connection,
    pub device: Option<&'a Device>,
    /// The core has asked for the connection to be released.
    pub is_release: bool,
}

/// A message whose two ids do not name the same connection.
pub struct IdMismatch<'a> {
    pub seen: Seen<'a>,
    /// Each id that may be the wrong one, with the value that the other id calls for.
    pub suspects: &'a [(Node<'a>, u64)],
    /// The keys of the subscribers whose connections the two ids name.
    pub subscribers: [Option<u64>; 2],
}

pub struct NasStep<'a> {
    pub seen: Seen<'a>,
    pub nas: Nas<'a>,
    pub connection: &'a Connection,
    pub device: Option<&'a Device>,
    /// The last message in this direction under these keys, if this one's count is not ahead of it.
    pub not_ahead_of: Option<&'a Count>,
    /// Only where keys are known and give another MAC than the message has.
    pub expected_mac: Option<u32>,
    /// The earlier use of this message's challenge.
    pub used_challenge: Option<&'a UsedChallenge>,
    pub habit: Option<&'a Habit>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Access {
    connections: Connections,
    devices: Devices,
}

impl Access {
    pub fn message(
        &mut self,
        envelope: &Envelope,
        message: &mut Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) {
        let generation = if message.protocol == Protocol::Ngap { Generation::Five } else { Generation::Four };
        let Some(header) = Header::read(message) else { return shared.unattached(envelope, message, false, observer) };
        let handle = match self.connections.find(&header, envelope, generation, &shared.pseudonyms) {
            Found::One(handle) => handle,
            Found::Conflict { by_ran, by_core } => {
                self.conflict(&header, [by_ran, by_core], envelope, shared, observer);
                return open_plain_nas(message, generation);
            }
            Found::Untracked | Found::Unattached => {
                open_plain_nas(message, generation);
                return shared.unattached(envelope, message, !is_sent_by_ran(message.name), observer);
            }
        };
        let (procedure, body) = (header.procedure, header.body.index);
        if procedure == Procedure::HandoverRequired {
            self.connections.expect_handover(&header, handle, envelope.time);
        }
        let new_core_id = (message.name == "UEContextModificationRequest")
            .then(|| header.body.child(key!("new-amf-ue-ngap-id")))
            .flatten()
            .map(Node::number);
        let Some(connection) = self.connections.live.touch(&handle, envelope.time) else { return };
        let downlink = match procedure {
            Procedure::InitialMessage | Procedure::UplinkNas => false,
            _ if envelope.ends.source == envelope.ends.destination => !is_sent_by_ran(message.name),
            _ => envelope.ends.source == connection.core,
        };
        connection.gap_at = connection.gap_at.max(envelope.gap_at);
        let (sender, cite) = (Address::Ip(envelope.ends.source.ip()), Cite::of(envelope, message));
        let mut exchange =
            Exchange { envelope, handle, downlink, sender, cite, connection, devices: &mut self.devices, shared };

        match procedure {
            Procedure::InitialMessage => exchange.begin(message.node(body)),
            Procedure::NonDelivery => exchange.connection.undelivered = true,
            _ => {}
        }
        if procedure == Procedure::NonDelivery {
            open_plain_nas(message, generation);
        } else {
            for root in nas_roots(message, exchange.connection, downlink) {
                exchange.nas(message, root, observer);
            }
        }
        exchange.finish(message.node(body), procedure, observer);

        match (procedure, new_core_id) {
            (Procedure::ReleaseComplete, _) => self.connections.close(handle),
            (_, Some(id)) => self.connections.change_core_id(handle, id),
            _ => {}
        }
    }

    /// Such a message is followed on neither connection, and both remember that they may have missed one.
    fn conflict(
        &mut self,
        header: &Header,
        handles: [Option<u64>; 2],
        envelope: &Envelope,
        shared: &Shared,
        observer: &mut impl Observer,
    ) {
        let message = header.body.message;
        let (cite, sender) = (Cite::of(envelope, message), Address::Ip(envelope.ends.source.ip()));
        let [by_ran, by_core] = handles.map(|handle| self.connections.live.get(&handle?));
        let suspects =
            [header.core_id.zip(by_ran.and_then(|it| it.core_id)), header.ran_id.zip(by_core.and_then(|it| it.ran_id))];
        if let Some(connection) = by_ran.or(by_core) {
            let seen = Seen {
                subscriber: Some(&connection.subscriber),
                trail: &connection.trail,
                ..shared.seen(envelope, message, &cite, &sender)
            };
            let subscribers = [by_ran, by_core].map(|connection| Some(connection?.subscriber.key));
            observer.id_mismatch(&IdMismatch {
                seen,
                subscribers,
                suspects: &suspects.into_iter().flatten().collect::<Vec<_>>(),
            });
        }
        for handle in handles.into_iter().flatten() {
            if let Some(connection) = self.connections.live.get_mut(&handle) {
                connection.doubt = Some(cite);
            }
        }
    }

    pub fn expire(&mut self, now: u64, last_message: u64, observer: &mut impl Observer) {
        self.connections.expire(now);
        self.devices.expire(now, last_message, observer);
    }

    pub fn overflowed(&self) -> u64 {
        self.connections.live.overflowed + self.devices.overflowed()
    }
}

/// For NAS that is followed on no connection, so that nothing says how it is ciphered.
fn open_plain_nas(message: &mut Message, generation: Generation) {
    for index in 0..message.fields.len() {
        let node = message.node(index);
        if node.spec().key == key!("ciphered") && looks_like_plain_nas(&node.bytes(), generation == Generation::Five) {
            try_open(message, index);
        }
    }
}

/// The outermost NAS messages, in the order that they were sent, which need not be that of their elements.
fn nas_roots(message: &Message, connection: &Connection, downlink: bool) -> SmallVec<[usize; 4]> {
    let (mut roots, mut index) = (SmallVec::<[usize; 4]>::new(), 0);
    while let Some(found) =
        message.fields[index..].iter().position(|field| field.spec.key == key!("nas") && field.spec.is_group())
    {
        roots.push(index + found);
        index = message.node(index + found).inside().end.min(message.fields.len());
    }
    if let (Some(security), 2..) = (&connection.security, roots.len()) {
        let sequence = |root: usize| message.node(root).child(key!("sequence-number")).map_or(0, Node::number) as u32;
        roots.sort_by_key(|&root| security.estimate(downlink, sequence(root), 8).0);
    }
    roots
}
