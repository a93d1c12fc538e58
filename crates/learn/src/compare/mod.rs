//! Detectors side by side: the SS7 paper's study over repeated splits, and the trial on attacks left out of training.

mod plot;
mod study;
mod unseen;

use std::fmt;

use serde::Serialize;

pub use study::{Splits, study};
pub use unseen::unseen;

use crate::statistics::{mean_and_deviation, quantile};
use crate::{Error, Kind, Options, Result, Settings};

/// Told how many of how many trainings are done.
pub type Done<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// It displays as a table of means and deviations, in percent.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// What each value of a metric was measured on: a split, or a family left out.
    pub trials: Vec<String>,
    pub entries: Vec<Entry>,
    /// What training left out or assumed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub detector: Kind,
    /// How this entry differs from others of the same detector.
    pub variant: Option<String>,
    pub metrics: Vec<Metric>,
    /// Both times are medians over the trials.
    pub training_seconds: f64,
    pub seconds_per_row: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Metric {
    pub name: String,
    pub mean: f64,
    pub deviation: f64,
    /// One for each trial; none where the trial's rows leave it undefined.
    pub values: Vec<Option<f64>>,
}

/// One detector's results in one trial.
struct Outcome {
    metrics: Vec<(&'static str, Option<f64>)>,
    training_seconds: f64,
    seconds_per_row: f64,
}

impl Entry {
    fn new<'a>(detector: Kind, variant: Option<String>, outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let outcomes: Vec<_> = outcomes.into_iter().collect();
        let metric = |(at, &(name, _)): (usize, &(&str, _))| {
            let values: Vec<_> = outcomes.iter().map(|outcome| outcome.metrics[at].1).collect();
            let (mean, deviation) = mean_and_deviation(values.iter().flatten().copied());
            Metric { name: name.into(), mean, deviation, values }
        };
        // One interruption of a short job would swamp a mean.
        let median =
            |time: fn(&&Outcome) -> f64| quantile(outcomes.iter().map(|outcome| time(outcome) as f32), 0.5).into();
        Self {
            detector,
            variant,
            metrics: outcomes[0].metrics.iter().enumerate().map(metric).collect(),
            training_seconds: median(|outcome| outcome.training_seconds),
            seconds_per_row: median(|outcome| outcome.seconds_per_row),
        }
    }

    pub fn title(&self) -> String {
        self.variant
            .as_ref()
            .map_or_else(|| self.detector.to_string(), |variant| format!("{}, {variant}", self.detector))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width = self.entries.iter().map(|entry| entry.title().len()).fold(8, usize::max);
        write!(out, "{:width$}", "detector")?;
        for metric in self.entries.iter().take(1).flat_map(|entry| &entry.metrics) {
            write!(out, "  {:>13}", metric.name)?;
        }
        writeln!(out, "  {:>9}  {:>9}", "train (s)", "row (µs)")?;
        for entry in &self.entries {
            write!(out, "{:width$}", entry.title())?;
            for metric in &entry.metrics {
                write!(out, "  {:6.1} ± {:4.1}", 100.0 * metric.mean, 100.0 * metric.deviation)?;
            }
            writeln!(out, "  {:9.2}  {:9.1}", entry.training_seconds, 1e6 * entry.seconds_per_row)?;
        }
        Ok(())
    }
}

/// The options for each of `kinds`, with those of the changed settings that it has.
fn options_for_each(kinds: &[Kind], options: &Options) -> Result<Vec<Options>> {
    let applies =
        |kind: Kind, change: &String| Settings::new(kind, &[]).is_ok_and(|settings| settings.is_changed_by(change));
    if let Some(change) = options.settings.iter().find(|change| !kinds.iter().any(|&kind| applies(kind, change))) {
        return Err(Error::Setting(format!("{change:?} sets nothing in these detectors")));
    }
    let narrowed = |&kind: &Kind| {
        let settings: Vec<_> = options.settings.iter().filter(|change| applies(kind, change)).cloned().collect();
        Settings::new(kind, &settings).map(|_| Options { kind, settings, ..options.clone() })
    };
    kinds.iter().map(narrowed).collect()
}

/// Counts of flagged and unflagged rows.
struct Confusion {
    caught: usize,
    attacks: usize,
    false_alarms: usize,
    normal: usize,
}

impl Confusion {
    fn of(attacks: &[crate::Verdict], normal: &[crate::Verdict]) -> Self {
        let [caught, false_alarms] = [attacks, normal].map(|rows| rows.iter().filter(|row| row.flagged).count());
        Self { caught, attacks: attacks.len(), false_alarms, normal: normal.len() }
    }

    fn accuracy(&self) -> Option<f64> {
        share(self.caught + self.normal - self.false_alarms, self.attacks + self.normal)
    }

    /// Precision, recall and F1. Flagging nothing while there are attacks has precision 0.
    fn metrics(&self) -> [(&'static str, Option<f64>); 3] {
        let (flagged, recall) = (self.caught + self.false_alarms, share(self.caught, self.attacks));
        let f1 = share(2 * self.caught, flagged + self.attacks);
        [("precision", share(self.caught, flagged).or(recall)), ("recall", recall), ("F1", f1)]
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = std::time::Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// Runs the jobs on all threads, one thread each, so that a job's time is its own.
fn run_all<Job: Sync, T: Send>(jobs: &[Job], done: Done, run: impl Fn(&Job) -> Result<T> + Sync) -> Result<Vec<T>> {
    use rayon::prelude::*;
    let finished = std::sync::atomic::AtomicUsize::new(0);
    let run = |job| {
        // A thread that waits for another pool would otherwise take up a second job meanwhile.
        let alone = || rayon::ThreadPoolBuilder::new().num_threads(1).build().map(|pool| pool.install(|| run(job)));
        let result = std::thread::scope(|scope| scope.spawn(alone).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        done(finished.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1, jobs.len());
        result.unwrap_or_else(|_| run(job))
    };
    done(0, jobs.len());
    jobs.par_iter().with_max_len(1).map(run).collect()
}
