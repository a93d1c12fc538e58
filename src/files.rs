//! Reading the small files that options name, and writing outputs safely.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cellwitness_store::{Access, AtomicFile};

const LARGEST_TEXT: u64 = 256 << 20;

/// Reads a text file in UTF-8 or, after a byte-order mark, UTF-16, and parses it. `what` names it in errors.
pub fn parse<T, E: Into<anyhow::Error>>(
    path: &Path,
    what: &str,
    parser: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST_TEXT, "it is larger than {} MB", LARGEST_TEXT >> 20);
        parser(&encoding_rs::UTF_8.decode(&bytes).0).map_err(Into::into)
    };
    read().with_context(|| format!("cannot use the {what} {}", path.display()))
}

/// An output that appears whole or not at all. It is opened before the work starts, so a bad path costs no time.
pub struct Output {
    path: PathBuf,
    file: AtomicFile,
}

impl Output {
    pub fn create<'a>(path: &Path, access: Access, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let target = path.canonicalize().ok();
        if inputs.into_iter().any(|input| input == path || target.is_some() && input.canonicalize().ok() == target) {
            bail!("{} would overwrite another file of this command; choose another path", path.display());
        }
        Ok(Self { file: AtomicFile::create(path, access).with_context(|| unwritable(path))?, path: path.into() })
    }

    pub fn write<T>(mut self, fill: impl FnOnce(&mut AtomicFile) -> Result<T>) -> Result<T> {
        let written = fill(&mut self.file).and_then(|result| Ok(self.file.commit().map(|()| result)?));
        written.with_context(|| unwritable(&self.path))
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
