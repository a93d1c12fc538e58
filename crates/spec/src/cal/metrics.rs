//! Precision, recall and the ROC curve.

use serde::Serialize;

use super::THRESHOLD;
use crate::Relation;

/// How one method did on one relation, or on all together.
#[derive(Debug, Serialize)]
pub struct Score {
    pub method: &'static str,
    pub relation: Option<Relation>,
    pub positives: usize,
    pub negatives: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub auc: Option<f64>,
    /// The corners of the curve, as rates of false and of true positives.
    pub roc: Vec<[f64; 2]>,
}

impl Score {
    /// Each case is a probability and whether the relation holds.
    pub(super) fn new(method: &'static str, relation: Option<Relation>, mut cases: Vec<(f32, bool)>) -> Self {
        let holding = |cases: &[(f32, bool)]| cases.iter().filter(|(_, holds)| *holds).count();
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        cases.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (positives, asserted) = (holding(&cases), cases.partition_point(|(sure, _)| *sure >= THRESHOLD));
        let (negatives, right) = (cases.len() - positives, holding(&cases[..asserted]));
        let (mut roc, mut found, mut wrong) = (Vec::<[f64; 2]>::new(), 0, 0);
        for tied in std::iter::once(&[][..]).chain(cases.chunk_by(|a, b| a.0 == b.0)) {
            (found, wrong) = (found + holding(tied), wrong + tied.len() - holding(tied));
            let Some((x, y)) = share(wrong, negatives).zip(share(found, positives)) else { break };
            if matches!(roc[..], [.., [x0, y0], _] if x0 == x || y0 == y) {
                roc.pop();
            }
            roc.push([x, y]);
        }
        let area = roc.windows(2).map(|edge| (edge[1][0] - edge[0][0]) * (edge[0][1] + edge[1][1]) / 2.0);
        let auc = (!roc.is_empty()).then(|| area.sum());
        Self {
            method,
            relation,
            positives,
            negatives,
            precision: share(right, asserted),
            recall: share(right, positives),
            auc,
            roc,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_counts_half_and_a_missing_class_gives_no_figure() {
        let score = Score::new(
            "",
            None,
            vec![(0.9, true), (0.6, true), (0.6, false), (0.1, false), (0.0, false), (0.0, false)],
        );
        assert_eq!((score.precision, score.recall, score.auc), (Some(2.0 / 3.0), Some(1.0), Some(7.5 / 8.0)));
        let score = Score::new("", None, vec![(0.1, false)]);
        assert_eq!((score.precision, score.recall, score.auc), (None, None, None));
    }
}
