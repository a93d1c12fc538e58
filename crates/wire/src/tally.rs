//! Counts by reason, so that nothing is dropped silently.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(Vec<(Cow<'static, str>, u64)>);

impl Tally {
    pub fn count(&mut self, reason: &'static str) {
        // Comparing addresses first keeps this off the profile.
        match self.0.iter_mut().find(|(known, _)| std::ptr::eq(&**known, reason)) {
            Some((_, count)) => *count += 1,
            None => self.add(reason, 1),
        }
    }

    pub fn add(&mut self, reason: impl Into<Cow<'static, str>>, amount: u64) {
        let reason = reason.into();
        match self.0.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += amount,
            None if amount > 0 => self.0.push((reason, amount)),
            None => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(reason, count)| self.add(reason.clone(), *count));
    }

    pub fn get(&self, reason: &str) -> u64 {
        self.0.iter().find(|(known, _)| known == reason).map_or(0, |(_, count)| *count)
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// The reasons, most frequent first.
    pub fn ranked(&self) -> Vec<(&str, u64)> {
        let mut ranked: Vec<_> = self.0.iter().map(|(reason, count)| (&**reason, *count)).collect();
        ranked.sort_by_key(|&(reason, count)| (std::cmp::Reverse(count), reason));
        ranked
    }
}
