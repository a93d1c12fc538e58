//! Data sessions: which tunnel ends and inner addresses are which subscriber's.

use std::cell::LazyCell;
use std::net::{IpAddr, Ipv4Addr};

use cellwitness_wire::{HOUR, Key, Node, Table, key};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::directory::Entry;
use crate::{Address, Pseudonyms, Subscriber, mix};

const MOST_SESSIONS: usize = 1_000_000;
const MOST_ENDS: usize = 32;
const LIFETIME: u64 = 7 * 24 * HOUR;

const F_TEID: Key = key!("f-teid");
const F_SEID: Key = key!("f-seid");
const OUTER_HEADER: Key = key!("outer-header-creation");
const CONTROL_TEID: Key = key!("teid-control-plane");
const DATA_TEID: Key = key!("teid-data-i");
const GIVEN_ADDRESSES: [Key; 3] = [key!("pdn-address-allocation"), key!("end-user-address"), key!("ue-ip-address")];

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub(super) party: Option<Entry>,
    /// A keyed digest of the IPv4 address that the device was given.
    address: Option<u64>,
    ends: SmallVec<[u64; 4]>,
}

impl Session {
    pub fn subscriber(&self) -> Option<&Subscriber> {
        self.party.as_ref().map(|party| &party.subscriber)
    }

    /// Whether this is the device's address, if signalling showed which one it was given.
    pub fn owns(&self, address: Ipv4Addr, pseudonyms: &Pseudonyms) -> Option<bool> {
        self.address.map(|given| given == pseudonyms.digest(&address.octets()))
    }
}

/// What a request and its answer do to a session.
#[derive(Default, Serialize, Deserialize)]
pub struct Change {
    pub session: u64,
    pub closes: bool,
    pub added: Session,
}

impl Change {
    /// Gathers the tunnel ends and the address that a message names.
    pub fn read(&mut self, body: Node, pseudonyms: &Pseudonyms) {
        let added = &mut self.added;
        // Version 1 lists its tunnel ids, and then its addresses: the control plane's first.
        let listed = LazyCell::new(|| {
            let mut addresses = body.children().filter(|child| child.spec().key == key!("gsn-address"));
            [(); 2].map(|()| ip_of(addresses.next()?))
        });
        for node in body.descendants() {
            match node.spec().key {
                F_TEID | F_SEID | OUTER_HEADER => {
                    let Some(id) = node.child(key!("teid")).or_else(|| node.child(key!("seid"))) else { continue };
                    let addresses = [key!("ipv4-address"), key!("ipv6-address")]
                        .into_iter()
                        .filter_map(|key| ip_of(node.child(key)?));
                    // Interface types 6, 7, 10 to 14, 17, 18, 30, 32, 35 and 36 are the control plane's (TS 29.274 8.22).
                    let is_control = node.spec().key == F_SEID
                        || node
                            .child(key!("interface-type"))
                            .is_some_and(|it| matches!(it.number(), 6 | 7 | 10..=14 | 17 | 18 | 30 | 32 | 35 | 36));
                    added.ends.extend(addresses.map(|address| end(address, id.number(), is_control)));
                }
                CONTROL_TEID => added.ends.extend(listed[0].map(|address| end(address, node.number(), true))),
                DATA_TEID => added.ends.extend(listed[1].map(|address| end(address, node.number(), false))),
                key if GIVEN_ADDRESSES.contains(&key) => {
                    let given = node.child(key!("ipv4-address")).map(Node::bytes).filter(|octets| **octets != [0; 4]);
                    added.address = given.map(|octets| pseudonyms.digest(&octets)).or(added.address);
                }
                _ => {}
            }
        }
        added.ends.truncate(MOST_ENDS);
    }
}

pub fn end(address: IpAddr, id: u64, is_control: bool) -> u64 {
    mix(mix(Address::Ip(address).key(), id), is_control.into())
}

pub fn ip_of(address: Node) -> Option<IpAddr> {
    let octets = address.bytes();
    <[u8; 4]>::try_from(&*octets).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(&*octets).map(IpAddr::from)).ok()
}

#[derive(Serialize, Deserialize)]
pub struct Sessions {
    live: Table<u64, Session>,
    /// From each tunnel end to its session.
    ends: foldhash::HashMap<u64, u64>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { live: Table::new(MOST_SESSIONS), ends: Default::default() }
    }
}

impl Sessions {
    pub fn find(&self, end: u64) -> Option<(u64, &Session)> {
        let handle = *self.ends.get(&end)?;
        Some((handle, self.live.get(&handle)?))
    }

    pub fn apply(&mut self, change: Change, now: u64) {
        let Change { session: handle, closes, added } = change;
        if closes {
            return self.live.remove(&handle).into_iter().for_each(|session| self.forget(handle, &session.ends));
        }
        if self.live.is_full() && self.live.get(&handle).is_none() && !self.expire_one(now, HOUR) {
            self.live.overflowed += 1;
            return;
        }
        let session = self.live.entry(handle, now, Session::default);
        (session.party, session.address) = (session.party.take().or(added.party), added.address.or(session.address));
        session.ends.retain(|end| !added.ends.contains(end));
        session.ends.extend_from_slice(&added.ends);
        let outgrown: SmallVec<[u64; 4]> = session.ends.drain(..session.ends.len().saturating_sub(MOST_ENDS)).collect();
        self.forget(handle, &outgrown);
        self.ends.extend(added.ends.iter().map(|&end| (end, handle)));
    }

    pub fn expire(&mut self, now: u64) {
        while self.expire_one(now, LIFETIME) {}
    }

    pub fn overflowed(&self) -> u64 {
        self.live.overflowed
    }

    fn expire_one(&mut self, now: u64, patience: u64) -> bool {
        self.live.expire(now, patience).map(|(handle, session)| self.forget(handle, &session.ends)).is_some()
    }

    fn forget(&mut self, handle: u64, ends: &[u64]) {
        for end in ends {
            if self.ends.get(end) == Some(&handle) {
                self.ends.remove(end);
            }
        }
    }
}
