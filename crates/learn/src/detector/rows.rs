//! Scoring rows of numbers that are in memory, with no table in between.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Detector, Explanation, Verdict};
use crate::nn::Tensor;
use crate::table::{Cell, absent_value, key};
use crate::{Error, Result};

/// Enough for the first few contributions, and quick enough to do for every finding.
const EXPLAINING_SAMPLES: usize = 1024;

/// A detector whose features have been matched once, by name, to the columns of the caller's rows.
///
/// A row holds an `f32` or `f64` for each of those columns, and NaN or nothing where a value is missing. It gets
/// the score that it would get in a table. Clones share the detector.
///
/// ```
/// # use cellwitness_learn::{Detector, Labels, Options, RowScorer, Table};
/// # let rows: Vec<[f64; 2]> = (0..100).map(|at| [f64::from(at % 7), if at < 90 { 1.0 } else { 50.0 }]).collect();
/// # let labels = Labels::from_names((0..100).map(|at| Some(if at < 90 { "normal" } else { "fraud" })), None)?;
/// # let table = Table::from_rows(&["calls", "countries"], &rows);
/// # let detector = Detector::train(&table, &labels, &Options::default(), &|_| ())?;
/// let scorer = RowScorer::new(detector, &["age", "countries", "calls"])?;
/// let row = [31.0, 48.0, 3.0];
/// assert!(scorer.score(&row).flagged);
/// assert_eq!(scorer.explain(&row).in_words(1), "high countries (48, normally 1)");
/// # Ok::<(), cellwitness_learn::Error>(())
/// ```
#[derive(Clone)]
pub struct RowScorer {
    detector: Arc<Detector>,
    binding: Binding,
}

impl RowScorer {
    /// Fails, naming them, if the detector needs columns that `columns` lacks.
    pub fn new(detector: impl Into<Arc<Detector>>, columns: &[impl AsRef<str>]) -> Result<Self> {
        let detector = detector.into();
        Ok(Self { binding: Binding::new(&detector, columns)?, detector })
    }

    pub fn detector(&self) -> &Detector {
        &self.detector
    }

    pub fn score<T: Copy + Into<f64>>(&self, row: &[T]) -> Verdict<'_> {
        self.score_all([row])[0]
    }

    pub fn score_all<T: Copy + Into<f64>>(&self, rows: impl IntoIterator<Item = impl AsRef<[T]>>) -> Vec<Verdict<'_>> {
        let (Detector { scorer, encoder, threshold, .. }, rows) =
            (&*self.detector, self.binding.encode(&self.detector, rows));
        let judgements = scorer.judge_each_alone(&encoder.layout(), &rows, *threshold);
        judgements.into_iter().map(|judgement| self.detector.verdict(judgement)).collect()
    }

    /// KernelSHAP, at the cost of scoring about a thousand rows.
    pub fn explain<T: Copy + Into<f64>>(&self, row: &[T]) -> Explanation {
        self.binding.explain(&self.detector, row)
    }
}

/// For each feature, its position in the caller's rows and the number that means "missing" there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Binding(Vec<(usize, Option<f64>)>);

impl Binding {
    pub fn new(detector: &Detector, columns: &[impl AsRef<str>]) -> Result<Self> {
        detector.check_explainable(EXPLAINING_SAMPLES)?;
        let keys: Vec<_> = columns.iter().map(|name| key(name.as_ref())).collect();
        let (mut places, mut missing) = (Vec::new(), Vec::new());
        for name in detector.columns() {
            let wanted = key(name);
            match keys.iter().position(|key| *key == wanted) {
                Some(at) => places.push((at, absent_value(name))),
                None => missing.push(name.to_owned()),
            }
        }
        match missing.is_empty() {
            true => Ok(Self(places)),
            false => Err(Error::MissingColumns { file: "the input".into(), names: missing }),
        }
    }

    pub fn suits(&self, detector: &Detector) -> bool {
        self.0.len() == detector.typical.len()
    }

    fn values<T: Copy + Into<f64>>(&self, row: &[T]) -> impl Iterator<Item = f64> {
        let value = |at: usize, absent| Some((*row.get(at)?).into()).filter(|&value| Some(value) != absent);
        self.0.iter().map(move |&(at, absent)| value(at, absent).unwrap_or(f64::NAN))
    }

    pub fn encode<T: Copy + Into<f64>>(
        &self,
        detector: &Detector,
        rows: impl IntoIterator<Item = impl AsRef<[T]>>,
    ) -> Tensor {
        let mut codes = Vec::with_capacity(self.0.len());
        for row in rows {
            let values = self.values(row.as_ref()).enumerate();
            codes.extend(values.map(|(feature, value)| detector.encoder.encode_value(feature, value)));
        }
        let count = codes.len() / self.0.len();
        Tensor::new(codes, count, self.0.len())
    }

    pub fn explain<T: Copy + Into<f64>>(&self, detector: &Detector, row: &[T]) -> Explanation {
        let cells: Vec<_> = self.values(row).map(Cell::Number).collect();
        detector.explain_encoded(&self.encode(detector, [row]), &cells, EXPLAINING_SAMPLES)
    }
}

impl Detector {
    /// Whether rows with these columns hold every feature. This tells a model of flows from one of anything else.
    pub fn accepts(&self, columns: &[impl AsRef<str>]) -> bool {
        Binding::new(self, columns).is_ok()
    }
}
