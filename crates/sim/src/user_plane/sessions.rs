//! PFCP, which ties each tunnel and inner address to its subscriber (TS 29.244 7.5).

use std::net::Ipv4Addr;

use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::{SECOND, tree};

use super::packets::UPF;
use super::{Device, Network};
use crate::profile::{home_imsi, imeisv};
use crate::stage::{START, encoded, ends};

const SMF: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 4);
/// A day before the capture, in seconds since 1900.
const BOOTED: u64 = START / SECOND + 2_208_988_800 - 86_400;

impl Network<'_> {
    /// Sets the device's session up, unless it has one.
    pub(super) fn connected(&mut self, who: usize) -> Device {
        let device = self.devices[who];
        if std::mem::replace(&mut self.devices[who].has_session, true) {
            return device;
        }
        let (imsi, [uplink, downlink]) = (home_imsi(device.index), device.teids);
        let (smf_id, upf_id) = (u64::from(uplink) + 0x1000, u64::from(downlink) + 0x2000);
        let request = tree! { "s": 1, "session-establishment-request": {
            "node-id": { "address": SMF }, "f-seid": { "v4": 1, "seid": smf_id, "ipv4-address": SMF },
            "create-pdr": { "pdr-id": 1, "precedence": 255, "pdi": {
                "source-interface": { "interface": 0 }, "f-teid": { "v4": 1, "teid": uplink, "ipv4-address": UPF },
                "ue-ip-address": { "v4": 1, "ipv4-address": device.address }, "qfi": 1,
            }, "outer-header-removal": { "description": 0 }, "far-id": 1 },
            "create-pdr": { "pdr-id": 2, "precedence": 255, "pdi": {
                "source-interface": { "interface": 1 }, "ue-ip-address": { "destination": 1, "v4": 1, "ipv4-address": device.address },
            }, "far-id": 2 },
            "create-far": { "far-id": 1, "apply-action": { "forw": 1 }, "forwarding-parameters": { "destination-interface": { "interface": 1 } } },
            "create-far": { "far-id": 2, "apply-action": { "buff": 1 } },
            "pdn-type": 1,
            "user-id": { "imeif": 1, "imsif": 1, "imsi": &imsi, "imei": imeisv(&imsi, device.usage as u64) },
            "dnn": "internet",
        } };
        self.exchange(
            request,
            tree! { "s": 1, "seid": smf_id, "session-establishment-response": {
                "node-id": { "address": UPF }, "cause": 1, "f-seid": { "v4": 1, "seid": upf_id, "ipv4-address": UPF },
            } },
        );

        self.stage.now += self.stage.round_trip();
        let update = tree! { "s": 1, "seid": upf_id, "session-modification-request": { "update-far": {
            "far-id": 2, "apply-action": { "forw": 1 }, "update-forwarding-parameters": {
                "destination-interface": { "interface": 0 },
                "outer-header-creation": { "gtpu-ipv4": 1, "teid": downlink, "ipv4-address": device.gnb },
            },
        } } };
        self.exchange(update, tree! { "s": 1, "seid": smf_id, "session-modification-response": { "cause": 1 } });
        device
    }

    pub(super) fn heartbeat(&mut self) {
        let request = tree! { "heartbeat-request": { "recovery-time-stamp": BOOTED } };
        self.exchange(request, tree! { "heartbeat-response": { "recovery-time-stamp": BOOTED + 40 } });
    }

    fn exchange(&mut self, request: Tree, response: Tree) {
        self.pfcp_sequence = (self.pfcp_sequence + 1) & 0xff_ffff;
        let ends = ends((SMF, 8805), (UPF, 8805));
        for (ends, message) in [(ends, request), (ends.reversed(), response)] {
            self.stage.process();
            self.stage.udp(ends, encoded(Layer::Pfcp, &message.with("sequence-number", self.pfcp_sequence)));
        }
    }
}
