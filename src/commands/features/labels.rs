//! Labels for flows, from the truth file that `simulate` writes.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use cellwitness_flow::FlowRow;
use cellwitness_sim::Transport;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Deserialize)]
struct Flood {
    protocol: Transport,
    start: Timestamp,
    end: Timestamp,
    target: IpAddr,
    devices: HashSet<IpAddr>,
}

/// Reads each attack of a truth file whose kind ends in `suffix`.
pub fn read_truth<T: DeserializeOwned>(path: &Path, suffix: &str) -> Result<Vec<T>> {
    let wanted = |attack: Value| {
        let kind = attack["kind"].as_str().context("missing field `kind`")?;
        anyhow::Ok(kind.ends_with(suffix).then(|| T::deserialize(&attack)).transpose()?)
    };
    crate::files::parse(path, "truth file", |text| {
        let mut attacks = Vec::new();
        for (number, attack) in (1..).zip(serde_json::Deserializer::from_str(text).into_iter()) {
            attacks.extend(wanted(attack?).with_context(|| format!("attack {number}"))?);
        }
        anyhow::Ok(attacks)
    })
}

pub struct FlowLabels(Vec<Flood>);

impl FlowLabels {
    pub fn read(path: &Path) -> Result<Self> {
        read_truth(path, "flood").map(Self)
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
