//! The SS7 paper's study. Everything, including scaling, selection and the threshold, is learned from training rows.

use rand::SeedableRng;

use super::{Comparison, Confusion, Done, Entry, Outcome, options_for_each, run_all, share, timed};
use crate::labels::{Groups, NORMAL};
use crate::{Detector, Error, Kind, Labels, Options, Random, Result, Table, Verdict};

pub enum Splits {
    /// Each tests on this share of every class.
    Random { count: usize, test_share: f64 },
    /// Each split's test rows, counted from 0.
    Given(Vec<Vec<usize>>),
}

impl Splits {
    fn test_rows(&self, labels: &Labels, seed: u64) -> Result<Vec<Vec<usize>>> {
        let mut random = Random::seed_from_u64(seed);
        let splits = match *self {
            Self::Given(ref splits) => splits.clone(),
            Self::Random { count, test_share } if test_share > 0.0 && test_share < 1.0 => {
                let part = |mut rows: Vec<usize>| {
                    let size = ((rows.len() as f64 * test_share).round() as usize).max(1);
                    rows.truncate(size.min(rows.len().saturating_sub(1)));
                    rows
                };
                (0..count).map(|_| labels.groups(&mut random).classes.into_iter().flat_map(part).collect()).collect()
            }
            Self::Random { .. } => {
                return Err(Error::Setting("the test share lies between 0 and 1, such as 0.2".into()));
            }
        };
        if let Some(row) = splits.iter().flatten().find(|&&row| labels.of_row.get(row).is_none_or(Option::is_none)) {
            return Err(Error::Labels(format!("test row {row} is unlabelled or past the end of the table")));
        }
        if splits.is_empty() || splits.iter().any(Vec::is_empty) {
            return Err(Error::Setting("there must be a split, and each must have a test row".into()));
        }
        Ok(splits)
    }
}

/// Trains and tests each of `kinds` on each split. Those that learn from unlabelled rows are also tried with each of
/// `sweep` times as many unlabelled rows as labelled ones.
pub fn study(
    table: &Table,
    labels: &Labels,
    kinds: &[Kind],
    options: &Options,
    splits: &Splits,
    sweep: &[f64],
    done: Done,
) -> Result<Comparison> {
    if !sweep.iter().all(|times| (0.0..f64::INFINITY).contains(times)) {
        return Err(Error::Setting("an amount of unlabelled rows is a number from 0 up".into()));
    }
    if !sweep.is_empty() && !labels.of_row.contains(&None) {
        return Err(Error::Labels("the sweep needs unlabelled rows, and every row has a label".into()));
    }
    if labels.of_row.iter().all(|&class| class != Some(NORMAL)) {
        return Err(Error::Labels("a comparison needs rows that are labelled normal, to count false alarms on".into()));
    }
    let (splits, mut entrants) = (splits.test_rows(labels, options.seed)?, Vec::new());
    for options in options_for_each(kinds, options)? {
        let amounts = sweep.iter().filter(|_| options.kind.uses_unlabelled_rows()).map(|&times| Some(times));
        entrants.extend(amounts.chain([None]).map(|amount| (options.clone(), amount)));
    }
    let jobs: Vec<_> =
        entrants.iter().flat_map(|entrant| (0..).zip(&splits).map(move |split| (entrant, split))).collect();
    let results = run_all(&jobs, done, |&((options, amount), (number, test))| {
        trial(table, labels, test, *amount, &Options { seed: options.seed.wrapping_add(number), ..options.clone() })
    })?;
    let entry = |((options, amount), results): (&(Options, Option<f64>), &[(Outcome, _)])| {
        Entry::new(
            options.kind,
            amount.map(|times| format!("{times}x unlabelled")),
            results.iter().map(|(outcome, _)| outcome),
        )
    };
    Ok(Comparison {
        trials: (1..=splits.len()).map(|number| format!("split {number}")).collect(),
        entries: entrants.iter().zip(results.chunks(splits.len())).map(entry).collect(),
        notes: results.into_iter().next().map(|(_, notes)| notes).unwrap_or_default(),
    })
}

fn trial(
    table: &Table,
    labels: &Labels,
    test: &[usize],
    unlabelled_times: Option<f64>,
    options: &Options,
) -> Result<(Outcome, Vec<String>)> {
    let Groups { classes, mut unlabelled } = labels.groups(&mut Random::seed_from_u64(options.seed));
    let tested: foldhash::HashSet<_> = test.iter().collect();
    let mut training: Vec<_> = classes.into_iter().flatten().filter(|row| !tested.contains(row)).collect();
    unlabelled.truncate(unlabelled_times.map_or(usize::MAX, |times| (times * training.len() as f64) as usize));
    training.extend(unlabelled);

    let (part, tested) = (table.pick(&training), table.pick(test));
    let (detector, training_seconds) = timed(|| Detector::train(&part, &labels.pick(&training), options, &|_| ()))?;
    let (verdicts, seconds) = timed(|| detector.score(&tested))?;
    let side =
        |normal| test.iter().zip(&verdicts).filter(move |&(&row, _)| (labels.of_row[row] == Some(NORMAL)) == normal);
    let [attacks, normal] = [false, true].map(|normal| side(normal).map(|(_, &verdict)| verdict).collect::<Vec<_>>());
    let confusion = Confusion::of(&attacks, &normal);
    let metrics =
        [&[("accuracy", confusion.accuracy())][..], &confusion.metrics(), &[("AUC", auc(&attacks, &normal))]].concat();
    Ok((Outcome { metrics, training_seconds, seconds_per_row: seconds / test.len() as f64 }, detector.notes.clone()))
}

/// The chance that an attack scores above a normal row, with ties counted half.
fn auc(attacks: &[Verdict], normal: &[Verdict]) -> Option<f64> {
    let mut scores: Vec<_> = normal.iter().map(|row| row.score).collect();
    scores.sort_by(f32::total_cmp);
    let doubled_rank =
        |row: &Verdict| scores.partition_point(|&s| s < row.score) + scores.partition_point(|&s| s <= row.score);
    share(attacks.iter().map(doubled_rank).sum(), 2 * attacks.len() * normal.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_match_values_worked_out_by_hand() {
        let verdicts = |scores: &[f32]| {
            scores.iter().map(|&score| Verdict { score, class: "", flagged: score > 2.5 }).collect::<Vec<_>>()
        };
        let (attacks, normal) = (verdicts(&[2.0, 4.0]), verdicts(&[1.0, 2.0, 3.0, 3.0]));
        let confusion = Confusion::of(&attacks, &normal);
        assert_eq!(confusion.metrics().map(|(_, value)| value), [Some(1.0 / 3.0), Some(0.5), Some(0.4)]);
        assert_eq!((confusion.accuracy(), auc(&attacks, &normal)), (Some(0.5), Some(5.5 / 8.0)));
    }
}
