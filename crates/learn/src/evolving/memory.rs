//! Which training rows are remembered, and how far from them a row may be.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::detector::Trainer;
use crate::labels::NORMAL;
use crate::neighbours::Neighbours;
use crate::statistics::quantile;
use crate::threshold::false_alarm_threshold;

/// However alike the training rows, less than this is not new.
const LEAST_DISTANCE: f32 = 0.5;
/// The share of a known class's rows that `evolve` does not look at twice.
const FAMILIAR: f64 = 0.8;
/// The most normal rows outside a sampled memory that help to set its threshold.
const CALIBRATION_ROWS: usize = 20_000;
/// The most normal rows that are covered, and how closely, as a share of the `novelty` setting.
const COVERED_ROWS: usize = 500_000;
const COVER: f32 = 0.2;

/// A trained class's part of the memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub rows: Range<usize>,
    /// The number of training rows that are among these or close to one.
    pub stands_for: usize,
    /// A row farther than this from the memory may belong to a new class.
    pub loose: f32,
    /// A row farther than this is unknown.
    pub strict: f32,
}

/// The memory, its parts, and the number of normal rows on which `rate` of false alarms was measured.
pub fn remember(trainer: &Trainer, rate: f64) -> (Neighbours, Vec<Known>, usize) {
    let (limit, novelty) = (trainer.settings.count("memory").max(2), trainer.settings.number("novelty"));
    let (wide, normal) = (|rows: &[usize]| trainer.layout.one_hot(&trainer.pick(rows)), trainer.groups.normal());
    let sample = |(class, rows): (usize, &Vec<usize>)| {
        rows[..rows.len().min(if class == NORMAL { limit } else { limit.div_ceil(4) })].to_vec()
    };
    let mut remembered: Vec<_> = trainer.groups.classes.iter().enumerate().map(sample).collect();
    let mut stands_for: Vec<_> = remembered.iter().map(Vec::len).collect();
    // Where only distant rows matter, a few hundred rows can stand for all the others, the rare ones included.
    let covered = (novelty > 0.0).then(|| {
        stands_for[NORMAL] = normal.len().min(COVERED_ROWS);
        let (kept, mut distances) = Neighbours::cover(&wide(&normal[..stands_for[NORMAL]]), COVER * novelty, limit);
        remembered[NORMAL] = kept.into_iter().map(|at| normal[at]).collect();
        distances.split_off(distances.len().div_ceil(3))
    });

    let memory = Neighbours::new(wide(&remembered.concat()));
    let distances: Vec<_> = memory.nearest_other().iter().map(|nearest| nearest.distance.min(f32::MAX)).collect();
    let held_out = covered.unwrap_or_else(|| {
        let (inside, outside) = normal.split_at(remembered[NORMAL].len());
        let outside = memory.nearest(&wide(&outside[..outside.len().min(CALIBRATION_ROWS)]));
        distances[..inside.len()].iter().copied().chain(outside.iter().map(|nearest| nearest.distance)).collect()
    });
    let least = LEAST_DISTANCE.max(novelty);
    let (strict, mut start) = (false_alarm_threshold(held_out.iter().copied(), rate).max(least), 0);
    let known = remembered.iter().zip(stands_for).enumerate().map(|(class, (members, stands_for))| {
        let rows = start..start + members.len();
        let own = if class == NORMAL { &held_out } else { &distances[rows.clone()] };
        let reach = |share| quantile(own.iter().copied(), share);
        start = rows.end;
        let strict = if class == NORMAL { strict } else { reach(0.99).max(strict) };
        Known { rows, stands_for, loose: reach(FAMILIAR).max(least), strict }
    });
    (memory, known.collect(), held_out.len())
}
