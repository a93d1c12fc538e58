//! Attacks on N2, by a relay between device and gNB or by an intruded node.

use cellwitness_crypto::Direction;
use cellwitness_wire::{SECOND, tree};

use super::device::{Device, State};
use super::ngap::plain;
use super::security::T3560;
use super::{Core, Turn};
use crate::tap::Blame;
use crate::{Attack, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tampering {
    CountReuse,
    CountRollback,
    CapabilityEcho,
    StripSecurityCapability,
    AccessCapability,
    RadioCapability,
    S1Mode,
    NullIntegrity,
    Downgrade,
    Unprotected,
    PlainIdentityRequest,
    WrongAnswer,
    ReplayedAuthentication,
    Storm,
}

#[derive(Clone, Copy)]
pub struct Plot {
    tampering: Tampering,
    /// `None` if it depends on the victim's or the core's strictness, which then alternates.
    outcome: Option<Outcome>,
    field: &'static str,
}

const fn plot(tampering: Tampering, outcome: Option<Outcome>, field: &'static str) -> Plot {
    Plot { tampering, outcome, field }
}

pub const ATTACKS: [(&str, Plot); 15] = {
    use Tampering::*;
    let (succeeds, is_blocked) = (Some(Outcome::Succeeded), Some(Outcome::Blocked));
    let s1_mode = "nas.registration-request.5gmm-capability.s1-mode";
    [
        ("nas-count-reuse", plot(CountReuse, None, "nas.sequence-number")),
        ("nas-count-rollback", plot(CountRollback, succeeds, "nas.sequence-number")),
        (
            "capability-echo-mismatch",
            plot(CapabilityEcho, None, "nas.security-mode-command.replayed-ue-security-capabilities.128-5g-ea2"),
        ),
        (
            "security-capability-stripping",
            plot(StripSecurityCapability, None, "nas.registration-request.ue-security-capability.128-5g-ea2"),
        ),
        (
            "ngap-capability-mismatch",
            plot(
                AccessCapability,
                succeeds,
                "ngap.initial-context-setup-request.ue-security-capabilities.nr-encryption-algorithms",
            ),
        ),
        (
            "radio-capability-hijack",
            plot(RadioCapability, succeeds, "ngap.ue-radio-capability-info-indication.ue-radio-capability"),
        ),
        ("s1-mode-hijack-refused", plot(S1Mode, is_blocked, s1_mode)),
        ("s1-mode-hijack", plot(S1Mode, succeeds, s1_mode)),
        ("null-integrity", plot(NullIntegrity, None, INTEGRITY)),
        (
            "algorithm-downgrade",
            plot(Downgrade, succeeds, "nas.security-mode-command.selected-nas-security-algorithms.ciphering-algorithm"),
        ),
        ("unprotected-message", plot(Unprotected, None, "nas.security-header-type")),
        ("plain-identity-request", plot(PlainIdentityRequest, None, "nas.identity-request.identity-type")),
        ("wrong-answer", plot(WrongAnswer, succeeds, "nas.message-type")),
        ("replayed-authentication", plot(ReplayedAuthentication, is_blocked, "nas.authentication-request.rand")),
        ("registration-storm", plot(Storm, succeeds, "nas.registration-request.mobile-identity.msin")),
    ]
};

const INTEGRITY: &str = "nas.security-mode-command.selected-nas-security-algorithms.integrity-algorithm";
/// Storms use identities above those of the largest scenario's subscribers.
const FIRST_GHOST: u64 = 2_000_000;

impl Core<'_> {
    /// `None` if no device is a fitting victim just now.
    pub(super) fn attack(
        &mut self,
        (kind, plot, number): (&'static str, Plot, u32),
        devices: &mut [Device],
        were_victims: &mut [bool],
    ) -> Option<()> {
        let outcome = plot.outcome.unwrap_or(Outcome::of(number % 2 == 0));
        let field = if plot.tampering == Tampering::Downgrade && self.ciphering == 0 { INTEGRITY } else { plot.field };
        let attack = Attack { kind, fields: vec![field], outcome, ..Attack::default() };
        if plot.tampering == Tampering::Storm {
            self.stage.attacks.push(attack);
            self.storm();
            return Some(());
        }
        let (count, now) = (devices.len(), self.stage.now);
        let first = self.stage.between(0..count as u64) as usize;
        let fits = |device: &Device| {
            let is_free = device.registrations > 0 && device.state == State::Idle && device.busy_until < now;
            is_free && (plot.tampering != Tampering::S1Mode || device.model.has_s1_mode())
        };
        let who = (first..count).chain(0..first).find(|&who| !were_victims[who] && fits(&devices[who]))?;
        were_victims[who] = true;
        self.stage.attacks.push(Attack { subscriber: Some(devices[who].imsi.clone()), ..attack });
        Turn { core: self, device: &mut devices[who], tampering: Some(plot.tampering) }.suffer(plot.tampering);
        devices[who].busy_until = self.stage.now;
        Some(())
    }

    /// Hundreds of registrations through one gNB that never answer their challenge.
    fn storm(&mut self) {
        let (gnb, mut time) = (self.stage.between(0..self.ran_ids.len() as u64) as u8, self.stage.now);
        let (first, pause) =
            (FIRST_GHOST + self.stage.between(0..1_000_000), self.stage.between(SECOND / 60..SECOND / 15));
        for index in first..first + self.stage.between(150..400) {
            time += self.stage.exponential(pause);
            self.stage.now = time;
            let mut turn = Turn { core: self, device: &mut Device::new(index as u32, gnb, 32), tampering: None };
            turn.blame();
            turn.start_afresh();
            let (request, ..) = turn.challenge();
            turn.downlink(request);
            turn.core.stage.now += T3560;
            turn.abandon();
        }
    }
}

impl Turn<'_, '_> {
    /// Lays the next message at the door of the attack in progress.
    fn blame(&mut self) {
        self.core.stage.blame = Some(Blame { attack: self.core.stage.attacks.len() - 1, is_update: false });
    }

    pub(super) fn blame_if(&mut self, tampering: Tampering) -> bool {
        (self.tampering == Some(tampering)).then(|| self.blame()).is_some()
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.core.stage.attacks.last().is_some_and(|attack| attack.outcome == Outcome::Blocked)
    }

    /// As in the paper, the relay first makes the device lose its context, so that it registers from nothing.
    fn suffer(&mut self, tampering: Tampering) {
        let earlier_challenge = self.device.recorded.authentication.clone().unwrap_or_default();
        let request = self.start_afresh();
        match tampering {
            Tampering::PlainIdentityRequest => return self.catch_identity(),
            Tampering::WrongAnswer => {
                let (challenge, ..) = self.challenge();
                self.downlink(challenge);
                self.blame();
                self.uplink(tree! { "identity-response": { "mobile-identity": self.suci() } });
                self.core.stage.now += T3560;
                return self.abandon();
            }
            Tampering::ReplayedAuthentication => {
                self.blame();
                self.downlink(earlier_challenge);
                self.refuse_stale_challenge();
            }
            _ => {}
        }
        self.secure_and_accept(request);
        self.core.stage.wait(SECOND..5 * SECOND);
        match tampering {
            Tampering::CountReuse => self.replay_last_uplink(),
            Tampering::CountRollback => self.desynchronise(),
            Tampering::Unprotected => self.forge_deregistration(),
            _ => {}
        }
    }

    fn catch_identity(&mut self) {
        self.blame();
        self.downlink(tree! { "identity-request": { "identity-type": 5 } });
        match self.is_blocked() {
            true => self.core.stage.now += T3560,
            false => self.uplink(tree! { "identity-response": { "mobile-identity": self.equipment_identity() } }),
        }
        self.abandon();
    }

    fn replay_last_uplink(&mut self) {
        self.blame();
        self.carry_up(self.device.recorded.last_uplink.clone());
        if self.is_blocked() {
            self.core.stage.now += 10 * SECOND;
            return self.go_idle();
        }
        self.accept_session();
    }

    /// The relay answers a later Security Mode Command with the first one's Complete, whose sequence number is 0.
    fn desynchronise(&mut self) {
        let command = self.sealed(3, Direction::Downlink, &self.security_mode_command(false));
        self.carry_down(command);
        self.blame();
        self.carry_up(self.device.recorded.security_mode_complete.clone());
        // The AMF takes it and goes on, but the two sides now count differently and the connection fails.
        self.downlink(tree! { "configuration-update-command": { "local-time-zone": 0x40 } });
        self.core.stage.now += T3560;
        self.abandon();
    }

    fn forge_deregistration(&mut self) {
        self.blame();
        self.carry_down(plain(
            &tree! { "deregistration-request-ue-terminated": { "access-type": 1, "5gmm-cause": 7 } },
        ));
        if !self.is_blocked() {
            self.uplink(tree! { "deregistration-accept-ue-terminated": {} });
            self.abandon();
        }
    }
}
