//! Trained models as detectors on updates, flows and messages. It joins `learn`, which knows no telecoms, to `detect`.

pub mod flows;
mod load;
pub mod matrix;
pub mod predictor;
mod updates;

use cellwitness_detect::{Driver, Learned};
use cellwitness_learn::Explanation;
pub use load::{LoadError, load};

const MOST_DRIVERS: usize = 12;

/// `words` turns a column's name into what a person reads.
fn learned(explanation: Explanation, words: impl Fn(String) -> String) -> Learned {
    let driver = |part: cellwitness_learn::Contribution| Driver {
        feature: words(part.feature),
        value: part.value,
        normal: part.normal,
        contribution: part.contribution,
    };
    Learned {
        class: explanation.class,
        score: explanation.score.into(),
        threshold: explanation.threshold.into(),
        base: explanation.base,
        drivers: explanation
            .contributions
            .into_iter()
            .filter(|part| part.contribution > 0.0)
            .take(MOST_DRIVERS)
            .map(driver)
            .collect(),
        ..Learned::default()
    }
}
