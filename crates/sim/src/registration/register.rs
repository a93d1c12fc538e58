//! Registration and deregistration (TS 24.501 5.5).

use cellwitness_crypto::Direction;
use cellwitness_wire::protocols::Tree;
use cellwitness_wire::tree;
use rand::Rng;

use super::Turn;
use super::attacks::Tampering;
use super::device::{State, radio_capability};
use super::ngap::{AMF_REGION, AMF_SET, area, plain, plmn, slice};

const INITIAL: u8 = 1;
const MOBILITY: u8 = 2;
const PERIODIC: u8 = 3;
const NO_KEY: u8 = 7;

pub fn guti(tmsi: u32) -> Tree {
    tree! { "type-of-identity": 2, "plmn": plmn(), "amf-region-id": AMF_REGION, "amf-set-id": AMF_SET, "5g-tmsi": tmsi }
}

impl Turn<'_, '_> {
    pub(super) fn suci(&self) -> Tree {
        tree! { "type-of-identity": 1, "plmn": plmn(), "routing-indicator": "0", "msin": self.device.imsi[5..].to_owned() }
    }

    fn identity(&self) -> Tree {
        self.device.tmsi.map_or_else(|| self.suci(), guti)
    }

    /// The elements that may be sent before security, or else all of them.
    fn registration_request(&self, kind: u8, is_whole: bool) -> Tree {
        let (model, is_full) = (self.device.model, is_whole && kind != PERIODIC);
        let key_set = if self.device.security.is_some() { self.device.key_set } else { NO_KEY };
        let mut request = tree! {
            "nas-key-set-identifier": key_set, "follow-on-request": kind == INITIAL, "registration-type": kind,
            "mobile-identity": self.identity(),
        };
        if is_full {
            request = request.with("5gmm-capability", model.mobility);
        }
        if kind != PERIODIC {
            request = request.with("ue-security-capability", self.offered_security(is_whole));
        }
        if is_full {
            request = request.with("requested-nssai", slice(model.slice));
        }
        if is_full && model.has_s1_mode() {
            request = request
                .with("s1-ue-network-capability", [model.security[2], model.security[3], 0xc0, 0x40, 0x19, 0x80, 0x20]);
        }
        if is_whole && kind != INITIAL {
            request = request.with("pdu-session-status", tree! { "psi1": self.device.session.is_some() });
        }
        request
    }

    /// With a security context, the whole request travels ciphered inside its own cleartext form (4.4.6).
    pub(super) fn initial_message(&mut self, name: &'static str, cleartext: Tree, whole: Tree) -> Vec<u8> {
        let hidden =
            self.device.security.map(|security| security.cipher_next_uplink(plain(&tree! {}.with(name, whole))));
        let container = hidden.map(|bytes| tree! { "nas-message-container": bytes }).unwrap_or_default();
        self.sealed(1, Direction::Uplink, &tree! {}.with(name, cleartext.and(container)))
    }

    /// Returns the whole request, which the device repeats once security is up.
    pub(super) fn request_registration(&mut self, kind: u8) -> Tree {
        let whole = self.registration_request(kind, true);
        let nas = self.initial_message("registration-request", self.registration_request(kind, false), whole.clone());
        self.connect(nas, "mo-Signalling");
        whole
    }

    pub(super) fn switch_on(&mut self) {
        // A device may come back from another network with no identity of ours, or with one that the AMF has dropped.
        match self.core.stage.between(0..10) {
            0..4 => return self.register_afresh(),
            4 => self.device.security = None,
            _ => {}
        }
        let request = self.request_registration(INITIAL);
        if self.device.security.is_none() && self.device.tmsi.is_some() {
            self.downlink(tree! { "identity-request": { "identity-type": 1 } });
            self.uplink(tree! { "identity-response": { "mobile-identity": self.suci() } });
        }
        self.secure_and_accept(request);
    }

    pub(super) fn register_afresh(&mut self) {
        let request = self.start_afresh();
        self.secure_and_accept(request);
    }

    pub(super) fn start_afresh(&mut self) -> Tree {
        (self.device.tmsi, self.device.security, self.device.session) = (None, None, None);
        self.blame_if(Tampering::StripSecurityCapability);
        self.request_registration(INITIAL)
    }

    pub(super) fn secure_and_accept(&mut self, request: Tree) {
        if self.device.security.is_none() || self.core.stage.chance(0.5) {
            let kamf = self.authenticate();
            if !self.start_security(kamf, Some(request)) {
                return self.abandon();
            }
        }
        let accept = self.registration_accept();
        self.set_up_context(accept, true);
        self.uplink(tree! { "registration-complete": {} });
        self.downlink(tree! { "configuration-update-command": {
            "full-name-for-network": { "name": [0xcc, 0xb0, 0x18], "spare-bits": 3 }, "local-time-zone": 0x40,
        } });
        self.device.registrations += 1;
        self.establish_session();
    }

    /// The AMF gives up on a registration.
    pub(super) fn abandon(&mut self) {
        self.release(tree! { "nas": "unspecified" });
        (self.device.state, self.device.tmsi, self.device.security, self.device.session) =
            (State::Off, None, None, None);
    }

    pub(super) fn new_guti(&mut self) -> Tree {
        guti(*self.device.tmsi.insert(self.core.stage.rng.random()))
    }

    fn registration_accept(&mut self) -> Tree {
        tree! { "registration-accept": {
            "registration-result": { "access-type": 1 }, "guti": self.new_guti(),
            "tai-list": { "partial-list": { "type-of-list": 0, "plmn": plmn(), "tac": area(self.device.gnb) } },
            "allowed-nssai": slice(self.device.model.slice),
            "network-feature-support": { "ims-vops-3gpp": self.device.model.has_s1_mode(), "emcn3": 0 },
            "t3512": { "unit": 0, "timer-value": 6 },
        } }
    }

    pub(super) fn report_radio_capability(&mut self) {
        let model = self.device.model;
        let capability = match self.blame_if(Tampering::RadioCapability) {
            true => radio_capability(model.release, &model.bands[..1], false),
            false => radio_capability(model.release, model.bands, model.has_s1_mode()),
        };
        self.report("ue-radio-capability-info-indication", tree! { "ue-radio-capability": capability });
    }

    pub(super) fn update_after_moving(&mut self) {
        self.device.gnb = self.other_gnb();
        self.update(MOBILITY);
    }

    pub(super) fn update_periodically(&mut self) {
        self.update(PERIODIC);
    }

    fn update(&mut self, kind: u8) {
        self.request_registration(kind);
        if self.core.stage.chance(0.1) {
            self.refresh_keys();
        }
        let accept = self.registration_accept();
        self.downlink(accept);
        self.uplink(tree! { "registration-complete": {} });
        self.release(tree! { "nas": "normal-release" });
    }

    pub(super) fn deregister(&mut self) {
        let is_switching_off = self.core.stage.chance(0.7);
        let request = tree! { "deregistration-request": {
            "nas-key-set-identifier": self.device.key_set, "switch-off": is_switching_off, "access-type": 1,
            "mobile-identity": self.identity(),
        } };
        if self.device.state == State::Connected {
            self.uplink(request);
        } else {
            let nas = self.sealed(1, Direction::Uplink, &request);
            self.connect(nas, "mo-Signalling");
        }
        if !is_switching_off {
            self.downlink(tree! { "deregistration-accept": {} });
        }
        self.release(tree! { "nas": "deregister" });
        (self.device.state, self.device.session) = (State::Off, None);
    }
}
