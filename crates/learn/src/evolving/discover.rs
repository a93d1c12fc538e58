//! Finds the groups of rows in a batch that nothing known accounts for.
//!
//! Take the ball around a row that reaches to the nearest remembered row. If the batch is like the training rows, few
//! of its rows fall in that ball, in any number of dimensions: the count is geometric, and its mean is the ratio of
//! the two sample sizes. A row with far more in its ball is the core of something new.

use serde::{Deserialize, Serialize};

use super::{Evolving, GREATEST_LINK};
use crate::Random;
use crate::detector::Judgement;
use crate::neighbours::{Nearest, Neighbours};
use crate::nn::Tensor;
use crate::trees::{Forest, Shape};

/// A core row has this many rows in its ball, and as many again for each that chance would put there.
pub const CROWD: usize = 12;
/// A group smaller than this share of a neighbouring one is taken to be its fringe.
const FRINGE: f32 = 0.25;
/// Where the batch has this share of the weight, nearly six times the memory's, its rows are of no known class.
const SURPLUS: f32 = 0.85;
/// The least weight of batch and memory over which that share is taken.
const LEAF_ROWS: f32 = 4.0;

/// A row that is far enough from everything known to be looked at.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Suspect {
    /// The distance to the nearest remembered row.
    radius: f32,
    /// The class of that row.
    class: usize,
}

impl Suspect {
    /// Rows nearer to each other than to anything known are linked.
    fn reach(self) -> f32 {
        self.radius.min(GREATEST_LINK)
    }
}

pub struct Group {
    /// Row numbers.
    pub members: Vec<usize>,
    /// The earlier rule whose attack this is more of.
    pub widens: Option<usize>,
}

impl Evolving {
    /// The rule that gave a row its class.
    pub(super) fn claimant(&self, judgement: Judgement) -> Option<usize> {
        judgement.class?.checked_sub(self.known.len())
    }

    pub(super) fn suspect(&self, (judgement, nearest): (Judgement, Nearest)) -> Option<Suspect> {
        let (class, claimed) = (self.class_of(nearest), self.claimant(judgement).is_some());
        (!claimed && nearest.distance > self.known[class].loose).then_some(Suspect { radius: nearest.distance, class })
    }

    /// The groups in `wide`, the largest first. It begins with the rows of `suspects`; the familiar ones after them
    /// may join a group but start none. `seen` says from how many rows near each known class all were drawn.
    pub(super) fn discover(
        &self,
        wide: &Tensor,
        suspects: &[Suspect],
        seen: &[f32],
        random: &mut Random,
    ) -> Vec<Group> {
        let crowds = self.crowds(wide, suspects, seen);
        let drafts: Vec<_> =
            crowds.iter().map(|crowd| self.rule(&wide.pick_rows(crowd.iter().copied()), None, random)).collect();
        let kin =
            components(&(0..crowds.len()).collect::<Vec<_>>(), |a, b| drafts[a].is_akin(&drafts[b], self.protocol));
        let group = |kin: Vec<usize>| {
            let members: Vec<_> = kin.iter().flat_map(|&crowd| &crowds[crowd]).copied().collect();
            let akin = || {
                self.rules.iter().position(|rule| kin.iter().any(|&crowd| rule.is_akin(&drafts[crowd], self.protocol)))
            };
            Group { widens: self.linked_rule(wide, suspects, &members).or_else(akin), members }
        };
        let mut groups: Vec<_> = kin.into_iter().map(group).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
        // Bursts of normal rows would be in surplus too.
        if !groups.is_empty() && self.novelty == 0.0 {
            self.gather(&mut groups, wide, suspects, seen.into(), random);
        }
        groups
    }

    fn crowds(&self, wide: &Tensor, suspects: &[Suspect], seen: &[f32]) -> Vec<Vec<usize>> {
        let distances = Neighbours::new(wide.pick_rows(0..suspects.len())).all_distances();
        let is_core = |&at: &usize| {
            let Suspect { radius, class } = suspects[at];
            let chance = self.known.get(class).map_or(0.0, |known| seen[class] / known.stands_for as f32);
            let crowd = distances.row(at).iter().filter(|&&distance| distance < radius).count();
            crowd as f32 > CROWD as f32 * (1.0 + chance)
        };
        let cores: Vec<_> = (0..suspects.len()).filter(is_core).collect();
        let reach = |at: usize| suspects[at].reach();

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
        groups.retain(|group| group.len() > CROWD);
        groups
    }

    /// Distance finds only the part of an attack that is dense and far from all that is known. The rest is where a
    /// forest can tell the batch from the memory, once the known classes weigh the same in both.
    fn gather(
        &self,
        groups: &mut [Group],
        wide: &Tensor,
        suspects: &[Suspect],
        mut seen: Vec<f32>,
        random: &mut Random,
    ) {
        let grouped: Vec<_> =
            groups.iter().enumerate().flat_map(|(at, group)| group.members.iter().map(move |&row| (row, at))).collect();
        let mut is_free = vec![true; wide.rows()];
        for &(row, _) in &grouped {
            is_free[row] = false;
            seen.get_mut(suspects[row].class).into_iter().for_each(|seen| *seen -= 1.0);
        }
        let weights = self.known.iter().zip(&seen).flat_map(|(known, seen)| {
            std::iter::repeat_n((seen.max(0.0) + 1.0) / known.rows.len() as f32, known.rows.len())
        });
        let weights: Vec<_> = weights.collect();
        let rows = Tensor::from_rows(self.memory.rows.each_row().chain(wide.each_row()), wide.columns());
        let leaf_share = LEAF_ROWS / (weights.iter().sum::<f32>() + wide.rows() as f32);
        let shares = Forest::out_of_bag(&rows, &weights, &Shape { trees: 100, leaf_share, attention: None }, random);
        let surplus: Vec<_> = (0..wide.rows()).filter(|&row| is_free[row] && shares[row] > SURPLUS).collect();
        let members = Neighbours::new(wide.pick_rows(grouped.iter().map(|&(row, _)| row)));
        for (&row, nearest) in surplus.iter().zip(members.nearest(&wide.pick_rows(surplus.iter().copied()))) {
            if nearest.distance < 4.0 * GREATEST_LINK {
                groups[grouped[nearest.row].1].members.push(row);
            }
        }
    }

    /// The rule whose examples the most members would have been linked to, had they come together, if many would.
    fn linked_rule(&self, wide: &Tensor, suspects: &[Suspect], members: &[usize]) -> Option<usize> {
        let rows = wide.pick_rows(members.iter().copied());
        let links = self.rules.iter().map(|rule| {
            let examples = rule.examples.nearest(&rows).into_iter().zip(members);
            examples.filter(|(example, at)| example.distance < suspects[**at].reach()).count()
        });
        links
            .enumerate()
            .filter(|&(_, links)| links as f32 > FRINGE * members.len() as f32)
            .max_by_key(|&(_, links)| links)
            .map(|(rule, _)| rule)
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
