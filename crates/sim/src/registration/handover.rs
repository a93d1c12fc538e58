//! Handover between gNBs, directly or through the AMF (TS 38.413 8.4).

use cellwitness_crypto::Direction;
use cellwitness_wire::protocols::Tree;
use cellwitness_wire::{SECOND, tree};

use super::Turn;
use super::ngap::{cell, guami, node_id, slice, tai};
use super::sessions::bit_rates;

/// The smallest HandoverPreparationInformation and HandoverCommand of TS 38.331 11.2.2.
const PREPARATION: [u8; 2] = [0, 0];
const RECONFIGURATION: [u8; 3] = [0, 0x10, 0];

impl Turn<'_, '_> {
    pub(super) fn other_gnb(&mut self) -> u8 {
        let count = self.core.ran_ids.len() as u64;
        ((u64::from(self.device.gnb) + self.core.stage.pick(&[1, count - 1])) % count) as u8
    }

    fn next_hop(&mut self) -> Tree {
        if let Some(security) = self.device.security {
            self.device.chain = (security.kamf.next_hop(&self.device.chain.0), (self.device.chain.1 + 1) % 8);
        }
        tree! { "security-context": { "next-hop-chaining-count": self.device.chain.1, "next-hop-nh": self.device.chain.0.0 } }
    }

    pub(super) fn hand_over_by_xn(&mut self) {
        self.device.gnb = self.other_gnb();
        self.device.ran_id = self.core.next_ran_id(self.device.gnb);
        let transfer = tree! { "dl-ngu-up-tnl-information": self.downlink_tunnel(), "qos-flow-accepted-list": { "qos-flow-identifier": 1 } };
        let request = tree! { "ran-ue-ngap-id": self.device.ran_id, "source-amf-ue-ngap-id": self.device.amf_id }
            .and(self.location())
            .and(self.access_capabilities(0xff))
            .with(
                "pdu-session-resource-to-be-switched-dl-list",
                tree! { "pdu-session-id": 1, "path-switch-request-transfer": transfer },
            );
        self.core.send(self.device.gnb, Direction::Uplink, 1, tree! { "path-switch-request": request });
        let acknowledgement = self.next_hop().and(tree! {
            "pdu-session-resource-switched-list": { "pdu-session-id": 1, "path-switch-request-acknowledge-transfer": {} },
            "allowed-nssai": slice(self.device.model.slice),
        });
        self.command("path-switch-request-acknowledge", acknowledgement);
    }

    pub(super) fn hand_over_by_n2(&mut self) {
        let source = (self.device.gnb, self.device.ran_id, self.device.amf_id);
        let gnb = self.other_gnb();
        let target = (gnb, self.core.next_ran_id(gnb), self.core.next_amf_id());
        let why = tree! { "handover-type": 0, "cause": { "radio-network": "handover-desirable-for-radio-reason" } };
        let history = tree! { "global-cell-id": cell(source.0), "cell-type": { "cell-size": 2 }, "time-ue-stayed-in-cell": self.core.stage.between(1..600) };
        let forward = tree! { "source-to-target-transparent-container": {
            "rrc-container": PREPARATION, "target-cell-id": cell(gnb),
            "ue-history-information": { "last-visited-cell-information": { "ng-ran-cell": history } },
        } };
        let back = tree! { "target-to-source-transparent-container": { "rrc-container": RECONFIGURATION } };
        let required = tree! {
            "target-id": { "target-ran-node-id": node_id(gnb).with("selected-tai", tai(gnb)) },
            "pdu-session-resource-list-ho-rqd": { "pdu-session-id": 1, "handover-required-transfer": {} },
        };
        self.report("handover-required", why.clone().and(required).and(forward.clone()));

        self.speak_through(target);
        let request = tree! { "amf-ue-ngap-id": target.2 }
            .and(why)
            .and(bit_rates())
            .and(self.access_capabilities(0xff))
            .and(self.next_hop());
        let request = request
            .with("pdu-session-resource-setup-list-ho-req", self.session_item("handover-request-transfer"))
            .with("allowed-nssai", slice(self.device.model.slice));
        self.core.send(gnb, Direction::Downlink, 1, tree! { "handover-request": request.and(forward).and(guami()) });
        let admitted = tree! { "pdu-session-resource-admitted-list": { "pdu-session-id": 1, "handover-request-acknowledge-transfer": {
            "dl-ngu-up-tnl-information": self.downlink_tunnel(), "qos-flow-setup-response-list": { "qos-flow-identifier": 1 },
        } } };
        self.report("handover-request-acknowledge", admitted.and(back.clone()));

        self.speak_through(source);
        self.command("handover-command", tree! { "handover-type": 0 }.and(back));
        self.core.stage.wait(SECOND / 50..SECOND / 10);
        self.speak_through(target);
        self.report("handover-notify", self.location());
        self.speak_through(source);
        self.release(tree! { "radio-network": "successful-handover" });
        self.speak_through(target);
    }

    fn speak_through(&mut self, connection: (u8, u32, u64)) {
        (self.device.gnb, self.device.ran_id, self.device.amf_id) = connection;
        self.device.state = super::device::State::Connected;
    }
}
