//! `checks`: what `scan` looks for.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cellwitness_detect::{categories, checks};
use cellwitness_report::catalogue;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only this check
    check: Option<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show the category of each roaming request, which a profile can change
    #[arg(long, conflicts_with_all = ["check", "format"])]
    categories: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
    Markdown,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut out = io::stdout().lock();
    let chosen: Vec<_> = match &arguments.check {
        Some(id) => vec![
            checks::find(id).with_context(|| format!("there is no check {id:?}; `cellwitness checks` lists them"))?,
        ],
        None => checks::all().collect(),
    };
    match arguments.format {
        _ if arguments.categories => out.write_all(categories::DEFAULT_TABLE.as_bytes())?,
        Format::Text => chosen.iter().try_for_each(|check| catalogue::text(&mut out, check))?,
        Format::Jsonl => chosen.iter().try_for_each(|check| writeln!(out, "{}", catalogue::json(check)))?,
        Format::Markdown => catalogue::markdown(&mut out)?,
    }
    Ok(ExitCode::SUCCESS)
}
