//! `watch`: the engine without end.

use std::process::ExitCode;

use anyhow::Result;
use cellwitness_engine::{Analysis, Summary};

use crate::live::{self, Monitor, Source};
use crate::results::{self, Results};
use crate::{setup, signals};

/// Findings are printed as they come. These many are also kept, for the report and the evidence at the end.
const MOST_FINDINGS: usize = 20_000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Work on what `feed` publishes, with any other workers: HOST:PORT[,HOST:PORT...][/TOPIC-PREFIX]
    #[arg(long, value_name = "URL", group = "source", conflicts_with_all = ["state", "evidence", "keys", "rules"])]
    kafka: Option<String>,
    #[cfg(feature = "kafka")]
    #[command(flatten)]
    settings: crate::kafka::Options,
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
    let (mut results, mut summary) = match &arguments.kafka {
        Some(url) => work(url, &arguments, results)?,
        None => monitor(&arguments, results)?,
    };
    results.write_files(&mut summary)?;
    results.exit_code(results.print_summary(&summary))
}

fn monitor(arguments: &Arguments, results: Results) -> Result<(Results, Summary)> {
    let mut monitor = Monitor::new(Analysis::new(arguments.setup.load()?), results, &arguments.live)?;
    let ending = monitor.run(&arguments.source, |monitor, _| {
        let printed = monitor.results.print(&monitor.analysis.outlet.revisions);
        monitor.analysis.outlet.revisions.drain(..).for_each(|finding| monitor.results.add(finding));
        Ok(printed?)
    });
    let mut summary = monitor.summary();
    let Some(error) = ending.err().filter(|error| !crate::is_closed_pipe(error)) else {
        return Ok((monitor.results, summary));
    };
    // What was found so far still goes into the report and the evidence.
    if summary.frames > 0 {
        monitor.results.write_files(&mut summary)?;
    }
    Err(error)
}

#[cfg(feature = "kafka")]
fn work(url: &str, arguments: &Arguments, mut results: Results) -> Result<(Results, Summary)> {
    let (context, metrics) =
        (arguments.setup.load()?.context, arguments.live.metrics.as_deref().map(live::Metrics::serve).transpose()?);
    let summary = crate::kafka::work(
        &crate::kafka::Cluster::connect(url, &arguments.settings)?,
        &context,
        &mut results,
        metrics,
    )?;
    Ok((results, summary))
}

#[cfg(not(feature = "kafka"))]
fn work(_: &str, _: &Arguments, _: Results) -> Result<(Results, Summary)> {
    anyhow::bail!("this build has no Kafka; install with `--features kafka`")
}
