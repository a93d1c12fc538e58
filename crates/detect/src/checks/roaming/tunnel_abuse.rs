use cellwitness_track::{Spot, roaming::UserPacket};
use cellwitness_wire::{Place, transport::ip};

use crate::checks::{Check, Needs, Run, USER_PLANE};
use crate::{Finding, Severity};
use std::net::IpAddr;

pub static CHECK: Check = Check {
    id: "tunnel-abuse",
    summary: "A user's packet inside GTP-U is itself core signalling (GTP, PFCP), or neither comes from nor goes to \
              the address that the session was given.",
    reference: "TS 29.281 4; TS 33.513 4.2.2",
    look_alikes: &[
        "a private network or femtocell carried over a mobile link",
        "a router with a subnet behind it (reported as low)",
    ],
    advice: "Make the user plane function drop these ports and foreign source addresses from devices.",
    fight: Some("FGT1599.505"),
    needs: Needs::Nothing,
    protocols: USER_PLANE,
    run: &[Run::Packet(run)],
};

const UDP: u8 = 17;

fn run(packet: &UserPacket) -> Option<Finding> {
    let bytes = packet.payload.bytes();
    let inner = ip::parse(&bytes)?;
    let part = |start: usize, len: u32, value: String| {
        let whole = Spot::new(packet.payload, value.into());
        Spot {
            place: Place { bit_offset: whole.place.bit_offset + start as u32 * 8, bit_len: len, ..whole.place },
            ..whole
        }
    };
    let name = match inner.payload {
        _ if inner.protocol != UDP || inner.fragment.is_some() => None,
        // A reply to a device that happened to pick such a port is no tunnel, so the version and the length must fit too.
        [_, _, 0x08, 0x68 | 0x4b, _, _, _, _, 0x30..0x60, _, high, low, rest @ ..] if fits(*high, *low, rest) => {
            Some("GTP")
        }
        [_, _, 0x22, 0x65, _, _, _, _, 0x20..0x40, _, high, low, rest @ ..] if fits(*high, *low, rest) => Some("PFCP"),
        _ => None,
    };
    if let Some(name) = name {
        let port = part(inner.payload.as_ptr().addr() - bytes.as_ptr().addr() + 2, 16, format!("the port of {name}"));
        return Some(
            CHECK
                .raise(&packet.seen, Severity::High, format!("a user's tunnel carries {name}"))
                .blame(port, "a user's own traffic"),
        );
    }
    let (session, IpAddr::V4(source), IpAddr::V4(destination)) = (packet.session?, inner.source, inner.destination)
    else {
        return None;
    };
    let owns = |address| session.owns(address, packet.seen.pseudonyms);
    if owns(source)?
        || owns(destination)?
        || source.is_unspecified()
        || destination.is_broadcast()
        || destination.is_multicast()
    {
        return None;
    }
    let finding = CHECK.raise(
        &packet.seen,
        Severity::Low,
        "a tunnel carries packets for an address that its session was not given",
    );
    Some(finding.about(1).blame(part(12, 32, "another address".into()), "the session's address"))
}

fn fits(high: u8, low: u8, rest: &[u8]) -> bool {
    [0, 4].contains(&rest.len().wrapping_sub(u16::from_be_bytes([high, low]).into()))
}
