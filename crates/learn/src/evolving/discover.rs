//! Finds the groups of rows in a batch that nothing known accounts for.
//!
//! Take the ball around a row that reaches to the nearest remembered row. If the batch is like the training rows, few
//! of its rows fall in that ball, in any number of dimensions: the count is geometric, and its mean is the ratio of
//! the two sample sizes. A row with far more in its ball is the core of something new.

use rand::seq::IndexedRandom;

use super::{Evolving, GREATEST_LINK};
use crate::Random;
use crate::neighbours::Neighbours;
use crate::nn::Tensor;

/// The most flagged rows that are compared with each other.
const SAMPLE: usize = 2000;
/// A core row has this many rows in its ball, and as many again for each that chance would put there.
const CROWD: f32 = 12.0;
/// A group smaller than this share of a neighbouring one is taken to be its fringe.
const FRINGE: f32 = 0.25;

pub struct Discovery {
    /// The number of rows that were far enough from everything known to be looked at.
    pub flagged: usize,
    /// Row numbers, the largest group first.
    pub groups: Vec<Vec<usize>>,
}

struct Suspect {
    row: usize,
    /// The distance to the nearest remembered row.
    radius: f32,
    /// The class of that row.
    class: usize,
}

impl Evolving {
    pub(super) fn discover(&self, wide: &Tensor, random: &mut Random) -> Discovery {
        let (flagged, counts) = self.flag(wide);
        let suspects: Vec<_> = flagged.choose_multiple(random, SAMPLE).collect();
        let sampled = suspects.len() as f32 / flagged.len().max(1) as f32;
        let distances = Neighbours::new(wide.pick_rows(suspects.iter().map(|suspect| suspect.row))).all_distances();
        let is_core = |&at: &usize| {
            let Suspect { radius, class, .. } = *suspects[at];
            let chance = sampled * counts[class] as f32 / self.known[class].rows.len() as f32;
            distances.row(at).iter().filter(|&&distance| distance < radius).count() as f32 > CROWD * (1.0 + chance)
        };
        let cores: Vec<_> = (0..suspects.len()).filter(is_core).collect();
        let reach = |at: usize| suspects[at].radius.min(GREATEST_LINK);

        let linked = components(&cores, |a, b| distances.row(a)[b] < reach(a).min(reach(b)));
        let mut groups = absorb_fringes(linked, &distances);
        let group_of: Vec<_> =
            groups.iter().enumerate().flat_map(|(group, cores)| cores.iter().map(move |&core| (core, group))).collect();
        for at in (0..suspects.len()).filter(|at| cores.binary_search(at).is_err()) {
            let distances = distances.row(at);
            let nearest = group_of.iter().min_by(|a, b| distances[a.0].total_cmp(&distances[b.0]));
            if let Some(&(_, group)) = nearest.filter(|(core, _)| distances[*core] < reach(at)) {
                groups[group].push(at);
            }
        }
        groups.retain(|group| group.len() as f32 > CROWD);
        groups.iter_mut().flatten().for_each(|at| *at = suspects[*at].row);
        Discovery { flagged: flagged.len(), groups }
    }

    /// The rows that are not familiar, and how many of all rows lie nearest to each known class.
    fn flag(&self, wide: &Tensor) -> (Vec<Suspect>, Vec<usize>) {
        let (mut flagged, mut counts) = (Vec::new(), vec![0; self.known.len()]);
        for (row, nearest) in self.memory.nearest(wide).into_iter().enumerate() {
            let class = self.class_of(nearest);
            counts[class] += 1;
            if nearest.distance > self.known[class].loose {
                flagged.push(Suspect { row, radius: nearest.distance, class });
            }
        }
        // A row that would have been linked to an earlier new class does not start another.
        for rule in &self.rules {
            let examples = rule.examples.nearest(&wide.pick_rows(flagged.iter().map(|suspect| suspect.row)));
            let mut distances = examples.iter().map(|example| example.distance);
            flagged.retain(|suspect| distances.next() >= Some(suspect.radius.min(GREATEST_LINK)));
        }
        (flagged, counts)
    }
}

/// The connected parts of a graph, the largest first.
fn components(nodes: &[usize], linked: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let (mut left, mut parts) = (nodes.to_vec(), Vec::new());
    while let Some(seed) = left.pop() {
        let (mut part, mut visited) = (vec![seed], 0);
        while let Some(&node) = part.get(visited) {
            part.extend(left.extract_if(.., |&mut other| linked(node, other)));
            visited += 1;
        }
        parts.push(part);
    }
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    parts
}

/// Joins each small group to the nearest much larger one, if that is near at all.
fn absorb_fringes(parts: Vec<Vec<usize>>, distances: &Tensor) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for part in parts {
        let gap = |group: &[usize]| {
            part.iter().flat_map(|&a| group.iter().map(move |&b| distances.row(a)[b])).fold(f32::INFINITY, f32::min)
        };
        let larger = groups.iter_mut().filter(|group| (part.len() as f32) < FRINGE * group.len() as f32);
        match larger.map(|group| (gap(group), group)).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((gap, group)) if gap < GREATEST_LINK => group.extend(part),
            _ => groups.push(part),
        }
    }
    groups
}
