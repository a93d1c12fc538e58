//! The clock, the chance and the agenda that every scenario plays on.
//!
//! An actor's turn plays a whole procedure, moving the clock on as it goes. The next turn sets the clock back to its
//! own start, and the tap merges what overlaps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::ops::Range;

use cellwitness_wire::SECOND;
use cellwitness_wire::protocols::{Layer, Tree, encode};
use cellwitness_wire::transport::Ends;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::link::Path;
use crate::tap::{Blame, Packet, Tap};
use crate::{Attack, Run, Scenario};

pub const MILLISECOND: u64 = SECOND / 1000;
/// Monday 5 January 2026, 00:00 UTC.
pub const START: u64 = 1_767_571_200 * SECOND;

/// Whose turn it is. Each scenario numbers its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Actor {
    Subscriber(usize),
    Attacker(usize),
    Node(usize),
}

pub struct Stage<'w> {
    pub rng: ChaCha8Rng,
    pub now: u64,
    pub end: u64,
    pub path: Path,
    pub attacks: Vec<Attack>,
    /// Taken by the next packet.
    pub blame: Option<Blame>,
    agenda: BinaryHeap<Reverse<(u64, Actor)>>,
    tap: Tap<'w>,
}

impl<'w> Stage<'w> {
    pub fn new(scenario: &Scenario, sink: &'w mut dyn Write) -> io::Result<Self> {
        Ok(Self {
            rng: ChaCha8Rng::seed_from_u64(scenario.seed),
            now: START,
            end: START + scenario.duration.as_nanos() as u64,
            path: scenario.link.path(),
            attacks: Vec::new(),
            blame: None,
            agenda: BinaryHeap::new(),
            tap: Tap::new(sink, scenario.seed)?,
        })
    }

    pub fn schedule(&mut self, time: u64, actor: Actor) {
        if time < self.end {
            self.agenda.push(Reverse((time, actor)));
        }
    }

    pub fn next_turn(&mut self) -> io::Result<Option<Actor>> {
        let Some(Reverse((time, actor))) = self.agenda.pop() else { return Ok(None) };
        self.now = time;
        self.tap.write_until(time, &mut self.attacks)?;
        Ok(Some(actor))
    }

    pub fn finish(mut self, planned_attacks: usize) -> io::Result<Run> {
        self.tap.write_until(u64::MAX, &mut self.attacks)?;
        self.attacks.sort_by_key(|attack| attack.frames.first().copied());
        Ok(Run {
            frames: self.tap.frames,
            unstaged: planned_attacks.saturating_sub(self.attacks.len()),
            attacks: self.attacks,
        })
    }

    /// A time between two percentages of the duration.
    pub fn moment(&mut self, percent: Range<u64>) -> u64 {
        let hundredth = (self.end - START) / 100;
        START + self.between(percent.start * hundredth..percent.end * hundredth)
    }

    pub fn between(&mut self, range: Range<u64>) -> u64 {
        self.rng.random_range(range)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    /// One of the choices, as likely as its weight.
    pub fn weighted<T: Copy>(&mut self, choices: &[(u64, T)]) -> T {
        let mut left = self.between(0..choices.iter().map(|(weight, _)| weight).sum());
        let chosen = choices.iter().find(|(weight, _)| left.checked_sub(*weight).map(|rest| left = rest).is_none());
        chosen.unwrap_or(&choices[0]).1
    }

    pub fn exponential(&mut self, mean: u64) -> u64 {
        (-(1.0 - self.rng.random::<f64>()).ln() * mean as f64) as u64
    }

    pub fn bytes(&mut self, len: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; self.between(len) as usize];
        self.rng.fill(&mut bytes[..]);
        bytes
    }

    pub fn wait(&mut self, range: Range<u64>) {
        self.now += self.between(range);
    }

    /// The time that a node beside the tap takes to answer.
    pub fn process(&mut self) {
        self.now += MILLISECOND / 2 + self.exponential(3 * MILLISECOND);
    }

    pub fn round_trip(&mut self) -> u64 {
        self.path.round_trip + self.exponential(self.path.jitter)
    }

    pub fn is_lost(&mut self) -> bool {
        self.chance(self.path.loss)
    }

    pub fn retransmission_timeout(&self) -> u64 {
        (2 * self.path.round_trip).max(SECOND)
    }

    /// Sends one message. A loss beyond the tap shows as a second copy, and one before it only as delay.
    pub fn sctp(&mut self, ends: Ends, (ppid, stream): (u32, u16), payload: Vec<u8>, is_inbound: bool) {
        let delay = self.is_lost().then(|| self.retransmission_timeout());
        let (before, beyond) = if is_inbound { (delay, None) } else { (None, delay) };
        self.now += before.unwrap_or(0);
        self.tap.post(self.now, Packet::Sctp { ends, ppid, stream, payload, again_after: beyond }, self.blame.take());
        self.now += beyond.unwrap_or(0);
    }

    pub fn udp(&mut self, ends: Ends, payload: Vec<u8>) {
        self.tap.post(self.now, Packet::Udp { ends, payload }, self.blame.take());
    }
}

pub fn ends(source: (Ipv4Addr, u16), destination: (Ipv4Addr, u16)) -> Ends {
    Ends { source: source.into(), destination: destination.into() }
}

/// No input reaches a message's shape, so a failure is a fault in the scenario's code.
#[track_caller]
pub fn encoded(layer: Layer, tree: &Tree) -> Vec<u8> {
    match encode(layer, tree) {
        Ok(bytes) => bytes,
        Err(error) => panic!("{error} in {tree:?}"),
    }
}
