//! Floods that overrun each table, under a cap on memory. An attack on a subscriber who was known before must be found.

use std::io::BufWriter;
use std::process::Stdio;

use cellwitness_wire::capture::Writer;
use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::transport::Ends;
use cellwitness_wire::transport::build::{Data, ip_frame, sctp_frame, udp_frame};
use cellwitness_wire::tree;
use serde_json::Value;

use crate::script::{FRANCE, PROFILE, Script, ends};
use crate::{BINARY, Bench, lines, list};

/// The victim registers in France. Then comes the flood, in the middle of a session that Belgium opens in two fragments.
/// Returns the summary.
fn survives(megabytes: u32, options: &str, count: u32, step: impl Fn(Script, u32) -> Script) -> Value {
    let bench = Bench::new();
    bench.write("profile.toml", PROFILE);
    bench.run("simulate upf-flood --clean --duration 1m -o net");
    bench.run("learn net/traffic.pcapng -o flows.model");
    let command = format!(
        "ulimit -d {}; exec timeout 600 {BINARY} scan - --profile profile.toml --format jsonl {options} >out",
        megabytes << 10
    );
    let mut child = bench.program("sh").args(["-c", &command]).stdin(Stdio::piped()).spawn().unwrap();
    let mut capture = Writer::new(BufWriter::with_capacity(1 << 16, child.stdin.take().unwrap())).unwrap();

    let [first, second] = halves(Script::default().session(3, "206-97").frames.remove(0).bytes);
    let mut script = Script::default().update(&format!("mme.{FRANCE}"), Tree::default()).push(first);
    script.is_flood = true;
    for index in 1..=count + 1 {
        script =
            if index <= count { step(script.subscriber(index.into()), index) } else { script.push(second.clone()) };
        script
            .frames
            .drain(..)
            .for_each(|frame| capture.write(frame.time, frame.link_type, &frame.bytes, &[]).unwrap());
    }
    drop(capture);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let text = String::from_utf8(bench.read("out")).unwrap();
    let attacks =
        lines(&text.lines().filter(|line| line.contains("session-from-elsewhere")).collect::<Vec<_>>().join("\n"));
    assert!(attacks.len() == 1 && list(&attacks[0]["frames"]).contains(&1.into()), "{attacks:?}");
    lines(text.lines().last().unwrap()).remove(0)
}

/// An Ethernet frame's IPv4 packet in two fragments.
fn halves(frame: Vec<u8>) -> [Vec<u8>; 2] {
    [(&frame[34..50], 0x2000_u16), (&frame[50..], 2)].map(|(piece, position)| {
        let mut half = [&frame[..34], piece].concat();
        half[16..18].copy_from_slice(&(20 + piece.len() as u16).to_be_bytes());
        half[20..22].copy_from_slice(&position.to_be_bytes());
        half
    })
}

fn from_anywhere(index: u32, port: u16) -> Ends {
    Ends { source: ((10 << 24 | index).to_be_bytes(), port).into(), ..ends(2, 1, port) }
}

fn overflows(summary: &Value) {
    assert!(summary["overflowed"].as_u64() > Some(0), "{summary}");
}

#[test]
#[ignore = "takes minutes and gigabytes"]
fn a_flood_of_subscribers() {
    overflows(&survives(3000, "", 4_100_000, |script, _| script.update("mme", Tree::default())));
}

#[test]
#[ignore = "takes a minute and a gigabyte"]
fn a_flood_of_dialogues_that_each_invoke_many_operations() {
    let invoke = |id: u8| tree! { "components": { "invoke": { "invoke-id": id, "opcode": 56 } } };
    let components = (0..8).map(invoke).fold(Tree::default(), Tree::and);
    overflows(&survives(1500, "", 600_000, |script, _| script.begin(2, "3369900006", components.clone())));
}

#[test]
#[ignore = "takes a minute and two gigabytes"]
fn a_flood_of_requests_that_each_raise_a_worse_alert() {
    let summary = survives(3000, "", 1_100_000, |script, _| script.session(3, "208-97"));
    assert!(summary["findings_left_out"].as_u64() > Some(0), "{summary}");
}

#[test]
#[ignore = "takes a minute and a gigabyte"]
fn a_flood_of_connections() {
    overflows(&survives(1500, "", 600_000, |script, index| {
        let message = tree! { "initial-ue-message": { "ran-ue-ngap-id": index } };
        script.sctp(ends(2, 1, 38412), 60, Layer::Ngap, message)
    }));
}

#[test]
#[ignore = "takes a minute and a gigabyte"]
fn a_flood_of_fragments_associations_and_streams() {
    let summary = survives(1000, "", 200_000, |script, index| {
        let [first, _] = halves(udp_frame(from_anywhere(index, 2123), &[0; 100]));
        let data =
            Data { tsn: 0, stream: 0, stream_sequence: 0, ppid: 46, first: true, last: false, payload: &[0; 9000] };
        // A TCP header, and the start of a long Diameter message.
        let segment = [&[15, 28, 15, 28][..], &[0; 8], &[0x50], &[0; 7], &[1, 0, 255, 0], &[0; 9000]].concat();
        let ends = from_anywhere(index, 3868);
        script.push(first).push(sctp_frame(ends, 7, &[data])).push(ip_frame(ends, 6, &segment))
    });
    for reason in ["IP packet never completed", "SCTP message never completed", "association forgotten at the cap"] {
        assert!(summary["skipped"][reason].as_u64() > Some(100_000), "{summary}");
    }
}

#[test]
#[ignore = "takes a minute and a gigabyte"]
fn a_flood_of_flows() {
    overflows(&survives(1000, "--model flows.model", 1_000_000, |script, index| {
        script.tunnelled(from_anywhere(index, 53), &[0])
    }));
}
