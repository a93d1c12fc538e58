//! Follows a folder of rotating captures, oldest first, reading the newest as it grows.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use cellwitness_wire::capture::Reader;
use serde::{Deserialize, Serialize};

use super::{Input, Outlet, forward};

const POLL: Duration = Duration::from_millis(100);

/// A file as it was when it had been read. A ring buffer uses the same name again, so the name alone does not do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    modified: SystemTime,
    name: String,
    len: u64,
}

/// How far the input has been analysed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub finished: BTreeSet<Stamp>,
    /// The file that is being read: its name, its first frame's time, and how many frames have been taken.
    pub current: Option<(String, u64, u64)>,
    /// The index for the next capture's frames.
    pub next_index: usize,
}

impl Position {
    /// Keeps the list from outgrowing the folder.
    pub fn forget_deleted(&mut self, folder: &Path) {
        if let Ok(present) = listing(folder) {
            self.finished.retain(|stamp| present.contains(stamp));
        }
    }
}

/// Hidden files and those with a temporary ending are still being made.
fn listing(folder: &Path) -> io::Result<BTreeSet<Stamp>> {
    let stamp = |entry: std::fs::DirEntry| {
        let (name, metadata) = (entry.file_name().into_string().ok()?, entry.path().metadata().ok()?);
        let is_ready = metadata.is_file()
            && metadata.len() > 0
            && !name.starts_with('.')
            && !name.ends_with(".tmp")
            && !name.ends_with(".part");
        is_ready.then_some(Stamp { modified: metadata.modified().ok()?, name, len: metadata.len() })
    };
    Ok(folder.read_dir()?.flatten().filter_map(stamp).collect())
}

pub fn follow(folder: &Path, mut position: Position, outlet: &Outlet) -> Result<()> {
    loop {
        let present = listing(folder)?;
        position.finished.retain(|stamp| present.contains(stamp));
        let resumed = position.current.take().and_then(|(name, first_time, taken)| {
            let stamp = present.iter().find(|stamp| stamp.name == name)?;
            (first_frame_time(&folder.join(name)) == Some(first_time)).then_some((stamp, taken))
        });
        let Some((stamp, skipped)) = resumed.or_else(|| Some((present.difference(&position.finished).next()?, 0)))
        else {
            std::thread::sleep(POLL);
            continue;
        };
        position.next_index = position.next_index.saturating_sub(resumed.is_some().into()) + 1;
        outlet.send(Input::Opened(position.next_index - 1, stamp.name.clone()))?;
        let read = || {
            let file = File::open(folder.join(&stamp.name))?;
            let tail =
                Tail { file, folder: folder.into(), name: stamp.name.clone(), finished: position.finished.clone() };
            forward(Reader::new(Box::new(tail), position.next_index - 1)?, skipped, outlet)
        };
        let note = read()
            .unwrap_or_else(|error| Some(format!("was skipped: {error:#}")))
            .map(|note| format!("{} {note}", stamp.name));
        let last = listing(folder)?.into_iter().find(|last| last.name == stamp.name).unwrap_or(stamp.clone());
        position.finished.insert(last.clone());
        outlet.send(Input::Closed(last, note))?;
    }
}

fn first_frame_time(path: &Path) -> Option<u64> {
    let mut frame = Default::default();
    Reader::new(Box::new(File::open(path).ok()?), 0).ok()?.read(&mut frame).ok()?.then_some(frame.time)
}

/// A file that ends only once another is waiting.
struct Tail {
    file: File,
    folder: PathBuf,
    name: String,
    finished: BTreeSet<Stamp>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.file.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let has_successor = listing(&self.folder)?.difference(&self.finished).any(|stamp| stamp.name != self.name);
            let age = self.file.metadata()?.modified()?.elapsed().unwrap_or(POLL);
            // The writer may have added its last frames between our read and our look at the folder.
            if has_successor && age >= POLL {
                return self.file.read(buffer);
            }
            std::thread::sleep(POLL);
        }
    }
}
