//! PDU sessions, service requests, paging and going idle.

use std::net::Ipv4Addr;

use cellwitness_crypto::Direction;
use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::{SECOND, tree};
use rand::Rng;

use super::Turn;
use super::attacks::Tampering;
use super::ngap::{AMF_SET, gnb_address, guami, short_tmsi, slice, tai};
use super::security::REAL_CIPHERS;
use crate::stage::encoded;

const UPF: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 7);

fn tunnel(address: Ipv4Addr, teid: u32) -> Tree {
    tree! { "gtp-tunnel": { "transport-layer-address": address, "gtp-teid": teid } }
}

pub fn bit_rates() -> Tree {
    tree! { "ue-aggregate-maximum-bit-rate": {
        "ue-aggregate-maximum-bit-rate-dl": 1_000_000_000, "ue-aggregate-maximum-bit-rate-ul": 500_000_000,
    } }
}

impl Turn<'_, '_> {
    /// What a gNB needs to set the session up, with its transfer under the name that this message gives it.
    pub(super) fn session_item(&self, transfer: &'static str) -> Tree {
        let request = tree! {
            "pdu-session-aggregate-maximum-bit-rate": {
                "pdu-session-aggregate-maximum-bit-rate-dl": 200_000_000, "pdu-session-aggregate-maximum-bit-rate-ul": 100_000_000,
            },
            "ul-ngu-up-tnl-information": tunnel(UPF, self.device.session.unwrap_or(0)), "pdu-session-type": 0,
            "qos-flow-setup-request-list": { "qos-flow-identifier": 1, "qos-flow-level-qos-parameters": {
                "qos-characteristics": { "non-dynamic5qi": { "5qi": 9 } },
                "allocation-and-retention-priority": { "priority-level-arp": 8, "pre-emption-capability": 0, "pre-emption-vulnerability": 0 },
            } },
        };
        tree! { "pdu-session-id": 1 }.and(slice(self.device.model.slice)).with(transfer, request)
    }

    pub(super) fn downlink_tunnel(&mut self) -> Tree {
        tunnel(gnb_address(self.device.gnb), self.core.stage.rng.random_range(1..u32::MAX))
    }

    fn session_set_up(&mut self) -> Tree {
        tree! { "pdu-session-id": 1, "pdu-session-resource-setup-response-transfer": { "dl-qos-flow-per-tnl-information": {
            "up-transport-layer-information": self.downlink_tunnel(), "associated-qos-flow-list": { "qos-flow-identifier": 1 },
        } } }
    }

    /// Gives the gNB its key, and with it a NAS message for the device.
    pub(super) fn set_up_context(&mut self, message: Tree, is_registration: bool) {
        let Some(security) = self.device.security else { return };
        let key = security.kamf.kgnb(security.counts[0] - 1);
        // The first NH is never sent (TS 33.501 6.9.2.1.1).
        self.device.chain = (security.kamf.next_hop(&key), 1);
        let has_session = self.device.session.is_some();
        let mut request = if has_session { bit_rates().and(guami()) } else { guami() };
        if has_session {
            request = request.with(
                "pdu-session-resource-setup-list-cxt-req",
                self.session_item("pdu-session-resource-setup-request-transfer"),
            );
        }
        let mask = if self.blame_if(Tampering::AccessCapability) { !REAL_CIPHERS } else { 0xff };
        request = request.with("allowed-nssai", slice(self.device.model.slice)).and(self.access_capabilities(mask));
        let nas = self.sealed(2, Direction::Downlink, &message);
        self.command("initial-context-setup-request", request.and(tree! { "security-key": key.0, "nas-pdu": nas }));
        if is_registration {
            self.report_radio_capability();
        }
        let response = has_session.then(|| tree! { "pdu-session-resource-setup-list-cxt-res": self.session_set_up() });
        self.report("initial-context-setup-response", response.unwrap_or_default());
    }

    /// A 5GSM message as the elements of a NAS transport.
    fn contained(&self, message: Tree) -> Tree {
        let message =
            message.and(tree! { "pdu-session-id": 1, "procedure-transaction-identity": self.device.transaction });
        tree! { "payload-container-type": 1, "payload-container": encoded(Layer::Nas5gsm, &message), "pdu-session-id": 1 }
    }

    fn open_transaction(&mut self, request: Tree, more: Tree) {
        self.device.transaction = self.device.transaction % 254 + 1;
        self.uplink(tree! { "ul-nas-transport": self.contained(request).and(more) });
    }

    pub(super) fn establish_session(&mut self) {
        let model = self.device.model;
        self.core.stage.wait(SECOND / 20..SECOND);
        let request = tree! { "pdu-session-establishment-request": {
            "integrity-protection-maximum-data-rate": { "uplink": 255, "downlink": 255 }, "pdu-session-type": 1, "ssc-mode": 1,
            "extended-protocol-configuration-options": { "container": { "id": 10 }, "container": { "id": 13 } },
        } };
        self.open_transaction(request, tree! { "request-type": 1 }.and(slice(model.slice)).with("dnn", model.dnn));
        self.accept_session();
    }

