//! What the first stage hands on: to checks while the message is at hand, and as events to the later stages.

use std::sync::Arc;

use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Node};
use serde::{Deserialize, Serialize};

use crate::access::{IdMismatch, NasStep, RrcStep, Signalling};
use crate::roaming::{Answer, Operation, Standing, UserPacket};
use crate::{Address, Cite, Pseudonyms, Spot, Subscriber};

/// A message, with what tracking knows about it.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub envelope: &'a Envelope,
    pub message: &'a Message,
    pub cite: &'a Cite,
    pub pseudonyms: &'a Pseudonyms,
    pub subscriber: Option<&'a Subscriber>,
    /// The connection or dialogue, where it belongs to one.
    pub conversation: Option<u64>,
    /// It ends that conversation.
    pub is_last: bool,
    /// Sent by the core network, or by the side that answers.
    pub downstream: bool,
    pub sender: &'a Address,
    /// The latest earlier messages of the conversation.
    pub trail: &'a [Cite],
}

impl Seen<'_> {
    pub fn spot(&self, node: Node) -> Spot {
        Spot::new(node, self.pseudonyms.show(node))
    }

    /// Whether the capture may lack something that this sender sent since `time`, or has it out of order.
    #[inline]
    pub fn lossy_since(&self, time: u64) -> bool {
        self.envelope.late || self.envelope.gap_at >= time.max(1)
    }
}

/// A step that is normally followed by another: a registration by its completion, a look-up by its use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub cite: Cite,
    pub peer: Address,
    pub subject: u64,
    pub followed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Request(Arc<Operation>),
    Answered(Arc<Operation>, Answer),
    Registration(Attempt),
    Lookup(Attempt),
}

/// Each method sees the state as it was before the message.
pub trait Observer {
    /// Every signalling message once, after any more specific call.
    fn message(&mut self, _seen: &Seen) {}
    fn signalling(&mut self, _step: &Signalling) {}
    fn id_mismatch(&mut self, _mismatch: &IdMismatch) {}
    fn nas(&mut self, _step: &NasStep) {}
    fn rrc(&mut self, _step: &RrcStep) {}
    /// `_body` is the part of the message that holds this request.
    fn request(&mut self, _seen: &Seen, _body: Node, _operation: &Operation) -> Standing {
        Standing::Unremarkable
    }
    fn user_packet(&mut self, _packet: &UserPacket) {}
    /// An IP packet that is neither signalling nor in a tunnel.
    fn plain_packet(&mut self, _envelope: &Envelope, _packet: &[u8]) {}
    fn event(&mut self, _event: Event) {}
    /// At the end of the input, `now` is `u64::MAX`.
    fn expire(&mut self, _now: u64) {}
}

/// For `decode`, which tracks devices only to open their messages.
impl Observer for () {}
