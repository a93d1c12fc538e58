//! A detector's settings, and the values that each may take.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Kind, Result};

/// A detector's settings: each a number, or for layer widths a list such as `32-64-16`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(BTreeMap<String, Vec<f64>>);

impl Settings {
    /// The defaults, with `changes` of the form `name=value` applied.
    pub fn new(kind: Kind, changes: &[String]) -> Result<Self> {
        Self::defaults(kind)?.changed(kind, changes)
    }

    fn defaults(kind: Kind) -> Result<Self> {
        kind.defaults().map(parse).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn changed(&self, kind: Kind, changes: &[String]) -> Result<Self> {
        let mut settings = self.clone();
        for change in changes {
            let (name, value) = parse(change)?;
            if !settings.has(&name) {
                return Err(Error::Setting(format!("{kind} has no setting {name:?}; it has {settings}")));
            }
            settings.0.insert(name, value);
        }
        settings.check(kind).map(|()| settings)
    }

    pub(crate) fn check(&self, kind: Kind) -> Result<()> {
        if !self.0.keys().eq(Self::defaults(kind)?.0.keys()) {
            return Err(Error::Inconsistent);
        }
        for (name, values) in &self.0 {
            let (low, high, whole) = match &**name {
                "dropout" | "noise" | "leaf-share" | "decay" | "sparsity" | "tie" => (0.0, 0.99, false),
                "rate" | "delta" | "feature-share" => (1e-12, 1.0, false),
                "novelty" | "gamma" | "margin" | "eta" | "penalty" | "mask-weight" => (0.0, 1e3, false),
                "extra-outputs" | "own" => (0.0, 16.0, true),
                "depth" => (1.0, 8.0, true),
                "blocks" | "stages" | "steps" | "shared" | "heads" | "expansion" => (1.0, 16.0, true),
                "trees" if matches!(kind, Kind::Gate) => (1.0, 32.0, true),
                "embedding" | "filters" | "units" | "width" => (1.0, 256.0, true),
                "epochs" | "batches" | "patience" | "draws" | "memory" | "grace" => (1.0, 1e5, true),
                _ => (1.0, 2048.0, true),
            };
            let longest = if ["layers", "head"].contains(&&**name) { 16 } else { 1 };
            let fits = |value: &f64| (low..=high).contains(value) && (!whole || value.fract() == 0.0);
            if !(1..=longest).contains(&values.len()) || !values.iter().all(fits) {
                let what = if longest > 1 {
                    "widths"
                } else if whole {
                    "a whole number"
                } else {
                    "a number"
                };
                return Err(Error::Setting(format!("the setting {name} takes {what} from {low} to {high}")));
            }
        }
        if self.has("heads") && self.has("width") && !self.count("width").is_multiple_of(self.count("heads")) {
            return Err(Error::Setting("the setting heads must divide width".into()));
        }
        Ok(())
    }

    pub(crate) fn is_changed_by(&self, change: &str) -> bool {
        parse(change).is_ok_and(|(name, _)| self.has(&name))
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn number(&self, name: &str) -> f32 {
        self.0[name][0] as f32
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        self.0[name][0] as usize
    }

    /// The widths in a list, between `first` and those in `last`.
    pub(crate) fn widths(&self, first: usize, name: &str, last: &[usize]) -> Vec<usize> {
        let listed = self.0[name].iter().map(|&width| width as usize);
        [first].into_iter().chain(listed).chain(last.iter().copied()).collect()
    }
}

fn parse(setting: &str) -> Result<(String, Vec<f64>)> {
    let read = |(name, value): (&str, &str)| {
        let list = || value.split(['-', ',']).map(|part| part.trim().parse()).collect();
        Some((
            name.trim().to_lowercase().replace('_', "-"),
            value.trim().parse().map(|only| vec![only]).or_else(|_| list()).ok()?,
        ))
    };
    setting.split_once('=').and_then(read).ok_or_else(|| Error::Setting(format!("{setting:?} is not NAME=NUMBER")))
}

impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let joined = |values: &Vec<f64>| values.iter().map(f64::to_string).collect::<Vec<_>>().join("-");
        let entries: Vec<_> = self.0.iter().map(|(name, values)| format!("{name}={}", joined(values))).collect();
        formatter.write_str(&entries.join(" "))
    }
}
