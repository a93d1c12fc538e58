//! IPv4 and IPv6 headers.

use std::net::IpAddr;

use etherparse::{Ipv6ExtensionSlice, LaxIpSlice};

use super::pieces::Position;

const AUTHENTICATION_HEADER: u8 = 51;

pub struct Packet<'a> {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub protocol: u8,
    /// Without any padding that the link added.
    pub payload: &'a [u8],
    /// How many more bytes the header claims than were captured.
    pub uncaptured: usize,
    /// The identification and position of a fragment.
    pub fragment: Option<(u32, Position)>,
}

#[inline(always)]
pub fn parse(bytes: &[u8]) -> Option<Packet<'_>> {
    // Nearly every packet is whole IPv4 with no options.
    if let Some(&[0x45, _, high, low, _, _, 0 | 0x40, 0, _, protocol, _, _, a, b, c, d, e, f, g, h]) =
        bytes.first_chunk()
        && protocol != AUTHENTICATION_HEADER
        && let Some(payload) = bytes.get(20..u16::from_be_bytes([high, low]).into())
    {
        let (source, destination) = ([a, b, c, d].into(), [e, f, g, h].into());
        return Some(Packet { source, destination, protocol, payload, uncaptured: 0, fragment: None });
    }
    parse_any(bytes)
}

fn parse_any(bytes: &[u8]) -> Option<Packet<'_>> {
    let (ip, _) = LaxIpSlice::from_slice(bytes).ok()?;
    let (protocol, payload) = (ip.payload().ip_number.0, ip.payload().payload);
    let fragment = match &ip {
        _ if !ip.payload().fragmented => None,
        LaxIpSlice::Ipv4(v4) => {
            let header = v4.header();
            Some((header.identification().into(), header.fragments_offset(), header.more_fragments()))
        }
        LaxIpSlice::Ipv6(v6) => v6.extensions().clone().into_iter().find_map(|extension| match extension {
            Ipv6ExtensionSlice::Fragment(header) => {
                Some((header.identification(), header.fragment_offset(), header.more_fragments()))
            }
            _ => None,
        }),
    };
    let fragment = fragment.map(|(id, offset, more)| {
        let start = u32::from(offset.value()) * 8;
        (id, Position { start, next: start + payload.len() as u32, first: start == 0, last: !more })
    });
    let claimed = match &ip {
        LaxIpSlice::Ipv4(v4) => usize::from(v4.header().total_len()),
        LaxIpSlice::Ipv6(v6) => 40 + usize::from(v6.header().payload_length()),
    };
    let uncaptured = claimed.saturating_sub(bytes.len());
    Some(Packet {
        source: ip.source_addr(),
        destination: ip.destination_addr(),
        protocol,
        payload,
        uncaptured,
        fragment,
    })
}
