//! The loop that analyses a source without end.

use std::path::PathBuf;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anstream::eprintln;
use anyhow::Result;
use cellwitness_engine::{Analysis, Frames, Summary};
use cellwitness_wire::SECOND;

use super::checkpoint::{Checkpoint, State};
use super::folder::Position;
use super::{Input, Metrics, Source};
use crate::results::Results;
use crate::signals;

const BEAT: Duration = Duration::from_millis(100);
/// Saving stops the analysis, so it may take at most one part in this many of the time.
const SAVING_SHARE: u32 = 50;

#[derive(clap::Args)]
#[group(id = "live")]
pub struct Options {
    /// Keep timelines and evolved classes in this folder, and go on from them after a restart
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Seconds between checkpoints, and between revisions of findings whose count has grown
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    checkpoint_every: u32,
    /// Serve Prometheus counters: a port on loopback, or an address and port
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<String>,
}

pub struct Monitor {
    pub analysis: Analysis,
    pub results: Results,
    frames: Frames,
    position: Position,
    checkpoint: Option<Checkpoint>,
    metrics: Option<Metrics>,
    interval: Duration,
    dropped: u64,
    /// The last frame's time, and when it came.
    latest: Option<(u64, Instant)>,
}

impl Monitor {
    pub fn new(analysis: Analysis, results: Results, options: &Options) -> Result<Self> {
        let (frames, position, interval) =
            (Frames::default(), Position::default(), Duration::from_secs(options.checkpoint_every.into()));
        let metrics = options.metrics.as_deref().map(Metrics::serve).transpose()?;
        let mut monitor =
            Self { analysis, results, frames, position, checkpoint: None, metrics, interval, dropped: 0, latest: None };
        let checkpoint = options.state.as_deref().map(Checkpoint::open).transpose()?;
        checkpoint.iter().try_for_each(|checkpoint| checkpoint.restore(monitor.state()))?;
        Ok(Self { checkpoint, ..monitor })
    }

    /// Runs until the source ends or a signal comes. `deliver` takes what the analysis has put out; when its second
    /// argument is true, it must not return before that is safely delivered.
    pub fn run(&mut self, source: &Source, mut deliver: impl FnMut(&mut Self, bool) -> Result<()>) -> Result<()> {
        let (inputs, mut failure) = (source.start(&self.position), None);
        let (mut beat, mut next_save) = (Instant::now(), Instant::now() + self.interval);
        while !signals::is_stopping() {
            match inputs.recv_timeout(BEAT) {
                Ok(Input::Failed(error)) => failure = Some(error),
                Ok(input) => self.take(input, source),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if !self.analysis.outlet.revisions.is_empty() || self.analysis.outlet.items.len() >= 256 {
                deliver(self, false)?;
            }
            if beat.elapsed() >= BEAT {
                beat = Instant::now();
                self.let_time_pass(source);
                if beat >= next_save {
                    self.save(&mut deliver)?;
                    next_save = Instant::now() + self.interval.max(beat.elapsed() * SAVING_SHARE);
                }
                deliver(self, false)?;
                self.metrics.iter().for_each(|metrics| {
                    metrics.update(&Summary::of(&self.frames, &self.analysis), &self.results.findings, self.dropped)
                });
            }
        }
        // With a checkpoint the work will go on, so what is under way is kept and not given up.
        if self.checkpoint.is_none() {
            self.frames.tick(u64::MAX, &mut self.analysis);
            self.analysis.tick(u64::MAX);
        }
        self.save(&mut deliver)?;
        failure.map_or(Ok(()), Err)
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::of(&self.frames, &self.analysis);
        summary.skipped.add("packet dropped by the kernel", self.dropped);
        summary
    }

    fn take(&mut self, input: Input, source: &Source) {
        match input {
            Input::Opened(index, name) => {
                self.results.sources.set(index, name);
                self.position.next_index = self.position.next_index.max(index + 1);
            }
            Input::Frame(mut frame) => {
                if source.folder.is_some() {
                    self.position.take(self.results.sources.of(frame.id), &frame);
                }
                if self.results.needs_frames() {
                    self.results.evidence.hold(&frame);
                }
                self.latest = Some((frame.time, Instant::now()));
                self.frames.frame(&mut frame, &mut self.analysis);
            }
            Input::Closed(name, stamp, note) => {
                source.folder.iter().for_each(|folder| self.position.finish(folder, name.clone(), stamp));
                note.into_iter().for_each(|note| self.take(Input::Note(note), source));
            }
            Input::Dropped(total) => self.dropped = total,
            Input::Note(note) => eprintln!("note: {}", cellwitness_report::printable(&note)),
            Input::Failed(_) => {}
        }
    }

    /// When nothing arrives, the capture's clock is taken to run on with ours.
    fn let_time_pass(&mut self, source: &Source) {
        let Some((time, arrival)) = self.latest.filter(|(_, arrival)| arrival.elapsed() >= 2 * BEAT) else { return };
        // A quiet folder may only be waiting for its next file, with the answers in it.
        let most = if source.folder.is_some() { 2 * SECOND } else { u64::MAX };
        let now = time.saturating_add((arrival.elapsed().as_nanos() as u64).min(most));
        self.frames.flush(&mut self.analysis);
        self.frames.tick(now, &mut self.analysis);
        self.analysis.tick(now);
    }

    /// Findings go out before the state that has them is saved, so a crash can repeat one but never lose one.
    fn save(&mut self, deliver: &mut impl FnMut(&mut Self, bool) -> Result<()>) -> Result<()> {
        if self.checkpoint.is_some() {
            self.frames.flush(&mut self.analysis);
        }
        self.analysis.flush();
        deliver(self, true)?;
        let checkpoint = self.checkpoint.take();
        checkpoint.iter().try_for_each(|checkpoint| checkpoint.save(self.state()))?;
        self.checkpoint = checkpoint;
        Ok(())
    }

    fn state(&mut self) -> State<'_> {
        State {
            frames: &mut self.frames,
            analysis: &mut self.analysis,
            sources: &mut self.results.sources,
            position: &mut self.position,
        }
    }
}
