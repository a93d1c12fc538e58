//! Finds the connection that an NGAP or S1AP message belongs to.

use std::net::SocketAddr;

use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{HOUR, MINUTE, Message, Node, Table, key};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::nas::Generation;
use super::state::Connection;
use crate::{Address, Pseudonyms, mix};

const MOST_CONNECTIONS: usize = 500_000;
const MOST_HANDOVERS: usize = 50_000;
const IDLE_LIFETIME: u64 = 24 * HOUR;
/// How long a connection must have been idle to give way to a new one in a full table.
const IDLE_WHEN_FULL: u64 = 10 * MINUTE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Procedure {
    InitialMessage,
    UplinkNas,
    NonDelivery,
    HandoverRequired,
    HandoverRequest,
    PathSwitch,
    ReleaseCommand,
    ReleaseComplete,
    /// Names connections without belonging to one.
    Unattached,
    Other,
}

/// The ids at the top of a message.
pub struct Header<'a> {
    pub procedure: Procedure,
    pub body: Node<'a>,
    pub ran_id: Option<Node<'a>>,
    pub core_id: Option<Node<'a>>,
}

impl<'a> Header<'a> {
    pub fn read(message: &'a Message) -> Option<Self> {
        let procedure = match message.name {
            "InitialUEMessage" => Procedure::InitialMessage,
            "UplinkNASTransport" => Procedure::UplinkNas,
            "NASNonDeliveryIndication" => Procedure::NonDelivery,
            "HandoverRequired" => Procedure::HandoverRequired,
            "HandoverRequest" => Procedure::HandoverRequest,
            "PathSwitchRequest" => Procedure::PathSwitch,
            "UEContextReleaseCommand" => Procedure::ReleaseCommand,
            "UEContextReleaseComplete" => Procedure::ReleaseComplete,
            "ErrorIndication" | "RerouteNASRequest" => Procedure::Unattached,
            _ => Procedure::Other,
        };
        let body = message.nodes().next()?.children().find(|child| child.spec().is_group())?;
        let mut header = Self { procedure, body, ran_id: None, core_id: None };
        if procedure == Procedure::ReleaseCommand {
            body.descendants().for_each(|node| header.note(node));
        } else {
            body.children().take(4).for_each(|node| header.note(node));
        }
        Some(header)
    }

    fn note(&mut self, node: Node<'a>) {
        let key = node.spec().key;
        if key == key!("ran-ue-ngap-id") || key == key!("enb-ue-s1ap-id") {
            self.ran_id = Some(node);
        } else if key == key!("amf-ue-ngap-id") || key == key!("mme-ue-s1ap-id") {
            self.core_id = Some(node);
        }
    }
}

/// For a message that no known connection explains.
pub fn is_sent_by_ran(name: &str) -> bool {
    let from_core = [
        "NGSetupResponse",
        "NGSetupFailure",
        "S1SetupResponse",
        "S1SetupFailure",
        "HandoverPreparationFailure",
        "PathSwitchRequestFailure",
    ];
    let from_ran = [
        "InitialUEMessage",
        "HandoverRequired",
        "HandoverRequestAcknowledge",
        "HandoverCancel",
        "PathSwitchRequest",
        "UEContextReleaseRequest",
    ];
    let endings = ["Response", "Failure", "Complete", "Indication", "Notify", "Report"];
    !from_core.contains(&name)
        && (from_ran.contains(&name)
            || name.starts_with("Uplink")
            || matches!(name, "NGSetupRequest" | "S1SetupRequest")
            || endings.iter().any(|ending| name.ends_with(ending)))
}

pub enum Found {
    One(u64),
    /// The two ids disagree: the connection that each of them names.
    Conflict {
        by_ran: Option<u64>,
        by_core: Option<u64>,
    },
    /// No room for another connection.
    Untracked,
    Unattached,
}

#[derive(Serialize, Deserialize)]
pub struct Connections {
    pub live: Table<u64, Box<Connection>>,
    /// From either id to the connection. It holds nothing that `live` does not.
    ids: HashMap<u64, u64>,
    /// From the container that a handover passes through the core to its source; `None` where two look alike.
    handovers: Table<u64, Option<u64>>,
}

impl Default for Connections {
    fn default() -> Self {
        Self { live: Table::new(MOST_CONNECTIONS), ids: HashMap::default(), handovers: Table::new(MOST_HANDOVERS) }
    }
}

fn ran_key(link: u64, id: u64) -> u64 {
    mix(link, id)
}

fn core_key(link: u64, id: u64) -> u64 {
    mix(!link, id)
}

/// A core node's id holds on all its links, which is how a path switch names the device.
fn node_key(core: SocketAddr, id: u64) -> u64 {
    mix(Address::Ip(core.ip()).key(), id)
}

