//! One stretch of flagged flows of one class at one node.

use std::collections::BTreeSet;

use cellwitness_detect::checks::learned::flood::CHECK;
use cellwitness_detect::{Finding, Learned, Severity};
use cellwitness_track::{Address, Cite, Name, Subscriber};
use cellwitness_wire::{Key, SECOND};
use serde::{Deserialize, Serialize};

const MOST_DEVICES: usize = 200;
/// Between two looks, which a capture whose clock stands still never gets to.
const MOST_FLOWS: usize = 20_000;
const MOST_CITES: usize = 16;
/// Until it is reported, an episode counts only the flows of this last stretch.
const WINDOW: u64 = 3 * SECOND;

/// A flow row, without its values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Flow {
    pub frame: u64,
    pub time: u64,
    pub protocol: u8,
    pub device: Subscriber,
    /// The far end of the tunnel, or of a plain flow.
    pub node: Address,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Episode {
    /// Those that are not in a finding yet.
    flows: Vec<Flow>,
    uncited: u64,
    pub last_time: u64,
    /// The values of the latest row, for an explanation.
    pub example: Vec<f32>,
    devices: BTreeSet<String>,
    reported: Option<Finding>,
}

impl Episode {
    pub fn add(&mut self, flow: Flow) {
        self.last_time = self.last_time.max(flow.time);
        if self.flows.len() < MOST_FLOWS {
            self.flows.push(flow);
        } else {
            self.uncited += 1;
        }
    }

    /// A finding, or its growth, once there are at least `crowd` flows. `explain` gives the fingerprint and the scores.
    pub fn report(
        &mut self,
        class: &str,
        crowd: usize,
        explain: impl FnOnce(&[f32]) -> (String, Learned),
    ) -> Option<Finding> {
        if self.reported.is_none() {
            self.flows.retain(|flow| flow.time + WINDOW >= self.last_time);
        }
        let first = self.flows.first().filter(|_| self.reported.is_some() || self.flows.len() >= crowd)?;
        let room = MOST_DEVICES - self.devices.len();
        self.devices.extend(
            self.flows.iter().map(|flow| flow.device.to_string()).collect::<BTreeSet<_>>().into_iter().take(room),
        );
        let finding = self.reported.get_or_insert_with(|| {
            let (fingerprint, learned) = explain(&self.example);
            let protocol = match first.protocol {
                1 | 58 => "ICMP",
                6 => "TCP",
                17 => "UDP",
                _ => "IP",
            };
            let gist: Vec<_> = fingerprint.split("; ").take(2).collect();
            let title = format!("{protocol} flows of class {class} load {}: {}", first.node, gist.join("; "));
            let finding = CHECK
                .raise(&Finding::on(&cite(first), None, &first.node), Severity::High, title)
                .about(Key::of(class).0)
                .about(first.time);
            Finding { learned: Some(Box::new(learned)), ..finding }
        });
        let count = self.flows.len() as u64 + std::mem::take(&mut self.uncited);
        let mut growth = Finding { count, blamed: cite(first), ..finding.clone() };
        self.flows.drain(..).take(MOST_CITES).for_each(|flow| growth.cite(&cite(&flow)));
        growth.learned.iter_mut().for_each(|learned| learned.devices = self.devices.iter().cloned().collect());
        Some(growth)
    }
}

fn cite(flow: &Flow) -> Cite {
    Cite { frame: flow.frame, time: flow.time, digest: 0, name: Name("user packet") }
}
