//! Wraps payloads in transport, IP and Ethernet headers, for captures that are written to files.

use std::net::IpAddr;

use etherparse::{IpNumber, Ipv4Header, Ipv6Header, UdpHeader};

use super::Ends;

pub const SCTP: u8 = 132;
pub const UDP: u8 = 17;

/// One DATA chunk.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub tsn: u32,
    pub stream: u16,
    pub stream_sequence: u16,
    pub ppid: u32,
    /// Whether it begins and ends its message; both for a whole one.
    pub first: bool,
    pub last: bool,
    pub payload: &'a [u8],
}

/// An Ethernet frame with one SCTP packet.
pub fn sctp_frame(ends: Ends, tag: u32, chunks: &[Data]) -> Vec<u8> {
    let (source, destination) = (ends.source.port().to_be_bytes(), ends.destination.port().to_be_bytes());
    let mut packet = [&source[..], &destination, &tag.to_be_bytes(), &[0; 4]].concat();
    for chunk in chunks {
        packet.extend([0, u8::from(chunk.first) << 1 | u8::from(chunk.last)]);
        packet.extend((16 + chunk.payload.len() as u16).to_be_bytes());
        packet.extend(chunk.tsn.to_be_bytes());
        packet.extend(chunk.stream.to_be_bytes());
        packet.extend(chunk.stream_sequence.to_be_bytes());
        packet.extend(chunk.ppid.to_be_bytes());
        packet.extend(chunk.payload);
        packet.resize(packet.len().next_multiple_of(4), 0);
    }
    let checksum = crc32c::crc32c(&packet);
    packet[8..12].copy_from_slice(&checksum.to_le_bytes());
    ip_frame(ends, SCTP, &packet)
}

/// An Ethernet frame with one UDP datagram, which has no checksum.
pub fn udp_frame(ends: Ends, payload: &[u8]) -> Vec<u8> {
    let length = 8 + payload.len() as u16;
    let header =
        UdpHeader { source_port: ends.source.port(), destination_port: ends.destination.port(), length, checksum: 0 };
    ip_frame(ends, UDP, &[&header.to_bytes(), payload].concat())
}

/// An Ethernet frame with one IP packet. The ports of `ends` are not used.
pub fn ip_frame(ends: Ends, protocol: u8, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(54 + payload.len());
    for end in [ends.destination, ends.source] {
        frame.extend([2, 0]);
        frame.extend(&as_v6(end.ip())[12..]);
    }
    if let (IpAddr::V4(source), IpAddr::V4(destination)) = (ends.source.ip(), ends.destination.ip()) {
        let mut header = Ipv4Header {
            total_len: (20 + payload.len()).try_into().unwrap_or(u16::MAX),
            time_to_live: 64,
            protocol: IpNumber(protocol),
            source: source.octets(),
            destination: destination.octets(),
            ..Ipv4Header::default()
        };
        header.header_checksum = header.calc_header_checksum();
        frame.extend([0x08, 0x00]);
        frame.extend(header.to_bytes());
    } else {
        let header = Ipv6Header {
            payload_length: payload.len() as u16,
            next_header: IpNumber(protocol),
            hop_limit: 64,
            source: as_v6(ends.source.ip()),
            destination: as_v6(ends.destination.ip()),
            ..Ipv6Header::default()
        };
        frame.extend([0x86, 0xdd]);
        frame.extend(header.to_bytes());
    }
    frame.extend(payload);
    frame
}

fn as_v6(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().octets(),
        IpAddr::V6(v6) => v6.octets(),
    }
}
