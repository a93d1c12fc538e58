//! Evolving on rows as they come.

use std::collections::VecDeque;

use rand::SeedableRng;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::discover::{CROWD, Suspect};
use super::{Fingerprint, Reweighting};
use crate::detector::Binding;
use crate::labels::NORMAL;
use crate::nn::Tensor;
use crate::{Detector, Error, Explanation, Kind, Random, Result, Verdict};

/// The most unfamiliar rows that wait for a class.
const WAITING: usize = 1000;

/// An `evolving` detector that learns new classes from a stream of rows. Its memory is bounded.
///
/// [`push`](Self::push) each row with a `Tag` of your own, and call [`evolve`](Self::evolve) about once a second.
/// The first rows of a new attack are `unknown`, or even normal if they are near normal rows. Once a few dozen are
/// alike, `evolve` returns the class and their tags, and later rows get that class from `push`. The same calls give
/// the same results, also across serialisation.
///
/// ```
/// use cellwitness_learn::{Detector, Evolver, Table};
///
/// let columns = ["packets", "seconds"];
/// let clean = (0..500).map(|at| [f64::from(5 + at % 20), f64::from(1 + at % 9)]);
/// let baseline = Detector::baseline(&Table::from_rows(&columns, clean), 0, &|_| ())?;
/// let mut evolver = Evolver::new(baseline, &columns)?;
/// for flow in 0..50 {
///     assert_eq!(evolver.push(&[f64::from(9000 + flow), 4.0], flow).class, "unknown");
/// }
/// let formed = evolver.evolve();
/// assert!(formed[0].fingerprint.to_string().starts_with("high packets"));
/// assert_eq!(evolver.push(&[9020.0, 4.0], 50).class, formed[0].name);
/// # Ok::<(), cellwitness_learn::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Evolver<Tag> {
    detector: Detector,
    binding: Binding,
    waiting: VecDeque<Waiting<Tag>>,
    /// The number of familiar rows so far, by which the waiting ones age.
    clock: u64,
    /// Rows that have begun to wait since groups were last looked for.
    fresh: usize,
    over_limit: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Waiting<Tag> {
    row: Vec<f32>,
    suspect: Suspect,
    since: u64,
    tag: Tag,
}

/// A class that has just formed, or has grown to take in rows that its rule did not hold.
#[derive(Clone, Debug)]
pub struct Formed<Tag> {
    pub name: String,
    /// The class was there before.
    pub widened: bool,
    /// It displays as a sentence, and its marks hold each feature's attention before and after.
    pub fingerprint: Fingerprint,
    /// The tags of the earlier rows that belong to it, oldest first.
    pub members: Vec<Tag>,
}

impl<Tag: Serialize> Serialize for Evolver<Tag> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de, Tag: Deserialize<'de>> Deserialize<'de> for Evolver<Tag> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Some(Self::deserialize(deserializer)?)
            .filter(Self::is_sound)
            .ok_or_else(|| serde::de::Error::custom(Error::Inconsistent))
    }
}

impl<Tag> Evolver<Tag> {
    /// `columns` names the values of each row, as for [`RowScorer`](crate::RowScorer). Fails if the detector is not
    /// [`Kind::Evolving`] or needs other columns.
    pub fn new(detector: Detector, columns: &[impl AsRef<str>]) -> Result<Self> {
        if detector.kind != Kind::Evolving {
            return Err(Error::CannotEvolve(detector.kind));
        }
        let binding = Binding::new(&detector, columns)?;
        Ok(Self { detector, binding, waiting: VecDeque::new(), clock: 0, fresh: 0, over_limit: 0 })
    }

    fn is_sound(&self) -> bool {
        let layout = self.detector.encoder.layout();
        self.detector.kind == Kind::Evolving
            && self.binding.suits(&self.detector)
            && self.waiting.len() <= WAITING
            && self.waiting.iter().all(|waiting| layout.admits(&waiting.row) && waiting.since <= self.clock)
    }

    /// The row's class: normal, a trained one, one that evolved, or `unknown`.
    pub fn push<T: Copy + Into<f64>>(&mut self, row: &[T], tag: Tag) -> Verdict<'_> {
        self.push_all([(row, tag)])[0]
    }

    /// The same as pushing each in turn, and several times as fast for a few dozen rows or more.
    pub fn push_all<T: Copy + Into<f64>>(
        &mut self,
        rows: impl IntoIterator<Item = (impl AsRef<[T]>, Tag)>,
    ) -> Vec<Verdict<'_>> {
        let (rows, tags): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let (rows, evolving) = (self.binding.encode(&self.detector, rows), self.detector.evolving());
        let examined = evolving.examine(&self.detector.encoder.layout(), &rows);
        // Chance then puts about one row in a ball, however long the stream is.
        let lifetime = evolving.known[NORMAL].stands_for as u64;
        for ((row, tag), &examined) in rows.each_row().zip(tags).zip(&examined) {
            if let Some(suspect) = evolving.suspect(examined) {
                self.waiting.push_back(Waiting { row: row.into(), suspect, since: self.clock, tag });
                self.fresh = self.fresh.saturating_add(1);
            } else if evolving.claimant(examined.0).is_none() {
                self.clock = self.clock.saturating_add(1);
            }
            let expired = self.waiting.iter().take_while(|waiting| self.clock - waiting.since > lifetime).count();
            self.waiting.drain(..expired.max(self.waiting.len().saturating_sub(WAITING)));
        }
        examined.into_iter().map(|(judgement, _)| self.detector.verdict(judgement)).collect()
    }

    /// Looks for groups among the rows that wait. It returns at once unless enough have come since the last look.
    pub fn evolve(&mut self) -> Vec<Formed<Tag>> {
        if self.fresh <= CROWD.max(self.waiting.len() / 16) {
            return Vec::new();
        }
        self.fresh = 0;
        let rows = Tensor::from_rows(self.waiting.iter().map(|waiting| &waiting.row[..]), self.detector.typical.len());
        let suspects: Vec<_> = self.waiting.iter().map(|waiting| waiting.suspect).collect();
        let seen = self.waiting.front().map_or(0, |oldest| self.clock - oldest.since) as f32 + suspects.len() as f32;
        let seen = vec![seen; self.detector.evolving().known.len()];
        let mut random = Random::seed_from_u64(self.detector.seed ^ self.clock);
        let (classes, over_limit) =
            self.detector.form_classes(&rows, &suspects, &seen, Reweighting::Growing, &mut random);
        self.over_limit = self.over_limit.saturating_add(over_limit);

        let mut left: Vec<_> = self.waiting.drain(..).map(Some).collect();
        let formed = classes.into_iter().map(|class| Formed {
            members: class.rows.iter().filter_map(|&at| Some(left[at].take()?.tag)).collect(),
            name: class.name,
            widened: class.widened,
            fingerprint: class.fingerprint,
        });
        let formed = formed.collect();
        self.waiting.extend(left.into_iter().flatten());
        formed
    }

    /// KernelSHAP for one row, such as an `unknown` one, at the cost of scoring about a thousand rows.
    pub fn explain<T: Copy + Into<f64>>(&self, row: &[T]) -> Explanation {
        self.binding.explain(&self.detector, row)
    }

    /// The detector with the classes formed so far. [`Detector::class`] gives a verdict's class and fingerprint.
    pub fn detector(&self) -> &Detector {
        &self.detector
    }

    /// How often a group got no class because the model held as many as it may. Its rows stay `unknown`.
    pub fn over_limit(&self) -> usize {
        self.over_limit
    }
}
