//! Gathers, in one pass over clean captures, all that `learn` and `evolve` learn from.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use cellwitness_detect::baseline::Learner;
use cellwitness_detect::{Draft, Traffic};
use cellwitness_engine::{Frames, Tap};
use cellwitness_learned::flows::Sample;
use cellwitness_learned::predictor::Teacher;
use cellwitness_track::access::IdMismatch;
use cellwitness_track::roaming::UserPacket;
use cellwitness_track::{Event, Keyring, Observer, Pseudonyms, Seen};
use cellwitness_wire::transport::Envelope;

use crate::captures::Captures;

pub struct Pupil {
    pub baseline: Option<Learner>,
    pub predictor: Option<Teacher>,
    pub flows: Sample,
    pub draft: Draft,
}

/// Shows every message in the captures to `observer`.
pub fn observe<O: Observer>(
    paths: &[PathBuf],
    pseudonyms: Pseudonyms,
    keyring: Option<Arc<Keyring>>,
    observer: O,
) -> Result<O> {
    let (mut captures, mut tap) = (Captures::open(paths)?, Tap::new(pseudonyms, keyring, observer));
    let mut frames = Frames::default();
    while captures.decode_next(&mut frames, &mut tap)? {}
    tap.tick(u64::MAX);
    captures.finish();
    Ok(tap.observer)
}

impl Observer for Pupil {
    fn message(&mut self, seen: &Seen) {
        self.baseline.iter_mut().for_each(|baseline| baseline.learn(seen));
        self.predictor.iter_mut().for_each(|predictor| predictor.learn(seen));
    }

    fn id_mismatch(&mut self, _: &IdMismatch) {
        self.baseline.iter_mut().for_each(Learner::note_id_mismatch);
    }

    fn user_packet(&mut self, packet: &UserPacket) {
        self.flows.add(&Traffic {
            envelope: packet.seen.envelope,
            packet: &packet.payload.bytes(),
            teid: Some(packet.teid),
            subscriber: None,
        });
    }

    fn plain_packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.flows.add(&Traffic { envelope, packet, teid: None, subscriber: None });
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Answered(operation, answer) if answer.refusal.is_none() => self.draft.note(&operation),
            _ => {}
        }
    }
}
