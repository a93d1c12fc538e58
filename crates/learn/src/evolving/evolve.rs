//! Turns the new groups in a batch of unlabelled rows into classes. No network is retrained.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::{Evolving, Fingerprint, Reweighting, Rule, THRESHOLD};
use crate::detector::Scorer;
use crate::labels::NORMAL;
use crate::neighbours::Neighbours;
use crate::nn::Tensor;
use crate::threshold::false_alarm_threshold;
use crate::trees::{Forest, Shape};
use crate::{Class, Detector, Error, Random, Result, Table};

/// A model keeps at most this many new classes, so that scoring stays quick however long it evolves.
const MAX_RULES: usize = 64;
const TREES: usize = 50;
const EXAMPLES: usize = 400;
/// One remembered row in this many is held out to set a rule's threshold.
const HELD_OUT: usize = 3;
/// The share of the normal rows, and of each known attack's, that a rule may claim.
const CLAIMED_NORMAL: f64 = 0.002;
const CLAIMED_ATTACKS: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default)]
pub struct EvolveOptions {
    /// By default growing weights, and equation 3 for `evolving-paper`.
    pub reweighting: Option<Reweighting>,
    pub seed: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Evolution {
    /// The number of rows that were unusual enough to be looked at.
    pub flagged: usize,
    pub classes: Vec<NewClass>,
    /// Groups that got no class because the model holds as many as it may.
    pub over_limit: usize,
    /// `evolving-paper` adds no class, and only reweights its attention by this.
    pub reweighted_by: Option<Fingerprint>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NewClass {
    pub name: String,
    /// The rows of the batch that it was learned from, in order. In a large batch they are a sample.
    pub rows: Vec<usize>,
    pub fingerprint: Fingerprint,
}

impl Detector {
    /// Learns the attacks in `table` that fit no class. Labels are not read.
    pub fn evolve(&mut self, table: &Table, options: EvolveOptions) -> Result<Evolution> {
        let mut random = Random::seed_from_u64(options.seed);
        match &self.scorer {
            Scorer::Evolving(evolving) => {
                let reweighting = options.reweighting.unwrap_or(Reweighting::Growing);
                let (evolution, rules) =
                    self.find_classes(evolving, &self.encoder.encode(table)?, reweighting, &mut random);
                for NewClass { name, rows, fingerprint } in evolution.classes.iter().cloned() {
                    self.classes.push(Class { name, rows: rows.len(), fingerprint: Some(fingerprint), dropped: false });
                }
                if let Scorer::Evolving(evolving) = &mut self.scorer {
                    evolving.rules.extend(rules);
                }
                Ok(evolution)
            }
            Scorer::Paper(paper) => {
                let (mut paper, reweighting) = (paper.clone(), options.reweighting.unwrap_or(Reweighting::Paper));
                let evolution = paper.evolve(self, &self.encoder.encode(table)?, reweighting, &mut random);
                self.scorer = Scorer::Paper(paper);
                Ok(evolution)
            }
            _ => Err(Error::CannotEvolve(self.kind)),
        }
    }

    fn find_classes(
        &self,
        evolving: &Evolving,
        rows: &Tensor,
        reweighting: Reweighting,
        random: &mut Random,
    ) -> (Evolution, Vec<Rule>) {
        let wide = self.encoder.layout().one_hot(rows);
        let mut discovery = evolving.discover(&wide, random);
        let room = MAX_RULES.saturating_sub(evolving.rules.len());
        let over_limit = discovery.groups.len().saturating_sub(room);
        let (mut evolution, mut rules) =
            (Evolution { flagged: discovery.flagged, over_limit, ..Evolution::default() }, Vec::new());
        let names = (1..).map(|number| format!("new-{number}")).filter(|name| self.class(name).is_none());
        for (members, name) in discovery.groups.iter_mut().take(room).zip(names) {
            members.shuffle(random);
            let (classifier, picked) =
                (evolving.classifier.as_ref().map(|(network, _)| network), members.iter().copied());
            let (fingerprint, attention) =
                self.fingerprint(&evolving.baseline, classifier, &rows.pick_rows(picked.clone()), reweighting, random);
            rules.push(evolving.rule(&wide.pick_rows(picked), attention, random));
            members.sort_unstable();
            evolution.classes.push(NewClass { name, rows: members.clone(), fingerprint });
        }
        (evolution, rules)
    }
}

impl Evolving {
    /// Fits `members` against the memory, trying each column as often as its `attention` says.
    fn rule(&self, members: &Tensor, attention: Vec<f32>, random: &mut Random) -> Rule {
        let (remembered, width) = (self.memory.rows.rows(), members.columns());
        let rows = Tensor::from_rows(self.memory.rows.each_row().chain(members.each_row()), width);
        let negatives: Vec<_> = (0..remembered).filter(|row| row % HELD_OUT != 0).collect();
        let positives: Vec<_> = (remembered..rows.rows()).collect();
        let shape = Shape { trees: TREES, leaf_share: 0.001, attention: Some(attention) };
        let forest = Forest::fit(&rows, [&negatives, &positives], &shape, random);
        let thresholds = self.known.iter().enumerate().map(|(class, known)| {
            let scores = forest.scores(&rows.pick_rows(known.rows.clone().filter(|row| row % HELD_OUT == 0)));
            false_alarm_threshold(scores, if class == NORMAL { CLAIMED_NORMAL } else { CLAIMED_ATTACKS })
        });
        let threshold = thresholds.fold(THRESHOLD / 2.0, f32::max).min(0.999);
        Rule { forest, threshold, examples: Neighbours::new(members.pick_rows(0..members.rows().min(EXAMPLES))) }
    }
}
