use crate::wording::listed;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}: {cause}")]
    Read { file: String, cause: String },
    #[error("{file} has no column {}", listed(.names))]
    MissingColumns { file: String, names: Vec<String> },
    #[error("{place}: column {column:?} holds numbers, but here it has {text:?}")]
    NotANumber { place: String, column: String, text: String },
    #[error("{0} has no column that can serve as a feature")]
    NoFeatures(String),
    #[error("{0}")]
    Labels(String),
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    Class(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0} models cannot evolve; train one with --detector evolving")]
    CannotEvolve(crate::Kind),
    #[error("there is no row {row}: the table has {rows}")]
    NoSuchRow { row: usize, rows: usize },
    #[error("training diverged; set a lower learning rate with --set rate=...")]
    Diverged,
    #[error("its parts do not fit together")]
    Inconsistent,
    #[error(transparent)]
    Store(#[from] cellwitness_store::Error),
}
