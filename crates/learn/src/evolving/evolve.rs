//! Turns the new groups in a batch of unlabelled rows into classes. No network is retrained.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::discover::{Group, Suspect};
use super::{Evolving, Fingerprint, MAX_RULES, Reweighting};
use crate::detector::{Judgement, Scorer};
use crate::nn::Tensor;
use crate::{Class, Detector, Error, Random, Result, Table};

/// The most flagged rows that are compared with each other, and how many such samples are drawn.
const SAMPLE: usize = 2000;
const ROUNDS: usize = 8;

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
    /// The model had this class already, and it now holds these rows too.
    pub widened: bool,
    /// The rows of the batch that it was learned from, in order. In a large batch they are a sample.
    pub rows: Vec<usize>,
    pub fingerprint: Fingerprint,
}

impl Detector {
    /// Learns the attacks in `table` that fit no class. Labels are not read.
    pub fn evolve(&mut self, table: &Table, options: EvolveOptions) -> Result<Evolution> {
        let mut random = Random::seed_from_u64(options.seed);
        match &self.scorer {
            Scorer::Evolving(_) => {
                let reweighting = options.reweighting.unwrap_or(Reweighting::Growing);
                Ok(self.evolve_on(&self.encoder.encode(table)?, reweighting, &mut random))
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

    /// A large attack crowds a small one out of a sample, so what is left over is sampled again.
    fn evolve_on(&mut self, rows: &Tensor, reweighting: Reweighting, random: &mut Random) -> Evolution {
        let (layout, mut evolution) = (self.encoder.layout(), Evolution::default());
        let (mut seen, mut flagged, mut familiar) = (vec![0; self.evolving().known.len()], Vec::new(), Vec::new());
        for (row, examined) in self.evolving().examine(&layout, rows).into_iter().enumerate() {
            seen[self.evolving().class_of(examined.1)] += 1;
            match self.evolving().suspect(examined) {
                Some(suspect) => flagged.push((row, suspect, examined.1)),
                None if self.evolving().claimant(examined.0).is_none() => familiar.push(row),
                None => (),
            }
        }
        evolution.flagged = flagged.len();
        flagged.shuffle(random);
        familiar.shuffle(random);
        for _ in 0..ROUNDS {
            let sample = &flagged[..flagged.len().min(SAMPLE)];
            let (suspects, share): (Vec<_>, _) =
                (sample.iter().map(|found| found.1).collect(), sample.len() as f32 / flagged.len().max(1) as f32);
            let others = ((familiar.len() as f32 * share) as usize).min(2 * SAMPLE);
            let others = familiar.split_off(familiar.len().saturating_sub(others));
            let numbers: Vec<_> = sample.iter().map(|found| found.0).chain(others).collect();
            let picked = rows.pick_rows(numbers.iter().copied());
            let drawn: Vec<_> = seen.iter().map(|&count| share * count as f32).collect();
            let (classes, over_limit) = self.form_classes(&picked, &suspects, &drawn, reweighting, random);
            let is_last = classes.is_empty() || sample.len() == flagged.len();
            evolution.over_limit = over_limit;
            for mut class in classes {
                class.rows = class.rows.iter().map(|&at| numbers[at]).collect();
                match evolution.classes.iter_mut().find(|earlier| earlier.name == class.name) {
                    Some(earlier) => earlier.rows.append(&mut class.rows),
                    None => evolution.classes.push(class),
                }
            }
            if is_last {
                break;
            }
            let wide = layout.one_hot(&rows.pick_rows(flagged.iter().map(|found| found.0)));
            let mut claims = vec![Judgement { score: 0.0, class: None }; flagged.len()];
            self.evolving().apply_rules(&wide, &flagged.iter().map(|found| found.2).collect::<Vec<_>>(), &mut claims);
            let mut claims = claims.iter();
            for (_, _, nearest) in flagged.extract_if(.., |_| claims.next().is_some_and(|claim| claim.class.is_some()))
            {
                seen[self.evolving().class_of(nearest)] -= 1;
            }
        }
        evolution.classes.iter_mut().for_each(|class| class.rows.sort_unstable());
        evolution
    }

    pub(super) fn evolving(&self) -> &Evolving {
        let Scorer::Evolving(evolving) = &self.scorer else { unreachable!("the caller has checked the kind") };
        evolving
    }

    /// Makes or widens a class for each group that [`Evolving::discover`] finds, and counts those with no room.
    pub(super) fn form_classes(
        &mut self,
        rows: &Tensor,
        suspects: &[Suspect],
        seen: &[f32],
        reweighting: Reweighting,
        random: &mut Random,
    ) -> (Vec<NewClass>, usize) {
        let (layout, mut classes, mut over_limit) = (self.encoder.layout(), Vec::new(), 0);
        let wide = layout.one_hot(rows);
        for Group { mut members, widens } in self.evolving().discover(&wide, suspects, seen, random) {
            let evolving = self.evolving();
            let at = widens.unwrap_or(evolving.rules.len());
            if at >= MAX_RULES {
                over_limit += 1;
                continue;
            }
            let earlier = widens.map(|rule| &evolving.rules[rule].examples.rows);
            let mut all: Vec<_> = members.iter().map(|&member| wide.row(member)).collect();
            all.extend(earlier.into_iter().flat_map(Tensor::each_row));
            all.shuffle(random);
            let (all, classifier) =
                (Tensor::from_rows(all, wide.columns()), evolving.classifier.as_ref().map(|(network, _)| network));
            let (fingerprint, attention) =
                self.fingerprint(&evolving.baseline, classifier, &layout.narrowed(&all), reweighting, random);
            let (rule, class) = (evolving.rule(&all, Some(attention), random), evolving.known.len() + at);
            if let Scorer::Evolving(evolving) = &mut self.scorer {
                evolving.rules.splice(at..at + usize::from(widens.is_some()), [rule]);
            }
            if widens.is_none() {
                let name = (1..).map(|number| format!("new-{number}")).find(|name| self.class(name).is_none());
                self.classes.push(Class::new(name.unwrap_or_default(), 0));
            }
            let class = &mut self.classes[class];
            (class.rows, class.fingerprint) = (class.rows.saturating_add(members.len()), Some(fingerprint.clone()));
            members.sort_unstable();
            classes.push(NewClass { name: class.name.clone(), widened: widens.is_some(), rows: members, fingerprint });
        }
        (classes, over_limit)
    }
}
