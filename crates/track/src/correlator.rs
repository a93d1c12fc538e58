//! The first stage's tracking: sends each message to the tracker for its protocol.

use std::sync::Arc;

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Tally};
use serde::{Deserialize, Serialize};

use crate::access::{Access, Radios};
use crate::roaming::Roaming;
use crate::{Address, Cite, Keyring, Observer, Pseudonyms, Seen};

/// What every tracker is given.
pub struct Shared {
    pub pseudonyms: Pseudonyms,
    pub keyring: Option<Arc<Keyring>>,
    /// What could and could not be seen: ciphered messages, verified MACs, unanswered requests.
    pub coverage: Tally,
}

impl Shared {
    pub(crate) fn seen<'a>(
        &'a self,
        envelope: &'a Envelope,
        message: &'a Message,
        cite: &'a Cite,
        sender: &'a Address,
    ) -> Seen<'a> {
        Seen {
            envelope,
            message,
            cite,
            pseudonyms: &self.pseudonyms,
            subscriber: None,
            conversation: None,
            is_last: false,
            downstream: false,
            sender,
            trail: &[],
        }
    }

    /// For a message that belongs to no subscriber and no conversation.
    pub(crate) fn unattached(
        &self,
        envelope: &Envelope,
        message: &Message,
        downstream: bool,
        observer: &mut impl Observer,
    ) {
        let (cite, sender) = (Cite::of(envelope, message), Address::Ip(envelope.ends.source.ip()));
        observer.message(&Seen { downstream, ..self.seen(envelope, message, &cite, &sender) });
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Correlator {
    access: Access,
    radios: Radios,
    roaming: Roaming,
    last_message: u64,
}

impl Correlator {
    /// Opens what is ciphered in `message` where it can, and tells `observer` what the message means.
    pub fn message(
        &mut self,
        envelope: &Envelope,
        message: &mut Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) {
        self.last_message = envelope.time;
        match message.protocol {
            Protocol::Ngap | Protocol::S1ap => self.access.message(envelope, message, shared, observer),
            Protocol::F1ap => self.radios.message(envelope, message, shared, observer),
            _ => self.roaming.message(envelope, message, shared, observer),
        }
    }

    /// Whose tunnel ends at this address under this id, if signalling has shown it.
    pub fn owner_of(&self, address: std::net::IpAddr, teid: u32) -> Option<&crate::Subscriber> {
        self.roaming.session_at(address, teid)?.subscriber()
    }

    /// Lets time-outs run to `now`. At the end of the input, `now` is `u64::MAX`.
    pub fn expire(&mut self, now: u64, shared: &mut Shared, observer: &mut impl Observer) {
        self.access.expire(now, self.last_message, observer);
        self.radios.expire(now);
        self.roaming.expire(now, self.last_message, shared, observer);
    }

    /// How many entries were dropped or refused because a table was full.
    pub fn overflowed(&self) -> u64 {
        self.access.overflowed() + self.radios.overflowed() + self.roaming.overflowed()
    }
}
