//! The SS7 paper's feature selection, by mutual information and mean absolute difference.

use crate::labels::Groups;
use crate::nn::Tensor;
use crate::statistics::{Bins, mean_and_deviation, total_entropy};

const BINS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum Selection {
    /// The features that vary, and say more about the label than chance would.
    Informative,
    /// At most this many, by mutual information and then by mean absolute difference.
    Best(usize),
}

impl Selection {
    /// Whether to keep each feature. At least one is kept.
    pub(crate) fn apply(self, rows: &Tensor, groups: &Groups) -> Vec<bool> {
        let sides = [groups.normal().to_vec(), groups.attacks()];
        let mut ranked: Vec<_> = (0..rows.columns()).map(|feature| Merit::of(rows, feature, &sides)).collect();
        ranked.sort_by(|a, b| b.information.total_cmp(&a.information).then(b.difference.total_cmp(&a.difference)));
        let mut kept = vec![false; rows.columns()];
        for (rank, merit) in ranked.iter().enumerate() {
            let wanted = match self {
                Self::Informative => merit.information > merit.chance,
                Self::Best(count) => rank < count,
            };
            kept[merit.feature] = rank == 0 || (wanted && merit.difference > 0.0);
        }
        kept
    }
}

struct Merit {
    feature: usize,
    /// Mutual information with the label, times the number of rows.
    information: f32,
    /// What a feature that is unrelated to the label would show, on average.
    chance: f32,
    difference: f64,
}

impl Merit {
    fn of(rows: &Tensor, feature: usize, sides: &[Vec<usize>; 2]) -> Self {
        let values = sides.iter().flatten().map(|&row| rows.row(row)[feature]);
        let (bins, mut counts) = (Bins::new(values.clone(), BINS), [[0.0; 2]; BINS]);
        for (side, members) in sides.iter().enumerate() {
            members.iter().for_each(|&row| counts[bins.of(rows.row(row)[feature])][side] += 1.0);
        }
        let before = total_entropy(sides.iter().map(|side| side.len() as f32));
        let (mean, _) = mean_and_deviation(values.clone().map(f64::from));
        let (difference, _) = mean_and_deviation(values.map(|value| f64::from((value - mean as f32).abs())));
        let information = before - counts.into_iter().map(total_entropy).sum::<f32>();
        Self { feature, information, chance: bins.0.len() as f32 / 2.0, difference }
    }
}
