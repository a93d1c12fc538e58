//! `scan`: captures to findings.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use cellwitness_engine::{Analysis, Frames, Summary};
use cellwitness_report::{Evidence, Sources};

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
    /// At most 2 are used, and 1 takes the least CPU time. The findings are the same [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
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
    let mut results = Results::new(&arguments.results, &inputs, arguments.setup.reveal, MOST_FINDINGS)?;
    let mut analysis = Analysis::new(arguments.setup.load()?);
    let (mut captures, mut frames) = (Captures::open(&arguments.captures)?, Frames::default());
    let can_reread = arguments.captures.iter().all(|path| !crate::captures::is_stdin(path) && path.is_file());
    // Frames from a pipe are held only briefly, so a finding must claim its own at once.
    while results.needs_frames()
        && !can_reread
        && let Some(frame) = captures.read()?
    {
        results.evidence.hold(frame);
        frames.frame(frame, &mut analysis);
        analysis.outlet.revisions.drain(..).for_each(|finding| results.add(finding));
    }
    let threads = arguments.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    analysis.run(threads, |batch| captures.decode_next(&mut frames, batch), |finding| results.add(finding))?;
    analysis.tick(u64::MAX);
    analysis.flush();
    analysis.outlet.revisions.drain(..).for_each(|finding| results.add(finding));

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
