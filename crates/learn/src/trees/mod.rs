//! Decision trees, and three ways of growing them.

mod boost;
mod ensemble;
mod forest;
mod hoeffding;

use serde::{Deserialize, Serialize};

pub use boost::Boosted;
use ensemble::Ensemble;
pub use forest::{Forest, Shape};
pub use hoeffding::grow_anytime_tree;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree<Leaf> {
    nodes: Vec<Node<Leaf>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Node<Leaf> {
    Leaf(Leaf),
    /// The feature, the cut, and the child for values up to the cut. The other child follows it.
    Split(u32, f32, u32),
}

/// What a grower decides for the rows at one node.
enum Growth<Leaf, Part> {
    Leaf(Leaf),
    Split { feature: usize, cut: f32, parts: [Part; 2] },
}

impl<Leaf> Tree<Leaf> {
    /// Grows breadth first, so children always come after their parent.
    fn grow<Part>(root: Part, mut decide: impl FnMut(Part) -> Growth<Leaf, Part>) -> Self {
        let (mut nodes, mut waiting) = (Vec::new(), std::collections::VecDeque::from([root]));
        while let Some(part) = waiting.pop_front() {
            nodes.push(match decide(part) {
                Growth::Leaf(leaf) => Node::Leaf(leaf),
                Growth::Split { feature, cut, parts } => {
                    waiting.extend(parts);
                    Node::Split(feature as u32, cut, (nodes.len() + waiting.len() - 1) as u32)
                }
            });
        }
        Self { nodes }
    }

    /// Where a row ends up, given its `value` for each feature.
    pub fn leaf(&self, value: impl Fn(usize) -> f32) -> &Leaf {
        let mut at = 0;
        loop {
            match &self.nodes[at] {
                Node::Leaf(leaf) => return leaf,
                &Node::Split(feature, cut, child) => at = child as usize + usize::from(value(feature as usize) > cut),
            }
        }
    }

    /// Whether a tree read from a file leads every row of `width` values to a leaf.
    pub fn is_sound(&self, width: usize, sound_leaf: impl Fn(&Leaf) -> bool) -> bool {
        let sound = |(at, node): (usize, &Node<Leaf>)| match node {
            Node::Leaf(leaf) => sound_leaf(leaf),
            &Node::Split(feature, cut, child) => {
                cut.is_finite()
                    && (feature as usize) < width
                    && (at + 1..self.nodes.len() - 1).contains(&(child as usize))
            }
        };
        !self.nodes.is_empty() && self.nodes.iter().enumerate().all(sound)
    }
}
