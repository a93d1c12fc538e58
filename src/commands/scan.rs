//! `scan`: captures to findings.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use cellwitness_engine::{Analysis, Frames, Summary};
use cellwitness_report::{Evidence, Sources};
use cellwitness_wire::Message;
use cellwitness_wire::transport::{Envelope, Sink};

use crate::captures::Captures;
use crate::results::{self, Results};
use crate::{setup, signals};

const MOST_FINDINGS: usize = 1_000_000;

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// pcap or pcapng files, gzipped or not, merged by time; `-` is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    pub captures: Vec<PathBuf>,
    #[command(flatten)]
    pub setup: setup::Options,
    #[command(flatten)]
    pub results: results::Options,
    /// 2 decodes on a second thread: often sooner done, never with less CPU time. The findings are the same
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub threads: usize,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    signals::listen()?;
    let (results, summary) = scan(&arguments)?;
    let code = results.exit_code(results.print_all().and_then(|()| results.print_summary(&summary)))?;
    ensure!(!signals::is_stopping(), "interrupted");
    Ok(code)
}

/// Analyses the captures, and writes the report and the evidence if they were asked for.
pub fn scan(arguments: &Arguments) -> Result<(Results, Summary)> {
    let inputs: Vec<_> = arguments.captures.iter().chain(arguments.setup.inputs()).collect();
    let results = Results::new(&arguments.results, &inputs, arguments.setup.reveal, MOST_FINDINGS)?;
    let mut scan = Scan { analysis: Analysis::new(arguments.setup.load()?), results };
    let (mut captures, mut frames) = (Captures::open(&arguments.captures)?, Frames::default());
    let can_reread = arguments.captures.iter().all(|path| !crate::captures::is_stdin(path) && path.is_file());
    if scan.results.needs_frames() && !can_reread {
        while let Some(frame) = captures.read()? {
            scan.results.evidence.hold(frame);
            frames.frame(frame, &mut scan);
        }
    }
    captures.decode_into(&mut frames, &mut scan, arguments.threads)?;
    scan.analysis.tick(u64::MAX);
    scan.analysis.flush();
    scan.collect();

    let Scan { analysis, mut results } = scan;
    let mut summary = Summary { notes: captures.finish(), ..Summary::of(&frames, &analysis) };
    summary.notes.extend(signals::is_stopping().then(|| "interrupted: the rest of the input was not read".into()));
    results.sources = Sources::new(captures.names);
    if results.needs_frames() && can_reread {
        fetch_cited_frames(&arguments.captures, &mut results)?;
    }
    results.write_files(&mut summary)?;
    // Freeing millions of entries one by one would only delay the result.
    std::mem::forget(analysis);
    Ok((results, summary))
}

fn fetch_cited_frames(paths: &[PathBuf], results: &mut Results) -> Result<()> {
    let (mut wanted, mut captures) = (Evidence::wanted(results.shown()), Captures::open(paths)?);
    while !wanted.is_empty()
        && let Some(frame) = captures.read()?
    {
        if wanted.remove(&frame.id) {
            results.evidence.keep(frame);
        }
    }
    Ok(())
}

struct Scan {
    analysis: Analysis,
    results: Results,
}

impl Scan {
    fn collect(&mut self) {
        self.analysis.revisions.drain(..).for_each(|finding| self.results.add(finding));
    }
}

impl Sink for Scan {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        self.analysis.message(envelope, message);
        self.collect();
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.analysis.packet(envelope, packet);
        self.collect();
    }
}
