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
pub struct Output(AtomicFile);

impl Output {
    pub fn create<'a>(path: &Path, access: Access, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let target = resolved(path);
        if inputs.into_iter().any(|input| resolved(input) == target) {
            bail!("{} would overwrite another file of this command; choose another path", path.display());
        }
        Ok(Self(AtomicFile::create(path, access)?))
    }

    pub fn write<T>(mut self, fill: impl FnOnce(&mut AtomicFile) -> Result<T>) -> Result<T> {
        let result = fill(&mut self.0)?;
        self.0.commit()?;
        Ok(result)
    }
}

/// The same for any two spellings of one file, even one that is yet to be made.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
