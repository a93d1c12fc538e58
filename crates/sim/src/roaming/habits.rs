//! Who the subscribers are, and when and where they go.

use cellwitness_wire::{HOUR, MINUTE};

use super::gtp::Session;
use super::networks::{HOME, NEIGHBOURS, NETWORKS, Node, PARTNERS, Role, journey};
use super::{World, study};
use crate::profile::{imeisv, trait_of};
use crate::stage::{Actor, START};

const DAY: u64 = 24 * HOUR;
/// Switching areas in each network.
pub const AREAS: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Habit {
    /// Works across the border on weekdays.
    Commuter,
    /// Lives where two networks overlap.
    BorderHopper,
    Traveller,
    /// Never leaves the country that the capture finds it in.
    Settled,
}

pub struct Subscriber {
    pub imsi: String,
    pub msisdn: String,
    pub imeisv: String,
    pub home: usize,
    pub has_lte: bool,
    habit: Habit,
    /// The two networks that a commuter or border hopper moves between.
    haunts: [usize; 2],
    /// The VLR that the home network has on record.
    pub vlr: Node,
    pub is_attached: bool,
    /// When it last registered, or 0 if that was before the capture.
    pub updated_at: u64,
    pub session: Option<Session>,
    /// Set during a journey.
    pub destination: Option<usize>,
    pub leaves_at: u64,
    /// It does nothing of its own accord before this.
    pub busy_until: u64,
    pub is_victim: bool,
}

impl Subscriber {
    pub fn hlr(&self) -> Node {
        Node::new(self.home, Role::Hlr, trait_of(&self.imsi, "hlr", 2) as u8)
    }

    pub fn msc(&self) -> Node {
        self.vlr.acting_as(Role::Msc)
    }

    pub fn smsc(&self) -> Node {
        Node::new(self.home, Role::Smsc, 0)
    }

    pub fn apn(&self) -> &'static str {
        ["internet", "internet", "web.example", "m2m.example"][trait_of(&self.imsi, "apn", 4) as usize]
    }

    pub fn kilobits(&self) -> u32 {
        [10_000, 50_000, 300_000][trait_of(&self.imsi, "tariff", 3) as usize]
    }
}

