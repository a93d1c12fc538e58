//! The expected values are worked out from the definitions, not taken from the code's output.

use etherparse::PacketBuilder;

use crate::{CLIENT, SERVER, assert_values, flows, tcp, udp};

#[test]
fn a_udp_exchange() {
    let packets = [(0, udp(CLIENT, SERVER, 10)), (100, udp(SERVER, CLIENT, 100)), (400, udp(CLIENT, SERVER, 40))];
    let [row] = &flows(&packets)[..] else { panic!() };
    assert_eq!((row.first_frame, row.last_frame, row.source.port()), (1, 3, CLIENT.1));
    assert_values(
        row,
        &[
            ("Protocol", 17.0),
            ("Flow Duration", 400_000.0),
            ("Flow Bytes/s", 150.0 / 0.4),
            ("Fwd Packets/s", 5.0),
            ("Fwd Packet Length Std", 450_f32.sqrt()),
            ("Packet Length Variance", (1600.0 + 2500.0 + 100.0) / 2.0),
            ("Packet Length Min", 10.0),
            ("Flow IAT Std", 2e10_f32.sqrt()),
            ("Fwd IAT Min", 400_000.0),
            ("Bwd IAT Max", 0.0),
            ("Fwd Header Length", 16.0),
            ("Down/Up Ratio", 0.5),
            ("Fwd Act Data Pkts", 2.0),
            ("Device Bytes/s", 66.0 / 1.4),
            ("Device Unanswered Share", 0.0),
            ("Tunnel Packets/s", 0.0),
        ],
    );
}

#[test]
fn pings_between_two_hosts_are_one_flow_with_a_bulk() {
    let ping = |id| {
        let mut packet = Vec::new();
        PacketBuilder::ipv6([1; 16], [2; 16], 64).icmpv6_echo_request(id, 0).write(&mut packet, &[0; 56]).unwrap();
        (u64::from(id) * 250, packet)
    };
    let [row] = &flows(&[0, 1, 2, 3, 4].map(ping))[..] else { panic!() };
    assert_values(
        row,
        &[
            ("Protocol", 58.0),
            ("Dst Port", 0.0),
            ("Total Length of Fwd Packet", 280.0),
            ("Fwd Seg Size Min", 8.0),
            ("Flow IAT Std", 0.0),
            ("Fwd Packet/Bulk Avg", 5.0),
            ("Fwd Bulk Rate Avg", 280.0),
            ("Destination Unanswered Share", 1.0),
        ],
    );
}

#[test]
fn a_reset_ends_a_flow_and_a_lone_packet_is_kept() {
    let rows =
        flows(&[(0, tcp(CLIENT, SERVER, "S", 0)), (2, tcp(SERVER, CLIENT, "RA", 0)), (9, tcp(CLIENT, SERVER, "S", 0))]);
    assert_eq!(rows.len(), 2);
    assert_values(
        &rows[0],
        &[
            ("RST Flag Count", 1.0),
            ("Flow Packets/s", 1000.0),
            ("FWD Init Win Bytes", 5000.0),
            ("Bwd Init Win Bytes", 80.0),
        ],
    );
    assert_values(&rows[1], &[("Total Fwd Packet", 1.0), ("Flow Duration", 0.0), ("Flow Packets/s", 0.0)]);
}

#[test]
fn a_connection_ends_with_the_acknowledgement_of_its_second_fin_or_a_new_syn() {
    let (up, down) = (|flags, len| tcp(CLIENT, SERVER, flags, len), |flags, len| tcp(SERVER, CLIENT, flags, len));
    let first = [up("PA", 5), up("FA", 0), down("PA", 7), down("FA", 0), down("FA", 0), up("A", 0)];
    let packets: Vec<_> = (0..).zip(first.into_iter().chain([up("FA", 0), down("FA", 0), up("S", 0)])).collect();
    let rows = flows(&packets);
    assert_eq!(rows.iter().map(|row| row.last_frame).collect::<Vec<_>>(), [6, 8, 9]);
    assert_values(
        &rows[0],
        &[("FIN Flag Count", 3.0), ("ACK Flag Count", 6.0), ("Fwd PSH Flags", 1.0), ("Bwd PSH Flags", 1.0)],
    );
}

#[test]
fn a_long_flow_is_cut_after_two_minutes_and_its_idle_times_are_durations() {
    let rows = flows(&[0, 2000, 12_000, 15_000, 45_000, 120_000, 120_001].map(|time| (time, udp(CLIENT, SERVER, 10))));
    assert_eq!(rows.iter().map(|row| row.first_frame).collect::<Vec<_>>(), [1, 7]);
    assert_values(
        &rows[0],
        &[
            ("Flow Duration", 120e6),
            ("Active Mean", 2.5e6),
            ("Active Max", 3e6),
            ("Idle Min", 10e6),
            ("Idle Max", 75e6),
            ("Idle Mean", 115e6 / 3.0),
            ("Subflow Fwd Bytes", 12.0),
        ],
    );
}

#[test]
fn lengths_come_from_the_ip_header_whether_a_frame_is_padded_or_cut() {
    let padded = [tcp(CLIENT, SERVER, "A", 0), vec![0; 6]].concat();
    let rows = flows(&[(0, padded), (1, tcp(SERVER, CLIENT, "A", 1000)[..50].to_vec())]);
    assert_values(&rows[0], &[("Total Length of Fwd Packet", 0.0), ("Total Length of Bwd Packet", 1000.0)]);
}
