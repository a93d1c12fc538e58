//! Opens the captures named on the command line and reads them as one, with a progress bar.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use cellwitness_engine::Frames;
use cellwitness_wire::capture::{Frame, Merge, Reader};
use cellwitness_wire::transport::Sink;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals;

pub struct Captures {
    pub names: Vec<String>,
    merge: Merge,
    progress: ProgressBar,
}

impl Captures {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        ensure!(paths.iter().filter(|path| is_stdin(path)).count() <= 1, "standard input can be read only once");
        let size: u64 = paths.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum();
        // A bar would only flicker on a small file, and has no end to show on a pipe.
        let progress = if size < 20 << 20 { ProgressBar::hidden() } else { ProgressBar::new(size) };
        progress.set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?);
        let progress = progress.with_finish(ProgressFinish::AndClear);

        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        let open = |(source, path): (usize, &PathBuf)| {
            let stream: Box<dyn Read + Send> =
                if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            Reader::new(Box::new(progress.wrap_read(stream)), source)
        };
        let readers = paths.iter().enumerate().map(|each| open(each).with_context(|| unreadable(&names[each.0])));
        Ok(Self { merge: Merge::new(readers.collect::<Result<_>>()?), names, progress })
    }

    /// Ends early if the user has asked to stop.
    pub fn read(&mut self) -> Result<Option<&mut Frame>> {
        if signals::is_stopping() {
            return Ok(None);
        }
        self.merge.read().map_err(|(index, error)| anyhow::Error::new(error).context(unreadable(&self.names[index])))
    }

    /// Gives the messages that the next frame completes to `sink`, in order of time. Returns false after the last.
    pub fn decode_next(&mut self, frames: &mut Frames, sink: &mut impl Sink) -> Result<bool> {
        let Some(frame) = self.read()? else {
            frames.tick(u64::MAX, sink);
            return Ok(false);
        };
        frames.frame(frame, sink);
        Ok(true)
    }

    /// For commands whose own output is the sign of progress.
    pub fn hide_progress(&self) {
        self.progress.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }

    /// Says on standard error which files ended early, and returns the same notes.
    pub fn finish(&self) -> Vec<String> {
        self.progress.finish_and_clear();
        let notes: Vec<_> = self.merge.notes().map(|(index, note)| format!("{} {note}", self.names[index])).collect();
        notes.iter().for_each(|note| eprintln!("note: {note}"));
        notes
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

pub fn unreadable(name: &str) -> String {
    format!("cannot read {}", if name == "-" { "standard input" } else { name })
}

pub fn is_capture(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| Reader::new(Box::new(file), 0).is_ok())
}
