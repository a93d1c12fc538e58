//! Capture files to frames and back.

mod merge;
mod reader;
mod reorder;
mod writer;

pub use merge::Merge;
pub use reader::{Error, Reader};
pub use reorder::Reorder;
pub use writer::Writer;

pub const ETHERNET: u32 = 1;

const NUMBER_BITS: u32 = 40;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// See [`frame_id`].
    pub id: u64,
    pub time: u64,
    pub link_type: u32,
    pub bytes: Vec<u8>,
}

/// Names a frame among several captures. For the first capture it is the frame's number.
pub fn frame_id(source: usize, number: u64) -> u64 {
    (source as u64) << NUMBER_BITS | number
}

pub fn frame_source(id: u64) -> usize {
    (id >> NUMBER_BITS) as usize
}

/// Counted from 1, as in Wireshark.
pub fn frame_number(id: u64) -> u64 {
    id & ((1 << NUMBER_BITS) - 1)
}
