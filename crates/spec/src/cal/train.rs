//! Training with the class-balanced loss, and the comparison on clauses kept out of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use cellwitness_learn::Random;
use cellwitness_learn::nn::{Adam, Pass, Tensor};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::examples::{Example, Label, Labelled, gather};
use super::network::Architecture;
use super::{Cal, Encoder, Head, Probabilities, Progress, Score, Size, pool};
use crate::extract::Reading;
use crate::names::identity;
use crate::{Document, Error, Relation, Result, Selection};

/// One clause in this many is held out.
const HELD_OUT: usize = 5;
const PASSAGES_A_STEP: usize = 2;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    pub size: Size,
    pub epochs: usize,
    pub rate: f32,
    /// The least weight of a class in the loss. The paper has 0, under which a rare relation's false alarms cost nothing.
    pub weight_floor: f32,
    pub seed: u64,
}

impl Options {
    pub fn check(&self) -> Result<()> {
        if self.epochs == 0 || !(self.rate > 0.0 && self.rate <= 1.0) || !(0.0..=1.0).contains(&self.weight_floor) {
            return Err(Error::Request(
                "epochs must be positive, and the rate and the weight floor between 0 and 1".into(),
            ));
        }
        self.size.check()
    }
}

pub struct Training<'a> {
    pub documents: &'a [Document],
    pub selection: &'a Selection,
    pub options: Options,
    /// They overrule the rules, and are kept in the model.
    pub labels: Vec<Label>,
    /// Labels to score against in place of the rules'. Their clauses are the ones held out.
    pub judge: Option<&'a [Label]>,
    pub with_baselines: bool,
    /// Whether the model that is kept is trained again, with the held-out clauses.
    pub refit: bool,
}

/// The probability that one method gives each relation of each pair, by source and destination.
type Answers = HashMap<[String; 2], Probabilities>;

impl Training<'_> {
    pub fn run(self, encoder: Encoder, progress: Progress) -> Result<(Cal, Vec<Score>)> {
        self.options.check()?;
        let readings: Vec<Reading> = self.documents.iter().map(Reading::new).collect();
        let examples = gather(&encoder, &readings, self.selection, &self.labels, progress)?;
        let held_out = self.held_out(&examples);
        let (tested, trained): (Vec<&Example>, Vec<&Example>) =
            examples.iter().partition(|example| held_out.contains(&clause_of(example)));
        if trained.is_empty() {
            return Err(Error::Request("every selected clause is held out; select more with --clauses".into()));
        }
        let all: Vec<&Example> = examples.iter().collect();
        let mut jobs = vec![("cal", Architecture::Cal, &trained)];
        if self.with_baselines && !tested.is_empty() {
            jobs.extend([("gpt2-lstm", Architecture::Gpt2Lstm, &trained), ("lstm", Architecture::Lstm, &trained)]);
        }
        let (compared, done) = (jobs.len(), AtomicUsize::new(0));
        jobs.extend((self.refit && !tested.is_empty()).then_some(("cal", Architecture::Cal, &all)));
        let epoch_done =
            || progress("training", done.fetch_add(1, Ordering::Relaxed) + 1, jobs.len() * self.options.epochs);
        let train = |(_, architecture, examples): &(_, Architecture, &Vec<&Example>)| {
            let mut head = Head::new(*architecture, &self.options, &encoder);
            fit(&mut head, examples, &self.options, &epoch_done);
            head
        };
        let mut heads: Vec<Head> = jobs.par_iter().map(train).collect();

        let mut methods: Vec<_> =
            jobs.iter().zip(&heads).take(compared).map(|(job, head)| (job.0, answers(head, &tested))).collect();
        methods.insert(1, self.rules(&readings));
        let scores = score(&methods, &self.judge.map_or_else(|| weak_labels(&tested), Vec::from));
        let head = heads.swap_remove(if heads.len() > compared { compared } else { 0 });
        Ok((Cal { encoder, options: self.options, head, labels: self.labels }, scores))
    }

    /// Against their own labels the rules would be perfect, so there they are given only the sentences, as CAL is.
    fn rules(&self, readings: &[Reading]) -> (&'static str, Answers) {
        let edges = |reading: &Reading| match self.judge {
            Some(_) => reading.graph(&Selection::default()).edges,
            None => reading.sentence_edges(),
        };
        let mut answers = Answers::new();
        for edge in readings.iter().flat_map(edges) {
            answers.entry([identity(&edge.source), identity(&edge.destination)]).or_default()[edge.relation as usize] =
                edge.confidence as f32;
        }
        (if self.judge.is_some() { "rules" } else { "sentence-rules" }, answers)
    }

    /// Clauses are dealt out in the order of their rarest relation, so that both sides get some of each.
    fn held_out<'a>(&'a self, examples: &'a [Example]) -> BTreeSet<[&'a str; 2]> {
        if let Some(labels) = self.judge {
            return labels.iter().map(|label| [&*label.document, &*label.clause]).collect();
        }
        let mut relations: BTreeMap<[&str; 2], BTreeSet<usize>> = BTreeMap::new();
        for example in examples {
            let held = example.related.iter().flat_map(|pair| (0..6).filter(|&relation| pair.holds[relation]));
            relations.entry(clause_of(example)).or_default().extend(held);
        }
        let clauses_with: [usize; 6] =
            std::array::from_fn(|relation| relations.values().filter(|held| held.contains(&relation)).count());
        let mut clauses: Vec<_> = relations.into_iter().collect();
        clauses.shuffle(&mut Random::seed_from_u64(self.options.seed));
        clauses
            .sort_by_key(|(_, held)| held.iter().map(|&relation| clauses_with[relation]).min().unwrap_or(usize::MAX));
        clauses.into_iter().skip(1).step_by(HELD_OUT).map(|(clause, _)| clause).collect()
    }
}

