//! The path between the tap and the far end.

use std::str::FromStr;

use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::stage::MILLISECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    #[default]
    Terrestrial,
    Drone,
    Leo,
    Geo,
}

pub struct Path {
    pub round_trip: u64,
    /// The mean of the exponential delay that queues add.
    pub jitter: u64,
    pub loss: f64,
}

impl Link {
    pub(crate) fn path(self) -> Path {
        let (round_trip, jitter, loss) = match self {
            Self::Terrestrial => (12, 3, 0.0005),
            Self::Drone => (30, 15, 0.02),
            Self::Leo => (50, 12, 0.01),
            Self::Geo => (560, 25, 0.005),
        };
        Path { round_trip: round_trip * MILLISECOND, jitter: jitter * MILLISECOND, loss }
    }
}

impl FromStr for Link {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}
