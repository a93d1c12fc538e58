//! Writing results.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cellwitness_learn::Detector;
use cellwitness_store::{Access, Archive};

use crate::files::Output;

/// Fails if `path` cannot be written or is one of `inputs`, among which `-` is standard input.
pub fn create_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Output> {
    let standard_input = PathBuf::from("/dev/stdin");
    let inputs = inputs.into_iter().map(|input| if input == "-" { &standard_input } else { input });
    Output::create(path, Access::Shared, inputs.collect::<Vec<_>>())
}

/// Fails before the work starts if a model could not be saved at `path`.
pub fn check_output(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    // Opening a named pipe and closing it again would send its reader away.
    let is_stream = path.metadata().is_ok_and(|existing| !existing.is_file() && !existing.is_dir());
    if is_stream { Ok(()) } else { create_output(path, inputs).map(drop) }
}

pub fn save_model(mut archive: Archive, detector: &Detector, path: &Path) -> Result<()> {
    detector.store(&mut archive)?;
    Ok(archive.save(path)?)
}