impl Cal {
    /// Trains on with new labels, and returns how many of all its labels stand in a selected passage.
    pub fn learn(
        &mut self,
        documents: &[Document],
        selection: &Selection,
        labels: Vec<Label>,
        progress: Progress,
    ) -> Result<usize> {
        self.labels.retain(|old| {
            !labels.iter().any(|new| {
                (&new.source, &new.destination, new.relation) == (&old.source, &old.destination, old.relation)
            })
        });
        self.labels.extend(labels);
        let readings: Vec<Reading> = documents.iter().map(Reading::new).collect();
        let examples = gather(&self.encoder, &readings, selection, &self.labels, progress)?;
        let options =
            Options { epochs: self.options.epochs.div_ceil(2), rate: self.options.rate / 2.0, ..self.options };
        let done = AtomicUsize::new(0);
        let epoch_done = || progress("training", done.fetch_add(1, Ordering::Relaxed) + 1, options.epochs);
        fit(&mut self.head, &examples.iter().collect::<Vec<_>>(), &options, &epoch_done);
        let settled =
            examples.iter().flat_map(|example| example.settled.iter().map(|pair| example.passage.ends(pair.pair)));
        let settled: BTreeSet<_> = settled.map(|(source, destination)| [source, destination].map(identity)).collect();
        Ok(self
            .labels
            .iter()
            .filter(|label| settled.contains(&[identity(&label.source), identity(&label.destination)]))
            .count())
    }
}

fn clause_of(example: &Example) -> [&str; 2] {
    [&example.passage.document, &example.passage.clause]
}

