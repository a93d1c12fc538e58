//! Where learned detectors on messages and packets plug in.

use cellwitness_track::{Seen, Subscriber};
use cellwitness_wire::transport::Envelope;

use crate::Finding;

/// An IP packet that is not signalling, plain or from inside a tunnel.
pub struct Traffic<'a> {
    pub envelope: &'a Envelope,
    pub packet: &'a [u8],
    pub teid: Option<u32>,
    pub subscriber: Option<&'a Subscriber>,
}

/// A learned detector that runs where the messages and packets are.
pub trait Watcher: Send {
    fn message(&mut self, _seen: &Seen, _found: &mut Vec<Finding>) {}
    fn traffic(&mut self, _traffic: &Traffic, _found: &mut Vec<Finding>) {}
    /// At the end of the input, `now` is `u64::MAX`.
    fn expire(&mut self, _now: u64, _found: &mut Vec<Finding>) {}
    /// What a checkpoint keeps of it.
    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
    fn restore(&mut self, _saved: &[u8]) -> Result<(), String> {
        Ok(())
    }
    fn overflowed(&self) -> u64 {
        0
    }
}
