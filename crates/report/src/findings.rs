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
    latest: HashMap<u64, Box<Finding>>,
    room: usize,
    /// How many there were of each severity, kept or not.
    counts: [u64; 5],
    pub left_out: u64,
}

impl Findings {
    /// Keeps up to `room` findings; past that, the most numerous kinds make way.
    pub fn new(room: usize) -> Self {
        Self { latest: HashMap::new(), room, counts: [0; 5], left_out: 0 }
    }

    pub fn add(&mut self, finding: Finding) {
        let (severity, is_first) = (finding.severity, finding.revision == 1);
        match self.latest.insert(finding.id, finding.into()) {
            Some(earlier) => {
                self.counts[earlier.severity as usize] = self.counts[earlier.severity as usize].saturating_sub(1)
            }
            None if !is_first && self.left_out > 0 => return,
            None => {}
        }
        self.counts[severity as usize] += 1;
        if self.latest.len() > self.room {
            self.thin_out();
        }
    }

    /// A flood of one kind of finding, however severe, must not push out the only one of another kind.
    fn thin_out(&mut self) {
        let (mut by_kind, mut by_sender) = (HashMap::<_, u32>::new(), HashMap::<_, u32>::new());
        let count = |finding: &Finding| {
            let kind = (finding.check.clone(), finding.severity as u8, finding.outcome as u8);
            let of_sender = by_sender.entry((kind.clone(), finding.peer.network_key())).or_default();
            let of_kind = by_kind.entry((kind, *of_sender)).or_default();
            (*of_sender, *of_kind) = (*of_sender + 1, *of_kind + 1);
            ((*of_sender).max(*of_kind), finding.id)
        };
        let mut crowding: Vec<_> = self.ranked().into_iter().map(count).collect();
        crowding.sort_by_key(|(earlier_alike, _)| *earlier_alike);
        let surplus = crowding.iter().skip(self.room - self.room / 8);
        self.left_out += surplus.filter_map(|(_, id)| self.latest.remove(id)).count() as u64;
    }

    /// Worst first, then what succeeded, then in order of time.
    pub fn ranked(&self) -> Vec<&Finding> {
        let mut ranked: Vec<_> = self.latest.values().map(Box::as_ref).collect();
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

#[cfg(test)]
mod tests {
    use cellwitness_track::{Address, Cite, Name};

    use super::*;

    #[test]
    fn a_flood_of_worse_findings_from_one_sender_or_many_spares_a_lone_one() {
        for senders in [1, 1000] {
            let mut findings = Findings::new(64);
            for id in 0..1000 {
                let cite = Cite { frame: id, time: id, digest: 0, name: Name("request") };
                let severity = if id == 500 { Severity::Medium } else { Severity::High };
                let blank = Finding::on(&cite, None, &Address::PointCode(id as u32 % senders));
                findings.add(Finding { id, revision: 1, severity, ..blank });
            }
            assert_eq!((findings.ranked().last().unwrap().id, findings.alerts()), (500, 1000));
            assert_eq!(findings.ranked().len() as u64 + findings.left_out, 1000);
        }
    }
}
