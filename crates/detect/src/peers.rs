//! What spans subscribers: each sender's recent registrations and look-ups.

use std::collections::VecDeque;

use cellwitness_track::{Attempt, Cite};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

/// More than this in one window tells no more.
const MOST_RECENT: usize = 4096;
const MOST_CITED: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Registrations {
    failed: VecDeque<u64>,
    completed: VecDeque<u64>,
    latest_failures: VecDeque<Cite>,
    /// When failures began after a calm window. It tells one storm from the next.
    pub since: u64,
}

impl Registrations {
    /// For a failure, returns how many registrations were completed in the same window.
    pub fn note(&mut self, attempt: &Attempt, window: u64, cited: usize) -> Option<usize> {
        let time = attempt.cite.time;
        let (times, room) =
            if attempt.followed { (&mut self.completed, MOST_RECENT) } else { (&mut self.failed, 2 * MOST_RECENT) };
        times.push_back(time);
        times.drain(..times.len().saturating_sub(room));
        for times in [&mut self.failed, &mut self.completed] {
            while times.pop_front_if(|first| first.abs_diff(time) > window).is_some() {}
        }
        if attempt.followed {
            return None;
        }
        if self.failed.len() == 1 {
            self.since = time;
        }
        self.latest_failures.push_back(attempt.cite);
        self.latest_failures.drain(..self.latest_failures.len().saturating_sub(cited));
        Some(self.completed.len())
    }

    pub fn failed_count(&self) -> usize {
        self.failed.len()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Cite> {
        self.latest_failures.iter()
    }
}

/// One sender's look-ups of one kind.
#[derive(Default, Serialize, Deserialize)]
pub struct Lookups {
    followed: u64,
    /// Those not followed, before the present run.
    unfollowed: u64,
    /// Since the last one that was followed: each subject, and when it was looked up.
    run: VecDeque<(u64, u64)>,
    subjects: HashSet<u64>,
    cites: VecDeque<Cite>,
    /// When the run began. It tells one sweep from the next.
    pub since: u64,
}

impl Lookups {
    /// For a look-up that was not followed, returns how many subjects are in the run.
    pub fn note(&mut self, attempt: &Attempt, window: u64) -> Option<usize> {
        let is_over = |run: &VecDeque<(u64, u64)>| {
            run.front().is_some_and(|first| attempt.followed || first.1.abs_diff(attempt.cite.time) > window)
        };
        while is_over(&self.run) || self.run.len() >= MOST_RECENT {
            self.run.pop_front().map(|(subject, _)| self.subjects.remove(&subject));
            self.unfollowed += 1;
        }
        self.followed += u64::from(attempt.followed);
        if !attempt.followed && self.subjects.insert(attempt.subject) {
            self.since = if self.run.is_empty() { attempt.cite.time } else { self.since };
            self.run.push_back((attempt.subject, attempt.cite.time));
            self.cites.push_back(attempt.cite);
        }
        self.cites.drain(..self.cites.len().saturating_sub(self.run.len().min(MOST_CITED)));
        (!attempt.followed).then_some(self.run.len())
    }

    /// The share of this sender's look-ups that it follows up, taken on the low side, if it ever does.
    pub fn follow_rate(&self) -> Option<f64> {
        (self.followed > 0).then(|| (self.followed as f64 / (self.followed + self.unfollowed + 4) as f64).max(0.01))
    }

    pub fn run(&self) -> impl Iterator<Item = &Cite> {
        self.cites.iter()
    }
}
