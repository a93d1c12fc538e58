//! Transport payloads to fields.

use serde::{Deserialize, Serialize};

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
pub struct Decoder {}

impl Decoder {
    /// Fills in the fields of `message`, whose `bytes` and `spans` hold one whole payload seen at `time` (nanoseconds).
    pub fn decode(&mut self, _carrier: Carrier, _time: u64, message: &mut Message) {
        message.damage = Some("no decoder");
    }
}
