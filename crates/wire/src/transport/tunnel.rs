//! The packet inside a GTP-U G-PDU (TS 29.281 5), found without decoding the header into fields.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::Ends;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tunnel {
    pub teid: u32,
    pub source: IpAddr,
    pub destination: IpAddr,
}

/// `None` for any other message, and for one whose header is unsound.
#[inline]
pub fn unwrap<'m>(ends: &Ends, message: &'m [u8]) -> Option<(Tunnel, &'m [u8])> {
    let &[flags @ 0x30..0x40, 255, high, low, a, b, c, d] = message.first_chunk()? else { return None };
    let mut at = if flags & 7 == 0 { 8 } else { 12 };
    while flags & 4 != 0 && *message.get(at - 1)? != 0 {
        at += 4 * usize::from(*message.get(at).filter(|&&len| len > 0)?);
    }
    let end = message.len().min(8 + usize::from(u16::from_be_bytes([high, low])));
    let tunnel =
        Tunnel { teid: u32::from_be_bytes([a, b, c, d]), source: ends.source.ip(), destination: ends.destination.ip() };
    Some((tunnel, message.get(at..end)?))
}
