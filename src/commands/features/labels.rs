//! Labels for flows, from the truth file that `simulate` writes.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use cellwitness_flow::FlowRow;
use cellwitness_sim::Transport;
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
struct Flood {
    protocol: Transport,
    start: Timestamp,
    end: Timestamp,
    target: IpAddr,
    devices: HashSet<IpAddr>,
}

pub struct FlowLabels(Vec<Flood>);

impl FlowLabels {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let (text, mut floods) = (std::fs::read_to_string(path).with_context(unreadable)?, Vec::new());
        for (index, attack) in serde_json::Deserializer::from_str(&text).into_iter::<serde_json::Value>().enumerate() {
            let attack = attack.with_context(unreadable)?;
            if attack.get("target").is_some() {
                floods.push(
                    Flood::deserialize(attack).with_context(|| format!("{}: attack {}", unreadable(), index + 1))?,
                );
            }
        }
        Ok(Self(floods))
    }

    pub fn of(&self, row: &FlowRow) -> &'static str {
        let label = |flood: &Flood| {
            let (protocol, label) = match flood.protocol {
                Transport::Tcp => (6, "tcp-flood"),
                Transport::Udp => (17, "udp-flood"),
                Transport::Icmp => (1, "icmp-flood"),
            };
            let overlaps = || {
                flood.start.as_nanosecond() <= row.last_time.into()
                    && flood.end.as_nanosecond() >= row.first_time.into()
            };
            let is_aimed = protocol == row.protocol && flood.target == row.destination.ip();
            (is_aimed && overlaps() && flood.devices.contains(&row.source.ip())).then_some(label)
        };
        self.0.iter().find_map(label).unwrap_or("BENIGN")
    }
}
