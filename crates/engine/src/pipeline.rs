//! Takes batches of messages round a ring, on one thread or two.
//!
//! One side decodes a batch and later examines it, so the fields that it wrote are still in its core's cache. The other
//! tracks it and later gives its items to the shard, so no request leaves that core. The batches keep their order, and
//! the findings are the same on any number of threads.

use std::sync::mpsc;

use cellwitness_detect::{Examiner, Finding, Inspector, Notes, Occasion};
use cellwitness_wire::Message;
use cellwitness_wire::transport::{Envelope, Sink};

use crate::{Analysis, Tap};

/// Enough to make a hand-over cheap, and little enough that the whole ring stays in the cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCHES: usize = 4;
/// A message that has grown past this is not used again.
const LARGEST_SPARE: usize = 64 << 10;

#[derive(Default)]
pub struct Batch {
    /// Each with whether it is a plain packet, whose bytes then stand in the message.
    envelopes: Vec<(Envelope, bool)>,
    messages: Vec<Message>,
    bytes: usize,
    notes: Notes,
    /// Where each message's notes end.
    ends: Vec<usize>,
}

impl Batch {
    fn next(&mut self, envelope: &Envelope, is_packet: bool, bytes: usize) -> &mut Message {
        self.envelopes.push((*envelope, is_packet));
        self.bytes += bytes + size_of::<(Envelope, Message)>();
        if self.messages.len() < self.envelopes.len() {
            self.messages.push(Message::default());
        }
        &mut self.messages[self.envelopes.len() - 1]
    }

    /// Writes to each cache line in one quick pass, so that they come over from the other core together and not one by
    /// one. Between cores that share no cache, that saves a quarter of the time.
    fn claim(&mut self) {
        let nothing = std::hint::black_box(0_u8);
        for message in &mut self.messages {
            message.fields.iter_mut().step_by(2).for_each(|field| field.len |= u32::from(nothing));
            message.bytes.iter_mut().step_by(64).for_each(|byte| *byte |= nothing);
            message.spans.iter_mut().for_each(|span| span.at |= u32::from(nothing));
            message.unknown_parts |= u32::from(nothing);
        }
    }

    fn track(&mut self, tap: &mut Tap<Inspector>) {
        self.ends.clear();
        std::mem::swap(&mut self.notes, &mut tap.observer.notes);
        for ((envelope, is_packet), message) in self.envelopes.iter().zip(&mut self.messages) {
            if *is_packet {
                tap.packet(envelope, &message.bytes)
            } else {
                tap.message(envelope, message)
            }
            self.ends.push(tap.observer.notes.count());
        }
        std::mem::swap(&mut self.notes, &mut tap.observer.notes);
    }

    fn examine(&mut self, examiner: &mut Examiner) {
        let mut start = 0;
        for (((envelope, is_packet), message), &end) in self.envelopes.iter().zip(&mut self.messages).zip(&self.ends) {
            let occasion = if *is_packet {
                Occasion::Packet(envelope, &message.bytes)
            } else {
                Occasion::Message(envelope, message)
            };
            examiner.read(&mut self.notes, std::mem::replace(&mut start, end)..end, occasion);
            if size(message) > LARGEST_SPARE {
                *message = Message::default();
            }
        }
        self.envelopes.clear();
        self.bytes = 0;
    }
}

fn size(message: &Message) -> usize {
    size_of_val(&message.fields[..]) + message.bytes.len()
}

impl Sink for Batch {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        std::mem::swap(self.next(envelope, false, size(message)), message);
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        packet.clone_into(&mut self.next(envelope, true, packet.len()).bytes);
    }
}

impl Analysis {
    /// Calls `decode`, which adds a frame's messages to a batch, until it returns false. Revisions go to `publish`.
    pub fn run<E>(
        &mut self,
        threads: usize,
        mut decode: impl FnMut(&mut Batch) -> Result<bool, E>,
        mut publish: impl FnMut(Finding) + Send,
    ) -> Result<(), E> {
        let (Self { tap, examiner, outlet, .. }, mut has_more) = (self, Ok(true));
        // Says whether the batch must go round again, with new messages or with the old ones' items.
        let mut near_side = |batch: &mut Batch| {
            let has_items = !batch.envelopes.is_empty();
            batch.examine(examiner);
            while batch.bytes < BATCH_BYTES && matches!(has_more, Ok(true)) {
                has_more = decode(batch);
            }
            has_items || !batch.envelopes.is_empty()
        };
        let mut far_side = |batch: &mut Batch| {
            outlet.take(&mut batch.notes);
            outlet.revisions.drain(..).for_each(&mut publish);
            batch.track(tap);
        };
        if threads < 2 {
            let mut batch = Batch::default();
            while near_side(&mut batch) {
                far_side(&mut batch);
            }
            return has_more.map(drop);
        }
        std::thread::scope(|scope| {
            let ((out, arriving), (back, returning)) = (mpsc::channel::<Batch>(), mpsc::channel());
            scope.spawn(move || {
                for mut batch in arriving {
                    batch.claim();
                    far_side(&mut batch);
                    _ = back.send(batch);
                }
            });
            let mut in_use = BATCHES;
            for mut batch in std::iter::repeat_with(Batch::default).take(BATCHES).chain(returning.iter()) {
                batch.claim();
                if near_side(&mut batch) {
                    // This fails only after the other side's panic, which the scope passes on.
                    _ = out.send(batch);
                } else if in_use == 1 {
                    break;
                } else {
                    in_use -= 1;
                }
            }
        });
        has_more.map(drop)
    }
}
