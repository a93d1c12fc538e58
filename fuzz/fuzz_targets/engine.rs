//! A whole capture: a baseline is learned from its first half, and all of it is scanned with keys and a profile.

#![no_main]

use cellwitness_detect::baseline::Learner;
use cellwitness_detect::{Learned, UpdateJudge};
use cellwitness_engine::{Frames, Tap};
use cellwitness_fuzz::network;
use cellwitness_track::roaming::Operation;
use cellwitness_track::{Observer, Seen};

struct Pupil(Learner);

impl Observer for Pupil {
    fn message(&mut self, seen: &Seen) {
        // Said several times, so that a short capture gives rules.
        (0..2).for_each(|_| self.0.learn(seen));
    }
}

struct Finite;

impl UpdateJudge for Finite {
    fn judge(&self, _: &Operation, row: &[f64]) -> Option<Learned> {
        assert!(row.iter().all(|value| !value.is_infinite()));
        None
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (capture, mut setup) = (network::frames(input), network::setup());
    // Learning and the report are slow, so most inputs go without.
    if capture.len() % 4 == 0 {
        let pupil = Pupil(Learner::default());
        let (mut frames, mut tap) = (Frames::default(), Tap::new(setup.context.pseudonyms.clone(), None, pupil));
        capture[..capture.len() / 2].iter().for_each(|frame| frames.frame(&mut frame.clone(), &mut tap));
        frames.tick(u64::MAX, &mut tap);
        setup.baselines.push(tap.observer.0.finish(&setup.context.pseudonyms).into());
    }
    setup.context.update_judges.push(std::sync::Arc::new(Finite));
    network::scan(setup, &capture, capture.len() % 4 == 1);
});
