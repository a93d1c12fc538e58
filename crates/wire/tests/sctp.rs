use cellwitness_wire::capture::ETHERNET;
use cellwitness_wire::protocols::{Layer, Protocol, encode};
use cellwitness_wire::transport::build::{Data, SCTP, ip_frame, sctp_frame};
use cellwitness_wire::tree;

use crate::{Seen, TAG, chunk, diameter, ends, hex, marks, n2, ngap, ngap_frame};

/// Frames that each hold `size` bytes of one message.
pub fn fragments(first_tsn: u32, message: &[u8], size: usize) -> Vec<Vec<u8>> {
    let fragment = |(index, piece): (usize, &[u8])| {
        let (first, last) = (index == 0, (index + 1) * size >= message.len());
        sctp_frame(n2(), TAG, &[Data { first, last, ..chunk(first_tsn.wrapping_add(index as u32), piece) }])
    };
    message.chunks(size).enumerate().map(fragment).collect()
}

#[test]
fn padded_chunks_behind_a_sack_are_each_a_message() {
    let packet = &sctp_frame(n2(), TAG, &[chunk(1, &ngap(1)), chunk(2, &ngap(2))])[34..];
    assert!(!ngap(1).len().is_multiple_of(4));
    let frames =
        [ip_frame(n2(), SCTP, &[&packet[..12], &hex("03000010 00000001 00010000 00000000"), &packet[12..]].concat())];
    let seen = Seen::on(ETHERNET, &frames);
    assert_eq!((seen.marks(&frames), seen.messages[0].0.chunk, seen.messages[1].0.chunk), (vec![1, 2], 1, 2));
}

#[test]
fn fragments_are_joined_across_the_end_of_the_numbers_and_cite_every_frame() {
    let mut frames = fragments(u32::MAX, &ngap(7), 10);
    frames.swap(0, 1);
    let seen = Seen::on(ETHERNET, &frames);
    assert_eq!(seen.marks(&frames), [7]);
    assert_eq!(seen.messages[0].1.spans.iter().map(|span| span.frame).collect::<Vec<_>>(), [2, 1, 3]);
    assert_eq!(Seen::on(ETHERNET, &frames[1..]).skipped.ranked(), [("SCTP message never completed", 1)]);
}

#[test]
fn a_chunk_sent_again_on_any_path_is_dropped_unless_its_bytes_differ() {
    let other_path = |tsn, mark| sctp_frame(ends("10.1.0.1:5000", "10.1.0.2:38412"), TAG, &[chunk(tsn, &ngap(mark))]);
    let frames = [ngap_frame(1), ngap_frame(1), other_path(1, 1), other_path(2, 2), other_path(2, 3), other_path(3, 3)];
    let seen = Seen::on(ETHERNET, &frames);
    assert_eq!((seen.marks(&frames), seen.skipped.total()), (vec![1, 2, 3, 3], 2));
    assert!(seen.messages.iter().all(|(envelope, _)| envelope.ends == n2()));
}

#[test]
fn a_new_association_may_use_the_same_numbers() {
    assert_eq!(marks(&[TAG, TAG + 1].map(|tag| sctp_frame(n2(), tag, &[chunk(1, &ngap(1))]))), [1, 1]);
}

#[test]
fn the_handshake_ties_directions_that_take_different_paths() {
    let init_ack = ip_frame(
        n2().reversed(),
        SCTP,
        &hex("960c1388 0abcdef0 00000000 02000014 12345678 00010000 00010001 00000001"),
    );
    let answer = sctp_frame(ends("10.1.0.2:38412", "10.1.0.1:5000"), 0x0abc_def0, &[chunk(1, &ngap(2))]);
    let seen = Seen::on(ETHERNET, &[init_ack, ngap_frame(1), answer]);
    assert_eq!(seen.messages[0].0.link, seen.messages[1].0.link);
}

#[test]
fn gaps_and_late_chunks_are_flagged() {
    let seen = Seen::on(ETHERNET, &[1, 3, 2].map(ngap_frame));
    let flags: Vec<_> = seen.messages.iter().map(|(envelope, _)| (envelope.gap_at > 0, envelope.late)).collect();
    assert_eq!(flags, [(false, false), (true, false), (true, true)]);
}

#[test]
fn the_protocol_comes_from_the_payload_id_and_then_the_port() {
    let protocol = |ppid, port: u16| {
        let frame = sctp_frame(
            ends("10.0.0.1:1", &format!("10.0.0.2:{port}")),
            TAG,
            &[Data { ppid, ..chunk(1, &diameter(1)) }],
        );
        Seen::on(ETHERNET, &[frame]).messages.first().map(|(_, message)| message.protocol)
    };
    let (diameter, ngap) = (Some(Protocol::Diameter), Some(Protocol::Ngap));
    let found = [protocol(46, 38412), protocol(0, 3868), protocol(0, 38412), protocol(60 << 24, 2), protocol(0, 2)];
    assert_eq!(found, [diameter, diameter, ngap, ngap, None]);
}

#[test]
fn an_sccp_segment_that_is_never_joined_is_counted() {
    let party = || tree! { "ssn": 6, "encoding-scheme": 2, "digits": "3526" };
    let sccp = tree! { "message-type": 17, "called-party": party(), "calling-party": party(), "data": [0x62, 9],
    "segmentation": { "first-segment": 1, "remaining-segments": 1 } };
    let seen = Seen::on(142, &[encode(Layer::Sccp, &sccp).unwrap()]);
    assert_eq!(seen.skipped.ranked(), [("SCCP segment never joined", 1)]);
}