fn fit(head: &mut Head, examples: &[&Example], options: &Options, epoch_done: &dyn Fn()) {
    let (mut random, mut adam) = (Random::seed_from_u64(options.seed), Adam::new(options.rate));
    adam.decay = 0.05;
    for epoch in 0..options.epochs {
        let mut drawn: Vec<_> = examples.iter().map(|example| (*example, example.draw(&mut random))).collect();
        drawn.shuffle(&mut random);
        let balance = class_weights(drawn.iter().flat_map(|(_, pairs)| pairs), options.weight_floor);
        let mean_pairs = drawn.iter().map(|(_, pairs)| pairs.len()).sum::<usize>() as f32 / drawn.len() as f32;
        adam.rate = options.rate * (2.0 * (1.0 - epoch as f32 / options.epochs as f32)).min(1.0);
        for batch in drawn.chunks(PASSAGES_A_STEP) {
            let loss = |pass: &Pass, (example, labelled): &(&Example, Vec<Labelled>)| {
                let pairs: Vec<_> = labelled.iter().map(|labelled| labelled.pair).collect();
                let classes = labelled.iter().flat_map(|labelled| labelled.holds.into_iter().zip(balance));
                let (targets, weights): (Vec<f32>, Vec<f32>) =
                    classes.map(|(holds, weights)| (f32::from(holds), weights[usize::from(holds)])).unzip();
                let logits = head.network.logits(pass, &example.passage, &example.encoding, &pairs);
                // Each pair counts the same, whatever the size of its passage.
                logits.binary_cross_entropy(&targets, Some(&weights)).affine(pairs.len() as f32 / mean_pairs, 0.0)
            };
            adam.step(&mut head.weights, |pass| {
                batch.iter().fold(Tensor::zeros(1, 1), |total, one| total.add(&loss(pass, one)))
            });
        }
        epoch_done();
    }
}

/// The paper's equation 3: for each relation, each of its two classes weighs 1 less its share of the pairs.
fn class_weights<'a>(pairs: impl Iterator<Item = &'a Labelled> + Clone, floor: f32) -> [[f32; 2]; 6] {
    std::array::from_fn(|relation| {
        let holding = pairs.clone().filter(|pair| pair.holds[relation]).count() as f32 / pairs.clone().count() as f32;
        [holding.max(floor), (1.0 - holding).max(floor)]
    })
}

fn answers(head: &Head, examples: &[&Example]) -> Answers {
    let rated: Vec<_> =
        examples.par_iter().map(|example| (&example.passage, head.rate(&example.passage, &example.encoding))).collect();
    let mut answers = Answers::new();
    for ([_, source, destination], opinion) in pool(rated) {
        let best = answers.entry([source, destination].map(identity)).or_default();
        *best = std::array::from_fn(|relation| best[relation].max(opinion.mean[relation]));
    }
    answers
}

/// Every relation of every pair in these passages, as training would label it.
fn weak_labels(examples: &[&Example]) -> Vec<Label> {
    let mut pairs: BTreeMap<(&str, &str), [bool; 6]> = BTreeMap::new();
    for example in examples {
        example.passage.pairs().for_each(|pair| _ = pairs.entry(example.passage.ends(pair)).or_default());
        let labelled = example.related.iter().chain(&example.settled);
        pairs.extend(labelled.map(|labelled| (example.passage.ends(labelled.pair), labelled.holds)));
    }
    let labels = pairs.into_iter().flat_map(|((source, destination), holds)| {
        Relation::ALL.map(|relation| Label {
            source: source.into(),
            destination: destination.into(),
            relation,
            holds: holds[relation as usize],
            document: String::new(),
            clause: String::new(),
        })
    });
    labels.collect()
}

fn score(methods: &[(&'static str, Answers)], labels: &[Label]) -> Vec<Score> {
    let mut scores = Vec::new();
    for relation in Relation::ALL.map(Some).into_iter().chain([None]) {
        let asked: Vec<_> = labels.iter().filter(|label| relation.is_none_or(|only| only == label.relation)).collect();
        for (method, answers) in methods {
            let given = |label: &Label| {
                answers
                    .get(&[identity(&label.source), identity(&label.destination)])
                    .map_or(0.0, |all| all[label.relation as usize])
            };
            scores.push(Score::new(method, relation, asked.iter().map(|label| (given(label), label.holds)).collect()));
        }
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rarer_class_weighs_more() {
        let pairs = [true, false, false, false].map(|holds| Labelled { pair: (0, 1), holds: [holds; 6] });
        assert_eq!(class_weights(pairs.iter(), 0.0)[0], [0.25, 0.75]);
        assert_eq!(class_weights(pairs.iter(), 0.5)[0], [0.5, 0.75]);
    }
}
