//! What the attacker did: one line of the truth file for each attack.

use std::net::Ipv4Addr;

use serde::{Serialize, Serializer};

use crate::Transport;

pub const MOST_FRAMES: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Succeeded,
    Blocked,
}

impl Outcome {
    pub(crate) fn of(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Succeeded } else { Self::Blocked }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(tag = "type", rename = "attack")]
pub struct Attack {
    pub kind: &'static str,
    /// Which way it was carried out, for kinds that have several.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub form: &'static str,
    /// It breaks no rule that a check could apply.
    pub quiet: bool,
    /// The first thousand frames that the attacker sent or altered.
    pub frames: Vec<u64>,
    /// Those that are false location update requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub update_frames: Vec<u64>,
    /// Paths as `decode` shows them.
    pub fields: Vec<&'static str>,
    /// The victim's IMSI, unless the attack has many victims or none.
    pub subscriber: Option<String>,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub flood: Option<FloodTruth>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FloodTruth {
    /// Nanoseconds since 1970, written as RFC 3339.
    #[serde(serialize_with = "time")]
    pub start: u64,
    #[serde(serialize_with = "time")]
    pub end: u64,
    pub protocol: Transport,
    pub rate: u32,
    pub target: Ipv4Addr,
    /// The addresses inside the tunnels.
    pub devices: Vec<Ipv4Addr>,
}

fn time<S: Serializer>(nanoseconds: &u64, sink: S) -> Result<S::Ok, S::Error> {
    sink.collect_str(&jiff::Timestamp::from_nanosecond((*nanoseconds).into()).map_err(serde::ser::Error::custom)?)
}
