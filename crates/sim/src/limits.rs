//! Which scenarios can be played, in about a gigabyte of memory and without filling a disk.

use crate::scenario::DAY;
use crate::{Kind, Scenario};

/// A few hundred gigabytes.
const MOST_FRAMES: u64 = 1_000_000_000;
const MOST_FLOODS: usize = 1000;
const MOST_FLOOD_RATE: u32 = 1_000_000;
const MOST_FLOOD_DEVICES: u32 = 10_000;
/// So many attacks may be asked for, however few the subscribers.
const FEW_ATTACKS: u32 = 100;

impl Kind {
    /// A procedure's packets wait in memory until their time comes, and a download has many.
    fn most_subscribers(self) -> u32 {
        match self {
            Self::Roaming | Self::RoamingStudy => 1_000_000,
            Self::Registration => 200_000,
            Self::UpfFlood => 10_000,
        }
    }

    /// For each subscriber, as measured on the built-in scenarios.
    fn frames_a_day(self) -> u64 {
        match self {
            Self::Roaming => 80,
            Self::RoamingStudy => 270,
            Self::Registration => 3600,
            Self::UpfFlood => 860_000,
        }
    }
}

impl Scenario {
    pub(crate) fn validate(&self) -> Result<(), String> {
        within("subscribers", self.subscribers, self.kind.most_subscribers())?;
        if !(10..=366 * DAY).contains(&self.duration.as_secs()) {
            return Err("the duration must be from 10 seconds to a year".into());
        }
        self.validate_attacks()?;
        self.validate_floods()?;
        match self.expected_frames() {
            ..=MOST_FRAMES => Ok(()),
            frames => Err(format!(
                "that would be about {} million frames, and the limit is {} million; give fewer subscribers or less time",
                frames / 1_000_000,
                MOST_FRAMES / 1_000_000
            )),
        }
    }

    fn validate_attacks(&self) -> Result<(), String> {
        let (scenario, known, mut total) = (self.kind.name(), self.kind.attacks(), 0_u32);
        for (name, &count) in self.attacks.iter().flatten() {
            if known.is_empty() {
                return Err(format!("{scenario} takes no [attacks] table"));
            }
            if !known.contains(&name.as_str()) {
                return Err(format!("{scenario} has no attack {name:?}; it has {}", known.join(", ")));
            }
            total = total.saturating_add(count);
        }
        if !self.clean && total > self.subscribers.max(FEW_ATTACKS) {
            return Err(format!("{total} attacks need as many subscribers, since nobody is attacked twice"));
        }
        Ok(())
    }

    fn validate_floods(&self) -> Result<(), String> {
        let floods = self.floods.as_deref().unwrap_or_default();
        if !floods.is_empty() && self.kind != Kind::UpfFlood {
            return Err("[[flood]] needs base = \"upf-flood\"".into());
        }
        if floods.len() > MOST_FLOODS {
            return Err(format!("there may be at most {MOST_FLOODS} floods"));
        }
        for flood in floods {
            within("a flood's rate", flood.rate, MOST_FLOOD_RATE)?;
            within("a flood's devices", flood.devices, MOST_FLOOD_DEVICES)?;
            if flood.duration.is_zero() || flood.start.saturating_add(flood.duration) > self.duration {
                return Err("a flood must last a while, and end within the scenario's duration".into());
            }
        }
        Ok(())
    }

    fn expected_frames(&self) -> u64 {
        let background = u64::from(self.subscribers) * self.duration.as_secs() * self.kind.frames_a_day() / DAY;
        let floods = if self.kind == Kind::UpfFlood && !self.clean { self.planned_floods() } else { Vec::new() };
        background + floods.iter().map(|flood| u64::from(flood.rate) * flood.duration.as_secs()).sum::<u64>()
    }
}

fn within(name: &str, value: u32, most: u32) -> Result<(), String> {
    if (1..=most).contains(&value) { Ok(()) } else { Err(format!("{name} must be from 1 to {most}")) }
}
