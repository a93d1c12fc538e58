//! What to simulate: a built-in scenario, or a TOML file that varies one.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Link, registration, roaming};

pub(crate) const DAY: u64 = 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Roaming,
    RoamingStudy,
    Registration,
    UpfFlood,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Roaming, Self::RoamingStudy, Self::Registration, Self::UpfFlood];

    pub fn name(self) -> &'static str {
        match self {
            Self::Roaming => "roaming",
            Self::RoamingStudy => "roaming-study",
            Self::Registration => "registration",
            Self::UpfFlood => "upf-flood",
        }
    }

    /// The names that [`Scenario::attacks`] may hold.
    pub(crate) fn attacks(self) -> Vec<&'static str> {
        match self {
            Self::Roaming => roaming::ATTACKS.iter().map(|(name, _)| *name).collect(),
            Self::Registration => registration::ATTACKS.iter().map(|(name, _)| *name).collect(),
            Self::RoamingStudy | Self::UpfFlood => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ciphering {
    Nea0,
    Nea1,
    Nea2,
    Nea3,
}

impl std::str::FromStr for Ciphering {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::IntoDeserializer::into_deserializer(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Integrity {
    Nia1 = 1,
    Nia2,
    Nia3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Tcp,
    Udp,
    Icmp,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flood {
    pub protocol: Transport,
    /// Packets a second, from all its devices together.
    pub rate: u32,
    pub devices: u32,
    /// From the start of the capture.
    #[serde(deserialize_with = "duration")]
    pub start: Duration,
    #[serde(deserialize_with = "duration")]
    pub duration: Duration,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub kind: Kind,
    pub subscribers: u32,
    pub duration: Duration,
    pub seed: u64,
    pub link: Link,
    /// Leaves every attack out.
    pub clean: bool,
    pub ciphering: Ciphering,
    pub integrity: Integrity,
    /// How many of each attack. `None` gives every kind, in numbers that grow with the subscribers.
    pub attacks: Option<BTreeMap<String, u32>>,
    /// `None` gives each protocol at each of the three rates, one after another.
    pub floods: Option<Vec<Flood>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    base: Kind,
    subscribers: Option<u32>,
    #[serde(default, deserialize_with = "optional_duration")]
    duration: Option<Duration>,
    seed: Option<u64>,
    link: Option<Link>,
    ciphering: Option<Ciphering>,
    integrity: Option<Integrity>,
    attacks: Option<BTreeMap<String, u32>>,
    flood: Option<Vec<Flood>>,
}

fn duration<'de, D: Deserializer<'de>>(source: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(source)?).map_err(D::Error::custom)
}

fn optional_duration<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Duration>, D::Error> {
    duration(source).map(Some)
}

impl Scenario {
    /// A built-in scenario, sized at about a second's work.
    pub fn new(kind: Kind) -> Self {
        let (subscribers, seconds) = match kind {
            Kind::Roaming => (800, 2 * DAY),
            Kind::RoamingStudy => (20, 28 * DAY),
            Kind::Registration => (400, 2 * 3600),
            Kind::UpfFlood => (40, 240),
        };
        Self {
            kind,
            subscribers,
            duration: Duration::from_secs(seconds),
            seed: 0,
            link: Link::default(),
            clean: false,
            ciphering: Ciphering::Nea0,
            integrity: Integrity::Nia2,
            attacks: None,
            floods: None,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Kind::ALL.into_iter().find(|kind| kind.name() == name).map(Self::new)
    }

    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let file: File = toml::from_str(text).map_err(|error| Error::Scenario(error.to_string().trim_end().into()))?;
        if file.base != Kind::Registration && (file.ciphering.is_some() || file.integrity.is_some()) {
            return Err(Error::Scenario("`ciphering` and `integrity` need base = \"registration\"".into()));
        }
        let base = Self::new(file.base);
        Ok(Self {
            subscribers: file.subscribers.unwrap_or(base.subscribers),
            duration: file.duration.unwrap_or(base.duration),
            seed: file.seed.unwrap_or(base.seed),
            link: file.link.unwrap_or(base.link),
            ciphering: file.ciphering.unwrap_or(base.ciphering),
            integrity: file.integrity.unwrap_or(base.integrity),
            attacks: file.attacks,
            floods: file.flood,
            ..base
        })
    }

    /// Each attack to stage, with its number among those of its kind.
    pub(crate) fn plan<T: Copy>(&self, kinds: &[(&'static str, T)], usual: u32) -> Vec<(&'static str, T, u32)> {
        let count = |name: &str| match &self.attacks {
            _ if self.clean => 0,
            Some(chosen) => chosen.get(name).copied().unwrap_or(0),
            None => usual,
        };
        kinds.iter().flat_map(|&(name, kind)| (0..count(name)).map(move |number| (name, kind, number))).collect()
    }
}
