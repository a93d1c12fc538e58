//! Data sessions over S8 (TS 29.274) and Gp (TS 29.060).

use std::net::Ipv4Addr;

use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::{SECOND, tree};
use rand::Rng;

use super::networks::{HOME, Node, Role};
use super::{World, is_tapped};
use crate::stage::{encoded, ends};

const T3_RESPONSE: u64 = 3 * SECOND;

#[derive(Clone, Copy)]
pub struct Session {
    pub serving: Node,
    serving_teid: u32,
    home_teid: u32,
}

fn tunnel(interface: u8, teid: u32, node: Node) -> Tree {
    tree! { "v4": 1, "interface-type": interface, "teid": teid, "ipv4-address": node.gateway() }
}

fn accepted() -> Tree {
    tree! { "cause": { "cause-value": 16 } }
}

impl World<'_> {
    pub(super) fn new_session(&mut self, serving: Node) -> Session {
        let [serving_teid, home_teid] = [(); 2].map(|()| self.stage.rng.random_range(1..u32::MAX));
        Session { serving, serving_teid, home_teid }
    }

    /// Asks for a session, which the home gateway grants or refuses.
    pub(super) fn create_session(&mut self, who: usize, serving: Node, is_granted: bool) -> Option<Session> {
        let session = self.new_session(serving);
        let (layer, request, response) = match self.subscribers[who].has_lte {
            true => self.create_over_s8(who, session, is_granted),
            false => self.create_over_gp(who, session, is_granted),
        };
        self.is_updating = serving.is_hostile;
        self.exchange_gtp(layer, (serving, self.subscribers[who].hlr()), request, response);
        is_granted.then_some(session)
    }

    fn create_over_s8(&mut self, who: usize, session: Session, is_granted: bool) -> (Layer, Tree, Tree) {
        let (location, address) = (self.cell_of(session.serving), self.subscriber_address());
        let (subscriber, Session { serving, serving_teid, home_teid }) = (&self.subscribers[who], session);
        let request = tree! { "create-session-request": {
            "imsi": &subscriber.imsi, "msisdn": &subscriber.msisdn, "imei": &subscriber.imeisv,
            "user-location-information": location, "serving-network": serving.operator().plmn(), "rat-type": 6,
            "f-teid": tunnel(6, serving_teid, serving), "apn": subscriber.apn(), "selection-mode": { "spare": 0 },
            "pdn-type": { "pdn-type": 1 }, "pdn-address-allocation": { "pdn-type": 1 }, "apn-restriction": 0,
            "ambr": { "uplink": subscriber.kilobits() / 2, "downlink": subscriber.kilobits() },
            "bearer-context": {
                "eps-bearer-id": { "ebi": 5 }, "instance": 2, "f-teid": tunnel(4, serving_teid + 1, serving),
                "bearer-qos": { "pci": 1, "priority-level": 9, "qci": 9 },
            },
        } };
        let granted = || {
            accepted().and(tree! {
            "instance": 1, "f-teid": tunnel(7, home_teid, subscriber.hlr()),
            "pdn-address-allocation": { "pdn-type": 1, "ipv4-address": address }, "apn-restriction": 0,
            "bearer-context": tree! { "eps-bearer-id": { "ebi": 5 } }.and(accepted()).and(tree! {
                "instance": 2, "f-teid": tunnel(5, home_teid + 1, subscriber.hlr()), "charging-id": home_teid.rotate_left(9),
            }),
        })
        };
        let response = if is_granted {
            granted()
        } else {
            tree! { "cause": { "cause-value": 93 } }
        };
        (Layer::Gtpv2, request, tree! { "teid": serving_teid, "create-session-response": response })
    }

    fn create_over_gp(&mut self, who: usize, session: Session, is_granted: bool) -> (Layer, Tree, Tree) {
        let address = self.subscriber_address();
        let (subscriber, Session { serving, serving_teid, home_teid }) = (&self.subscribers[who], session);
        let (quality, gateway) =
            (tree! { "allocation-retention-priority": 2, "profile": [0x23, 0x92, 0x1f] }, subscriber.hlr().gateway());
        let request = tree! { "s": 1, "create-pdp-context-request": {
            "imsi": &subscriber.imsi, "rai": { "plmn": serving.operator().plmn(), "lac": 0xfffe, "rac": 0xff },
            "selection-mode": { "mode": 0 }, "teid-data-i": serving_teid + 1, "teid-control-plane": serving_teid, "nsapi": 5,
            "end-user-address": { "organisation": 1, "pdp-type": 33 }, "apn": subscriber.apn(),
            "gsn-address": serving.gateway(), "gsn-address": serving.gateway(), "msisdn": { "digits": &subscriber.msisdn },
            "qos-profile": quality.clone(), "rat-type": 1, "imei": &subscriber.imeisv,
        } };
        let granted = || {
            tree! {
                "cause": 128, "reordering-required": 0xfe, "teid-data-i": home_teid + 1, "teid-control-plane": home_teid,
                "charging-id": home_teid.rotate_left(9), "end-user-address": { "organisation": 1, "pdp-type": 33, "ipv4-address": address },
                "gsn-address": gateway, "gsn-address": gateway, "qos-profile": quality,
            }
        };
        let response = if is_granted {
            granted()
        } else {
            tree! { "cause": 219 }
        };
        (Layer::Gtpv1, request, tree! { "s": 1, "teid": serving_teid, "create-pdp-context-response": response })
    }

    /// Tells the home gateway of a new cell.
    pub(super) fn modify_session(&mut self, who: usize) {
        let Some(session) = self.subscribers[who].session.filter(|_| self.subscribers[who].has_lte) else { return };
        let request = tree! { "teid": session.home_teid, "modify-bearer-request": {
            "user-location-information": self.cell_of(session.serving), "serving-network": session.serving.operator().plmn(), "rat-type": 6,
        } };
        let response = tree! { "teid": session.serving_teid, "modify-bearer-response": accepted() };
        self.exchange_gtp(Layer::Gtpv2, (session.serving, self.subscribers[who].hlr()), request, response);
    }

    pub(super) fn delete_session(&mut self, who: usize) {
        let Some(session) = self.subscribers[who].session.take() else { return };
        let (layer, request, response) = match self.subscribers[who].has_lte {
            true => (
                Layer::Gtpv2,
                tree! { "delete-session-request": { "eps-bearer-id": { "ebi": 5 } } },
                tree! { "delete-session-response": accepted() },
            ),
            false => (
                Layer::Gtpv1,
                tree! { "s": 1, "delete-pdp-context-request": { "teardown-indicator": 0xff, "nsapi": 5 } },
                tree! { "s": 1, "delete-pdp-context-response": { "cause": 128 } },
            ),
        };
        let nodes = (session.serving, self.subscribers[who].hlr());
        self.exchange_gtp(
            layer,
            nodes,
            request.with("teid", session.home_teid),
            response.with("teid", session.serving_teid),
        );
    }

    pub(super) fn echo(&mut self, partner: usize) {
        let nodes = (Node::new(partner, Role::Vlr, 0), Node::new(HOME, Role::Hlr, 0));
        let request = tree! { "t": 0, "echo-request": { "recovery": partner as u8 * 7 } };
        self.exchange_gtp(Layer::Gtpv2, nodes, request, tree! { "t": 0, "echo-response": { "recovery": 3 } });
    }

    fn cell_of(&mut self, serving: Node) -> Tree {
        let (plmn, area) = (serving.operator().plmn(), 100 * u64::from(serving.unit) + self.stage.between(1..20));
        let cell = self.stage.between(1..1 << 28);
        tree! { "has-ecgi": 1, "has-tai": 1, "tai": { "plmn": &plmn, "tac": area }, "ecgi": { "plmn": plmn, "eci": cell } }
    }

    fn subscriber_address(&mut self) -> Ipv4Addr {
        Ipv4Addr::from_bits(u32::from_be_bytes([100, 64, 0, 0]) + self.stage.between(2..1 << 22) as u32)
    }

    fn exchange_gtp(&mut self, layer: Layer, (from, to): (Node, Node), request: Tree, response: Tree) {
        if !is_tapped(from, to) {
            return;
        }
        let sequence = self.count(from.network) & if layer == Layer::Gtpv1 { 0xffff } else { 0x7f_ffff };
        let [request, response] =
            [request, response].map(|tree| encoded(layer, &tree.with("sequence-number", sequence)));
        let ends = ends((from.gateway(), 2123), (to.gateway(), 2123));
        // Whichever is lost beyond the tap, the request is sent again and a cached response with it.
        if self.stage.is_lost() {
            self.await_message_from(from);
            self.stage.udp(ends, request.clone());
            if to.network == HOME {
                self.await_message_from(to);
                self.stage.udp(ends.reversed(), response.clone());
            }
            self.stage.now += T3_RESPONSE;
        }
        self.await_message_from(from);
        self.stage.udp(ends, request);
        self.await_message_from(to);
        self.stage.udp(ends.reversed(), response);
    }
}
