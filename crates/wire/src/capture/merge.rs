//! Several captures as one, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Error, Frame, Reader};

pub struct Merge {
    readers: Vec<(Reader, Frame)>,
    /// The time of each reader's next frame.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    /// Readers whose next frame is still to be read. Reading it early would block on a pipe.
    behind: Vec<usize>,
}

impl Merge {
    pub fn new(readers: Vec<Reader>) -> Self {
        let behind = (0..readers.len()).rev().collect();
        Self {
            readers: readers.into_iter().map(|reader| (reader, Frame::default())).collect(),
            waiting: BinaryHeap::new(),
            behind,
        }
    }

    /// The next frame, which the caller may swap for a spare one. An error comes with the index of its reader.
    pub fn read(&mut self) -> Result<Option<&mut Frame>, (usize, Error)> {
        if self.readers.len() == 1 {
            let (reader, frame) = &mut self.readers[0];
            return Ok(reader.read(frame).map_err(|error| (0, error))?.then_some(frame));
        }
        while let Some(index) = self.behind.pop() {
            let (reader, frame) = &mut self.readers[index];
            if reader.read(frame).map_err(|error| (index, error))? {
                self.waiting.push(Reverse((frame.time, index)));
            }
        }
        let Some(Reverse((_, index))) = self.waiting.pop() else { return Ok(None) };
        self.behind.push(index);
        Ok(Some(&mut self.readers[index].1))
    }

    /// For each reader that stopped early, its index and why.
    pub fn notes(&self) -> impl Iterator<Item = (usize, &str)> {
        self.readers.iter().enumerate().filter_map(|(index, (reader, _))| Some((index, reader.note.as_deref()?)))
    }
}
