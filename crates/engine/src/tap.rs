//! The first stage: tracks each message, and shows it to an observer.

use std::collections::BTreeMap;
use std::sync::Arc;

use cellwitness_track::{Correlator, Keyring, Observer, Pseudonyms, Shared};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::{Envelope, Sink};
use cellwitness_wire::{Message, SECOND, Tally};
use serde::{Deserialize, Serialize};

const TICK: u64 = SECOND / 4;

#[derive(Default, Serialize, Deserialize)]
pub struct TapState {
    pub correlator: Correlator,
    pub(crate) messages: BTreeMap<Protocol, u64>,
    pub(crate) skipped: Tally,
    pub(crate) damaged: u64,
    pub(crate) unknown_parts: u64,
    pub(crate) span: Option<(u64, u64)>,
    ticked_at: u64,
}

pub struct Tap<O> {
    pub state: TapState,
    pub shared: Shared,
    pub observer: O,
}

impl<O: Observer> Tap<O> {
    pub fn new(pseudonyms: Pseudonyms, keyring: Option<Arc<Keyring>>, observer: O) -> Self {
        Self {
            state: TapState::default(),
            shared: Shared { pseudonyms, keyring, coverage: Tally::default() },
            observer,
        }
    }

    /// Lets time-outs run. At the end of the input, `now` is `u64::MAX`.
    pub fn tick(&mut self, now: u64) {
        self.state.ticked_at = now;
        self.state.correlator.expire(now, &mut self.shared, &mut self.observer);
        self.observer.expire(now);
    }

    fn advance(&mut self, now: u64) {
        if now.abs_diff(self.state.ticked_at) >= TICK {
            self.tick(now);
        }
        let (first, last) = self.state.span.get_or_insert((now, now));
        (*first, *last) = (now.min(*first), now.max(*last));
    }
}

impl<O: Observer> Sink for Tap<O> {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        if envelope.duplicate {
            return self.state.skipped.count("UDP packet recorded twice");
        }
        self.advance(envelope.time);
        self.state.correlator.message(envelope, message, &mut self.shared, &mut self.observer);
        *self.state.messages.entry(message.protocol).or_default() += 1;
        self.state.damaged += u64::from(message.damage.is_some());
        self.state.unknown_parts += u64::from(message.unknown_parts > 0);
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.advance(envelope.time);
        self.observer.plain_packet(envelope, packet);
    }
}