impl Connections {
    pub fn find(
        &mut self,
        header: &Header,
        envelope: &Envelope,
        generation: Generation,
        pseudonyms: &Pseudonyms,
    ) -> Found {
        let (link, ran_id, core_id) =
            (envelope.link, header.ran_id.map(Node::number), header.core_id.map(Node::number));
        if header.procedure == Procedure::Unattached || ran_id.or(core_id).is_none() {
            return Found::Unattached;
        }
        let by_ran = ran_id.and_then(|id| self.ids.get(&ran_key(link, id))).copied();
        let known_core_id = by_ran.and_then(|handle| self.live.get(&handle)?.core_id);
        let begins =
            matches!(header.procedure, Procedure::InitialMessage | Procedure::HandoverRequest | Procedure::PathSwitch);
        if let Some(handle) = by_ran.filter(|_| !begins && (core_id.is_none() || known_core_id == core_id)) {
            return Found::One(handle);
        }
        let by_core = core_id.and_then(|id| self.ids.get(&core_key(link, id))).copied();
        let known_ran_id = by_core.and_then(|handle| self.live.get(&handle)?.ran_id);
        let handle = match (by_ran, by_core) {
            _ if begins => None,
            // The core's first answer gives its id, which it may have used before for a connection that we saw no end of.
            (Some(handle), _) if known_core_id.is_none() => Some(handle),
            (None, Some(handle)) if ran_id.is_none() || known_ran_id.is_none() => Some(handle),
            (None, None) => None,
            _ if envelope.gap_at > 0 && envelope.time < envelope.gap_at + MINUTE => None,
            _ => return Found::Conflict { by_ran, by_core },
        };
        let Some(handle) = handle.or_else(|| self.open(header, envelope, generation, pseudonyms, by_ran)) else {
            return Found::Untracked;
        };
        if let Some(connection) = self.live.get_mut(&handle) {
            (connection.ran_id, connection.core_id) = (ran_id.or(connection.ran_id), core_id.or(connection.core_id));
            self.ids.extend(keys(connection).map(|key| (key, handle)));
        }
        Found::One(handle)
    }

    fn open(
        &mut self,
        header: &Header,
        envelope: &Envelope,
        generation: Generation,
        pseudonyms: &Pseudonyms,
        replaced: Option<u64>,
    ) -> Option<u64> {
        let id = header.ran_id.or(header.core_id)?.number();
        // Made of what the capture holds and not of how it was split into files, since a pseudonym comes from it.
        let handle = mix(mix(Address::Ip(envelope.ends.source.ip()).key(), id), envelope.time);
        let core =
            if is_sent_by_ran(header.body.message.name) { envelope.ends.destination } else { envelope.ends.source };
        let mut connection = Box::new(Connection::new(generation, envelope.link, core, pseudonyms.device(handle)));
        connection.began = (header.procedure == Procedure::InitialMessage).then_some(envelope.time);
        if let Some(source) = self.source_of(header, core).and_then(|source| self.live.get(&source)) {
            connection.inherit(source);
        }
        replaced.into_iter().chain([handle]).for_each(|old| self.close(old));
        if self.live.is_full() && !self.expire_one(envelope.time, IDLE_WHEN_FULL) {
            self.live.overflowed += 1;
            return None;
        }
        self.live.insert(handle, envelope.time, connection);
        Some(handle)
    }

    /// The connection that a handover or path switch takes the device from.
    fn source_of(&mut self, header: &Header, core: SocketAddr) -> Option<u64> {
        match header.procedure {
            Procedure::HandoverRequest => self.handovers.remove(&container(header)?)?,
            Procedure::PathSwitch => {
                let id = header
                    .body
                    .child(key!("source-amf-ue-ngap-id"))
                    .or_else(|| header.body.child(key!("source-mme-ue-s1ap-id")))?;
                self.ids.get(&node_key(core, id.number())).copied()
            }
            _ => None,
        }
    }

    pub fn expect_handover(&mut self, header: &Header, handle: u64, now: u64) {
        let Some(container) = container(header) else { return };
        self.handovers.entry(container, now, || Some(handle)).take_if(|source| *source != handle);
    }

    pub fn change_core_id(&mut self, handle: u64, id: u64) {
        let Some(mut connection) = self.live.remove(&handle) else { return };
        self.forget(handle, &connection);
        connection.core_id = Some(id);
        self.ids.extend(keys(&connection).map(|key| (key, handle)));
        self.live.insert(handle, connection.trail.last().map_or(0, |cite| cite.time), connection);
    }

    pub fn close(&mut self, handle: u64) {
        if let Some(connection) = self.live.remove(&handle) {
            self.forget(handle, &connection);
        }
    }

    pub fn expire(&mut self, now: u64) {
        self.handovers.prune(now, MINUTE / 6);
        while self.expire_one(now, IDLE_LIFETIME) {}
    }

    fn expire_one(&mut self, now: u64, patience: u64) -> bool {
        self.live.expire(now, patience).map(|(handle, connection)| self.forget(handle, &connection)).is_some()
    }

    fn forget(&mut self, handle: u64, connection: &Connection) {
        for key in keys(connection) {
            if self.ids.get(&key) == Some(&handle) {
                self.ids.remove(&key);
            }
        }
    }
}

fn keys(connection: &Connection) -> impl Iterator<Item = u64> + use<> {
    let (link, core) = (connection.link, connection.core);
    let by_core = connection.core_id.into_iter().flat_map(move |id| [core_key(link, id), node_key(core, id)]);
    connection.ran_id.map(|id| ran_key(link, id)).into_iter().chain(by_core)
}

fn container(header: &Header) -> Option<u64> {
    Some(xxh3_64(&header.body.child(key!("source-to-target-transparent-container"))?.bytes()))
}
