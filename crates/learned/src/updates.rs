//! A detector that was trained on `features roaming`, judging each location update.

use cellwitness_detect::features::COLUMNS;
use cellwitness_detect::{Learned, UpdateJudge};
use cellwitness_learn::{Detector, Result, RowScorer};
use cellwitness_track::roaming::Operation;

pub struct UpdateDetector(RowScorer);

fn names() -> Vec<&'static str> {
    COLUMNS.iter().map(|(name, _)| name.as_str()).collect()
}

impl UpdateDetector {
    pub fn suits(detector: &Detector) -> bool {
        detector.columns().any(|column| names().contains(&column))
    }

    pub fn new(detector: Detector) -> Result<Self> {
        RowScorer::new(detector, &names()).map(Self)
    }
}

impl UpdateJudge for UpdateDetector {
    fn judge(&self, _: &Operation, row: &[f64]) -> Option<Learned> {
        let words = |column: String| {
            COLUMNS.iter().find(|(name, _)| *name == column).map_or(column, |(_, words)| words.clone())
        };
        self.0.score(row).flagged.then(|| crate::learned(self.0.explain(row), words))
    }
}
