//! Tables to models, scores and explanations. This crate knows no telecoms.
//!
//! - A [`Table`] is read from a file or made of rows, and a [`Detector`] is trained on it and stored in a model file.
//! - [`RowScorer`] scores and explains rows that are in memory, and [`Evolver`] also learns new classes from them.
//! - [`compare`] sets detectors side by side, and [`messages`] has the networks that read a message's bits.
//!
//! ```
//! use cellwitness_learn::{Detector, Labels, Options, Table};
//!
//! let rows: Vec<[f64; 2]> = (0..100).map(|at| [f64::from(at % 7), if at < 90 { 1.0 } else { 50.0 }]).collect();
//! let table = Table::from_rows(&["calls", "countries"], &rows);
//! let labels = Labels::from_names((0..100).map(|at| Some(if at < 90 { "normal" } else { "fraud" })), None)?;
//! let detector = Detector::train(&table, &labels, &Options::default(), &|_| ())?;
//! let verdicts = detector.score(&Table::from_rows(&["countries", "calls"], [[48.0, 3.0]]))?;
//! assert_eq!(verdicts[0].class, "fraud");
//! # Ok::<(), cellwitness_learn::Error>(())
//! ```

mod centres;
pub mod compare;
mod detector;
mod encoding;
mod error;
mod evolving;
mod kind;
mod labels;
pub mod messages;
mod neighbours;
pub mod networks;
pub mod nn;
mod select;
mod settings;
pub mod shap;
mod statistics;
mod table;
mod threshold;
mod trees;
mod wording;

pub use detector::{Class, Contribution, Detector, Explanation, Options, Progress, RowScorer, UNKNOWN, Verdict};
pub use encoding::{ColumnChoices, Layout};
pub use error::{Error, Result};
pub use evolving::{Evolution, EvolveOptions, Evolver, Fingerprint, Formed, Mark, NewClass, Reweighting};
pub use kind::Kind;
pub use labels::Labels;
pub use select::Selection;
pub use settings::Settings;
pub use table::{Definitions, Table, TableReader};

/// The generator behind every seed. Its stream is the same on every platform.
pub type Random = rand_chacha::ChaCha8Rng;
