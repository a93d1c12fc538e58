//! Folds repeats into one finding, and revises it when the outcome becomes known.

use cellwitness_track::{Cite, Pseudonyms};
use cellwitness_wire::{HOUR, MINUTE, Table};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Finding, Outcome};

const MOST_OPEN: usize = 100_000;
/// After this long with no repeat, the same thing is a new finding.
const QUIET_SPELL: u64 = 24 * HOUR;
const ANSWER_PATIENCE: u64 = 5 * MINUTE;

#[derive(Serialize, Deserialize)]
struct Open {
    finding: Finding,
    last_seen: u64,
    /// Has grown since its last revision.
    stale: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    open: Table<u64, Open>,
    awaiting: Table<u64, SmallVec<[u64; 2]>>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { open: Table::new(MOST_OPEN), awaiting: Table::new(MOST_OPEN) }
    }
}

impl Ledger {
    /// Every new revision goes to `revisions`.
    pub fn record(&mut self, finding: &Finding, pseudonyms: &Pseudonyms, revisions: &mut Vec<Finding>) {
        let (key, now) = (finding.repeat_key(), finding.blamed.time);
        if let Some(ticket) = finding.ticket {
            let keys = self.awaiting.entry(ticket, now, SmallVec::new);
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        if let Some(open) = self.open.touch(&key, now).filter(|open| now.saturating_sub(open.last_seen) < QUIET_SPELL) {
            return open.absorb(finding, revisions);
        }
        let id = pseudonyms.digest([key, now, finding.blamed.digest].map(u64::to_le_bytes).as_flattened());
        let finding = Finding { id, ticket: None, count: finding.count.max(1), ..finding.clone() };
        let mut open = Open { finding, last_seen: now, stale: true };
        open.publish(revisions);
        if let Some(mut closed) = self.open.insert(key, now, open) {
            closed.publish(revisions);
        }
    }

    pub fn settle(&mut self, ticket: u64, outcome: Outcome, answer: &Cite, revisions: &mut Vec<Finding>) {
        for key in self.awaiting.remove(&ticket).unwrap_or_default() {
            if let Some(open) = self.open.get_mut(&key).filter(|open| outcome > open.finding.outcome) {
                open.finding.outcome = outcome;
                open.finding.cite(answer);
                open.stale = true;
                open.publish(revisions);
            }
        }
    }

    /// Closes findings that can grow no more; with `u64::MAX`, all of them.
    pub fn expire(&mut self, now: u64, revisions: &mut Vec<Finding>) {
        self.awaiting.prune(now, ANSWER_PATIENCE);
        while let Some((_, mut closed)) = self.open.expire(now, QUIET_SPELL + HOUR) {
            closed.publish(revisions);
        }
    }

    /// Publishes counts that have grown since the last revision.
    pub fn flush(&mut self, revisions: &mut Vec<Finding>) {
        self.open.values_mut().for_each(|open| open.publish(revisions));
    }

    pub fn overflowed(&self) -> u64 {
        self.open.overflowed
    }
}

impl Open {
    fn absorb(&mut self, repeat: &Finding, revisions: &mut Vec<Finding>) {
        let finding = &mut self.finding;
        let worse = repeat.severity > finding.severity || repeat.outcome > finding.outcome;
        let doubled = (finding.count + repeat.count).max(1).ilog2() > finding.count.max(1).ilog2();
        finding.count += repeat.count;
        finding.outcome = finding.outcome.max(repeat.outcome);
        repeat.evidence.iter().chain([&repeat.blamed]).for_each(|cite| finding.cite(cite));
        (self.last_seen, self.stale) = (self.last_seen.max(repeat.blamed.time), true);
        if let Some((learned, more)) = finding.learned.as_mut().zip(repeat.learned.as_ref()) {
            learned.devices.clone_from(&more.devices);
        }
        if repeat.path.len() > finding.path.len() {
            finding.path.clone_from(&repeat.path);
        }
        if repeat.severity > finding.severity {
            // What makes it an alert is the message to show, not the harmless one that came first.
            let first = std::mem::replace(&mut finding.blamed, repeat.blamed);
            finding.cite(&first);
            (finding.severity, finding.title, finding.fields) =
                (repeat.severity, repeat.title.clone(), repeat.fields.clone());
        }
        // A flood of repeats must not become a flood of revisions.
        if worse || doubled {
            self.publish(revisions);
        }
    }

    fn publish(&mut self, revisions: &mut Vec<Finding>) {
        if std::mem::take(&mut self.stale) {
            self.finding.revision += 1;
            revisions.push(self.finding.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use cellwitness_track::Address;

    use super::*;

    fn at(time: u64) -> Finding {
        let cite = Cite { frame: time, time, digest: 0, name: cellwitness_track::Name("request") };
        Finding { ticket: Some(time), ..Finding::on(&cite, None, &Address::PointCode(1)) }
    }

    #[test]
    fn repeats_share_an_id_and_the_worst_outcome_stands() {
        let (mut ledger, mut revisions, key) = (Ledger::default(), Vec::new(), Pseudonyms::new(b"test", false));
        for time in 1..=100 {
            ledger.record(&at(time), &key, &mut revisions);
            ledger.settle(time, Outcome::of(time == 7), &at(time).blamed, &mut revisions);
        }
        ledger.flush(&mut revisions);
        let last = revisions.last().unwrap();
        assert_eq!(
            (last.count, last.outcome, last.id, last.frames().len()),
            (100, Outcome::Succeeded, revisions[0].id, 32)
        );
        assert!(revisions.len() < 12);

        ledger.record(&at(30 * HOUR), &key, &mut revisions);
        assert_ne!(revisions.last().unwrap().id, revisions[0].id);
    }
}
