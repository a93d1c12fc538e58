//! Transport payloads to fields.

mod asn1;
mod by_id;
mod encode;
mod layout;
mod nas;
mod nested;
mod packet;
mod ran;
mod reader;
mod rrc;
mod ss7;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

pub use encode::{Layer, decode_layer, encode};
pub use nas::looks_like_plain_nas;
pub use nested::{open, try_open};
pub use reader::Oddity;
use reader::Reader;
use serde::{Deserialize, Serialize};
pub use tree::{EncodeError, Tree, Value};

use crate::Message;

/// The protocol that a message is counted under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Ngap,
    S1ap,
    F1ap,
    Diameter,
    Gtpv1,
    Gtpv2,
    Gtpu,
    Pfcp,
    /// Adaptation-layer traffic that carries no SCCP.
    Sigtran,
    /// SCCP that carries nothing listed below.
    Sccp,
    /// TCAP whose application is unknown.
    Tcap,
    Map,
    Camel,
    Isup,
    Ranap,
    Ansi,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ngap => "ngap",
            Self::S1ap => "s1ap",
            Self::F1ap => "f1ap",
            Self::Diameter => "diameter",
            Self::Gtpv1 => "gtpv1",
            Self::Gtpv2 => "gtpv2",
            Self::Gtpu => "gtpu",
            Self::Pfcp => "pfcp",
            Self::Sigtran => "sigtran",
            Self::Sccp => "sccp",
            Self::Tcap => "tcap",
            Self::Map => "map",
            Self::Camel => "camel",
            Self::Isup => "isup",
            Self::Ranap => "ranap",
            Self::Ansi => "ansi",
        }
    }
}

/// The outermost protocol of a payload, as its port, payload protocol id or link type tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Carrier {
    Ngap,
    S1ap,
    F1ap,
    Diameter,
    /// Any version, control or user plane.
    Gtp,
    Pfcp,
    M3ua,
    M2ua,
    M2pa,
    Sua,
    /// Bare, from an exported PDU or a link type of its own.
    Mtp3,
    Sccp,
}

/// Decodes payloads. Its only state is what SS7 needs: SCCP segments, and the application of open TCAP dialogues.
#[derive(Default)]
pub struct Decoder {
    ss7: ss7::Ss7,
}

impl Decoder {
    /// Fills in the fields of `message`, whose `bytes` and `spans` hold one whole payload seen at `time` (nanoseconds).
    pub fn decode(&mut self, carrier: Carrier, time: u64, message: &mut Message) {
        message.protocol = match carrier {
            Carrier::Ngap => Protocol::Ngap,
            Carrier::S1ap => Protocol::S1ap,
            Carrier::F1ap => Protocol::F1ap,
            Carrier::Diameter => Protocol::Diameter,
            Carrier::Gtp => packet::gtp_protocol(&message.bytes),
            Carrier::Pfcp => Protocol::Pfcp,
            _ => Protocol::Sigtran,
        };
        let mut reader = Reader::new(message);
        reader.visit(reader.rest(), |reader| match reader.message.protocol {
            Protocol::Ngap => ran::NGAP.decode(reader),
            Protocol::S1ap => ran::S1AP.decode(reader),
            Protocol::F1ap => ran::F1AP.decode(reader),
            Protocol::Sigtran => self.ss7.decode(reader, carrier, time),
            protocol => packet::decode(reader, protocol),
        });
    }

    /// How many SCCP segments have not become part of a whole message.
    pub fn unjoined_segments(&self) -> u64 {
        self.ss7.segments.unfinished()
    }
}
