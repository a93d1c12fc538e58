//! Diameter, GTP and PFCP, which their layouts describe in full.

use std::sync::LazyLock;

use super::Protocol;
use super::layout::{self, Layout};
use super::reader::{Damage, Decoded, EXTRA, Reader};
use crate::{Format, Spec};

struct Packet {
    root: Spec,
    layout: LazyLock<Layout>,
    /// The bit of the first octet that says that another message follows.
    follow_on: u64,
}

const fn packet(name: &'static str, layout: fn() -> Layout, follow_on: u64) -> Packet {
    Packet { root: Spec::new(name, Format::Root), layout: LazyLock::new(layout), follow_on }
}

static DIAMETER: Packet = packet("diameter", || layout::DIAMETER.get("diameter"), 0);
static GTPV1: Packet = packet("gtpv1", || layout::GTP.get("gtpv1"), 0);
static GTPU: Packet = packet("gtpu", || layout::GTP.get("gtpv1"), 0);
static GTPV2: Packet = packet("gtpv2", || layout::GTP.get("gtpv2"), 0x10);
static PFCP: Packet = packet("pfcp", || layout::PFCP.get("pfcp"), 0x04);

/// Version 1's two planes share their header. Its echo messages belong to both, and are counted as control.
pub fn gtp_protocol(bytes: &[u8]) -> Protocol {
    match bytes {
        [0x40..0x60, ..] => Protocol::Gtpv2,
        [_, 26 | 254 | 255, ..] => Protocol::Gtpu,
        _ => Protocol::Gtpv1,
    }
}

pub fn decode(reader: &mut Reader, protocol: Protocol) -> Decoded {
    let first_octet = reader.peek(8)?;
    let packet = match (protocol, first_octet) {
        (Protocol::Diameter, 1) => &DIAMETER,
        (Protocol::Gtpv1, 0x30..0x40) => &GTPV1,
        (Protocol::Gtpu, 0x30..0x40) => &GTPU,
        (Protocol::Gtpv2, _) => &GTPV2,
        (Protocol::Pfcp, 0x20..0x40) => &PFCP,
        _ => return Err(Damage::UnknownMessage),
    };
    loop {
        let has_next = reader.peek(8)? & packet.follow_on != 0;
        reader.check_room()?;
        reader.group(&packet.root, |reader| {
            layout::decode(reader, *packet.layout)?;
            if !has_next && reader.left() > 0 {
                reader.field_of_rest(&EXTRA);
            }
            Ok(())
        })?;
        if reader.left() == 0 {
            return Ok(());
        }
    }
}
