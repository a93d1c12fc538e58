//! NR RRC (TS 38.331), and the PDCP header (TS 38.323 6.2.2.1) around it in F1AP.

use super::asn1::RRC;
use super::asn1::per::Per;
use super::reader::{Damage, Decoded, Reader};
use crate::{Format, Key, Privacy, Spec, key};

static ROOT: Spec = Spec::new("rrc", Format::Root);
static PDCP: Spec = Spec::new("pdcp", Format::Root);
static SPARE: Spec = Spec::new("spare", Format::Number);
static SEQUENCE_NUMBER: Spec = Spec::new("pdcp-sn", Format::Number);
static MAC: Spec = Spec::new("mac-i", Format::Hex);
static CIPHERED: Spec = Spec::new("ciphered", Format::Hex).privacy(Privacy::Identity);

const MAC_BITS: u32 = 32;
const INITIAL_UL_TRANSFER: u64 = 11;
const UL_TRANSFER: u64 = 13;

pub fn per() -> Per {
    Per { schema: &RRC, is_aligned: false }
}

pub fn decode(reader: &mut Reader, root: &str) -> Decoded {
    reader.layer(&ROOT, |reader| {
        let root = RRC.root(root);
        per().decode(reader, root.spec.filter(|spec| !spec.name.ends_with("-message")), root.ty)
    })
}

/// Other data often decodes without an error, but seldom ends where its container does.
pub fn decode_filling(reader: &mut Reader, root: &str) -> Decoded {
    reader.layer(&ROOT, |reader| {
        let root = RRC.root(root);
        reader.maybe_group(root.spec, |reader| per().filling(reader, root.ty))
    })
}

/// F1AP's container holds a bare message on SRB0, and a PDCP PDU on the others.
pub fn decode_container(reader: &mut Reader) -> Decoded {
    match (number(reader, key!("procedure-code")), number(reader, key!("srb-id"))) {
        (Some(INITIAL_UL_TRANSFER), _) => {
            decode(reader, if reader.left() == 64 { "ul-ccch1-message" } else { "ul-ccch-message" })
        }
        (_, Some(0)) => decode(reader, "dl-ccch-message"),
        // A release names its bearer after the container, so one that may be on SRB0 is known by its size.
        _ if reader.left() <= 16 + MAC_BITS => decode(reader, "dl-ccch-message"),
        _ => reader.layer(&PDCP, |reader| {
            reader.field(&SPARE, 4)?;
            reader.field(&SEQUENCE_NUMBER, 12)?;
            // The MAC-I is zero until security starts. It is ciphered with the data, so zero means plain.
            if reader.value_at(reader.rest().end - MAC_BITS, MAC_BITS) == 0 {
                return decode_protected(reader);
            }
            reader.field(&CIPHERED, reader.left()).map(drop)
        }),
    }
}

/// A message on a dedicated channel, and then its MAC-I.
pub fn decode_protected(reader: &mut Reader) -> Decoded {
    let is_uplink = number(reader, key!("procedure-code")) == Some(UL_TRANSFER);
    let len = reader.left().checked_sub(MAC_BITS).ok_or(Damage::Truncated)?;
    reader.part(len, |reader| {
        reader.layer(&ROOT, |reader| {
            per().filling(reader, RRC.root(if is_uplink { "ul-dcch-message" } else { "dl-dcch-message" }).ty)
        })
    })?;
    reader.field(&MAC, MAC_BITS).map(drop)
}

/// From the start of the message, where its header and its ids are. Every container asks, so the search is short.
fn number(reader: &Reader, key: Key) -> Option<u64> {
    reader.message.fields.iter().take(64).find(|field| field.spec.key == key).map(|field| field.value)
}
