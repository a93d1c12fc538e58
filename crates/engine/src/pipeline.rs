//! Decodes, tracks and reviews batches of messages, each on its own thread if there are enough.
//!
//! Batches go through the same steps in the same order, so the findings are the same for any number of threads.

use std::sync::mpsc::{self, Receiver};
use std::thread::Scope;

use cellwitness_detect::{Finding, Inspector, Notes};
use cellwitness_wire::Message;
use cellwitness_wire::transport::{Envelope, Sink};

use crate::analysis::Occasion;
use crate::{Analysis, Review, Tap};

pub const MOST_THREADS: usize = 3;
/// Enough to make a hand-over cheap, and little enough to stay in the cache.
const BATCH_BYTES: usize = 384 << 10;
/// Between two threads. Three threads on two cores take turns, and need room to run ahead.
const BATCHES_WAITING: usize = 8;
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

    fn track(&mut self, tap: &mut Tap<Inspector>) {
        // The old notes are dropped here, by the thread that made them.
        self.notes.clear();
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

    fn review(&mut self, review: &mut Review) {
        let mut start = 0;
        for (((envelope, is_packet), message), &end) in self.envelopes.iter().zip(&mut self.messages).zip(&self.ends) {
            let occasion = if *is_packet {
                Occasion::Packet(envelope, &message.bytes)
            } else {
                Occasion::Message(envelope, message)
            };
            review.read(&mut self.notes, std::mem::replace(&mut start, end)..end, occasion);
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

type Batches<'a> = Box<dyn Iterator<Item = Batch> + Send + 'a>;

/// With `is_apart`, the batches are made ahead on a thread of their own.
fn step<'a>(scope: &'a Scope<'a, '_>, is_apart: bool, batches: impl Iterator<Item = Batch> + Send + 'a) -> Batches<'a> {
    if !is_apart {
        return Box::new(batches);
    }
    let (made, waiting) = mpsc::sync_channel(BATCHES_WAITING);
    scope.spawn(move || batches.map(|batch| made.send(batch)).all(|sent| sent.is_ok()));
    Box::new(waiting.into_iter())
}

impl Analysis {
    /// Calls `decode`, which adds a frame's messages to a batch, until it returns false. Revisions go to `publish`.
    pub fn run<E: Send>(
        &mut self,
        threads: usize,
        mut decode: impl FnMut(&mut Batch) -> Result<bool, E> + Send,
        mut publish: impl FnMut(Finding),
    ) -> Result<(), E> {
        let ((used, spare), mut has_more): ((_, Receiver<Batch>), _) = (mpsc::channel(), Ok(true));
        let (Self { tap, review, .. }, state) = (self, &mut has_more);
        let decoded = std::iter::from_fn(move || {
            let mut batch = matches!(state, Ok(true)).then(|| spare.try_recv().unwrap_or_default())?;
            while batch.bytes < BATCH_BYTES && matches!(state, Ok(true)) {
                *state = decode(&mut batch);
            }
            Some(batch)
        });
        std::thread::scope(|scope| {
            let tracked = step(scope, threads > 1, decoded).map(|mut batch| {
                batch.track(tap);
                batch
            });
            for mut batch in step(scope, threads > 2, tracked) {
                batch.review(review);
                review.revisions.drain(..).for_each(&mut publish);
                _ = used.send(batch);
            }
        });
        has_more.map(drop)
    }
}
