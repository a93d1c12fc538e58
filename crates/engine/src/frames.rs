//! Frames to messages, in order of time.

use cellwitness_wire::capture::{Frame, Reorder};
use cellwitness_wire::transport::{Dissector, Sink};

#[derive(Default)]
pub struct Frames {
    reorder: Reorder,
    pub dissector: Dissector,
}

impl Frames {
    /// Takes `frame`, and leaves a spare one in its place.
    pub fn frame(&mut self, frame: &mut Frame, sink: &mut impl Sink) {
        self.reorder.push(frame, |frame| self.dissector.frame(frame, sink));
    }

    /// Stops waiting for frames that are out of order.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        self.reorder.flush(|frame| self.dissector.frame(frame, sink));
    }

    /// Lets time pass with no frame. At the end of the input, `now` is `u64::MAX`.
    pub fn tick(&mut self, now: u64, sink: &mut impl Sink) {
        self.reorder.release(now, |frame| self.dissector.frame(frame, sink));
        self.dissector.expire(now, sink);
    }
}
