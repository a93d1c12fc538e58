//! IP packets to flows with CICFlowMeter's features, and the load on their devices, tunnels and destinations.
//!
//! A [`FlowTable`] reads no clock: it is told the time with each packet, and by [`FlowTable::expire`].

mod columns;
mod flow;
mod load;
mod packet;
mod slab;
mod summary;
mod table;

use std::net::{IpAddr, SocketAddr};

pub use cellwitness_wire::transport::Tunnel;
pub use columns::{COLUMNS, WIDTH};
pub use table::FlowTable;

#[derive(Clone, Debug)]
pub struct FlowRow {
    /// Who sent the first packet. Protocols without ports have port 0.
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub protocol: u8,
    /// That of the first packet.
    pub tunnel: Option<Tunnel>,
    /// The first that any of its packets was given.
    pub owner: Option<u64>,
    pub first_frame: u64,
    pub last_frame: u64,
    pub first_time: u64,
    pub last_time: u64,
    /// The flow goes on. Every flow ends with one row that is not interim.
    pub interim: bool,
    /// A last row with the same values as the flow's last interim row.
    pub repeat: bool,
    /// Named by [`COLUMNS`]. All are finite.
    pub values: [f32; WIDTH],
}

/// IPv4 is mapped into IPv6, so that an address is one number.
#[inline]
fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
