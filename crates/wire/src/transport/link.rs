//! Link headers and the wrappers that mirror ports add.

use super::bytes::Slice;
use super::{DAMAGED_HEADER, Skipped};
use crate::protocols::Carrier;

/// What lies behind a header.
#[derive(Clone, Copy)]
pub enum Layer {
    Ethernet,
    EtherType(u16),
    Ip,
    Gre,
    ExportedPdu,
    Signalling(Carrier),
    Ignored(Skipped),
}

/// The length of a link type's header, and what follows it.
#[inline]
pub fn first_layer(link_type: u32, frame: Slice) -> Option<(usize, Layer)> {
    let typed = |at| Layer::EtherType(frame.u16(at).unwrap_or(0));
    Some(match link_type {
        1 => (0, Layer::Ethernet),
        0 | 108 => (4, Layer::Ip),
        12 | 14 | 101 | 228 | 229 => (0, Layer::Ip),
        113 => (16, typed(14)),
        276 => (20, typed(0)),
        141 => (0, Layer::Signalling(Carrier::Mtp3)),
        142 => (0, Layer::Signalling(Carrier::Sccp)),
        252 => (0, Layer::ExportedPdu),
        // The user link types as srsRAN assigns them.
        147 | 149 => (0, Layer::Ignored("MAC layer")),
        150 => (0, Layer::Signalling(Carrier::S1ap)),
        152 => (0, Layer::Signalling(Carrier::Ngap)),
        154 => (0, Layer::Signalling(Carrier::F1ap)),
        _ => return None,
    })
}

pub fn reads_link_type(link_type: u32) -> bool {
    first_layer(link_type, Slice::new(&[], &[])).is_some()
}

#[inline]
pub fn ether_type(code: u16, packet: Slice) -> Option<(usize, Layer)> {
    Some(match code {
        0x0800 | 0x86dd => (0, Layer::Ip),
        0x8100 | 0x88a8 | 0x9100 => (4, Layer::EtherType(packet.u16(2)?)),
        0x8847 | 0x8848 => mpls(packet)?,
        0x6558 => (0, Layer::Ethernet),
        // ERSPAN type II, then type III, whose last flag announces a further 8 octets.
        0x88be => (8, Layer::Ethernet),
        0x22eb => (12 + 8 * usize::from(packet.u8(11)? & 1), Layer::Ethernet),
        _ => (0, Layer::Ignored("not IP")),
    })
}

fn mpls(packet: Slice) -> Option<(usize, Layer)> {
    let labels = packet.bytes.chunks_exact(4).position(|label| label[2] & 1 == 1)? + 1;
    // MPLS does not name its payload; a first nibble of 0 is the control word of an Ethernet pseudowire (RFC 4385).
    Some(match packet.u8(labels * 4)? >> 4 {
        4 | 6 => (labels * 4, Layer::Ip),
        0 => (labels * 4 + 4, Layer::Ethernet),
        _ => (labels * 4, Layer::Ethernet),
    })
}

pub fn gre(packet: Slice) -> Option<(usize, Layer)> {
    let (flags, protocol) = (packet.u8(0)?, packet.u16(2)?);
    let len = 4 + 4 * (flags & 0xb0).count_ones() as usize;
    // ERSPAN type I has neither a sequence number nor a header of its own.
    let bare = protocol == 0x88be && flags & 0x10 == 0;
    Some((len, if bare { Layer::Ethernet } else { Layer::EtherType(protocol) }))
}

/// Wireshark's "export PDUs" format: tags that name the dissector and the endpoints, then the PDU.
pub fn exported_pdu(packet: Slice, ends: &mut super::Ends) -> Option<(usize, Layer)> {
    let (mut at, mut layer) = (0, Layer::Ignored(DAMAGED_HEADER));
    loop {
        let (tag, len) = (packet.u16(at)?, usize::from(packet.u16(at + 2)?));
        let value = packet.skip(at + 4)?.take(len)?;
        at += 4 + len;
        let end = if tag % 2 == 0 { &mut ends.source } else { &mut ends.destination };
        match tag {
            0 => return Some((at, layer)),
            12 => layer = dissector(value.bytes.split(|&byte| byte == 0).next()?),
            20 | 21 => end.set_ip((*value.bytes.first_chunk::<4>()?).into()),
            22 | 23 => end.set_ip((*value.bytes.first_chunk::<16>()?).into()),
            25 => ends.source.set_port(value.u32(0)? as u16),
            26 => ends.destination.set_port(value.u32(0)? as u16),
            13 | 14 => layer = dissector(b""),
            _ => {}
        }
    }
}

fn dissector(name: &[u8]) -> Layer {
    Layer::Signalling(match name {
        b"ngap" => Carrier::Ngap,
        b"s1ap" => Carrier::S1ap,
        b"f1ap" => Carrier::F1ap,
        b"diameter" => Carrier::Diameter,
        b"gtp" | b"gtpv2" => Carrier::Gtp,
        b"pfcp" => Carrier::Pfcp,
        b"m3ua" => Carrier::M3ua,
        b"m2ua" => Carrier::M2ua,
        b"m2pa" => Carrier::M2pa,
        b"sua" => Carrier::Sua,
        b"mtp3" => Carrier::Mtp3,
        b"sccp" => Carrier::Sccp,
        b"ip" | b"ipv6" => return Layer::Ip,
        b"eth" | b"eth_withoutfcs" => return Layer::Ethernet,
        b"http2" => return Layer::Ignored("HTTP/2"),
        _ => return Layer::Ignored("exported PDU of another protocol"),
    })
}
