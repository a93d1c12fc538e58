//! Puts packets in order of time, frames them, and writes them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use cellwitness_wire::capture::{ETHERNET, Writer};
use cellwitness_wire::transport::Ends;
use cellwitness_wire::transport::build::{Data, sctp_frame, udp_frame};
use foldhash::HashMap;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Attack;
use crate::truth::MOST_FRAMES;

/// Ties a packet to the attack of this index.
#[derive(Clone, Copy)]
pub struct Blame {
    pub attack: usize,
    pub is_update: bool,
}

pub enum Packet {
    /// `again_after` is set if the chunk is lost beyond the tap, which then sees it twice.
    Sctp {
        ends: Ends,
        ppid: u32,
        stream: u16,
        payload: Vec<u8>,
        again_after: Option<u64>,
    },
    Udp {
        ends: Ends,
        payload: Vec<u8>,
    },
    Framed(Vec<u8>),
}

/// One direction of an SCTP association.
struct Sender {
    tag: u32,
    tsn: u32,
    stream_sequences: [u16; 2],
}

pub struct Tap<'w> {
    writer: Writer<&'w mut dyn Write>,
    /// The time, order of posting and slot of each waiting packet.
    queue: BinaryHeap<Reverse<(u64, u64, usize)>>,
    slots: Vec<Option<(Packet, Option<Blame>)>>,
    free: Vec<usize>,
    posted: u64,
    senders: HashMap<Ends, Sender>,
    rng: ChaCha8Rng,
    pub frames: u64,
}

impl<'w> Tap<'w> {
    pub fn new(sink: &'w mut dyn Write, seed: u64) -> io::Result<Self> {
        Ok(Self {
            writer: Writer::new(sink)?,
            queue: BinaryHeap::new(),
            slots: Vec::new(),
            free: Vec::new(),
            posted: 0,
            senders: HashMap::default(),
            rng: ChaCha8Rng::seed_from_u64(!seed),
            frames: 0,
        })
    }

    pub fn post(&mut self, time: u64, packet: Packet, blame: Option<Blame>) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some((packet, blame));
        self.posted += 1;
        self.queue.push(Reverse((time, self.posted, slot)));
    }

    /// Writes all that was posted for times up to `now`, and notes the attacks' frames.
    pub fn write_until(&mut self, now: u64, attacks: &mut [Attack]) -> io::Result<()> {
        while let Some(&Reverse((time, _, slot))) = self.queue.peek().filter(|next| next.0.0 <= now) {
            self.queue.pop();
            self.free.push(slot);
            let Some((packet, blame)) = self.slots[slot].take() else { continue };
            let frame = self.frame(time, packet);
            self.writer.write(time, ETHERNET, &frame, &[])?;
            self.frames += 1;
            if let Some(Blame { attack, is_update }) = blame
                && attacks[attack].frames.len() < MOST_FRAMES
            {
                attacks[attack].frames.push(self.frames);
                attacks[attack].update_frames.extend(is_update.then_some(self.frames));
            }
        }
        Ok(())
    }

    fn frame(&mut self, time: u64, packet: Packet) -> Vec<u8> {
        match packet {
            Packet::Framed(frame) => frame,
            Packet::Udp { ends, payload } => udp_frame(ends, &payload),
            Packet::Sctp { ends, ppid, stream, payload, again_after } => {
                let rng = &mut self.rng;
                let fresh = || Sender {
                    tag: rng.random_range(1 << 16..=u32::MAX),
                    tsn: rng.random(),
                    stream_sequences: [0; 2],
                };
                let sender = self.senders.entry(ends).or_insert_with(fresh);
                let (tsn, sequence) = (sender.tsn, &mut sender.stream_sequences[usize::from(stream)]);
                let chunk =
                    Data { tsn, stream, stream_sequence: *sequence, ppid, first: true, last: true, payload: &payload };
                (sender.tsn, *sequence) = (tsn.wrapping_add(1), sequence.wrapping_add(1));
                let frame = sctp_frame(ends, sender.tag, &[chunk]);
                if let Some(delay) = again_after {
                    self.post(time + delay, Packet::Framed(frame.clone()), None);
                }
                frame
            }
        }
    }
}
