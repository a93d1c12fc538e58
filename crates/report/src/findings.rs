//! The last revision of each finding, and the names of the captures that they cite.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use cellwitness_detect::checks::{self, Check};
use cellwitness_detect::{Finding, Severity};
use cellwitness_wire::capture::{frame_number, frame_source};
use serde::{Deserialize, Serialize};

const MOST_SOURCES: usize = 100_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources(BTreeMap<usize, String>);

impl Sources {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self(names.into_iter().enumerate().collect())
    }

    pub fn set(&mut self, index: usize, name: String) {
        self.0.insert(index, name);
        if self.0.len() > MOST_SOURCES {
            self.0.pop_first();
        }
    }

    /// The capture that holds this frame.
    pub fn of(&self, frame: u64) -> &str {
        self.0.get(&frame_source(frame)).map_or("an earlier capture", String::as_str)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// `8`, or `8 of b.pcap` where that is not the capture of `beside`.
    pub(crate) fn frame(&self, frame: u64, beside: u64) -> String {
        let elsewhere =
            if frame_source(frame) == frame_source(beside) { String::new() } else { format!(" of {}", self.of(frame)) };
        format!("{}{elsewhere}", frame_number(frame))
    }
}

pub struct Findings {
    latest: HashMap<u64, Finding>,
    room: usize,
    /// How many there were of each severity, kept or not.
    counts: [u64; 5],
    pub left_out: u64,
}

impl Findings {
    /// Keeps up to `room` findings; past that, the least severe make way.
    pub fn new(room: usize) -> Self {
        Self { latest: HashMap::new(), room, counts: [0; 5], left_out: 0 }
    }

    pub fn add(&mut self, finding: Finding) {
        let (severity, is_first) = (finding.severity, finding.revision == 1);
        match self.latest.insert(finding.id, finding) {
            Some(earlier) => {
                self.counts[earlier.severity as usize] = self.counts[earlier.severity as usize].saturating_sub(1)
            }
            None if !is_first && self.left_out > 0 => return,
            None => {}
        }
        self.counts[severity as usize] += 1;
        if self.latest.len() > self.room {
            let surplus: Vec<u64> =
                self.ranked().iter().skip(self.room - self.room / 8).map(|finding| finding.id).collect();
            self.left_out += surplus.iter().filter_map(|id| self.latest.remove(id)).count() as u64;
        }
    }

    /// Worst first, then what succeeded, then in order of time.
    pub fn ranked(&self) -> Vec<&Finding> {
        let mut ranked: Vec<_> = self.latest.values().collect();
        let failed = |finding: &Finding| finding.outcome != cellwitness_detect::Outcome::Succeeded;
        ranked.sort_by_key(|finding| {
            (
                Reverse(finding.severity),
                failed(finding),
                finding.blamed.time,
                finding.blamed.frame,
                &finding.check,
                finding.id,
            )
        });
        ranked
    }

    /// Worst first.
    pub fn by_severity(&self) -> impl Iterator<Item = (Severity, u64)> {
        use Severity::*;
        [Critical, High, Medium, Low, Info].into_iter().map(|severity| (severity, self.counts[severity as usize]))
    }

    pub fn alerts(&self) -> u64 {
        self.by_severity().filter(|(severity, _)| severity.is_alert()).map(|(_, count)| count).sum()
    }
}

/// A checkpoint or a newer worker can name a check that this version lacks.
pub(crate) fn check_of(finding: &Finding) -> Option<&'static Check> {
    checks::find(&finding.check)
}

pub(crate) fn reference(finding: &Finding) -> &str {
    finding.reference.as_deref().or(check_of(finding).map(|check| check.reference)).unwrap_or_default()
}

/// The numbers of the cited frames that are in the same capture as the blamed one.
pub(crate) fn own_frames(finding: &Finding) -> Vec<u64> {
    finding
        .frames()
        .into_iter()
        .filter(|&frame| frame_source(frame) == frame_source(finding.blamed.frame))
        .map(frame_number)
        .collect()
}

pub(crate) fn wireshark_filter(finding: &Finding) -> String {
    format!("frame.number in {{{}}}", crate::words::listed(own_frames(finding)))
}
