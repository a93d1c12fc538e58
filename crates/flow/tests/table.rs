use cellwitness_flow::{FlowRow, FlowTable};
use cellwitness_wire::SECOND;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{CLIENT, MILLISECOND, SERVER, assert_values, tcp, tunnel, udp, value};

#[test]
fn a_running_flow_gives_a_row_each_second_and_a_silent_one_none() {
    let (mut table, mut rows) = (FlowTable::default(), Vec::new());
    let mut keep = |row: &FlowRow| rows.push((row.interim, row.repeat, row.owner, value(row, "Total Fwd Packet")));
    for tenth in 0..30 {
        table.packet(
            tenth * 100 * MILLISECOND,
            tenth,
            &udp(CLIENT, SERVER, 1),
            None,
            || (tenth > 0).then_some(7),
            &mut keep,
        );
    }
    (3..200).for_each(|second| table.expire(second * SECOND, &mut keep));
    assert_eq!(
        rows,
        [
            (true, false, Some(7), 10.0),
            (true, false, Some(7), 20.0),
            (true, false, Some(7), 30.0),
            (false, true, Some(7), 30.0)
        ]
    );
}

#[test]
fn a_flood_of_tiny_flows_shows_within_a_second_in_the_load() {
    let (mut table, mut rows) = (FlowTable::default(), Vec::new());
    for count in 0..3000_u16 {
        let (forged, now) = (([10, 0, 1, (count % 50) as u8], count), u64::from(count) * MILLISECOND);
        table.packet(now, count.into(), &tcp(forged, SERVER, "S", 0), tunnel(1), || None, &mut |row: &FlowRow| {
            assert_eq!(now - row.last_time, SECOND);
            rows.push(row.clone());
        });
    }
    assert_eq!(rows.len(), 2000);
    let expected = [
        ("Destination New Flows/s", 1000.0),
        ("Tunnel Bytes/s", 20_000.0),
        ("Device Packets/s", 20.0),
        ("Tunnel Unanswered Share", 1.0),
    ];
    assert_values(&rows[1500], &expected);
    assert_values(&rows[1500], &[("Device Distinct Destinations", 1.0), ("Tunnel Distinct Ports", 1.0)]);
    assert!((42.0..58.0).contains(&value(&rows[1500], "Tunnel Distinct Sources")));
}

#[test]
fn a_packet_counts_once_over_two_hops_and_a_flow_survives_a_handover() {
    let (mut table, mut counts) = (FlowTable::default(), Vec::new());
    for (time, teid) in [(0, 1), (1, 2), (10, 1), (11, 2), (200, 3), (210, 3)] {
        table.packet(time * MILLISECOND, time, &udp(CLIENT, SERVER, 1), tunnel(teid), || None, &mut |_| {});
    }
    table.expire(u64::MAX, &mut |row: &FlowRow| counts.push(value(row, "Total Fwd Packet")));
    assert_eq!((counts, table.skipped.total()), (vec![4.0], 2));
}

/// Times that jump both ways, few enough hosts that flows meet, and some damage.
fn disorderly_packets(count: usize) -> Vec<(u64, Vec<u8>)> {
    let (mut rng, mut time) = (ChaCha8Rng::seed_from_u64(1), 1000 * SECOND);
    let packet = |_| {
        time = if rng.random_ratio(1, 2000) {
            rng.random_range(1000..2000) * SECOND
        } else {
            time + rng.random_range(0..50 * MILLISECOND)
        };
        let [from, to] = [(); 2].map(|()| ([10, 0, 0, rng.random_range(0..4)], rng.random_range(0..4)));
        let mut bytes = tcp(from, to, ["S", "A", "A", "PA", "FA", "R"][rng.random_range(0..6)], rng.random_range(0..3));
        if rng.random_ratio(1, 5) {
            bytes[rng.random_range(0..40)] = rng.random();
            bytes.truncate(rng.random_range(0..80));
        }
        (time - rng.random_range(0..SECOND / 4), bytes)
    };
    (0..count).map(packet).collect()
}

#[test]
fn a_full_table_loses_no_packet_and_stays_small() {
    let (mut table, mut counted, packets) = (FlowTable::new(50), 0, disorderly_packets(50_000));
    let mut count = |row: &FlowRow| {
        assert!(row.values.iter().all(|value| value.is_finite() && *value >= 0.0));
        counted +=
            if row.interim { 0 } else { (value(row, "Total Fwd Packet") + value(row, "Total Bwd packets")) as u64 };
    };
    packets.iter().for_each(|(time, packet)| table.packet(*time, 1, packet, tunnel(1), || None, &mut count));
    assert!(table.overflowed > 1000 && rmp_serde::to_vec(&table).unwrap().len() < 150_000);
    table.expire(u64::MAX, &mut count);
    assert_eq!(counted + table.skipped.total(), packets.len() as u64);
}

#[test]
fn a_restored_table_goes_on_as_if_it_had_not_stopped() {
    let rows = |stop_at| {
        let (mut table, mut rows) = (FlowTable::new(100), Vec::new());
        for (frame, (time, packet)) in (0..).zip(disorderly_packets(3000)) {
            if frame == stop_at {
                table = rmp_serde::from_slice(&rmp_serde::to_vec(&table).unwrap()).unwrap();
            }
            table.packet(time, frame, &packet, None, || None, &mut |row: &FlowRow| {
                rows.push((row.first_frame, row.values))
            });
        }
        rows
    };
    assert!(rows(1500) == rows(u64::MAX));
}
