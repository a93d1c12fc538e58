//! The Hoeffding Anytime Tree of Manapragada, Webb and Salehi (2018), also called EFDT.
//!
//! It reads each row once. A leaf splits as soon as a split is surely better than none, and a split is replaced
//! when another is surely better.

use super::{Growth, Tree};
use crate::Settings;
use crate::nn::Tensor;
use crate::statistics::{Bins, total_entropy};

const BINS: usize = 32;

/// Learns from `stream`, row numbers with their classes. A leaf holds each class's probability.
pub fn grow_anytime_tree(
    rows: &Tensor,
    stream: &[(usize, usize)],
    classes: usize,
    settings: &Settings,
) -> Tree<Vec<f32>> {
    let column = |feature| Bins::new(stream.iter().map(|&(row, _)| rows.row(row)[feature]), BINS);
    let bins: Vec<_> = (0..rows.columns()).map(column).collect();
    let rules = Rules {
        features: bins.len(),
        classes,
        grace: settings.count("grace"),
        confidence: -settings.number("delta").ln(),
        tie: settings.number("tie"),
    };
    let mut root = Node::new(&rules, vec![0.0; classes]);
    for &(row, class) in stream {
        let binned: Vec<_> = bins.iter().zip(rows.row(row)).map(|(bins, &value)| bins.of(value)).collect();
        let mut next = Some(&mut root);
        while let Some(node) = next {
            node.learn(&binned, class, &rules);
            next = node.split.as_mut().map(|split| &mut split.children[usize::from(binned[split.feature] > split.bin)]);
        }
    }
    Tree::grow(root, |Node { split, totals, .. }| match split {
        Some(Split { feature, bin, children }) => {
            Growth::Split { feature, cut: bins[feature].0[bin], parts: *children }
        }
        None => Growth::Leaf(totals.iter().map(|count| count / totals.iter().sum::<f32>().max(1.0)).collect()),
    })
}

struct Rules {
    features: usize,
    classes: usize,
    grace: usize,
    confidence: f32,
    tie: f32,
}

struct Node {
    /// By feature, bin and class.
    counts: Vec<f32>,
    /// By class, including what the parent had seen on this side.
    totals: Vec<f32>,
    seen: usize,
    split: Option<Split>,
}

struct Split {
    feature: usize,
    bin: usize,
    children: Box<[Node; 2]>,
}

impl Node {
    fn new(rules: &Rules, totals: Vec<f32>) -> Self {
        Self { counts: vec![0.0; rules.features * BINS * rules.classes], totals, seen: 0, split: None }
    }

    fn learn(&mut self, binned: &[usize], class: usize, rules: &Rules) {
        for (feature, bin) in binned.iter().enumerate() {
            self.counts[(feature * BINS + bin) * rules.classes + class] += 1.0;
        }
        self.totals[class] += 1.0;
        self.seen += 1;
        if self.seen.is_multiple_of(rules.grace) {
            self.reconsider(rules);
        }
    }

    fn reconsider(&mut self, rules: &Rules) {
        let (mut best, mut current) = ((0.0, 0, 0), 0.0);
        for feature in 0..rules.features {
            for (bin, sides) in self.cuts(feature, rules).enumerate() {
                let whole = total_entropy(sides[0].iter().zip(&sides[1]).map(|(low, high)| low + high));
                let gain = (whole - sides.into_iter().map(total_entropy).sum::<f32>()) / self.seen as f32;
                if self.split.as_ref().is_some_and(|split| (split.feature, split.bin) == (feature, bin)) {
                    current = gain;
                }
                if gain > best.0 {
                    best = (gain, feature, bin);
                }
            }
        }
        let (gain, feature, bin) = best;
        let doubt = (rules.classes as f32).ln() * (rules.confidence / (2.0 * self.seen as f32)).sqrt();
        let tie_is_due = doubt < rules.tie && gain - current > rules.tie / 2.0;
        if (gain - current > doubt || tie_is_due)
            && let Some(sides) = self.cuts(feature, rules).nth(bin)
        {
            self.split = Some(Split { feature, bin, children: Box::new(sides.map(|totals| Self::new(rules, totals))) });
        }
    }

    /// The class counts on either side of each bin's upper edge.
    fn cuts(&self, feature: usize, rules: &Rules) -> std::vec::IntoIter<[Vec<f32>; 2]> {
        let bins = self.counts[feature * BINS * rules.classes..].chunks_exact(rules.classes).take(BINS);
        let mut high: Vec<f32> = (0..rules.classes).map(|class| bins.clone().map(|bin| bin[class]).sum()).collect();
        let mut low = vec![0.0; rules.classes];
        let cross = |bin: &[f32]| {
            for ((low, high), count) in low.iter_mut().zip(&mut high).zip(bin) {
                (*low, *high) = (*low + count, *high - count);
            }
            [low.clone(), high.clone()]
        };
        bins.map(cross).collect::<Vec<_>>().into_iter()
    }
}
