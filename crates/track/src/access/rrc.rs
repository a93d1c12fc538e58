//! Follows each device's RRC security on F1.

use cellwitness_wire::protocols::{looks_like_plain_nas, try_open};
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Format, HOUR, Message, Node, Table, key};
use serde::{Deserialize, Serialize};

use crate::correlator::Shared;
use crate::{Address, Cite, Observer, Seen, mix};

const MOST_RADIOS: usize = 500_000;

#[derive(Default, Serialize, Deserialize)]
pub struct RadioLink {
    /// The capture has its RRC setup, so it began with no security.
    pub began_unsecured: bool,
    pub emergency: bool,
    pub command: Option<Cite>,
    pub is_ciphered: bool,
    pub is_secured: bool,
    /// The device refused security.
    pub failure: Option<Cite>,
    handle: u64,
}

pub struct RrcStep<'a> {
    pub seen: Seen<'a>,
    /// The group named for the RRC message.
    pub body: Node<'a>,
    /// Whether it came with a MAC-I that is not zero.
    pub is_protected: bool,
    pub link: &'a RadioLink,
}

#[derive(Serialize, Deserialize)]
pub struct Radios(Table<u64, RadioLink>);

impl Default for Radios {
    fn default() -> Self {
        Self(Table::new(MOST_RADIOS))
    }
}

impl Radios {
    pub fn message(
        &mut self,
        envelope: &Envelope,
        message: &mut Message,
        shared: &mut Shared,
        observer: &mut impl Observer,
    ) {
        let downlink =
            !(message.name.contains("UL") || message.name.ends_with("Response") || message.name.ends_with("Complete"));
        let Some(id) = message.find(key!("gnb-du-ue-f1ap-id")) else {
            return shared.unattached(envelope, message, downlink, observer);
        };
        let (key, mut cite) = (mix(envelope.link, id.number()), Cite::of(envelope, message));
        if message.name == "InitialULRRCMessageTransfer" {
            self.0.remove(&key);
        }
        let fresh = || RadioLink { handle: mix(id.number(), envelope.time), ..RadioLink::default() };
        let link = self.0.entry(key, envelope.time, fresh);
        // The command and its answer are the last messages that are not ciphered.
        let is_readable = !(link.is_ciphered && link.is_secured);
        let is_protected = open_containers(message, is_readable, shared);

        let body = message.find(key!("rrc")).and_then(message_body);
        cite.name = body.map_or(cite.name, |body| crate::Name(body.spec().name));
        let (sender, subscriber) = (Address::Ip(envelope.ends.source.ip()), shared.pseudonyms.device(link.handle));
        let seen = Seen {
            subscriber: Some(&subscriber),
            conversation: Some(link.handle),
            downstream: downlink,
            ..shared.seen(envelope, message, &cite, &sender)
        };
        if let Some(body) = body {
            observer.rrc(&RrcStep { seen, body, is_protected, link });
            link.follow(body, &cite);
        }
        observer.message(&seen);
        if message.name == "UEContextReleaseComplete" {
            self.0.remove(&key);
        }
    }

    pub fn expire(&mut self, now: u64) {
        self.0.prune(now, 24 * HOUR);
    }

    pub fn overflowed(&self) -> u64 {
        self.0.overflowed
    }
}

impl RadioLink {
    fn follow(&mut self, body: Node, cite: &Cite) {
        match body.spec().name {
            "rrc-setup-request" => {
                self.began_unsecured = true;
                self.emergency = body.find(key!("establishment-cause")).is_some_and(|cause| cause.number() == 0);
            }
            "security-mode-command" => {
                self.is_ciphered =
                    body.find(key!("ciphering-algorithm")).is_some_and(|algorithm| algorithm.number() != 0);
                (self.command, self.failure) = (Some(*cite), None);
            }
            "security-mode-complete" => self.is_secured = true,
            "security-mode-failure" => self.failure = Some(*cite),
            _ => {}
        }
    }
}

/// Opens PDCP under null ciphering, and then any NAS inside it. Returns whether PDCP was protected.
fn open_containers(message: &mut Message, is_readable: bool, shared: &mut Shared) -> bool {
    let (mut index, mut is_protected) = (0, false);
    while let Some(found) = message.fields[index..].iter().position(|field| field.spec.key == key!("ciphered")) {
        let node = message.node(index + found);
        index += found + 1;
        if node.parent().is_some_and(|parent| parent.spec().key == key!("pdcp")) {
            is_protected = true;
            if !(is_readable && try_open(message, index - 1)) {
                shared.coverage.count("RRC messages hidden by ciphering");
            }
        } else if looks_like_plain_nas(&node.bytes(), true) {
            try_open(message, index - 1);
        }
    }
    is_protected
}

fn message_body(root: Node<'_>) -> Option<Node<'_>> {
    root.descendants().find(|node| {
        node.spec().format == Format::Group
            && !matches!(node.spec().name, "message" | "c1" | "c2" | "message-class-extension")
    })
}
