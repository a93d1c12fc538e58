mod definitions;
mod parity;
mod table;

use std::net::Ipv4Addr;

use cellwitness_flow::{COLUMNS, FlowRow, FlowTable, Tunnel};
use cellwitness_wire::SECOND;
use etherparse::{PacketBuilder, TcpHeader};

const MILLISECOND: u64 = SECOND / 1000;
const CLIENT: ([u8; 4], u16) = ([10, 0, 0, 1], 5000);
const SERVER: ([u8; 4], u16) = ([192, 0, 2, 1], 80);

type End = ([u8; 4], u16);

fn udp(from: End, to: End, len: usize) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(from.0, to.0, 64).udp(from.1, to.1).write(&mut packet, &vec![0; len]).unwrap();
    packet
}

/// `flags` holds the initials of those that are set.
fn tcp(from: End, to: End, flags: &str, len: usize) -> Vec<u8> {
    let [syn, ack, fin, rst, psh] = ['S', 'A', 'F', 'R', 'P'].map(|flag| flags.contains(flag));
    let (header, mut packet) =
        (TcpHeader { syn, ack, fin, rst, psh, ..TcpHeader::new(from.1, to.1, 0, from.1) }, Vec::new());
    PacketBuilder::ipv4(from.0, to.0, 64).tcp_header(header).write(&mut packet, &vec![0; len]).unwrap();
    packet
}

fn tunnel(teid: u32) -> Option<Tunnel> {
    Some(Tunnel { teid, source: Ipv4Addr::new(10, 9, 0, 1).into(), destination: Ipv4Addr::new(10, 9, 0, 2).into() })
}

/// The last row of each flow, from packets and their times in milliseconds.
fn flows(packets: &[(u64, Vec<u8>)]) -> Vec<FlowRow> {
    let (mut table, mut rows) = (FlowTable::default(), Vec::new());
    let mut keep = |row: &FlowRow| rows.extend((!row.interim).then(|| row.clone()));
    for (frame, (time, packet)) in (1..).zip(packets) {
        table.packet(time * MILLISECOND, frame, packet, None, || None, &mut keep);
    }
    table.expire(u64::MAX, &mut keep);
    rows
}

fn value(row: &FlowRow, name: &str) -> f32 {
    row.values[COLUMNS.iter().position(|column| *column == name).unwrap()]
}

#[track_caller]
fn assert_values(row: &FlowRow, expected: &[(&str, f32)]) {
    for &(name, expected) in expected {
        assert!(
            (value(row, name) - expected).abs() <= expected * 1e-5,
            "{name} is {}, not {expected}",
            value(row, name)
        );
    }
}
