//! Devices registering with one AMF through several gNBs, tapped on N2 beside the AMF.

mod attacks;
mod device;
mod handover;
mod ngap;
mod register;
mod security;
mod sessions;

use std::io;

pub use attacks::ATTACKS;
use attacks::Tampering;
use cellwitness_wire::{MINUTE, SECOND};
use device::{Device, State};
use rand::Rng;

use crate::stage::{Actor, START, Stage};
use crate::{Run, Scenario};

/// What all devices share.
struct Core<'w> {
    stage: Stage<'w>,
    ciphering: u8,
    integrity: u8,
    /// Each gNB's last RAN UE NGAP ID.
    ran_ids: Vec<u32>,
    amf_id: u64,
}

/// One device's turn. The helpers that play it are spread over this folder.
struct Turn<'t, 'w> {
    core: &'t mut Core<'w>,
    device: &'t mut Device,
    tampering: Option<Tampering>,
}

type Procedure<T> = fn(&mut T);

pub fn play(scenario: &Scenario, mut stage: Stage) -> io::Result<Run> {
    let gnbs = (3 + scenario.subscribers / 200).min(200) as u8;
    let ran_ids = (0..gnbs).map(|_| stage.rng.random_range(0..1 << 20)).collect();
    let amf_id = stage.between(1..1 << 20);
    let mut core =
        Core { stage, ciphering: scenario.ciphering as u8, integrity: scenario.integrity as u8, ran_ids, amf_id };
    (0..gnbs).for_each(|gnb| core.set_up(gnb));

    let (mut devices, train) = (Vec::new(), core.stage.moment(5..15));
    for index in 0..scenario.subscribers {
        // A quarter of the devices come in together, on a train: a harmless burst at one gNB.
        let is_on_train = core.stage.chance(0.25);
        let (gnb, time) = match is_on_train {
            true => (0, train + core.stage.between(0..15 * SECOND)),
            false => (core.stage.between(0..gnbs.into()) as u8, core.stage.moment(0..15)),
        };
        devices.push(Device::new(index, gnb, core.stage.between(1..1 << 20) << 5));
        core.stage.schedule(time.max(START + 5 * SECOND), Actor::Subscriber(index as usize));
    }
    let plan = scenario.plan(&ATTACKS, 2 + scenario.subscribers / 400);
    for attacker in 0..plan.len() {
        let time = core.stage.moment(30..85);
        core.stage.schedule(time, Actor::Attacker(attacker));
    }

    let mut were_victims = vec![false; devices.len()];
    while let Some(actor) = core.stage.next_turn()? {
        let next = match actor {
            Actor::Subscriber(who) => Some(Turn { core: &mut core, device: &mut devices[who], tampering: None }.live()),
            Actor::Attacker(index) => {
                // With no fitting victim, the attacker tries again later.
                core.attack(plan[index], &mut devices, &mut were_victims)
                    .is_none()
                    .then_some(core.stage.now + 20 * SECOND)
            }
            Actor::Node(_) => None,
        };
        next.into_iter().for_each(|time| core.stage.schedule(time, actor));
    }
    core.stage.finish(plan.len())
}

impl Turn<'_, '_> {
    /// Plays one procedure, and returns the time of the next.
    fn live(&mut self) -> u64 {
        if self.device.busy_until <= self.core.stage.now {
            self.act();
            self.device.busy_until = self.core.stage.now;
        }
        let mean = match self.device.state {
            State::Off => 3 * MINUTE,
            State::Idle => 2 * self.device.model.pause * SECOND,
            State::Connected => 15 * SECOND,
        };
        self.device.busy_until + SECOND + self.core.stage.exponential(mean)
    }

    fn act(&mut self) {
        let moving = u64::from(self.device.model.is_mobile);
        let choices: &[(u64, Procedure<Self>)] = match self.device.state {
            State::Off => &[(1, Self::switch_on)],
            State::Idle => &[
                (50, Self::request_service),
                (22, Self::answer_paging),
                (12 * moving, Self::update_after_moving),
                (6, Self::update_periodically),
                (8, Self::deregister),
            ],
            State::Connected => &[
                (64, Self::go_idle),
                (14 * moving, Self::hand_over_by_xn),
                (8 * moving, Self::hand_over_by_n2),
                (5, Self::restart_session),
                (2, Self::refresh_keys),
                (2, Self::check_equipment),
                (4, Self::deregister),
            ],
        };
        self.core.stage.weighted(choices)(self);
    }
}
