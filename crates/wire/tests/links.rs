use cellwitness_wire::Message;
use cellwitness_wire::capture::{ETHERNET, Frame};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::build::{SCTP, UDP, ip_frame, sctp_frame, udp_frame};
use cellwitness_wire::transport::{Dissector, Ends, Envelope, Sink, Tunnel};

use crate::{Seen, TAG, chunk, ends, hex, marks, n2, ngap, ngap_frame};

const ADDRESSES: &str = "020000000001 020000000002";

fn mirror() -> Ends {
    ends("192.0.2.1:1000", "192.0.2.2:4789")
}

fn n2_over_ipv6() -> Ends {
    ends("[2001:db8::1]:5000", "[2001:db8::2]:38412")
}

/// Each link type and wrapper around the same NGAP message.
pub fn wrapped() -> Vec<(&'static str, u32, Vec<u8>)> {
    let (frame, v6) = (ngap_frame(7), sctp_frame(n2_over_ipv6(), TAG, &[chunk(1, &ngap(7))]));
    let behind = |header: &str, inside: &[u8]| [&hex(header), inside].concat();
    let ethernet = |header: &str, inside: &[u8]| behind(&format!("{ADDRESSES} {header}"), inside);
    let (ip, gre) = (&frame[14..], |header: &str, inside: &[u8]| ip_frame(mirror(), 47, &behind(header, inside)));
    vec![
        ("padded Ethernet", 1, [&frame[..], &[0; 8]].concat()),
        ("IPv6", 1, v6.clone()),
        ("IPv6 with options", 1, ip_frame(n2_over_ipv6(), 60, &behind("8400 010400000000", &v6[54..]))),
        ("VLAN", 1, ethernet("8100 0005 0800", ip)),
        ("QinQ", 1, ethernet("88a8 0005 8100 0006 0800", ip)),
        ("MPLS", 1, ethernet("8847 00001040 00002140", ip)),
        ("pseudowire", 1, ethernet("8847 00002140 00000000", &frame)),
        ("Linux cooked", 113, behind("0000 0001 0006 0200000000010000 0800", ip)),
        ("Linux cooked v2", 276, behind("0800 0000 00000001 0001 00 06 0200000000010000", ip)),
        ("raw IP", 101, ip.into()),
        ("raw IPv6", 229, v6[14..].into()),
        ("BSD loopback", 0, behind("1e000000", &v6[14..])),
        ("OpenBSD loopback", 108, behind("00000002", ip)),
        ("bare NGAP", 152, ngap(7)),
        ("exported PDU", 252, behind("000c0008 6e67617000000000 00140004 0a000001 00000000", &ngap(7))),
        ("IP in IP", 1, ip_frame(mirror(), 4, ip)),
        ("GRE with a key", 1, gre("2000 0800 00000009", ip)),
        ("Ethernet in GRE", 1, gre("0000 6558", &frame)),
        ("ERSPAN I", 1, gre("0000 88be", &frame)),
        ("ERSPAN II", 1, gre("1000 88be 00000001 10000001 00000000", &frame)),
        ("ERSPAN III", 1, gre("1000 22eb 00000001 20000001 00000000 00000001 0000000000000000", &frame)),
        ("VXLAN", 1, udp_frame(mirror(), &behind("08000000 00000100", &frame))),
        ("SCTP over UDP", 1, udp_frame(ends("10.0.0.1:9899", "10.0.0.2:9899"), &frame[34..])),
    ]
}

#[test]
fn every_link_type_and_wrapper_gives_the_message_at_its_true_place() {
    for (name, link_type, frame) in wrapped() {
        let frames = [frame];
        assert_eq!(Seen::on(link_type, &frames).marks(&frames), [7], "{name}");
    }
}

#[test]
fn a_wrapped_message_has_its_own_addresses_and_not_the_mirrors() {
    let frame = udp_frame(mirror(), &[hex("08000000 00000100"), ngap_frame(7)].concat());
    assert_eq!(Seen::on(ETHERNET, &[frame]).messages[0].0.ends, n2());
}

