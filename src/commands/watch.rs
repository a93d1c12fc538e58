//! `watch`: the engine without end.

use std::process::ExitCode;

use anyhow::Result;
use cellwitness_engine::Analysis;

use crate::live::{self, Monitor, Source};
use crate::results::{self, Results};
use crate::{setup, signals};

/// Findings are printed as they come. These many are also kept, for the report and the evidence at the end.
const MOST_FINDINGS: usize = 20_000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    setup: setup::Options,
    #[command(flatten)]
    results: results::Options,
    #[command(flatten)]
    live: live::Options,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    signals::listen()?;
    let inputs: Vec<_> = arguments.setup.inputs().collect();
    let results = Results::new(&arguments.results, &inputs, arguments.setup.reveal, MOST_FINDINGS)?;
    let mut monitor = Monitor::new(Analysis::new(arguments.setup.load()?), results, &arguments.live)?;
    let mut summary = monitor.run(&arguments.source, |monitor, _| {
        monitor.results.print(&monitor.analysis.revisions)?;
        monitor.analysis.revisions.drain(..).for_each(|finding| monitor.results.add(finding));
        Ok(())
    })?;
    let mut results = monitor.results;
    results.write_files(&mut summary)?;
    results.exit_code(results.print_summary(&summary))
}
