//! The little that a flow needs to know of a packet.

use std::net::SocketAddr;

use cellwitness_wire::transport::ip;

pub const TCP: u8 = 6;
const UDP: u8 = 17;
const ICMP: u8 = 1;
const ICMP_V6: u8 = 58;

/// The numbers of TCP's flag bits.
pub const FIN: usize = 0;
pub const SYN: usize = 1;
pub const RST: usize = 2;
pub const PSH: usize = 3;
pub const ACK: usize = 4;
pub const URG: usize = 5;
pub const ECE: usize = 6;
pub const CWR: usize = 7;

pub struct Packet {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub protocol: u8,
    /// The lengths of the transport header and of what follows it, as they were on the wire.
    pub header: u32,
    pub payload: u32,
    pub flags: u8,
    pub window: u16,
}

impl Packet {
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let ip = ip::parse(bytes)?;
        let word = |at: usize| ip.payload.get(at..)?.first_chunk().copied().map(u16::from_be_bytes);
        let (ports, header, flags, window) = match ip.protocol {
            _ if ip.fragment.is_some_and(|(_, position)| !position.first) => ([0, 0], 0, 0, 0),
            TCP => ([word(0)?, word(2)?], (word(12)? >> 12) * 4, word(12)? as u8, word(14)?),
            UDP => ([word(0)?, word(2)?], 8, 0, 0),
            ICMP | ICMP_V6 => ([0, 0], 8, 0, 0),
            _ => ([0, 0], 0, 0, 0),
        };
        Some(Self {
            source: SocketAddr::new(ip.source, ports[0]),
            destination: SocketAddr::new(ip.destination, ports[1]),
            protocol: ip.protocol,
            header: header.into(),
            payload: (ip.payload.len() + ip.uncaptured).saturating_sub(header.into()) as u32,
            flags,
            window,
        })
    }

    #[inline]
    pub fn has(&self, flag: usize) -> bool {
        self.flags >> flag & 1 == 1
    }
}
