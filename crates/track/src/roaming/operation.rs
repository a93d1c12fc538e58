//! A roaming request and its answer, in the same terms for MAP, Diameter and GTP-C.

use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::Ends;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Roles;
use crate::{Address, Cite, Spot, Subscriber};

/// What a request does, as far as checks that span protocols care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Registers the subscriber at the sender, for calls and SMS or for packet data.
    Update {
        packet: bool,
    },
    /// Opens a data session from where the subscriber is said to be.
    OpenSession,
    /// Ends a registration or session, which a network may do after the subscriber has left it.
    Leave,
    FetchVectors,
    Locate,
    SmsLookup,
    SmsDelivery,
    Other,
}

impl Action {
    pub fn is_lookup(self) -> bool {
        matches!(self, Self::FetchVectors | Self::Locate | Self::SmsLookup)
    }

    pub fn is_sms(self) -> bool {
        matches!(self, Self::SmsLookup | Self::SmsDelivery)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub address: Address,
    /// Absent for an address from the IP header.
    pub spot: Option<Spot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// Ties an answer to the findings raised on its request.
    pub ticket: u64,
    pub cite: Cite,
    /// Every frame that held part of the request.
    pub frames: SmallVec<[u64; 2]>,
    pub protocol: Protocol,
    /// The operation, command or message type.
    pub code: u32,
    pub code_spot: Spot,
    pub action: Action,
    pub subscriber: Option<Subscriber>,
    /// The start of the subscriber's IMSI.
    pub home: Option<Claim>,
    /// The sender's network: its global title, realm or IP address.
    pub sender: Claim,
    /// The sender itself. It differs from `sender` only in Diameter.
    pub node: Address,
    pub ends: Ends,
    /// Where the request says that the sender or the subscriber is.
    pub claims: SmallVec<[Claim; 1]>,
    /// The start of the address that an SMS is delivered to.
    pub receiver: Option<Address>,
    /// The sender's subsystem number, in MAP.
    pub subsystem: Option<u8>,
    pub roles: Roles,
    /// Part of the answer to the receiver's own request, as subscriber data is to an update.
    pub solicited: bool,
    pub standing: Standing,
}

/// What the checks made of a request while its message was at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// From the home network, or from a subscriber's own network about that subscriber.
    Entitled,
    Unremarkable,
    Suspect,
}

impl Operation {
    /// The shard that the request, its answer and its findings all go to.
    pub fn subject(&self) -> u64 {
        self.subscriber.as_ref().map_or_else(|| self.node.key(), |subscriber| subscriber.key)
    }

    /// Where the request puts the subscriber.
    pub fn whereabouts(&self) -> &Claim {
        self.claims.first().unwrap_or(&self.sender)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub cite: Cite,
    /// The error or cause, if the request was refused.
    pub refusal: Option<SmolStr>,
}
