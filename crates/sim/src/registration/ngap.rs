//! NGAP messages between a device's gNB and the AMF, and the NAS that they carry.

use std::net::Ipv4Addr;

use cellwitness_crypto::Direction;
use cellwitness_wire::protocols::{Layer, Tree, Value};
use cellwitness_wire::tree;

use super::device::State;
use super::{Core, Turn};
use crate::roaming::networks::{HOME, NETWORKS};
use crate::stage::{encoded, ends};

/// The home network's, packed alike in NAS and NGAP since its MNC has two digits.
pub fn plmn() -> [u8; 3] {
    NETWORKS[HOME].packed_plmn()
}

pub const AMF_REGION: u8 = 2;
pub const AMF_SET: u8 = 1;

pub fn gnb_address(gnb: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 1, gnb + 1)
}

/// Two gNBs share a tracking area.
pub fn area(gnb: u8) -> u8 {
    1 + gnb / 2
}

pub fn tai(gnb: u8) -> Tree {
    tree! { "plmn-identity": plmn(), "tac": area(gnb) }
}

pub fn cell(gnb: u8) -> Tree {
    tree! { "nr-cgi": { "plmn-identity": plmn(), "nr-cell-identity": (u64::from(gnb) + 1) << 4 } }
}

pub fn node_id(gnb: u8) -> Tree {
    let id = Value::Bits(vec![0, 0, 0, gnb + 1], 32);
    tree! { "global-ran-node-id": { "global-gnb-id": { "plmn-identity": plmn(), "gnb-id": { "gnb-id": id } } } }
}

pub fn guami() -> Tree {
    tree! { "guami": { "plmn-identity": plmn(), "amf-region-id": AMF_REGION, "amf-set-id": AMF_SET, "amf-pointer": 0 } }
}

pub fn slice(service_type: u8) -> Tree {
    tree! { "s-nssai": { "sst": service_type } }
}

pub fn short_tmsi(tmsi: u32) -> Tree {
    tree! { "5g-s-tmsi": { "amf-set-id": AMF_SET, "amf-pointer": 0, "5g-tmsi": tmsi } }
}

pub fn plain(message: &Tree) -> Vec<u8> {
    encoded(Layer::Nas5gmm, message)
}

impl Core<'_> {
    pub(super) fn set_up(&mut self, gnb: u8) {
        let start = self.stage.now;
        let slices = |name| (1..=3).fold(tree! { "plmn-identity": plmn() }, |list, sst| list.with(name, slice(sst)));
        let request = node_id(gnb).and(tree! {
            "ran-node-name": format!("gnb{}", gnb + 1),
            "supported-ta-list": { "tac": area(gnb), "broadcast-plmn-list": slices("tai-slice-support-list") },
            "default-paging-drx": 2,
        });
        self.send(gnb, Direction::Uplink, 0, tree! { "ng-setup-request": request });
        self.send(
            gnb,
            Direction::Downlink,
            0,
            tree! { "ng-setup-response": {
                "amf-name": "amf1", "served-guami-list": guami(), "relative-amf-capacity": 255,
                "plmn-support-list": slices("slice-support-list"),
            } },
        );
        self.stage.now = start;
    }

    pub(super) fn send(&mut self, gnb: u8, direction: Direction, stream: u16, message: Tree) {
        let (uplink, is_uplink) =
            (ends((gnb_address(gnb), 38412), (Ipv4Addr::new(10, 0, 0, 1), 38412)), direction == Direction::Uplink);
        self.stage.process();
        if is_uplink {
            self.stage.now += self.stage.round_trip();
        }
        self.stage.sctp(
            if is_uplink { uplink } else { uplink.reversed() },
            (60, stream),
            encoded(Layer::Ngap, &message),
            is_uplink,
        );
    }

    pub(super) fn next_ran_id(&mut self, gnb: u8) -> u32 {
        let id = &mut self.ran_ids[usize::from(gnb)];
        *id = id.wrapping_add(1);
        *id
    }

    pub(super) fn next_amf_id(&mut self) -> u64 {
        self.amf_id += 1;
        self.amf_id
    }
}

