//! Attacks over the roaming links. A loud one comes from a far network that has no business with its victim. A quiet
//! one borrows a partner's own addresses, from a country and at a pace that the victim could account for.

use cellwitness_wire::{MINUTE, SECOND, tree};

use super::World;
use super::habits::Subscriber;
use super::map::{self, Answer, number};
use super::networks::{HOME, NEIGHBOURS, Node, Role, STRANGERS, kilometres};
use super::services::location_wanted;
use crate::{Attack, Outcome};

#[derive(Clone, Copy)]
pub enum Aim {
    Intercept,
    Track,
    Harvest,
    Deny,
}

pub const ATTACKS: [(&str, (Aim, bool)); 8] = [
    ("sms-interception", (Aim::Intercept, false)),
    ("location-tracking", (Aim::Track, false)),
    ("vector-harvesting", (Aim::Harvest, false)),
    ("denial-of-service", (Aim::Deny, false)),
    ("quiet-sms-interception", (Aim::Intercept, true)),
    ("quiet-location-tracking", (Aim::Track, true)),
    ("quiet-vector-harvesting", (Aim::Harvest, true)),
    ("quiet-denial-of-service", (Aim::Deny, true)),
];

const SWEEP: usize = 40;
const CALLING_TITLE: &str = "sccp.calling-party.digits";
const ORIGIN_OF_UPDATE: &str = "diameter.update-location-request.origin-realm";

fn is_roamer(subscriber: &Subscriber) -> bool {
    subscriber.home == HOME && subscriber.vlr.network != HOME
}

fn is_next_door(subscriber: &Subscriber) -> bool {
    subscriber.home == HOME && NEIGHBOURS.contains(&subscriber.vlr.network)
}

fn is_visitor(subscriber: &Subscriber) -> bool {
    subscriber.home != HOME && subscriber.vlr.network == HOME
}

