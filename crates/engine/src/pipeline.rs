//! Decodes on one thread and analyses on another. The order of messages, and so every finding, stays the same.

use std::sync::mpsc::{self, Receiver, SyncSender};

use cellwitness_wire::Message;
use cellwitness_wire::transport::{Envelope, Sink};

/// Enough to make a hand-over cheap, and little enough to stay in the cache.
const BATCH: usize = 128;
const BATCHES_IN_FLIGHT: usize = 8;

#[derive(Default)]
struct Batch {
    /// Each with whether it is a plain packet, whose bytes then stand in the message.
    envelopes: Vec<(Envelope, bool)>,
    messages: Vec<Message>,
}

pub struct Handover {
    batch: Batch,
    full: SyncSender<Batch>,
    spare: Receiver<Batch>,
}

impl Handover {
    fn next(&mut self, envelope: &Envelope, is_packet: bool) -> &mut Message {
        if self.batch.envelopes.len() == BATCH {
            let spare = self.spare.try_recv().unwrap_or_default();
            // The receiver goes away only in a panic, which the scope passes on.
            _ = self.full.send(std::mem::replace(&mut self.batch, spare));
        }
        self.batch.messages.resize_with(BATCH, Message::default);
        self.batch.envelopes.push((*envelope, is_packet));
        &mut self.batch.messages[self.batch.envelopes.len() - 1]
    }
}

impl Sink for Handover {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        std::mem::swap(self.next(envelope, false), message);
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        packet.clone_into(&mut self.next(envelope, true).bytes);
    }
}

/// Runs `decode` on a new thread, and gives what it decodes to `sink` on this one.
pub fn on_two_threads<T: Send>(decode: impl FnOnce(&mut Handover) -> T + Send, sink: &mut impl Sink) -> T {
    let ((full, arriving), (used, spare)) = (mpsc::sync_channel(BATCHES_IN_FLIGHT), mpsc::channel());
    std::thread::scope(|scope| {
        let decoder = scope.spawn(move || {
            let mut handover = Handover { batch: Batch::default(), full, spare };
            let result = decode(&mut handover);
            _ = handover.full.send(handover.batch);
            result
        });
        for mut batch in arriving {
            for ((envelope, is_packet), message) in batch.envelopes.drain(..).zip(&mut batch.messages) {
                if is_packet { sink.packet(&envelope, &message.bytes) } else { sink.message(&envelope, message) }
            }
            _ = used.send(batch);
        }
        decoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
