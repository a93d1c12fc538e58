//! The information flow of real captures: which messages occur, after which, holding what, under what protection.

use std::collections::BTreeSet;

use cellwitness_wire::protocols::try_open;
use cellwitness_wire::transport::{Envelope, Sink};
use cellwitness_wire::{Message, Node, key};
use hashlink::{LinkedHashMap, LruCache};
use serde::Serialize;

use crate::pdu::{Protocol, message_in};

/// Past this many connections, the idlest is forgotten, which costs only the order of its next message.
const MAX_CONNECTIONS: usize = 100_000;

/// Every sighting of one message under one protection. It holds names only, never values.
#[derive(Debug, Serialize)]
pub struct Observation {
    pub protocol: Protocol,
    pub message: &'static str,
    pub before_security: bool,
    pub integrity: bool,
    /// Unknown in PDCP, where null ciphering looks the same as none.
    pub ciphered: Option<bool>,
    pub count: u64,
    /// The messages that it directly followed on its connection.
    pub after: BTreeSet<&'static str>,
    pub fields: BTreeSet<&'static str>,
}

/// Whether a message came before security, had integrity protection, and was ciphered.
type Cover = (bool, bool, Option<bool>);

pub struct Observer {
    seen: LinkedHashMap<(Protocol, &'static str, Cover), Observation>,
    latest: LruCache<(u64, Protocol, Option<u64>), &'static str>,
    /// Messages under real ciphering.
    pub unreadable: u64,
}

impl Default for Observer {
    fn default() -> Self {
        Self { seen: LinkedHashMap::new(), latest: LruCache::new(MAX_CONNECTIONS), unreadable: 0 }
    }
}

impl Observer {
    /// In the order of their first sightings.
    pub fn observations(&self) -> impl Iterator<Item = &Observation> {
        self.seen.values()
    }

    /// `opened_from` is the `ciphered` field that the layer at `root` was read out of.
    fn note(&mut self, envelope: &Envelope, root: Node, opened_from: Option<Node>) {
        let Some(((protocol, cover), group)) = cover(root, opened_from).zip(message_in(root)) else { return };
        let (message, (before_security, integrity, ciphered)) = (group.spec().name, cover);
        let device = [key!("ran-ue-ngap-id"), key!("gnb-du-ue-f1ap-id")].iter().find_map(|id| root.message.find(*id));
        let previous = self.latest.insert((envelope.link, protocol, device.map(Node::number)), message);
        if !self.seen.contains_key(&(protocol, message, cover)) {
            let (after, fields) = Default::default();
            let first =
                Observation { protocol, message, before_security, integrity, ciphered, count: 0, after, fields };
            self.seen.insert((protocol, message, cover), first);
        }
        let observation = &mut self.seen[&(protocol, message, cover)];
        observation.count += 1;
        observation.after.extend(previous);
        observation.fields.extend(group.descendants().map(|node| node.spec().name));
    }
}

impl Sink for Observer {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        use cellwitness_wire::protocols::Protocol::{F1ap, Ngap};
        if !matches!(message.protocol, Ngap | F1ap) {
            return;
        }
        // Opening a field appends its layer, which may hold more to open.
        let (mut index, mut opened) = (0, Vec::new());
        while index < message.fields.len() {
            let node = message.node(index);
            let layer = node.parent().map(|parent| parent.spec().name);
            if node.spec().name == "ciphered" && matches!(layer, Some("nas" | "pdcp")) {
                let root = message.fields.len();
                if try_open(message, index) { opened.push((root, index)) } else { self.unreadable += 1 }
            } else if matches!(node.spec().name, "nas" | "rrc") && message.damage.is_none() {
                let from = opened.iter().find(|(root, _)| *root == index).map(|(_, from)| message.node(*from));
                self.note(envelope, node, from);
            }
            index += 1;
        }
    }
}

/// Nothing for a message that only travels inside another, or that is not 5G mobility management or RRC.
fn cover(root: Node, opened_from: Option<Node>) -> Option<(Protocol, Cover)> {
    let holder = root.parent().map(|parent| parent.spec().name);
    if root.spec().name == "rrc" {
        return match holder {
            _ if opened_from.is_some() => Some((Protocol::Rrc, (false, true, None))),
            Some("pdcp") => Some((Protocol::Rrc, (true, false, Some(false)))),
            // SRB0 has no PDCP, before security or after it.
            Some("rrc-container") => Some((Protocol::Rrc, (false, false, Some(false)))),
            _ => None,
        };
    }
    let is_nested = std::iter::successors(root.parent(), |node| node.parent()).any(|node| node.spec().name == "nas");
    let header = opened_from.and_then(Node::parent).unwrap_or(root).child(key!("security-header-type"))?.number();
    (!is_nested).then_some((Protocol::Nas, (header == 0, header != 0, Some(matches!(header, 2 | 4)))))
}
