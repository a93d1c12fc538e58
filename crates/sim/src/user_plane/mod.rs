//! User traffic inside GTP-U, tapped on N3 and N4 beside the UPF, and floods from devices that were taken over.

mod applications;
mod floods;
mod packets;
mod sessions;
mod tcp;

use std::io;
use std::net::Ipv4Addr;

use applications::Usage;
use cellwitness_wire::SECOND;
use floods::Running;
use rand::Rng;

use crate::stage::{Actor, START, Stage};
use crate::{Run, Scenario};

/// The UPF's address inside the tunnels: the devices' gateway and name server.
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 45, 0, 1);
/// Sensors beside the subscribers, which the floods come from. A clean run has them too.
const SENSORS: u32 = 50;

#[derive(Clone, Copy)]
struct Device {
    index: u32,
    usage: Usage,
    address: Ipv4Addr,
    gnb: Ipv4Addr,
    /// Uplink and downlink.
    teids: [u32; 2],
    has_session: bool,
}

struct Network<'w> {
    stage: Stage<'w>,
    devices: Vec<Device>,
    pfcp_sequence: u32,
}

pub fn play(scenario: &Scenario, mut stage: Stage) -> io::Result<Run> {
    let floods = scenario.planned_floods();
    let sensors = floods.iter().map(|flood| flood.devices).fold(SENSORS, u32::max);
    let (first_address, first_teid) =
        (GATEWAY.to_bits() + stage.between(1..5000) as u32, stage.rng.random_range(1..1 << 30));
    let device = |index: u32| Device {
        index,
        usage: if index < scenario.subscribers { Usage::of(index) } else { Usage::Sensor },
        address: Ipv4Addr::from_bits(first_address + index),
        gnb: Ipv4Addr::new(10, 0, 1, 1 + (index % 3) as u8),
        teids: [first_teid + index, (first_teid + index).rotate_left(13)],
        has_session: false,
    };
    let mut network =
        Network { stage, devices: (0..scenario.subscribers + sensors).map(device).collect(), pfcp_sequence: 0 };
    for who in 0..network.devices.len() {
        let time = network.stage.moment(0..10);
        network.stage.schedule(time, Actor::Subscriber(who));
    }
    let floods = if scenario.clean { &[][..] } else { &floods };
    let mut running: Vec<Running> =
        floods.iter().map(|flood| network.prepare(flood, scenario.subscribers as usize)).collect();
    for (index, flood) in floods.iter().enumerate() {
        network.stage.schedule(START + flood.start.as_nanos() as u64, Actor::Attacker(index));
    }
    network.stage.schedule(START, Actor::Node(0));

    while let Some(actor) = network.stage.next_turn()? {
        let next = match actor {
            Actor::Subscriber(who) => Some(network.live(who)),
            Actor::Attacker(index) => network.flood(&mut running[index]),
            Actor::Node(_) => {
                network.heartbeat();
                Some(network.stage.now + 10 * SECOND)
            }
        };
        next.into_iter().for_each(|time| network.stage.schedule(time, actor));
    }
    network.stage.finish(0)
}