impl World<'_> {
    /// `None` if nobody is a fitting victim just now.
    pub(super) fn attack(&mut self, (name, (aim, quiet), number): (&'static str, (Aim, bool), u32)) -> Option<()> {
        let form = number % if matches!(aim, Aim::Deny) && !quiet { 6 } else { 3 };
        let who = self.choose_victim(match (aim, quiet, form) {
            (Aim::Track, _, 1) | (Aim::Deny, false, 0 | 1) => is_visitor,
            (Aim::Track, false, 2) => |subscriber| is_visitor(subscriber) && subscriber.has_lte,
            (Aim::Deny, false, 3..) => |subscriber| is_roamer(subscriber) && subscriber.has_lte,
            (_, true, _) => is_next_door,
            _ => is_roamer,
        })?;
        // A quiet attacker gives a firewall no cause to refuse.
        let succeeds = quiet || self.stage.chance(0.7);
        self.open_attack(name.trim_start_matches("quiet-"), who, quiet, succeeds);
        let attacker = if quiet { self.borrowed_node(who) } else { self.far_node(who) };
        match (aim, quiet) {
            (Aim::Intercept, _) => self.intercept(who, attacker, quiet, succeeds),
            (Aim::Track, _) => {
                let pause = self.stage.between(5..20) * MINUTE;
                for _ in 0..self.stage.between(4..9) {
                    self.locate(who, attacker, form + if quiet { 3 } else { 0 }, succeeds);
                    self.stage.wait(if quiet { pause..4 * pause } else { pause..pause + SECOND });
                }
            }
            (Aim::Harvest, _) => self.harvest(who, attacker, form == 1, quiet, succeeds),
            (Aim::Deny, false) => self.deny(who, attacker, form, succeeds),
            (Aim::Deny, true) => {
                self.describe("spoofed-purge", &["map.purge-ms.imsi"]);
                self.purge_from(self.subscribers[who].vlr.hostile(), who, false, true);
            }
        }
        // The victim stays put for as long as the attack takes, so that what the attacker is told holds.
        self.subscribers[who].leaves_at = self.subscribers[who].leaves_at.max(self.stage.now);
        Some(())
    }

    /// Someone whom the tap has seen lately, who is idle, and who was no victim before.
    fn choose_victim(&mut self, fits: fn(&Subscriber) -> bool) -> Option<usize> {
        let (count, now) = (self.subscribers.len(), self.stage.now);
        let first = self.stage.between(0..count as u64) as usize;
        let who = self.seen.range(first..).chain(self.seen.range(..first)).copied().find(|&who| {
            let subscriber = &self.subscribers[who];
            let is_free = subscriber.busy_until < now && subscriber.destination.is_none() && !subscriber.is_victim;
            is_free && subscriber.is_attached && subscriber.updated_at + 180 * MINUTE > now && fits(subscriber)
        })?;
        self.subscribers[who].is_victim = true;
        Some(who)
    }

    pub(super) fn open_attack(&mut self, kind: &'static str, who: usize, quiet: bool, succeeds: bool) {
        let subscriber = Some(self.subscribers[who].imsi.clone());
        self.stage.attacks.push(Attack {
            kind,
            quiet,
            subscriber,
            outcome: Outcome::of(succeeds),
            ..Attack::default()
        });
    }

    fn describe(&mut self, form: &'static str, fields: &[&'static str]) {
        if let Some(attack) = self.stage.attacks.last_mut() {
            (attack.form, attack.fields) = (form, fields.into());
        }
    }

    fn far_node(&mut self, who: usize) -> Node {
        let distance = |network: &usize| kilometres(self.subscribers[who].vlr.network, *network) as u32;
        // Every network has at least one stranger this far away.
        let far: Vec<_> = STRANGERS.filter(|network| distance(network) > 9000).collect();
        let network = self.stage.pick(&far);
        Node::new(network, Role::Vlr, self.stage.between(0..90) as u8).hostile()
    }

    /// A real VLR of the country next to the one that the victim is in.
    fn borrowed_node(&mut self, who: usize) -> Node {
        self.some_vlr(self.subscribers[who].vlr.network % NEIGHBOURS.len() + 1).hostile()
    }

    /// Learns the IMSI, claims the subscriber, and receives the messages that the home network then sends.
    pub(super) fn intercept(&mut self, who: usize, attacker: Node, quiet: bool, succeeds: bool) {
        self.describe(
            "false-update",
            &["map.update-location.vlr-number.digits", "map.update-location.msc-number.digits"],
        );
        let real = self.subscribers[who].vlr;
        self.look_up(who, Node { unit: if quiet { 0 } else { attacker.unit }, ..attacker.acting_as(Role::Smsc) }, true);
        self.stage.wait(if quiet { 10 * MINUTE..50 * MINUTE } else { 2 * SECOND..MINUTE });
        if quiet && self.stage.chance(0.5) {
            self.fetch_vectors(who, attacker, false, true);
            self.stage.wait(SECOND / 5..SECOND);
        }
        self.update(who, attacker, false, succeeds);
        if succeeds {
            self.cancel(who, real, false);
            self.subscribers[who].vlr = attacker;
            for _ in 0..self.stage.between(1..3) {
                self.stage.wait(10 * SECOND..2 * MINUTE);
                self.deliver(who, self.subscribers[who].smsc(), Answer::Done);
            }
            // The device finds itself unknown at its next contact, and registers again.
            self.stage.wait(if quiet { 20 * MINUTE..90 * MINUTE } else { 2 * MINUTE..20 * MINUTE });
            self.fetch_vectors(who, real, false, true);
            self.update(who, real, false, true);
            self.cancel(who, Node { is_hostile: false, ..attacker }, false);
            self.subscribers[who].vlr = real;
        }
        self.subscribers[who].busy_until = self.stage.now;
    }

    pub(super) fn locate(&mut self, who: usize, attacker: Node, form: u32, succeeds: bool) {
        match form {
            0 => {
                self.describe("any-time-interrogation", &["tcap.begin.components.invoke.opcode"]);
                let answer = if succeeds { self.whereabouts(who) } else { map::ATI_NOT_ALLOWED };
                let (subscriber, asker) = (&self.subscribers[who], attacker.acting_as(Role::ServiceControl));
                let argument = tree! { "subscriber-identity": { "msisdn": number(&subscriber.msisdn) }, "gsm-scf-address": number(asker.title()) };
                let request =
                    map::ANY_TIME_INTERROGATION.request(asker, subscriber.hlr(), argument.and(location_wanted()));
                self.ask(request.by_msisdn(&subscriber.msisdn), answer);
            }
            1 | 4 => {
                self.describe("provide-subscriber-info", &[CALLING_TITLE, "map.provide-subscriber-info.imsi"]);
                let hlr = if form == 4 { self.subscribers[who].hlr().hostile() } else { attacker.acting_as(Role::Hlr) };
                self.ask_location(hlr, who, false, succeeds);
            }
            2 => {
                self.describe("insert-subscriber-data", &["diameter.insert-subscriber-data-request.idr-flags"]);
                self.ask_location(attacker.acting_as(Role::Hlr), who, true, succeeds);
            }
            _ => {
                self.describe("routing-look-ups", &["map.send-routing-info-for-sm.msisdn.digits"]);
                self.look_up(who, Node { unit: 0, ..attacker.acting_as(Role::Smsc) }, true);
            }
        }
    }

    fn harvest(&mut self, who: usize, attacker: Node, over_diameter: bool, quiet: bool, succeeds: bool) {
        let field = if over_diameter {
            "diameter.authentication-information-request.user-name"
        } else {
            "map.send-authentication-info.imsi"
        };
        self.describe(if over_diameter { "authentication-information" } else { "send-authentication-info" }, &[field]);
        let count = self.subscribers.len();
        let others = (who..count).chain(0..who).filter(|&other| self.subscribers[other].home == HOME);
        let targets: Vec<_> = if quiet { vec![who; 3] } else { others.take(SWEEP).collect() };
        for target in targets {
            self.fetch_vectors(target, attacker, over_diameter, succeeds);
            self.stage.wait(if quiet { 10 * MINUTE..40 * MINUTE } else { SECOND / 10..SECOND });
        }
    }

    fn deny(&mut self, who: usize, attacker: Node, form: u32, succeeds: bool) {
        let (false_hlr, vlr) = (attacker.acting_as(Role::Hlr), self.subscribers[who].vlr);
        match form {
            0 => {
                self.describe("cancel-location", &[CALLING_TITLE, "map.cancel-location.identity.imsi"]);
                self.cancel_from(false_hlr, who, vlr, false, succeeds);
            }
            1 => {
                self.describe("delete-subscriber-data", &[CALLING_TITLE, "map.delete-subscriber-data.imsi"]);
                self.withdraw_service(
                    false_hlr,
                    who,
                    0x11,
                    if succeeds { Answer::Done } else { map::UNIDENTIFIED_SUBSCRIBER },
                );
            }
            2 => {
                self.describe("purge-ms", &[CALLING_TITLE, "map.purge-ms.vlr-number.digits"]);
                self.purge_from(attacker, who, false, succeeds);
            }
            3 => {
                self.describe("purge-ue", &["diameter.purge-ue-request.origin-realm"]);
                self.purge_from(attacker, who, true, succeeds);
            }
            4 => {
                self.describe("false-update", &[ORIGIN_OF_UPDATE, "diameter.update-location-request.visited-plmn-id"]);
                self.update(who, attacker, true, succeeds);
                if succeeds {
                    self.cancel(who, vlr, true);
                }
            }
            _ => {
                self.describe("create-session", &["gtpv2.create-session-request.serving-network"]);
                self.create_session(who, attacker, succeeds);
            }
        }
        // Cut off, the device registers again when it is next used.
        self.subscribers[who].is_attached = !succeeds;
        self.subscribers[who].busy_until = self.stage.now;
    }
}
