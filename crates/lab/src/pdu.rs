//! A message on its way, and the checks that it can fail on arrival.

use std::ops::Range;

use cellwitness_crypto::Direction;
use cellwitness_wire::protocols::{Layer, Tree, decode_layer, encode};
use cellwitness_wire::{Key, Message, Node};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Nas,
    Rrc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    /// The message does not decode.
    Syntax,
    /// The receiver expects no such message now, or none without protection.
    State,
    Mac,
    Count,
    Autn,
    Sqn,
    Res,
    /// The capabilities that the network echoes are not those that the device sent.
    Capabilities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// SRB0, which has no PDCP.
    Common,
    /// SRB1.
    Dedicated,
    /// Between the AMF and the gNB, where the relay meets NAS without RRC's protection around it.
    Nas,
}

#[derive(Clone)]
pub struct Pdu {
    pub name: &'static str,
    pub channel: Channel,
    pub direction: Direction,
    /// All that the receiver is given. The fields below are the lab's notes.
    pub bytes: Vec<u8>,
    pub plain: Vec<u8>,
    /// Where `plain` lies in `bytes`, ciphered or not.
    pub body: Range<usize>,
    /// The MAC of nothing, under the inputs of this message's MAC.
    pub mac_sample: Option<u32>,
    pub keystream_sample: Option<[u8; 8]>,
}

impl Channel {
    pub fn protocol(self) -> Protocol {
        if self == Self::Nas { Protocol::Nas } else { Protocol::Rrc }
    }

    pub fn decode(self, direction: Direction, bytes: &[u8]) -> Result<Received, Check> {
        let message = decode_layer(self.layer(direction), bytes);
        let group = message.nodes().next().and_then(message_in).filter(|_| message.damage.is_none());
        let name = group.ok_or(Check::Syntax)?.spec().name;
        Ok(Received { name, message })
    }

    fn layer(self, direction: Direction) -> Layer {
        match (self, direction) {
            (Self::Nas, _) => Layer::Nas5gmm,
            (Self::Common, Direction::Uplink) => Layer::Rrc("ul-ccch-message"),
            (Self::Common, _) => Layer::Rrc("dl-ccch-message"),
            (Self::Dedicated, Direction::Uplink) => Layer::Rrc("ul-dcch-message"),
            (Self::Dedicated, _) => Layer::Rrc("dl-dcch-message"),
        }
    }
}

impl Pdu {
    pub fn plain(channel: Channel, direction: Direction, tree: &Tree) -> Self {
        let plain = encode(channel.layer(direction), tree).expect("the lab's messages fit the tables");
        let (bytes, body) = (plain.clone(), 0..plain.len());
        Self { name: tree.0[0].0, channel, direction, bytes, plain, body, mac_sample: None, keystream_sample: None }
    }
}

pub struct Received {
    pub name: &'static str,
    pub message: Message,
}

impl Received {
    pub fn field(&self, key: Key) -> Result<Node<'_>, Check> {
        self.message.find(key).ok_or(Check::Syntax)
    }

    pub fn octets<T: TryFrom<Vec<u8>>>(&self, key: Key) -> Result<T, Check> {
        self.field(key)?.bytes().into_owned().try_into().map_err(|_| Check::Syntax)
    }
}

/// The group that is named after the message, under a `nas` or `rrc` root.
pub fn message_in(root: Node) -> Option<Node> {
    root.children().find(|child| child.spec().is_group())
}

/// The standards and the decoder spell one name in different ways. `RES*` travels in the field `res`.
pub fn same_name(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    letters(one).eq_ignore_ascii_case(&letters(other))
}
