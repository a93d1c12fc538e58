//! Many trees in one array, walked side by side with no branch, so that one row is scored in microseconds.

use serde::{Deserialize, Serialize};

use super::{Node, Tree};
use crate::nn::Tensor;

/// Trees walked together. Their loads overlap, where one tree's would each wait for the last.
const TOGETHER: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ensemble {
    /// The first is a leaf worth 0, which fills up the last group of trees.
    steps: Vec<Step>,
    /// One for each step; only a leaf's is read.
    values: Vec<f32>,
    roots: Vec<u32>,
}

/// The feature, the cut, and the step for values up to the cut; the other follows it. A leaf leads to itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Step(u32, f32, u32);

impl Ensemble {
    pub fn new(trees: impl IntoIterator<Item = Tree<f32>>) -> Self {
        let mut ensemble = Self { steps: vec![Step(0, f32::MAX, 0)], values: vec![0.0], roots: Vec::new() };
        for tree in trees {
            let root = ensemble.steps.len() as u32;
            ensemble.roots.push(root);
            for (at, node) in (root..).zip(tree.nodes) {
                let (step, value) = match node {
                    Node::Leaf(value) => (Step(0, f32::MAX, at), value),
                    Node::Split(feature, cut, child) => (Step(feature, cut, root + child), 0.0),
                };
                ensemble.steps.push(step);
                ensemble.values.push(value);
            }
        }
        ensemble
    }

    pub fn len(&self) -> usize {
        self.roots.len()
    }

    /// The sum of the leaves that each row reaches. Group by group, so that each stays in cache.
    pub fn sums(&self, rows: &Tensor) -> Vec<f32> {
        let (mut sums, rows) = (vec![0.0; rows.rows()], rows.each_row());
        for group in self.roots.chunks(TOGETHER) {
            let mut roots = [0; TOGETHER];
            roots[..group.len()].copy_from_slice(group);
            sums.iter_mut().zip(rows.clone()).for_each(|(sum, row)| *sum += self.walk(roots, row));
        }
        sums
    }

    #[inline(always)]
    fn walk(&self, mut places: [u32; TOGETHER], row: &[f32]) -> f32 {
        loop {
            let mut moved = 0;
            for place in &mut places {
                let Step(feature, cut, low) = self.steps[*place as usize];
                let next = low + u32::from(row[feature as usize] > cut);
                moved |= next ^ *place;
                *place = next;
            }
            if moved == 0 {
                return places.iter().map(|&place| self.values[place as usize]).sum();
            }
        }
    }

    /// Whether trees read from a file lead every finite row of `width` values to a leaf. No two may share a step, or
    /// a small file could make every row a very long walk.
    pub fn is_sound(&self, width: usize) -> bool {
        let starts: Vec<_> = self.roots.iter().map(|&root| root as usize).collect();
        let bounds = [&[0][..], &starts, &[self.steps.len()]].concat();
        let is_tree = |start: usize, end: usize| {
            self.steps[start..end].iter().zip(start..).all(|(&Step(feature, cut, low), at)| {
                let is_leaf = low as usize == at && cut == f32::MAX;
                (feature as usize) < width
                    && cut.is_finite()
                    && (is_leaf || (at + 1..end - 1).contains(&(low as usize)))
            })
        };
        starts.first() == Some(&1)
            && bounds.is_sorted_by(|start, end| start < end)
            && bounds.windows(2).all(|tree| is_tree(tree[0], tree[1]))
            && self.values.len() == self.steps.len()
            && self.values.iter().all(|value| value.is_finite())
    }
}
