//! Messages as large and as repetitive as the formats allow, under caps on memory and time.

use cellwitness_wire::SECOND;
use cellwitness_wire::capture::Frame;
use serde_json::Value;

use crate::learning::capture;
use crate::{BINARY, Bench, lines, passes};

const EXPORTED_PDU: u32 = 252;

/// Learns from fifty such messages, and scans them with that model. Work that grew with the square would take minutes.
fn scanned(protocol: &str, message: impl Fn(u8) -> Vec<u8>) -> Vec<Value> {
    let frame = |index: u8| {
        let name = format!("{protocol:\0<8}");
        let bytes = [&[0, 12, 0, 8], name.as_bytes(), &[0; 4], &message(index)].concat();
        Frame { id: 0, time: u64::from(index) * SECOND, link_type: EXPORTED_PDU, bytes }
    };
    let bench = Bench::new();
    bench.write("large.pcapng", capture(&(0..50).map(frame).collect::<Vec<_>>()));
    bench.run("simulate roaming --clean --subscribers 20 -o net");
    let commands = format!(
        "ulimit -d 1500000; ulimit -t 60; {BINARY} learn net/traffic.pcapng large.pcapng -o model &&
         {BINARY} scan large.pcapng --model model --format jsonl --report report.html || [ $? = 1 ]"
    );
    lines(&passes(bench.program("sh").args(["-c", &commands])))
}

fn length(bytes: &[u8]) -> [u8; 2] {
    (bytes.len() as u16).to_be_bytes()
}

#[test]
fn thousands_of_components_are_counted_and_reported() {
    let element = |tag: u8, value: &[u8]| [&[tag, 0x82][..], &length(value), value].concat();
    let records = scanned("sccp", |index| {
        let components = element(0x6c, &[0xa1, 7, 2, 0x81, 1, 1, 2, 1, 56].repeat(7000));
        let (tcap, party) = (element(0x62, &[&[0x48, 1, index], &components[..]].concat()), [2, 0x42, 7]);
        // A long unit data message, whose pointers and length are little-endian.
        [&[19, 0, 15, 7, 0, 8, 0, 9, 0, 0, 0][..], &party, &party, &(tcap.len() as u16).to_le_bytes(), &tcap].concat()
    });
    assert!(records.iter().any(|record| record["title"].as_str().is_some_and(|it| it.contains("over 64 components"))));
    assert_eq!(records.last().unwrap()["coverage"]["TCAP components past the limit for one message"], 50 * (7000 - 64));
}

#[test]
fn thousands_of_tunnel_ids_are_read() {
    let records = scanned("gtp", |index| {
        let body = [&[0, index, 0, 0][..], &[17, 0, 0, 0, 1].repeat(13_000)].concat();
        [&[0x32, 16][..], &length(&body), &[0; 4], &body].concat()
    });
    assert_eq!(records.last().unwrap()["messages"]["gtpv1"], 50);
}

#[test]
fn the_longest_messages_in_many_shapes_fill_no_memory() {
    let records = scanned("diameter", |index| {
        // Empty User-Name AVPs, up to the largest capture record.
        let body = [0, 0, 0, 1, 0x40, 0, 0, 8].repeat(130_000 + usize::from(index));
        [&(0x100_0014 + body.len() as u32).to_be_bytes()[..], &[0x80, 0, 1, 60], &[index; 12], &body].concat()
    });
    assert_eq!(records.last().unwrap()["messages"]["diameter"], 50);
}
