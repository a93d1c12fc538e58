//! Scores flows as they are made, evolves classes for those that are new, and reports crowds of them.

use std::collections::BTreeMap;

use cellwitness_detect::{Finding, Learned, Traffic, Watcher};
use cellwitness_flow::{COLUMNS, FlowRow, FlowTable, WIDTH};
use cellwitness_learn::{Detector, Evolver, Kind, RowScorer, UNKNOWN};
use cellwitness_track::{Address, Pseudonyms, Subscriber};
use cellwitness_wire::{SECOND, Table};
use serde::{Deserialize, Serialize};

use super::Scope;
use super::episode::{Episode, Flow};

const BATCH: usize = 256;
const MOST_EPISODES: usize = 1000;
const MOST_REVEALED: usize = 1_000_000;
/// How many flows within a few seconds make a flood: of a class, and of none.
const CROWD: usize = 30;
const UNKNOWN_CROWD: usize = 2000;
/// After this long with no flagged flow, the next ones are another flood.
const LULL: u64 = 4 * SECOND;
const LOOK_EVERY: u64 = SECOND / 2;

enum Model {
    Evolving(Box<Evolver<Flow>>),
    Fixed(RowScorer),
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    table: FlowTable,
    rows: Vec<(Vec<f32>, Flow)>,
    /// By class and node.
    episodes: BTreeMap<(String, u64), Episode>,
    looked_at: u64,
    overflowed: u64,
}

pub struct FloodWatcher {
    model: Model,
    /// Tells this model from others, so that a checkpoint's classes go only to the model that they grew from.
    lineage: u64,
    scope: Scope,
    names: Names,
    state: State,
}

struct Names {
    pseudonyms: Pseudonyms,
    revealed: Table<u64, Subscriber>,
}

impl Names {
    fn row(&self, row: &FlowRow) -> Option<(Vec<f32>, Flow)> {
        let owner = row.owner.map(|key| self.revealed.get(&key).cloned().unwrap_or(Subscriber::with_key(key)));
        let device = owner.unwrap_or_else(|| self.pseudonyms.device_at(row.source.ip()));
        let node = Address::Ip(row.tunnel.map_or(row.destination.ip(), |tunnel| tunnel.destination));
        // A short flow is best shown by the packet that began it, and a running one by its latest.
        let (frame, time) = if row.last_time < row.first_time + SECOND {
            (row.first_frame, row.first_time)
        } else {
            (row.last_frame, row.last_time)
        };
        (!row.repeat)
            .then(|| (row.values[..WIDTH].to_vec(), Flow { frame, time, protocol: row.protocol, device, node }))
    }
}

impl FloodWatcher {
    pub fn suits(detector: &Detector) -> bool {
        detector.accepts(&COLUMNS)
    }

    pub fn new(detector: Detector, scope: Scope, pseudonyms: Pseudonyms) -> cellwitness_learn::Result<Self> {
        let lineage = pseudonyms.digest(&rmp_serde::to_vec(&detector).unwrap_or_default());
        let model = match detector.kind() {
            Kind::Evolving => Model::Evolving(Evolver::new(detector, &COLUMNS)?.into()),
            _ => Model::Fixed(RowScorer::new(detector, &COLUMNS)?),
        };
        Ok(Self {
            model,
            lineage,
            scope,
            names: Names { pseudonyms, revealed: Table::new(MOST_REVEALED) },
            state: State::default(),
        })
    }

    fn score(&mut self) {
        let rows = std::mem::take(&mut self.state.rows);
        let verdicts = match &mut self.model {
            Model::Evolving(evolver) => evolver.push_all(rows.iter().map(|(values, flow)| (values, flow.clone()))),
            Model::Fixed(scorer) => scorer.score_all(rows.iter().map(|(values, _)| values)),
        };
        for ((values, flow), verdict) in rows.into_iter().zip(verdicts).filter(|(_, verdict)| verdict.flagged) {
            self.state.episode(verdict.class, flow).into_iter().for_each(|episode| episode.example.clone_from(&values));
        }
    }

