//! Puts frames that a probe wrote slightly out of order back in order of time.

use std::collections::VecDeque;

use super::Frame;
use crate::SECOND;

/// How long a frame waits for earlier ones, in capture time.
const PATIENCE: u64 = SECOND / 4;
const MOST_FRAMES: usize = 256;

#[derive(Default)]
pub struct Reorder {
    held: VecDeque<Frame>,
    spare: Vec<Frame>,
}

impl Reorder {
    /// Takes `frame`, leaving a spare one in its place, and hands on those that need wait no longer.
    pub fn push(&mut self, frame: &mut Frame, mut ready: impl FnMut(&Frame)) {
        let now = frame.time;
        if self.held.front().is_some_and(|first| first.time > now + PATIENCE) {
            // The clock was set back: what is held came first, whatever its time says.
            self.flush(&mut ready);
        }
        let frame = std::mem::replace(frame, self.spare.pop().unwrap_or_default());
        match self.held.back() {
            Some(last) if last.time > now => {
                self.held.insert(self.held.partition_point(|held| held.time <= now), frame)
            }
            _ => self.held.push_back(frame),
        }
        self.release(now, ready);
    }

    pub fn release(&mut self, now: u64, mut ready: impl FnMut(&Frame)) {
        loop {
            let crowded = self.held.len() > MOST_FRAMES;
            let Some(frame) = self.held.pop_front_if(|first| crowded || first.time + PATIENCE <= now) else { break };
            ready(&frame);
            self.spare.push(frame);
        }
    }

    pub fn flush(&mut self, ready: impl FnMut(&Frame)) {
        self.release(u64::MAX, ready);
    }
}
