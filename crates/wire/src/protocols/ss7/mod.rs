//! SS7 over IP: the adaptation layers and MTP3 here, then SCCP and TCAP.

mod sccp;
mod segments;
mod tcap;

use std::sync::LazyLock;

pub use sccp::encode_unit_data;

use super::layout::{self, Layout};
use super::reader::{CONTENTS, Decoded, Reader};
use super::{Carrier, Protocol};
use crate::{Format, Spec, key};

static M3UA: Spec = Spec::new("m3ua", Format::Root);
static M2UA: Spec = Spec::new("m2ua", Format::Root);
static M2PA: Spec = Spec::new("m2pa", Format::Root);
static SUA: Spec = Spec::new("sua", Format::Root);
static MTP3: Spec = Spec::new("mtp3", Format::Root);
static NETWORK_INDICATOR: Spec = Spec::new("network-indicator", Format::Number);
static PRIORITY: Spec = Spec::new("message-priority", Format::Number);
static SERVICE_INDICATOR: Spec = Spec::new("service-indicator", Format::Number);
static DPC: Spec = Spec::new("dpc", Format::Number);
static OPC: Spec = Spec::new("opc", Format::Number);
static SLS: Spec = Spec::new("sls", Format::Number);

/// The four adaptation layers share their header and the form of their parameters.
static ADAPTATION: LazyLock<Layout> = LazyLock::new(|| layout::SS7.get("m3ua"));

const LARGEST_ITU_POINT_CODE: u64 = 0x3fff;

#[derive(Default)]
pub struct Ss7 {
    pub segments: segments::Segments,
    pub dialogues: tcap::Dialogues,
    time: u64,
}

impl Ss7 {
    pub fn decode(&mut self, reader: &mut Reader, carrier: Carrier, time: u64) -> Decoded {
        self.time = time;
        let root = match carrier {
            Carrier::Mtp3 => return self.mtp3(reader),
            Carrier::Sccp => return self.sccp(reader),
            Carrier::M2ua => &M2UA,
            Carrier::M2pa => &M2PA,
            Carrier::Sua => &SUA,
            _ => &M3UA,
        };
        reader.layer(root, |reader| {
            let Some(payload) = layout::decode(reader, *ADAPTATION)? else { return Ok(()) };
            let service = reader.message.find(key!("service-indicator")).map(|node| node.number());
            reader.visit(payload, |reader| match (carrier, service) {
                (Carrier::Sua, _) => {
                    reader.message.protocol = Protocol::Sccp;
                    self.user_data(reader, false)
                }
                (_, Some(service)) => self.user_part(reader, service),
                (_, None) => self.mtp3(reader),
            });
            Ok(())
        })
    }

    /// The routing label is little-endian, so its fields are given the octets that they touch.
    fn mtp3(&mut self, reader: &mut Reader) -> Decoded {
        reader.layer(&MTP3, |reader| {
            reader.field(&NETWORK_INDICATOR, 2)?;
            reader.field(&PRIORITY, 2)?;
            let service = reader.field(&SERVICE_INDICATOR, 4)?;
            // Nothing marks ANSI's longer label, but it shows in where the SCCP header starts.
            let starts_at = |at| reader.octets().get(at..).is_some_and(sccp::looks_like_unit_data);
            let (code_bits, len) = if !starts_at(4) && starts_at(7) { (24, 56) } else { (14, 32) };
            let (at, label) = (reader.at(), (reader.bits(len)? << (64 - len)).swap_bytes());
            for (spec, from, to) in [(&DPC, 0, code_bits), (&OPC, code_bits, 2 * code_bits), (&SLS, 2 * code_bits, len)]
            {
                let (first, last) = (from / 8 * 8, to.next_multiple_of(8));
                reader.message.push(spec, at + first, last - first, label >> from & ((1 << (to - from)) - 1));
            }
            self.user_part(reader, service)
        })
    }

    fn user_part(&mut self, reader: &mut Reader, service: u64) -> Decoded {
        match service {
            3 => return self.sccp(reader),
            5 | 13 => {
                (reader.message.protocol, reader.message.name) =
                    (Protocol::Isup, if service == 5 { "ISUP" } else { "BICC" })
            }
            _ => {}
        }
        reader.field(&CONTENTS, reader.left()).map(drop)
    }
}

pub fn decode_bare_tcap(reader: &mut Reader) -> Decoded {
    tcap::decode(reader, |_| Protocol::Map)
}