impl Turn<'_, '_> {
    pub(super) fn ids(&self) -> Tree {
        tree! { "amf-ue-ngap-id": self.device.amf_id, "ran-ue-ngap-id": self.device.ran_id }
    }

    pub(super) fn location(&self) -> Tree {
        let gnb = self.device.gnb;
        tree! { "user-location-information": { "user-location-information-nr": cell(gnb).with("tai", tai(gnb)) } }
    }

    /// From the gNB, on the device's connection.
    pub(super) fn report(&mut self, name: &'static str, rest: Tree) {
        self.core.send(self.device.gnb, Direction::Uplink, 1, tree! {}.with(name, self.ids().and(rest)));
    }

    /// From the AMF, on the device's connection.
    pub(super) fn command(&mut self, name: &'static str, rest: Tree) {
        self.core.send(self.device.gnb, Direction::Downlink, 1, tree! {}.with(name, self.ids().and(rest)));
    }

    pub(super) fn connect(&mut self, nas: Vec<u8>, cause: &'static str) {
        let device = &mut *self.device;
        (device.ran_id, device.amf_id, device.state) =
            (self.core.next_ran_id(device.gnb), self.core.next_amf_id(), State::Connected);
        let tmsi = device.tmsi.map(short_tmsi).unwrap_or_default();
        let message = tree! { "ran-ue-ngap-id": device.ran_id, "nas-pdu": nas }.and(self.location());
        let message = message.with("rrc-establishment-cause", cause).and(tmsi).with("ue-context-request", 0);
        self.core.send(self.device.gnb, Direction::Uplink, 1, tree! { "initial-ue-message": message });
    }

    pub(super) fn release(&mut self, cause: Tree) {
        let command = tree! { "ue-context-release-command": { "ue-ngap-ids": { "ue-ngap-id-pair": self.ids() }, "cause": cause } };
        self.core.send(self.device.gnb, Direction::Downlink, 1, command);
        self.report("ue-context-release-complete", tree! {});
        self.device.state = State::Idle;
    }

    /// Protected if there is a security context, and otherwise plain.
    pub(super) fn sealed(&mut self, header_type: u8, direction: Direction, message: &Tree) -> Vec<u8> {
        match &mut self.device.security {
            Some(security) => security.protect(header_type, direction, &plain(message)),
            None => plain(message),
        }
    }

    pub(super) fn uplink(&mut self, message: Tree) {
        let nas = self.sealed(2, Direction::Uplink, &message);
        self.device.recorded.last_uplink.clone_from(&nas);
        self.carry_up(nas);
    }

    pub(super) fn downlink(&mut self, message: Tree) {
        let nas = self.sealed(2, Direction::Downlink, &message);
        self.carry_down(nas);
    }

    pub(super) fn carry_up(&mut self, nas: Vec<u8>) {
        self.report("uplink-nas-transport", tree! { "nas-pdu": nas }.and(self.location()));
    }

    pub(super) fn carry_down(&mut self, nas: Vec<u8>) {
        self.command("downlink-nas-transport", tree! { "nas-pdu": nas });
    }

    /// NGAP's bitmaps leave out the null algorithm, and so start one bit later than those of NAS.
    pub(super) fn access_capabilities(&self, ciphering_mask: u8) -> Tree {
        let bitmap = |at: usize, mask: u8| [self.device.model.security.get(at).map_or(0, |bits| (bits & mask) << 1), 0];
        tree! { "ue-security-capabilities": {
            "nr-encryption-algorithms": bitmap(0, ciphering_mask), "nr-integrity-protection-algorithms": bitmap(1, 0xff),
            "eutra-encryption-algorithms": bitmap(2, 0xff), "eutra-integrity-protection-algorithms": bitmap(3, 0xff),
        } }
    }
}
