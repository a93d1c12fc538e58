//! 5G-AKA and the security mode procedure (TS 24.501 5.4), where most tampering happens.

use cellwitness_crypto::{Direction, Key256, Protection, Stratum, serving_network_name};
use cellwitness_wire::protocols::{Layer, Tree, decode_layer};
use cellwitness_wire::{SECOND, key, tree};
use rand::Rng;

use super::Turn;
use super::attacks::Tampering;
use super::device::Security;
use super::ngap::plain;
use crate::roaming::networks::{HOME, NETWORKS};

pub const T3560: u64 = 6 * SECOND;
const ABBA: [u8; 2] = [0, 0];
/// The bits of 128-5G-EA1 to 128-5G-EA3.
pub const REAL_CIPHERS: u8 = 0x70;

impl Turn<'_, '_> {
    /// The AMF's next request, and the response and the key that belong to it.
    pub(super) fn challenge(&mut self) -> (Tree, [u8; 16], Key256) {
        let (device, network) = (&mut *self.device, serving_network_name(NETWORKS[HOME].mcc, NETWORKS[HOME].mnc));
        (device.sqn, device.key_set) = (device.sqn + 32, (device.key_set + 1) % 7);
        let challenge = device.usim.challenge(&self.core.stage.rng.random(), device.sqn, [0x80, 0]);
        let request = tree! { "authentication-request": {
            "nas-key-set-identifier": device.key_set, "abba": ABBA, "rand": challenge.rand, "autn": challenge.autn,
        } };
        (request, challenge.res_star(&network), challenge.kamf(&network, &device.imsi, &ABBA))
    }

    pub(super) fn refuse_stale_challenge(&mut self) {
        let auts: [u8; 14] = self.core.stage.rng.random();
        self.uplink(tree! { "authentication-failure": { "5gmm-cause": 21, "auts": auts } });
    }

    /// Returns the new KAMF.
    pub(super) fn authenticate(&mut self) -> Key256 {
        if self.core.stage.chance(0.01) {
            // The card is ahead of the home network, as after use in another core.
            let (request, ..) = self.challenge();
            self.downlink(request);
            self.refuse_stale_challenge();
            self.device.sqn += 32 * self.core.stage.between(1..50);
        }
        let (request, response, kamf) = self.challenge();
        if self.core.stage.is_lost() {
            self.downlink(request.clone());
            self.core.stage.now += T3560;
        }
        self.downlink(request.clone());
        self.core.stage.wait(SECOND / 50..SECOND / 5);
        self.uplink(tree! { "authentication-response": { "res": response } });
        self.device.recorded.authentication = Some(request);
        kamf
    }

    /// As the AMF receives it: only the copy that travels in the clear can be altered.
    pub(super) fn offered_security(&self, is_protected: bool) -> Vec<u8> {
        let mut offered = self.device.model.security.to_vec();
        if !is_protected && self.tampering == Some(Tampering::StripSecurityCapability) {
            offered[0] &= !REAL_CIPHERS;
        }
        offered
    }

    /// Ciphering and integrity.
    pub(super) fn algorithms(&self) -> (u8, u8) {
        let [ciphering, integrity] = [self.core.ciphering, self.core.integrity]
            .map(|first| if self.device.model.supports(first) { first } else { 2 });
        match self.tampering {
            Some(Tampering::NullIntegrity) => (ciphering, 0),
            Some(Tampering::Downgrade) if ciphering == 0 => (0, if integrity == 1 { 2 } else { 1 }),
            Some(Tampering::Downgrade | Tampering::StripSecurityCapability) => (0, integrity),
            _ => (ciphering, integrity),
        }
    }

    pub(super) fn security_mode_command(&self, wants_request: bool) -> Tree {
        let ((ciphering, integrity), mut replayed) = (self.algorithms(), self.offered_security(false));
        if self.tampering == Some(Tampering::CapabilityEcho) {
            replayed[0] &= !0x20;
        }
        let more = tree! { "imeisv-request": { "requested": 1 }, "additional-5g-security-information": { "rinmr": 1 } };
        let command = tree! {
            "selected-nas-security-algorithms": { "ciphering-algorithm": ciphering, "integrity-algorithm": integrity },
            "nas-key-set-identifier": self.device.key_set, "replayed-ue-security-capabilities": replayed,
        };
        tree! { "security-mode-command": if wants_request { command.and(more) } else { command } }
    }

    /// Takes a new key into use. Says whether both sides go on.
    pub(super) fn start_security(&mut self, kamf: Key256, request: Option<Tree>) -> bool {
        use Tampering::*;
        let (ciphering, integrity) = self.algorithms();
        let Some(protection) = Protection::new(&kamf, Stratum::Nas5gs, ciphering, integrity) else { return false };
        let mut security = Security { kamf, protection, counts: [0; 2] };
        let command = security.protect(3, Direction::Downlink, &plain(&self.security_mode_command(request.is_some())));
        let is_altered = [NullIntegrity, Downgrade, CapabilityEcho].into_iter().any(|kind| self.blame_if(kind));
        self.carry_down(command);
        if (is_altered || self.tampering == Some(StripSecurityCapability)) && self.is_blocked() {
            let cause = if self.tampering == Some(NullIntegrity) { 24 } else { 23 };
            self.uplink(tree! { "security-mode-reject": { "5gmm-cause": cause } });
            return false;
        }

        let inside = request.map(|request| {
            let container = plain(&tree! { "registration-request": request });
            tree! { "mobile-identity": self.equipment_identity(), "nas-message-container": container }
        });
        let complete = plain(&tree! { "security-mode-complete": inside.unwrap_or_default() });
        let mut nas = security.protect(4, Direction::Uplink, &complete);
        let is_flipped = self.blame_if(S1Mode);
        if is_flipped && let Some(bit) = decode_layer(Layer::Nas5gmm, &complete).find(key!("s1-mode")) {
            // The ciphers are stream ciphers, so the bit can be flipped without the key. The MAC cannot be mended.
            let at = bit.field().offset as usize;
            nas[7 + at / 8] ^= 0x80 >> (at % 8);
        }
        self.device.recorded.security_mode_complete.clone_from(&nas);
        self.carry_up(nas);
        if is_flipped && self.is_blocked() {
            self.core.stage.now += T3560;
            return false;
        }
        self.device.security = Some(security);
        true
    }

    pub(super) fn refresh_keys(&mut self) {
        let kamf = self.authenticate();
        self.start_security(kamf, None);
    }

    pub(super) fn equipment_identity(&self) -> Tree {
        tree! { "type-of-identity": 5, "imeisv": &self.device.imeisv }
    }

    pub(super) fn check_equipment(&mut self) {
        self.downlink(tree! { "identity-request": { "identity-type": 5 } });
        self.uplink(tree! { "identity-response": { "mobile-identity": self.equipment_identity() } });
    }
}
