//! Bytes that remember which frames they came from.

use serde::{Deserialize, Serialize};

use crate::Span;

/// Part of a frame, or of a [`Joined`] buffer.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub bytes: &'a [u8],
    /// Where `bytes` start in the buffer that `spans` describe.
    start: usize,
    spans: &'a [Span],
}

impl<'a> Slice<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], spans: &'a [Span]) -> Self {
        Self { bytes, start: 0, spans }
    }

    #[inline]
    pub fn skip(self, count: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.get(count..)?, start: self.start + count, ..self })
    }

    #[inline]
    pub fn take(self, count: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.get(..count)?, ..self })
    }

    /// `part` must have been cut from these bytes.
    #[inline]
    pub fn narrow(self, part: &'a [u8]) -> Self {
        Self {
            bytes: part,
            start: self.start + part.as_ptr().addr().saturating_sub(self.bytes.as_ptr().addr()),
            ..self
        }
    }

    #[inline]
    pub fn u8(self, at: usize) -> Option<u8> {
        self.bytes.get(at).copied()
    }

    #[inline]
    pub fn u16(self, at: usize) -> Option<u16> {
        self.bytes.get(at..)?.first_chunk().copied().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(self, at: usize) -> Option<u32> {
        self.bytes.get(at..)?.first_chunk().copied().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn append_to(self, bytes: &mut Vec<u8>, spans: &mut Vec<Span>) {
        let (first, end, base) =
            (self.start as u32 * 8, (self.start + self.bytes.len()) as u32 * 8, bytes.len() as u32 * 8);
        let covering = self.spans.partition_point(|span| span.at <= first).saturating_sub(1);
        for span in self.spans[covering..].iter().take_while(|span| span.at < end) {
            let from = span.at.max(first);
            spans.push(Span {
                at: base + (from - first),
                frame: span.frame,
                frame_bit: span.frame_bit + (from - span.at),
            });
        }
        bytes.extend_from_slice(self.bytes);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Joined {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl Joined {
    pub fn of(slice: Slice) -> Self {
        let mut joined = Self::default();
        joined.push(slice);
        joined
    }

    pub fn push(&mut self, slice: Slice) {
        slice.append_to(&mut self.bytes, &mut self.spans);
    }

    pub fn slice(&self) -> Slice<'_> {
        Slice::new(&self.bytes, &self.spans)
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}