#[test]
fn bare_link_types_name_their_protocol_and_the_rest_is_counted() {
    let protocol = |link_type| Seen::on(link_type, &[ngap(1)]).messages.first().map(|(_, message)| message.protocol);
    assert_eq!([150, 154, 149].map(protocol), [Some(Protocol::S1ap), Some(Protocol::F1ap), None]);
    let endless = (0..30).fold(ngap_frame(1), |frame, _| ip_frame(mirror(), 4, &frame[14..]));
    let frames = [
        hex(&format!("{ADDRESSES} 0806")),
        ngap_frame(1)[..20].into(),
        endless,
        udp_frame(ends("1.1.1.1:1", "2.2.2.2:4729"), &[]),
    ];
    let reasons = ["GSMTAP", "damaged or cut link, IP or transport header", "not IP", "tunnels nested too deep"];
    assert_eq!(Seen::on(ETHERNET, &frames).skipped.ranked(), reasons.map(|reason| (reason, 1)));
}

/// Frames that each hold `size` bytes of an IP payload.
pub fn fragments(ends: Ends, protocol: u8, payload: &[u8], size: usize) -> Vec<Vec<u8>> {
    let fragment = |(index, piece): (usize, &[u8])| {
        let (offset, has_more) = ((index * size) as u16, u16::from((index + 1) * size < payload.len()));
        if ends.source.is_ipv6() {
            return ip_frame(
                ends,
                44,
                &[&[protocol, 0][..], &(offset | has_more).to_be_bytes(), &[0, 0, 0, 9], piece].concat(),
            );
        }
        let mut frame = ip_frame(ends, protocol, piece);
        frame[20..22].copy_from_slice(&((has_more << 13) | (offset / 8)).to_be_bytes());
        frame
    };
    payload.chunks(size).enumerate().map(fragment).collect()
}

#[test]
fn ip_fragments_are_joined_in_any_order_and_a_missing_one_is_counted() {
    for ends in [n2(), n2_over_ipv6()] {
        let mut frames = fragments(ends, SCTP, &ngap_frame(7)[34..], 16);
        assert_eq!(marks(&frames), [7]);
        frames.reverse();
        frames.insert(1, frames[0].clone());
        assert_eq!(marks(&frames), [7]);
        frames.remove(2);
        assert_eq!(Seen::on(ETHERNET, &frames).skipped.ranked(), [("IP packet never completed", 1)]);
    }
}

#[test]
fn other_traffic_is_handed_on_whole() {
    let frame = udp_frame(ends("10.0.0.1:1", "10.0.0.2:53"), &[9; 100]);
    for frames in [vec![frame.clone()], fragments(n2(), UDP, &frame[34..], 40)] {
        assert_eq!(Seen::on(ETHERNET, &frames).packets, [&frame[14..]]);
    }
}

#[test]
fn a_datagram_recorded_twice_is_marked_but_a_later_retransmission_is_not() {
    let (echo, other) = (
        udp_frame(ends("10.0.0.1:2123", "10.0.0.2:2123"), &hex("40010004 00000100")),
        hex(&format!("{ADDRESSES} 0806")),
    );
    let frames = [vec![echo.clone(); 2], vec![other; 200], vec![echo]].concat();
    let marked: Vec<_> = Seen::on(ETHERNET, &frames).messages.iter().map(|(envelope, _)| envelope.duplicate).collect();
    assert_eq!(marked, [false, true, false]);
}

#[test]
fn a_sink_can_take_user_packets_without_their_being_decoded() {
    struct Taker(Vec<Option<(u32, Vec<u8>)>>);
    impl Sink for Taker {
        fn message(&mut self, _: &Envelope, _: &mut Message) {
            self.0.push(None);
        }

        fn tunnelled(&mut self, _: &Envelope, tunnel: Tunnel, packet: &[u8]) -> bool {
            self.0.push(Some((tunnel.teid, packet.into())));
            true
        }
    }
    let (mut dissector, mut taker) = (Dissector::default(), Taker(Vec::new()));
    for message in [
        "30ff0002 00000001 4500 ffff",
        "32ff0006 00000002 000100 85 4500",
        "34ff000e 00000003 000000 85 01100940 01086800 4500",
        "34ff000a 00000004 000000 85 00100900 4500",
        "32010004 00000000 00010000",
    ] {
        let bytes = udp_frame(ends("10.0.0.1:2152", "10.0.0.2:2152"), &hex(message));
        dissector.frame(&Frame { link_type: ETHERNET, bytes, ..Frame::default() }, &mut taker);
    }
    let taken = |teid| Some((teid, hex("4500")));
    assert_eq!(taker.0, [taken(1), taken(2), taken(3), None, None]);
}
