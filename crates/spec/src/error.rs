use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0} is {1}; supply the .zip or .docx from 3GPP, or save it from Word as .docx or as UTF-8 text")]
    Unsupported(PathBuf, &'static str),
    #[error("{0} is too large: {1}")]
    TooLarge(PathBuf, String),
    #[error("{0} is damaged: {1}")]
    Damaged(PathBuf, String),
    #[error("{0} has no numbered clauses, so it does not look like a 3GPP specification")]
    NoClauses(PathBuf),
    #[error("{0}, line {1}: {2}")]
    Line(PathBuf, usize, String),
    /// A request that the given specifications cannot meet.
    #[error("{0}")]
    Request(String),
    #[error("{0} failed: {1}")]
    Prover(&'static str, String),
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Store(#[from] cellwitness_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