    pub(super) fn accept_session(&mut self) {
        let model = self.device.model;
        let (teid, [c, d]): (u32, [u8; 2]) = self.core.stage.rng.random();
        self.device.session = Some(teid.max(1));
        let accept = tree! { "pdu-session-establishment-accept": {
            "selected-ssc-mode": 1, "selected-pdu-session-type": 1,
            "authorized-qos-rules": { "qos-rule": {
                "identifier": 1, "operation": 1, "default": 1, "number-of-packet-filters": 1,
                "packet-filter": { "direction": 3, "identifier": 1, "component": { "component-type": 1 } }, "precedence": 255, "qfi": 1,
            } },
            "session-ambr": { "downlink-unit": 6, "downlink": 200, "uplink-unit": 6, "uplink": 100 },
            "pdu-address": { "pdu-session-type": 1, "ipv4-address": [10, 45, c, d] }, "s-nssai": { "sst": model.slice }, "dnn": model.dnn,
        } };
        let nas = self.sealed(2, Direction::Downlink, &tree! { "dl-nas-transport": self.contained(accept) });
        let item = self.session_item("pdu-session-resource-setup-request-transfer").with("pdu-session-nas-pdu", nas);
        self.command(
            "pdu-session-resource-setup-request",
            tree! { "pdu-session-resource-setup-list-su-req": item }.and(bit_rates()),
        );
        let response = tree! { "pdu-session-resource-setup-list-su-res": self.session_set_up() };
        self.report("pdu-session-resource-setup-response", response);
    }

    pub(super) fn restart_session(&mut self) {
        self.open_transaction(tree! { "pdu-session-release-request": { "5gsm-cause": 36 } }, tree! {});
        let command =
            tree! { "dl-nas-transport": self.contained(tree! { "pdu-session-release-command": { "5gsm-cause": 36 } }) };
        let nas = self.sealed(2, Direction::Downlink, &command);
        self.command("pdu-session-resource-release-command", tree! { "nas-pdu": nas, "pdu-session-resource-to-release-list-rel-cmd": {
            "pdu-session-id": 1, "pdu-session-resource-release-command-transfer": { "cause": { "nas": "normal-release" } },
        } });
        self.report(
            "pdu-session-resource-release-response",
            tree! { "pdu-session-resource-released-list-rel-res": {
                "pdu-session-id": 1, "pdu-session-resource-release-response-transfer": {},
            } },
        );
        self.uplink(tree! { "ul-nas-transport": self.contained(tree! { "pdu-session-release-complete": {} }) });
        self.establish_session();
    }

    pub(super) fn request_service(&mut self) {
        self.resume(1, "mo-Data");
    }

    pub(super) fn answer_paging(&mut self) {
        let identity = short_tmsi(self.device.tmsi.unwrap_or(0));
        let paging = tree! { "paging": { "ue-paging-identity": identity, "tai-list-for-paging": { "tai": tai(self.device.gnb) } } };
        self.core.send(self.device.gnb, Direction::Downlink, 0, paging);
        self.core.stage.wait(0..SECOND * 128 / 100);
        self.resume(2, "mt-Access");
        // An identity that was paged in the clear is replaced (TS 33.501 6.12.3).
        let guti = self.new_guti();
        self.downlink(tree! { "configuration-update-command": { "configuration-update-indication": { "acknowledgement": 1 }, "guti": guti } });
        self.uplink(tree! { "configuration-update-complete": {} });
    }

    fn resume(&mut self, service_type: u8, cause: &'static str) {
        let identity = tree! { "type-of-identity": 4, "amf-set-id": AMF_SET, "5g-tmsi": self.device.tmsi.unwrap_or(0) };
        let cleartext = tree! { "service-type": service_type, "nas-key-set-identifier": self.device.key_set, "mobile-identity": identity };
        let pending = if service_type == 1 {
            tree! { "uplink-data-status": { "psi1": 1 } }
        } else {
            tree! {}
        };
        let whole = cleartext.clone().and(pending).with("pdu-session-status", tree! { "psi1": 1 });
        let nas = self.initial_message("service-request", cleartext, whole);
        self.connect(nas, cause);
        self.set_up_context(tree! { "service-accept": { "pdu-session-status": { "psi1": 1 } } }, false);
    }

    pub(super) fn go_idle(&mut self) {
        let reason = if self.core.stage.chance(0.93) { "user-inactivity" } else { "radio-connection-with-ue-lost" };
        let cause = tree! { "radio-network": reason };
        let request =
            tree! { "pdu-session-resource-list-cxt-rel-req": { "pdu-session-id": 1 }, "cause": cause.clone() };
        self.report("ue-context-release-request", request);
        self.release(cause);
    }
}
