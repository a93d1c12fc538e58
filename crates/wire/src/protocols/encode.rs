//! Fields to bytes, over the same tables that decode them.
//!
//! A message is given as a [`Tree`] with the names and nesting that `decode` shows below a root:
//!
//! ```
//! use cellwitness_wire::protocols::{Layer, decode_layer, encode};
//! use cellwitness_wire::{key, tree};
//!
//! let nas = encode(Layer::Nas5gmm, &tree! { "identity-request": { "identity-type": "SUCI" } })?;
//! assert_eq!(nas, [0x7e, 0x00, 0x5b, 0x01]);
//! let rrc = encode(Layer::Rrc("dl-dcch-message"), &tree! {
//!     "dl-information-transfer": { "rrc-transaction-identifier": 0, "dedicated-nas-message": nas }
//! })?;
//! // To find where a field landed, decode the result.
//! let message = decode_layer(Layer::Rrc("dl-dcch-message"), &rrc);
//! assert_eq!(message.find(key!("identity-type")).unwrap().field().offset, 48);
//! # Ok::<(), cellwitness_wire::protocols::EncodeError>(())
//! ```
//!
//! - Message types, procedure codes, IE ids and lengths follow from the names. Counts that `decode` shows do not.
//! - A list is its name given once for each item. A choice is a group that holds one alternative.
//! - Information elements are written in the order given. In NAS, GTP and the like they come after the fixed fields.
//! - A layer inside another is encoded first and given as bytes. So can a group of NAS, GTP and the like be.
//! - In ASN.1 a mandatory value must be given. Elsewhere a missing field is zero, or its protocol's constant.
//! - A name that has no place is an error.

use super::asn1::{MAP, RRC, ber_encode};
use super::layout::{self, Layout};
use super::nas::{self, Family};
use super::reader::Reader;
use super::tree::{EncodeError, Encoded, Entries, Tree};
use super::writer::Writer;
use super::{Carrier, Decoder, ran, rrc, ss7};
use crate::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Ngap,
    S1ap,
    F1ap,
    /// One of `ul-ccch-message`, `ul-ccch1-message`, `dl-ccch-message`, `ul-dcch-message`, `dl-dcch-message`,
    /// `ue-radio-access-capability-information`, `ue-capability-rat-container-list`, `ue-nr-capability`,
    /// `ue-mrdc-capability` and `cell-group-config`. Any other name panics.
    Rrc(&'static str),
    /// Give `security-header-type`, `mac`, `sequence-number` and `ciphered` for a protected message.
    Nas5gmm,
    Nas5gsm,
    NasEmm,
    NasEsm,
    /// With SCCP as the `payload` of its `protocol-data`.
    M3ua,
    /// Unit data: `called-party`, `calling-party` and `data`.
    Sccp,
    /// With each component's parameter as its `map`.
    Tcap,
    /// One group: an operation's name, that name and `-result`, or an error's name.
    Map,
    Diameter,
    /// GTP-U too.
    Gtpv1,
    Gtpv2,
    Pfcp,
}

pub fn encode(layer: Layer, tree: &Tree) -> Encoded<Vec<u8>> {
    let laid_out = |layout: Layout| layout::encode(layout, tree);
    match layer {
        Layer::Ngap => ran::NGAP.encode(tree),
        Layer::S1ap => ran::S1AP.encode(tree),
        Layer::F1ap => ran::F1AP.encode(tree),
        Layer::Rrc(root) => {
            let (root, mut writer) = (RRC.root(root), Writer::default());
            let spec = root.spec.filter(|spec| !spec.name.ends_with("-message"));
            Entries::all(tree, |entries| rrc::per().encode(&mut writer, spec, root.ty, entries))?;
            Ok(writer.bytes)
        }
        Layer::Nas5gmm => laid_out(Family::Mobility5g.layout()),
        Layer::Nas5gsm => laid_out(Family::Session5g.layout()),
        Layer::NasEmm => laid_out(Family::MobilityEps.layout()),
        Layer::NasEsm => laid_out(Family::SessionEps.layout()),
        Layer::M3ua => laid_out(layout::SS7.get("m3ua")),
        Layer::Sccp => ss7::encode_unit_data(tree),
        Layer::Tcap => {
            let mut bytes = Vec::with_capacity(128);
            Entries::all(tree, |entries| ber_encode::encode(&mut bytes, None, MAP.root("tc-message"), entries))?;
            Ok(bytes)
        }
        Layer::Map => encode_parameter(tree),
        Layer::Diameter => laid_out(layout::DIAMETER.get("diameter")),
        Layer::Gtpv1 => laid_out(layout::GTP.get("gtpv1")),
        Layer::Gtpv2 => laid_out(layout::GTP.get("gtpv2")),
        Layer::Pfcp => laid_out(layout::PFCP.get("pfcp")),
    }
}

/// Tries the current form of a parameter and then the older ones.
fn encode_parameter(tree: &Tree) -> Encoded<Vec<u8>> {
    let name = tree.0.first().ok_or(EncodeError::Missing("operation"))?.0;
    let mut error = None;
    for form in MAP.roots().iter().flat_map(|root| MAP.keyed(root.ty)).filter(|form| form.name() == name) {
        let mut bytes = Vec::with_capacity(64);
        match Entries::all(tree, |entries| ber_encode::encode(&mut bytes, form.spec, form, entries)) {
            Ok(()) => return Ok(bytes),
            Err(found) => _ = error.get_or_insert(found),
        }
    }
    Err(error.unwrap_or(EncodeError::Unexpected(name)))
}

/// Decodes bytes that hold one layer, as frame 1. MAP cannot be read without its TCAP, so it is taken to be that.
pub fn decode_layer(layer: Layer, bytes: &[u8]) -> Message {
    let mut message = Message::default();
    message.append(bytes, 1, 0);
    let carrier = match layer {
        Layer::Ngap => Carrier::Ngap,
        Layer::S1ap => Carrier::S1ap,
        Layer::F1ap => Carrier::F1ap,
        Layer::M3ua => Carrier::M3ua,
        Layer::Sccp => Carrier::Sccp,
        Layer::Diameter => Carrier::Diameter,
        Layer::Gtpv1 | Layer::Gtpv2 => Carrier::Gtp,
        Layer::Pfcp => Carrier::Pfcp,
        Layer::Rrc(_) | Layer::Nas5gmm | Layer::Nas5gsm | Layer::NasEmm | Layer::NasEsm | Layer::Tcap | Layer::Map => {
            let mut reader = Reader::new(&mut message);
            reader.visit(reader.rest(), |reader| match layer {
                Layer::Rrc(root) => rrc::decode(reader, root),
                Layer::Tcap | Layer::Map => ss7::decode_bare_tcap(reader),
                _ => nas::decode(reader),
            });
            return message;
        }
    };
    Decoder::default().decode(carrier, 0, &mut message);
    message
}
