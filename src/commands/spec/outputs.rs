//! Where a command's results go: a file that appears whole or not at all, or standard output.

use std::io::{self, BufWriter, Write};
use std::path::{self, PathBuf};

use anyhow::Result;
use cellwitness_store::Access;
use serde::Serialize;

use crate::files::Output;
use crate::lines::write_json;

pub enum Sink {
    File(Box<Output>),
    Stdout,
}

impl Sink {
    /// Opens each output that has a path, before work that may take minutes. `-` is standard output.
    pub fn open_all<'a, const N: usize>(
        paths: [Option<&PathBuf>; N],
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<[Option<Self>; N]> {
        let (mut sinks, mut taken) = ([const { None }; N], Vec::from_iter(inputs.into_iter().cloned()));
        for (sink, path) in sinks.iter_mut().zip(paths) {
            *sink = match path {
                None => None,
                Some(path) if path == "-" => Some(Self::Stdout),
                Some(path) => {
                    // Two new files can be compared only by name, and `./a` is `a`.
                    let path = path::absolute(path)?;
                    let output = Output::create(&path, Access::Shared, &taken)?;
                    taken.push(path);
                    Some(Self::File(output.into()))
                }
            };
        }
        Ok(sinks)
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::Stdout)
    }

    pub fn write(self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        if let Self::File(output) = self {
            return output.write(|file| fill(file));
        }
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        fill(&mut out)?;
        Ok(out.flush()?)
    }
}

/// For records that carry their own `type`.
pub fn write_lines(out: &mut dyn Write, records: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    for record in records {
        serde_json::to_writer(&mut *out, &record)?;
        writeln!(out)?;
    }
    Ok(())
}

pub fn write_typed(out: &mut dyn Write, r#type: &str, records: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    records.into_iter().try_for_each(|record| write_json(out, r#type, record))
}
