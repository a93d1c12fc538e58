//! GTP and PFCP: the requests that make sessions, and the packets inside them.

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Node, key};

use super::directory::{Entry, Party, by_number};
use super::sessions::{Change, Session, end, ip_of};
use super::{
    Action, Answer, Claim, Operation, Pending, REPEATED, Roaming, UNASKED, attempt, body_of, refusal, source_of,
};
use crate::correlator::Shared;
use crate::{Address, Cite, Event, Observer, Seen, mix, short_text};

const WLAN: u64 = 3;

/// A user's IP packet in its tunnel.
pub struct UserPacket<'a> {
    pub seen: Seen<'a>,
    pub teid: u32,
    pub payload: Node<'a>,
    pub session: Option<&'a Session>,
}

impl Roaming {
    pub(super) fn control(
        &mut self,
        envelope: &Envelope,
        message: &Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) -> Option<()> {
        let (root, sender, cite) = (message.nodes().next()?, source_of(envelope), Cite::of(envelope, message));
        let (body, sequence) = (body_of(root)?, root.child(key!("sequence-number"))?.number());
        let is_answer =
            ["Response", "Acknowledge", "Acknowledgement"].iter().any(|ending| message.name.ends_with(ending));
        let requester = if is_answer { envelope.ends.destination } else { envelope.ends.source };
        let ticket = mix(mix(envelope.link, Address::Ip(requester.ip()).key()), sequence);
        let seen = Seen {
            conversation: Some(ticket),
            is_last: is_answer,
            downstream: is_answer,
            ..shared.seen(envelope, message, &cite, &sender)
        };
        let trouble = if is_answer {
            self.control_answer(&seen, ticket, body, observer).err()
        } else {
            self.control_request(&seen, ticket, root, body, observer).err()
        };
        trouble.into_iter().for_each(|reason| shared.coverage.count(reason));
        Some(())
    }

    fn control_request(
        &mut self,
        seen: &Seen,
        ticket: u64,
        root: Node,
        body: Node,
        observer: &mut impl Observer,
    ) -> Result<(), &'static str> {
        let (envelope, protocol) = (seen.envelope, seen.message.protocol);
        let id = root.child(key!("teid")).or_else(|| root.child(key!("seid"))).map(Node::number).filter(|&id| id != 0);
        let session = id.and_then(|id| self.sessions.find(end(envelope.ends.destination.ip(), id, true)));
        let named = body.find(key!("imsi")).and_then(|imsi| Party::of_imsi(imsi, seen.pseudonyms));
        let party = named.or_else(|| Some(session?.1.party.as_ref()?.party()));
        let code = root.child(key!("message-type")).ok_or("requests with no type")?;
        let mut operation =
            Operation::new(seen, ticket, code, Claim { address: seen.sender.clone(), spot: None }, party);
        let is_wlan = body.child(key!("rat-type")).is_some_and(|rat| rat.number() == WLAN);
        let (opens, closes) = match (protocol, operation.code) {
            (Protocol::Gtpv1, 16) | (Protocol::Gtpv2, 32) | (Protocol::Pfcp, 50) => (true, false),
            (Protocol::Gtpv1, 20) | (Protocol::Gtpv2, 36) | (Protocol::Pfcp, 54) => (false, true),
            _ => (false, false),
        };
        if protocol != Protocol::Pfcp && !is_wlan {
            operation.action = if opens {
                Action::OpenSession
            } else if closes {
                Action::Leave
            } else {
                Action::Other
            };
            operation.claims = claims(body, opens);
        }
        if self.repeats(&operation) {
            return Err(REPEATED);
        }

        let handle = if opens { Some(mix(ticket, envelope.time)) } else { session.map(|(handle, _)| handle) };
        let change = handle.map(|session| {
            let mut change = Box::new(Change { session, closes, ..Change::default() });
            change.added.party =
                operation.subscriber.as_ref().map(|subscriber| Entry::of(subscriber, operation.home.as_ref()));
            change.read(body, seen.pseudonyms);
            change
        });
        if let Some((number, owner)) =
            body.child(key!("msisdn")).zip(change.as_ref().and_then(|change| change.added.party.clone()))
        {
            self.directory.link(&by_number(number, seen.pseudonyms), owner, false, envelope.time);
        }
        let operation = self.lookups.announce(seen, body, operation, observer);
        observer.message(&Seen { subscriber: operation.subscriber.as_ref(), ..*seen });
        self.pending.insert(ticket, envelope.time, Pending { operation, change });
        Ok(())
    }

    fn control_answer(
        &mut self,
        seen: &Seen,
        ticket: u64,
        body: Node,
        observer: &mut impl Observer,
    ) -> Result<(), &'static str> {
        let Some(Pending { operation, change }) = self.pending.remove(&ticket) else {
            observer.message(&Seen { conversation: None, ..*seen });
            return Err(UNASKED);
        };
        observer.message(&Seen {
            subscriber: operation.subscriber.as_ref(),
            trail: std::slice::from_ref(&operation.cite),
            ..*seen
        });
        let cause = body.child(key!("cause")).map(|cause| cause.child(key!("cause-value")).unwrap_or(cause));
        let first_refusal = if operation.protocol == Protocol::Gtpv1 { 192 } else { 64 };
        let refusal = cause.filter(|cause| cause.number() >= first_refusal).map(refusal);
        match change {
            Some(mut change) if refusal.is_none() => {
                change.read(body, seen.pseudonyms);
                self.sessions.apply(*change, seen.envelope.time);
            }
            // Someone who guesses at tunnel ids is refused again and again.
            None if operation.protocol != Protocol::Pfcp && cause.is_some() => {
                let lookup = crate::Attempt {
                    subject: operation.cite.digest,
                    followed: refusal.is_none(),
                    ..attempt(&operation)
                };
                observer.event(Event::Lookup(lookup));
            }
            _ => {}
        }
        observer.event(Event::Answered(operation, Answer { cite: *seen.cite, refusal }));
        Ok(())
    }

    pub fn session_at(&self, address: std::net::IpAddr, teid: u32) -> Option<&Session> {
        self.sessions.find(end(address, teid.into(), false)).map(|(_, session)| session)
    }

    pub(super) fn user_plane(
        &self,
        envelope: &Envelope,
        message: &Message,
        shared: &Shared,
        observer: &mut impl Observer,
    ) {
        let Some((teid, payload)) = message.find(key!("teid")).zip(message.find(key!("payload"))) else { return };
        let session = self.session_at(envelope.ends.destination.ip(), teid.number() as u32);
        let (cite, sender) = (Cite::of(envelope, message), source_of(envelope));
        let seen = Seen {
            subscriber: session.and_then(Session::subscriber),
            ..shared.seen(envelope, message, &cite, &sender)
        };
        observer.user_packet(&UserPacket { seen, teid: teid.number() as u32, payload, session });
    }
}

/// The serving network, the cell's network and, for a new session, the address that the sender gives as its own.
fn claims(body: Node, opens: bool) -> smallvec::SmallVec<[Claim; 1]> {
    let within = |group| body.child(group)?.find(key!("plmn"));
    let plmns = [body.child(key!("serving-network")), within(key!("rai")), within(key!("user-location-information"))];
    let own = body
        .child(key!("f-teid"))
        .and_then(|own| own.child(key!("ipv4-address")))
        .or_else(|| body.child(key!("gsn-address")));
    let own = own.filter(|_| opens).and_then(|node| Some(Claim::at(node, Address::Ip(ip_of(node)?))));
    plmns.into_iter().flatten().map(|plmn| Claim::at(plmn, Address::Plmn(short_text(plmn)))).chain(own).collect()
}
