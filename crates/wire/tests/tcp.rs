use cellwitness_wire::capture::ETHERNET;
use cellwitness_wire::transport::Ends;
use cellwitness_wire::transport::build::ip_frame;
use etherparse::TcpHeader;

use crate::{Seen, diameter, ends, marks};

fn s6a() -> Ends {
    ends("10.0.0.1:5000", "10.0.0.2:3868")
}

fn frame(ends: Ends, header: TcpHeader, payload: &[u8]) -> Vec<u8> {
    let header = TcpHeader { source_port: ends.source.port(), destination_port: ends.destination.port(), ..header };
    ip_frame(ends, 6, &[&header.to_bytes(), payload].concat())
}

/// The stream starts just before its sequence numbers wrap.
pub fn segment(at: usize, payload: &[u8]) -> Vec<u8> {
    frame(s6a(), TcpHeader::new(0, 0, (at as u32).wrapping_sub(50), 1000), payload)
}

fn stream() -> Vec<u8> {
    (1..=4).flat_map(diameter).collect()
}

#[test]
fn messages_are_found_however_the_stream_is_cut() {
    for size in [1, 3, 44, 50, 1000] {
        let frames: Vec<_> =
            stream().chunks(size).enumerate().map(|(index, piece)| segment(index * size, piece)).collect();
        assert_eq!(marks(&frames), [1, 2, 3, 4], "{size}");
    }
}

#[test]
fn reordered_repeated_and_overlapping_segments_give_each_message_once() {
    let frames = [0..30, 100..176, 0..30, 20..70, 60..110].map(|range| segment(range.start, &stream()[range]));
    assert_eq!(marks(&frames), [1, 2, 3, 4]);
}

#[test]
fn a_hole_that_the_peer_acknowledged_costs_only_its_own_message() {
    let acknowledgement = TcpHeader { ack: true, acknowledgment_number: 132 - 50, ..TcpHeader::default() };
    let frames = [
        segment(0, &stream()[..60]),
        segment(88, &diameter(3)),
        frame(s6a().reversed(), acknowledgement, &[]),
        segment(132, &diameter(4)),
    ];
    let seen = Seen::on(ETHERNET, &frames);
    assert_eq!((seen.marks(&frames), seen.skipped.get("hole in a Diameter stream")), (vec![1, 3, 4], 1));
}

#[test]
fn a_capture_that_starts_or_ends_inside_a_message_counts_it() {
    let frames = [segment(10, &stream()[10..44]), segment(44, &stream()[44..100])];
    let seen = Seen::on(ETHERNET, &frames);
    assert_eq!(seen.marks(&frames), [2]);
    assert_eq!(seen.skipped.ranked(), [("Diameter message never completed", 1), ("Diameter stream out of step", 1)]);
}

#[test]
fn a_new_connection_on_the_same_ports_starts_afresh() {
    let syn = frame(s6a(), TcpHeader { syn: true, ..TcpHeader::default() }, &[]);
    assert_eq!(marks(&[segment(0, &diameter(1)), syn, segment(0, &diameter(2))]), [1, 2]);
}

#[test]
fn diameter_is_recognised_on_another_port_and_other_tcp_is_not() {
    let sent =
        |payload: &[u8]| Seen::on(ETHERNET, &[frame(ends("10.0.0.1:1", "10.0.0.2:2"), TcpHeader::default(), payload)]);
    assert_eq!((sent(&diameter(1)).messages.len(), sent(b"GET / HTTP/1.1").packets.len()), (1, 1));
}