impl World<'_> {
    pub(super) fn add_subscriber(&mut self, index: u32) {
        let home_imsi = NETWORKS[HOME].imsi(index);
        let of = |name, bound| trait_of(&home_imsi, name, bound) as usize;
        let (neighbour, partner) =
            (NEIGHBOURS.start + of("neighbour", 3), PARTNERS.start + of("partner", PARTNERS.len() as u64));
        let (home, habit, haunts) = match of("habit", 100) {
            _ if self.is_study => {
                (HOME, if index == 0 { Habit::Commuter } else { Habit::Settled }, [HOME, study::PARTNER])
            }
            0..25 => (HOME, Habit::Commuter, [HOME, neighbour]),
            25..29 => (HOME, Habit::BorderHopper, [HOME, neighbour]),
            29..32 => (HOME, Habit::BorderHopper, [neighbour % 3 + 1, neighbour]),
            32..54 => (HOME, Habit::Traveller, [HOME, partner]),
            54..72 => (HOME, Habit::Settled, [HOME, if of("near", 2) == 0 { neighbour } else { partner }]),
            72..84 => (neighbour, Habit::Commuter, [neighbour, HOME]),
            84..86 => (neighbour, Habit::BorderHopper, [neighbour, HOME]),
            86..94 => (partner, Habit::Traveller, [partner, HOME]),
            _ => (partner, Habit::Settled, [partner, HOME]),
        };
        let is_away = habit != Habit::Commuter && self.stage.chance(0.7);
        let vlr = self.some_vlr(haunts[usize::from(is_away)]);
        let imsi = NETWORKS[home].imsi(index);
        // The capture starts in the middle of things: updates and sessions that it never saw are in force.
        let session = (!self.is_study).then(|| self.new_session(vlr));
        self.subscribers.push(Subscriber {
            msisdn: NETWORKS[home].msisdn(index),
            imeisv: imeisv(&imsi, trait_of(&imsi, "model", 20)),
            has_lte: !self.is_study && trait_of(&imsi, "lte", 10) < 7,
            imsi,
            home,
            habit,
            haunts,
            vlr,
            is_attached: true,
            updated_at: 0,
            session,
            destination: None,
            leaves_at: 0,
            busy_until: 0,
            is_victim: false,
        });
        let who = index as usize;
        self.plan_departure(who);
        let first = self.next_turn_of(who);
        self.stage.schedule(first, Actor::Subscriber(who));
    }

    pub(super) fn some_vlr(&mut self, network: usize) -> Node {
        Node::new(network, Role::Vlr, self.stage.between(0..AREAS) as u8)
    }

    /// Plays a subscriber's turn, and returns the time of the next.
    pub(super) fn live(&mut self, who: usize) -> u64 {
        let subscriber = &mut self.subscribers[who];
        if subscriber.busy_until > self.stage.now {
            return subscriber.busy_until + self.stage.exponential(MINUTE);
        }
        if let Some(network) = subscriber.destination.take() {
            let vlr = self.some_vlr(network);
            self.arrive(who, vlr);
            self.plan_departure(who);
        } else if subscriber.leaves_at <= self.stage.now {
            return self.depart(who);
        } else if !subscriber.is_attached {
            let vlr = subscriber.vlr;
            self.arrive(who, vlr);
        } else if self.is_study {
            self.study_procedure(who);
        } else {
            self.use_a_service(who);
        }
        self.subscribers[who].busy_until = self.stage.now;
        self.next_turn_of(who)
    }

    fn next_turn_of(&mut self, who: usize) -> u64 {
        let (subscriber, now) = (&self.subscribers[who], self.stage.now);
        let mean = match (now - START) % DAY / HOUR {
            _ if self.is_study => study::MEAN_PAUSE,
            0..6 => 150 * MINUTE,
            _ => (20 + 10 * trait_of(&subscriber.imsi, "activity", 6)) * MINUTE,
        };
        (now + self.stage.exponential(mean)).min(subscriber.leaves_at.max(now))
    }

    fn plan_departure(&mut self, who: usize) {
        let (subscriber, now) = (&mut self.subscribers[who], self.stage.now);
        subscriber.leaves_at = match subscriber.habit {
            Habit::Settled => u64::MAX,
            Habit::BorderHopper => now + MINUTE / 2 + self.stage.exponential(90 * MINUTE),
            Habit::Traveller => now + 3 * HOUR + self.stage.exponential(DAY),
            Habit::Commuter => {
                let hour = if subscriber.vlr.network == subscriber.haunts[0] { 6 } else { 16 };
                let mut days = (now - START) / DAY..;
                let day = days.find(|day| day % 7 < 5 && START + day * DAY + hour * HOUR > now).unwrap_or(0);
                // One who was kept past the usual hour goes home at once.
                let is_late = hour == 16 && day != (now - START) / DAY;
                (if is_late { now } else { START + day * DAY + hour * HOUR }) + self.stage.between(0..3 * HOUR)
            }
        };
    }

    /// Returns the time of arrival.
    fn depart(&mut self, who: usize) -> u64 {
        let Subscriber { habit, haunts, home, vlr, .. } = self.subscribers[who];
        let mut destination = haunts[usize::from(vlr.network == haunts[0])];
        if habit == Habit::Traveller && home == HOME && (vlr.network == HOME || self.stage.chance(0.4)) {
            destination = self.stage.between(PARTNERS.start as u64..PARTNERS.end as u64) as usize;
        }
        let journey = journey(vlr.network, destination);
        if journey > 0 && self.stage.chance(0.5) {
            // Flight mode closes the session. Otherwise it lingers until the location is cancelled.
            self.delete_session(who);
        }
        self.subscribers[who].destination = Some(destination);
        self.stage.now + journey + self.stage.between(0..journey / 4 + MINUTE)
    }
}
