//! The decision rule of a class that evolved: a small forest that tells its rows from the remembered ones.

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::{Evolving, GREATEST_LINK, rescaled};
use crate::Random;
use crate::detector::Judgement;
use crate::labels::NORMAL;
use crate::neighbours::{Nearest, Neighbours};
use crate::nn::Tensor;
use crate::statistics::quantile;
use crate::threshold::false_alarm_threshold;
use crate::trees::{Forest, Shape};

const TREES: usize = 50;
const EXAMPLES: usize = 400;
/// One remembered row in this many is held out to set a rule's threshold.
const HELD_OUT: usize = 3;
/// The share of the normal rows, and of each known attack's, that a rule may claim.
const CLAIMED_NORMAL: f64 = 0.002;
const CLAIMED_ATTACKS: f64 = 0.01;
/// A class is gathered where the memory is thin, so the held-out rows understate what a low threshold would claim.
const LEAST_THRESHOLD: f32 = 0.4;
/// A rule holds within twice a row's distance from all that is known, kept between these.
const RANGE: (f32, f32) = (1.0, 2.0 * GREATEST_LINK);
/// Two groups are one attack if each one's rule gives the other's median row this score, and they are this near.
const AKIN: (f32, f32) = (0.35, 1.5 * GREATEST_LINK);

#[derive(Clone, Serialize, Deserialize)]
pub struct Rule {
    forest: Forest,
    threshold: f32,
    /// Trees extrapolate without limit, so the rule holds only near these.
    pub examples: Neighbours,
}

impl Rule {
    /// The rows above the threshold, each with its score and its distance from the examples.
    fn claims(&self, wide: &Tensor) -> impl Iterator<Item = (usize, f32, f32)> + use<> {
        let scores = self.forest.scores(wide);
        let claimed: Vec<_> = (0..wide.rows()).filter(|&row| scores[row] > self.threshold).collect();
        let examples = self.examples.nearest(&wide.pick_rows(claimed.iter().copied()));
        claimed.into_iter().zip(examples).map(move |(row, example)| (row, scores[row], example.distance))
    }

    /// One attack often falls into clumps, as when only some of its flows last long enough to go idle.
    /// Live floods fall into clumps so far apart that distance says nothing, and the `protocol` column decides.
    pub fn is_akin(&self, other: &Self, protocol: Option<usize>) -> bool {
        let distances = || self.examples.nearest(&other.examples.rows).into_iter().map(|nearest| nearest.distance);
        let median = |rule: &Self, column| quantile(rule.examples.rows.each_row().map(|row| row[column]), 0.5);
        let accepts = |rule: &Self, other: &Self| quantile(rule.forest.scores(&other.examples.rows), 0.5) > AKIN.0;
        accepts(self, other)
            && accepts(other, self)
            && protocol.map_or_else(|| quantile(distances(), 0.5) < AKIN.1, |at| median(self, at) == median(other, at))
    }

    pub fn is_sound(&self, width: usize) -> bool {
        self.forest.is_sound(width) && self.examples.is_sound(width) && self.threshold > 0.0 && self.threshold < 1.0
    }
}

impl Evolving {
    /// Of the rules that claim a row, the one with the nearest example has it.
    pub(super) fn apply_rules(&self, wide: &Tensor, known: &[Nearest], judgements: &mut [Judgement]) {
        let mut closest = vec![f32::INFINITY; wide.rows()];
        for (class, rule) in (self.known.len()..).zip(&self.rules) {
            for (row, score, distance) in rule.claims(wide) {
                if distance < (2.0 * known[row].distance).clamp(RANGE.0, RANGE.1).min(closest[row]) {
                    let score = judgements[row].score.max(rescaled(score, rule.threshold));
                    (closest[row], judgements[row]) = (distance, Judgement { score, class: Some(class) });
                }
            }
        }
    }

    /// Fits `members` against the memory, trying each column as often as its `attention` says.
    pub(super) fn rule(&self, members: &Tensor, attention: Option<Vec<f32>>, random: &mut Random) -> Rule {
        let (remembered, width) = (self.memory.rows.rows(), members.columns());
        let rows = Tensor::from_rows(self.memory.rows.each_row().chain(members.each_row()), width);
        let negatives: Vec<_> = (0..remembered).filter(|row| row % HELD_OUT != 0).collect();
        let positives: Vec<_> = (remembered..rows.rows()).collect();
        let shape = Shape { trees: TREES, leaf_share: 0.001, attention };
        let forest = Forest::fit(&rows.transposed(), [&negatives, &positives], &shape, random);
        let thresholds = self.known.iter().enumerate().map(|(class, known)| {
            let scores = forest.scores(&rows.pick_rows(known.rows.clone().filter(|row| row % HELD_OUT == 0)));
            false_alarm_threshold(scores, if class == NORMAL { CLAIMED_NORMAL } else { CLAIMED_ATTACKS })
        });
        let threshold = thresholds.fold(LEAST_THRESHOLD, f32::max).min(0.999);
        let examples = rows.pick_rows(positives.choose_multiple(random, EXAMPLES).copied());
        Rule { forest, threshold, examples: Neighbours::new(examples) }
    }
}
