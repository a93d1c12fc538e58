//! `feed`: the first stage at a tap, publishing to Kafka.

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Result;
use cellwitness_engine::Analysis;

use crate::kafka::{self, Cluster, Publisher};
use crate::live::{self, Monitor, Source};
use crate::results::Results;
use crate::{setup, signals};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Where to publish: HOST:PORT[,HOST:PORT...][/TOPIC-PREFIX]
    #[arg(long, value_name = "URL")]
    kafka: String,
    #[command(flatten)]
    settings: kafka::Options,
    #[command(flatten)]
    setup: setup::Options,
    #[command(flatten)]
    live: live::Options,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut analysis = Analysis::new(arguments.setup.load()?);
    analysis.outlet.shard = None;
    let fingerprint = analysis.tap.shared.pseudonyms.fingerprint();
    let publisher = Publisher::new(&Cluster::connect(&arguments.kafka, &arguments.settings)?)?;
    signals::listen()?;
    let mut monitor = Monitor::new(analysis, Results::new(&Default::default(), &[], false, 0)?, &arguments.live)?;
    let mut published = 0;
    monitor.run(&arguments.source, |monitor, wait| {
        for item in monitor.analysis.outlet.items.drain(..) {
            let source = monitor.results.sources.of(item.cite().frame);
            publisher.item(item, source, fingerprint)?;
            published += 1;
        }
        publisher.settle(wait)
    })?;
    let summary = monitor.summary();
    eprintln!("published {published} events from {} frames", summary.frames);
    cellwitness_report::text::facts_of(&mut anstream::stderr(), &summary, &monitor.results.findings)?;
    Ok(ExitCode::SUCCESS)
}
