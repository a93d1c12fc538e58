//! A home network's roaming links, tapped at its edge: MAP, Diameter and GTP-C.

mod attacks;
mod diameter;
mod gtp;
mod habits;
mod map;
mod mobility;
pub mod networks;
mod services;
mod study;

use std::collections::BTreeSet;
use std::io;

pub use attacks::ATTACKS;
use cellwitness_wire::{MINUTE, SECOND};
use habits::Subscriber;
use networks::{HOME, HUB_PREFIX, HUB_REALM, HUB_SUBNET, NETWORKS, Node, PARTNERS};
use rand::Rng;

use crate::stage::{Actor, MILLISECOND, Stage};
use crate::tap::Blame;
use crate::{Kind, Run, Scenario, profile};

struct World<'w> {
    stage: Stage<'w>,
    subscribers: Vec<Subscriber>,
    /// Those who have registered since the capture began. Attackers need look at no others.
    seen: BTreeSet<usize>,
    /// Each network's counter for transaction ids, sequence numbers and the like.
    counters: [u32; NETWORKS.len()],
    is_study: bool,
    /// Set while a request is a location update.
    is_updating: bool,
}

pub fn play(scenario: &Scenario, mut stage: Stage) -> io::Result<Run> {
    let (counters, is_study) = (stage.rng.random(), scenario.kind == Kind::RoamingStudy);
    let mut world =
        World { stage, subscribers: Vec::new(), seen: BTreeSet::new(), counters, is_study, is_updating: false };
    (0..scenario.subscribers).for_each(|index| world.add_subscriber(index));
    let plan = scenario.plan(if is_study { &[] } else { &ATTACKS }, 6 + scenario.subscribers / 400);
    for attacker in 0..plan.len() {
        let time = world.stage.moment(20..80);
        world.stage.schedule(time, Actor::Attacker(attacker));
    }
    if !is_study {
        for partner in PARTNERS {
            let time = world.stage.now + world.stage.between(0..30 * MINUTE);
            world.stage.schedule(time, Actor::Node(partner));
        }
    } else if !scenario.clean {
        world.schedule_study_attacks();
    }

    while let Some(actor) = world.stage.next_turn()? {
        let next = match actor {
            Actor::Subscriber(who) => Some(world.live(who)),
            Actor::Attacker(hour) if is_study => world.attack_commuter(hour),
            // With no fitting victim, the attacker tries again later.
            Actor::Attacker(index) => world.attack(plan[index]).is_none().then_some(world.stage.now + 10 * MINUTE),
            Actor::Node(partner) => Some(world.keep_alive(partner)),
        };
        next.into_iter().for_each(|time| world.stage.schedule(time, actor));
    }
    world.stage.finish(plan.len())
}

pub fn profile(kind: Kind) -> String {
    let mut text = profile::home_only();
    let partners = if kind == Kind::RoamingStudy { study::PARTNER..study::PARTNER + 1 } else { PARTNERS };
    for partner in partners {
        text += &format!("\n[[partner]]\nname = {:?}\n{}", NETWORKS[partner].name, profile::operator(partner));
    }
    if kind == Kind::Roaming {
        let [a, b, c] = HUB_SUBNET;
        text += &format!("\n[[hub]]\nname = \"hub\"\nglobal_titles = [{HUB_PREFIX:?}]\nrealms = [{HUB_REALM:?}]\n");
        text += &format!("addresses = [\"{a}.{b}.{c}.0/24\"]\n");
    }
    text
}

/// The tap sees only what passes between the home network and another.
fn is_tapped(from: Node, to: Node) -> bool {
    (from.network == HOME) != (to.network == HOME)
}

impl World<'_> {
    fn count(&mut self, network: usize) -> u32 {
        let counter = &mut self.counters[network];
        *counter = counter.wrapping_add(1);
        *counter
    }

    /// Moves the clock on to when the tap sees this node's next message, and blames that message if it is hostile.
    fn await_message_from(&mut self, node: Node) {
        self.stage.process();
        if node.network != HOME {
            // Light in fibre covers 100 km and back in a millisecond.
            self.stage.now +=
                self.stage.round_trip() + networks::kilometres(HOME, node.network) as u64 * MILLISECOND / 100;
        }
        let is_update = std::mem::take(&mut self.is_updating);
        self.stage.blame = node.is_hostile.then(|| Blame { attack: self.stage.attacks.len() - 1, is_update });
    }

    fn keep_alive(&mut self, partner: usize) -> u64 {
        self.watchdog(partner);
        self.echo(partner);
        self.stage.now + 30 * MINUTE + self.stage.between(0..4 * SECOND)
    }
}
