//! The paper's denial of service against the UPF: TCP, UDP and ICMP floods with large payloads.

use std::ops::Range;
use std::time::Duration;

use cellwitness_wire::SECOND;

use super::applications::web_server;
use super::packets::{LARGEST_PAYLOAD, Talk, Way, opaque};
use super::{GATEWAY, Network, SENSORS};
use crate::stage::START;
use crate::tap::Blame;
use crate::{Attack, Flood, FloodTruth, Scenario, Transport};

/// The target answers about this many packets a second, and drops the rest.
const ANSWERS_A_SECOND: f64 = 150.0;

pub struct Running {
    attack: usize,
    truth: FloodTruth,
    devices: Range<u64>,
    largest: u64,
    sent: u64,
}

impl Scenario {
    pub(crate) fn planned_floods(&self) -> Vec<Flood> {
        self.floods.clone().unwrap_or_else(|| of_the_paper(self.duration))
    }
}

/// After a quiet quarter, nine floods with pauses as long as themselves.
fn of_the_paper(duration: Duration) -> Vec<Flood> {
    let kinds = [100, 500, 1000]
        .into_iter()
        .flat_map(|rate| [Transport::Tcp, Transport::Udp, Transport::Icmp].map(|protocol| (protocol, rate)));
    let slot = duration / 24;
    (0..)
        .zip(kinds)
        .map(|(index, (protocol, rate))| Flood {
            protocol,
            rate,
            devices: SENSORS,
            start: slot * (6 + 2 * index),
            duration: slot,
        })
        .collect()
}

impl Network<'_> {
    pub(super) fn prepare(&mut self, flood: &Flood, first_sensor: usize) -> Running {
        let (start, devices) =
            (START + flood.start.as_nanos() as u64, first_sensor..first_sensor + flood.devices as usize);
        let popular = web_server(self.stage.between(0..6));
        let truth = FloodTruth {
            start,
            end: start + flood.duration.as_nanos() as u64,
            protocol: flood.protocol,
            rate: flood.rate,
            target: self.stage.pick(&[GATEWAY, popular]),
            devices: self.devices[devices.clone()].iter().map(|device| device.address).collect(),
        };
        let kind = ["tcp-flood", "udp-flood", "icmp-flood"][flood.protocol as usize];
        self.stage.attacks.push(Attack {
            kind,
            fields: vec!["gtpu.g-pdu.payload"],
            flood: Some(truth.clone()),
            ..Attack::default()
        });
        let (attack, largest) = (self.stage.attacks.len() - 1, self.stage.between(600..LARGEST_PAYLOAD));
        Running { attack, truth, devices: devices.start as u64..devices.end as u64, largest, sent: 0 }
    }

    /// Sends one packet, and returns the time of the next.
    pub(super) fn flood(&mut self, flood: &mut Running) -> Option<u64> {
        let FloodTruth { protocol, rate, target, end, .. } = flood.truth;
        let next = self.stage.now + 1 + self.stage.exponential(SECOND / u64::from(rate));
        let who = self.stage.between(flood.devices.clone()) as usize;
        let (device, is_answered) =
            (self.connected(who), self.stage.chance((ANSWERS_A_SECOND / f64::from(rate)).min(0.9)));
        let port = if protocol == Transport::Tcp { 443 } else { 8080 };
        let talk = self.talk(device, target, port);
        flood.sent += 1;
        self.stage.blame = Some(Blame { attack: flood.attack, is_update: false });
        match protocol {
            Transport::Tcp => {
                let mut connection = self.knock(talk);
                if is_answered {
                    self.await_server(&talk);
                    self.synchronise(&mut connection, Way::Down);
                }
            }
            Transport::Udp => {
                let len = self.stage.between(flood.largest / 2..flood.largest);
                self.udp(&talk, Way::Up, &opaque(&[], len));
            }
            Transport::Icmp => {
                let talk = Talk { ports: [who as u16, 0], ..talk };
                self.ping(&talk, Way::Up, flood.sent as u16, flood.largest);
                if is_answered {
                    self.await_server(&talk);
                    self.ping(&talk, Way::Down, flood.sent as u16, flood.largest);
                }
            }
        }
        (next < end).then_some(next)
    }
}