    fn look(&mut self, now: u64, found: &mut Vec<Finding>) {
        if let Model::Evolving(evolver) = &mut self.model {
            for formed in evolver.evolve() {
                formed.members.into_iter().for_each(|flow| _ = self.state.episode(&formed.name, flow));
            }
        }
        let unknown = self
            .state
            .episodes
            .iter()
            .find(|((class, _), _)| class == UNKNOWN)
            .map(|(_, episode)| episode.example.clone());
        for ((class, _), episode) in &mut self.state.episodes {
            if episode.example.is_empty() {
                // A class that has only just formed has no row of its own yet.
                episode.example = unknown.clone().unwrap_or_default();
            }
            let crowd = if class == UNKNOWN { UNKNOWN_CROWD } else { CROWD };
            found.extend(episode.report(class, crowd, |example| self.model.explain(class, example)));
        }
        self.state.episodes.retain(|_, episode| now.abs_diff(episode.last_time) < LULL);
    }
}

impl State {
    fn episode(&mut self, class: &str, flow: Flow) -> Option<&mut Episode> {
        let key = (class.to_owned(), flow.node.key());
        if self.episodes.len() >= MOST_EPISODES && !self.episodes.contains_key(&key) {
            self.overflowed += 1;
            return None;
        }
        let episode = self.episodes.entry(key).or_default();
        episode.add(flow);
        Some(episode)
    }
}

impl Model {
    fn explain(&self, class: &str, example: &[f32]) -> (String, Learned) {
        let (detector, explanation) = match self {
            Self::Evolving(evolver) => (evolver.detector(), (example.len() == WIDTH).then(|| evolver.explain(example))),
            Self::Fixed(scorer) => (scorer.detector(), (example.len() == WIDTH).then(|| scorer.explain(example))),
        };
        let fingerprint = detector.class(class).and_then(|class| class.fingerprint.as_ref());
        let words = fingerprint
            .map(ToString::to_string)
            .or_else(|| Some(explanation.as_ref()?.in_words(3)))
            .unwrap_or_default();
        let marks = fingerprint.into_iter().flat_map(|fingerprint| &fingerprint.marks).take(crate::MOST_DRIVERS);
        let attention = marks
            .map(|mark| (mark.feature.clone(), mark.attention_before.into(), mark.attention_after.into()))
            .collect();
        let learned = explanation.map(|explanation| crate::learned(explanation, |name| name)).unwrap_or_default();
        (words, Learned { class: class.into(), attention, ..learned })
    }
}

impl Watcher for FloodWatcher {
    fn traffic(&mut self, traffic: &Traffic, _: &mut Vec<Finding>) {
        if self.scope == Scope::Tunnels && traffic.teid.is_none() {
            return;
        }
        if let Some(subscriber) = traffic.subscriber.filter(|_| self.names.pseudonyms.reveal) {
            self.names.revealed.entry(subscriber.key, traffic.envelope.time, || subscriber.clone());
        }
        super::count(&mut self.state.table, traffic, |row| self.state.rows.extend(self.names.row(row)));
        if self.state.rows.len() >= BATCH {
            self.score();
        }
    }

    fn expire(&mut self, now: u64, found: &mut Vec<Finding>) {
        if now.abs_diff(self.state.looked_at) < LOOK_EVERY {
            return;
        }
        self.state.looked_at = now;
        self.state.table.expire(now, &mut |row| self.state.rows.extend(self.names.row(row)));
        if !self.state.rows.is_empty() {
            self.score();
        }
        self.look(now, found);
    }

    fn save(&self) -> Vec<u8> {
        let evolver = if let Model::Evolving(evolver) = &self.model { Some(evolver) } else { None };
        rmp_serde::to_vec_named(&(self.lineage, &self.state, evolver)).unwrap_or_default()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        let (lineage, state, evolver): (u64, State, Option<_>) =
            rmp_serde::from_slice(saved).map_err(|error| error.to_string())?;
        if lineage != self.lineage {
            return Err("its classes evolved from another flow model; give that model, or another --state".into());
        }
        self.state = state;
        evolver.into_iter().for_each(|evolver| self.model = Model::Evolving(evolver));
        Ok(())
    }

    fn overflowed(&self) -> u64 {
        let classless = if let Model::Evolving(evolver) = &self.model { evolver.over_limit() as u64 } else { 0 };
        self.state.overflowed + self.state.table.overflowed + classless
    }
}
