//! JSON lines, each with the `type` that tells a reader what it is.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

/// For a command that writes for people or for programs.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Jsonl,
}

#[derive(Serialize)]
struct Typed<'a, T> {
    r#type: &'a str,
    #[serde(flatten)]
    record: T,
}

/// Writes `record`'s fields as one line, after its `type`.
pub fn write_json(out: &mut (impl Write + ?Sized), r#type: &str, record: impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *out, &Typed { r#type, record })?;
    Ok(writeln!(out)?)
}
