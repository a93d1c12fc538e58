//! Follows a folder of rotating captures, oldest first, reading the newest as it grows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use cellwitness_wire::capture::{Frame, Reader, frame_number, frame_source};
use serde::{Deserialize, Serialize};

use super::{Input, Outlet};

const POLL: Duration = Duration::from_millis(100);

/// When a file was last written, and its length.
pub type Stamp = (SystemTime, u64);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    /// A ring buffer uses the same name again, so a file is known by this too.
    first_time: u64,
    /// The id of the last frame taken.
    last_frame: u64,
    /// The file as it was when it had been read to its end.
    finished: Option<Stamp>,
}

/// How far the input has been analysed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    files: BTreeMap<String, Progress>,
    /// The index for the next capture's frames.
    pub next_index: usize,
}

impl Position {
    pub fn take(&mut self, name: &str, frame: &Frame) {
        match self.files.get_mut(name).filter(|_| frame_number(frame.id) > 1) {
            Some(progress) => (progress.last_frame, progress.finished) = (frame.id, None),
            None => {
                _ = self
                    .files
                    .insert(name.into(), Progress { first_time: frame.time, last_frame: frame.id, finished: None })
            }
        }
    }

    /// Also forgets deleted files, so that the list does not outgrow the folder.
    pub fn finish(&mut self, folder: &Path, name: String, stamp: Stamp) {
        self.files.entry(name).or_default().finished = Some(stamp);
        self.files.retain(|name, _| folder.join(name).exists());
    }

    /// The files with something unread, oldest first. Hidden ones and those with a temporary ending are still being made.
    fn unread(&self, folder: &Path) -> io::Result<Vec<(Stamp, String)>> {
        let unread = |entry: std::fs::DirEntry| {
            let (name, stamp) = (entry.file_name().into_string().ok()?, stamp_of(&entry.path())?);
            let is_ready = !name.starts_with('.') && !name.ends_with(".tmp") && !name.ends_with(".part");
            (is_ready && self.files.get(&name).is_none_or(|progress| progress.finished != Some(stamp)))
                .then_some((stamp, name))
        };
        let mut files: Vec<_> = folder.read_dir()?.flatten().filter_map(unread).collect();
        let is_begun = |name: &String| self.files.get(name).is_some_and(|progress| progress.finished.is_none());
        files.sort_by_cached_key(|((modified, _), name)| (!is_begun(name), *modified, name.clone()));
        Ok(files)
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() > 0)?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub fn follow(folder: &Path, mut position: Position, outlet: &Outlet) -> Result<()> {
    loop {
        let Some((stamp, name)) = position.unread(folder)?.into_iter().next() else {
            std::thread::sleep(POLL);
            continue;
        };
        let path = folder.join(&name);
        // A file that was left unfinished, or has grown since, goes on after the frames that were taken.
        let known = position
            .files
            .get(&name)
            .filter(|known| known.last_frame > 0 && first_frame_time(&path) == Some(known.first_time));
        let (index, taken) =
            known.map_or((position.next_index, 0), |known| (frame_source(known.last_frame), known.last_frame));
        position.next_index = position.next_index.max(index + 1);
        outlet.send(Input::Opened(index, name.clone()))?;

        let (ends, end) = std::sync::mpsc::channel();
        let mut read = || {
            let tail = Tail {
                file: File::open(&path)?,
                folder: folder.into(),
                name: name.clone(),
                position: position.clone(),
                ends: ends.clone(),
            };
            let (mut reader, mut frame) = (Reader::new(Box::new(tail), index)?, Frame::default());
            while reader.read(&mut frame)? {
                if frame.id > taken {
                    position.take(&name, &frame);
                    outlet.send(Input::Frame(std::mem::take(&mut frame)))?;
                }
            }
            anyhow::Ok(reader.note)
        };
        let note =
            read().unwrap_or_else(|error| Some(format!("was skipped: {error:#}"))).map(|note| format!("{name} {note}"));
        let stamp = end.try_iter().next().unwrap_or(stamp);
        position.finish(folder, name.clone(), stamp);
        outlet.send(Input::Closed(name, stamp, note))?;
    }
}

fn first_frame_time(path: &Path) -> Option<u64> {
    let mut frame = Frame::default();
    Reader::new(Box::new(File::open(path).ok()?), 0).ok()?.read(&mut frame).ok()?.then_some(frame.time)
}

/// A file that ends only once another is waiting.
struct Tail {
    file: File,
    folder: PathBuf,
    name: String,
    position: Position,
    /// Is told what the file was like when its end was reached, so that anything written later is noticed.
    ends: std::sync::mpsc::Sender<Stamp>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let metadata = self.file.metadata()?;
            let len = self.file.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            if self.position.unread(&self.folder)?.iter().any(|(_, name)| *name != self.name) {
                _ = self.ends.send((metadata.modified()?, metadata.len()));
                return Ok(0);
            }
            std::thread::sleep(POLL);
        }
    }
}
