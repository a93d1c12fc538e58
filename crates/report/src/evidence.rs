//! Copies of the frames that findings cite, for the report and for the evidence capture.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Write};

use cellwitness_detect::Finding;
use cellwitness_wire::capture::{Frame, Writer, frame_number};

use crate::Sources;

const MOST_RECENT_BYTES: usize = 64 << 20;
const MOST_KEPT_BYTES: usize = 256 << 20;
const MOST_COMMENTS: usize = 8;

#[derive(Default)]
pub struct Evidence {
    kept: BTreeMap<u64, Frame>,
    kept_bytes: usize,
    /// For input that cannot be read again: the latest frames, which a finding may yet cite.
    recent: BTreeMap<u64, Frame>,
    arrivals: VecDeque<u64>,
    recent_bytes: usize,
}

fn weight(frame: &Frame) -> usize {
    frame.bytes.len() + 2 * size_of::<Frame>()
}

impl Evidence {
    /// Every frame that these findings cite or show.
    pub fn wanted<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> BTreeSet<u64> {
        findings
            .into_iter()
            .flat_map(|finding| finding.frames().into_iter().chain(finding.dialogue.iter().map(|cite| cite.frame)))
            .collect()
    }

    pub fn keep(&mut self, frame: &Frame) {
        if self.kept_bytes < MOST_KEPT_BYTES && !self.kept.contains_key(&frame.id) {
            self.kept_bytes += weight(frame);
            self.kept.insert(frame.id, frame.clone());
        }
    }

    /// Holds a frame for a while, in case a finding claims it.
    pub fn hold(&mut self, frame: &Frame) {
        self.recent_bytes += weight(frame);
        self.recent.insert(frame.id, frame.clone());
        self.arrivals.push_back(frame.id);
        while let Some(oldest) = self.arrivals.pop_front_if(|_| self.recent_bytes > MOST_RECENT_BYTES) {
            self.recent_bytes -= self.recent.remove(&oldest).map_or(0, |frame| weight(&frame));
        }
    }

    pub fn claim(&mut self, finding: &Finding) {
        for id in Self::wanted([finding]) {
            if let Some(frame) = self.recent.get(&id).cloned() {
                self.keep(&frame);
            }
        }
    }

    pub(crate) fn frame(&self, id: u64) -> Option<&Frame> {
        self.kept.get(&id)
    }

    /// Writes the cited frames with their findings as comments. Returns how many of them are no longer held.
    pub fn write_capture(&self, out: impl Write, findings: &[&Finding], sources: &Sources) -> io::Result<usize> {
        let mut comments = BTreeMap::<u64, Vec<String>>::new();
        for finding in findings {
            for frame in finding.frames() {
                let list = comments
                    .entry(frame)
                    .or_insert_with(|| vec![format!("frame {} of {}", frame_number(frame), sources.of(frame))]);
                let role = if frame == finding.blamed.frame { "blamed by" } else { "evidence for" };
                let comment = format!(
                    "{role} {:016x} ({} {}): {}",
                    finding.id,
                    finding.severity.name(),
                    finding.check,
                    finding.title
                );
                list.extend(
                    (list.len() <= MOST_COMMENTS).then(|| crate::printable(&comment).chars().take(1000).collect()),
                );
            }
        }
        let mut frames: Vec<_> =
            comments.iter().filter_map(|(&id, comments)| Some((self.frame(id)?, comments))).collect();
        frames.sort_by_key(|(frame, _)| (frame.time, frame.id));
        let mut writer = Writer::new(out)?;
        frames
            .iter()
            .try_for_each(|(frame, comments)| writer.write(frame.time, frame.link_type, &frame.bytes, comments))?;
        Ok(comments.len() - frames.len())
    }
}
