//! Input that is cut, damaged, foreign or empty, and outputs that cannot be written.

use std::io::Read;
use std::process::Stdio;

use rand::{Rng, SeedableRng};

use crate::learning::{capture, frames};
use crate::{Bench, everything_in, repository};

fn with_sample() -> Bench {
    let bench = Bench::new();
    bench.write("sample.pcapng", std::fs::read(repository("examples/hijack.pcapng")).unwrap());
    bench
}

#[test]
fn a_cut_file_is_read_up_to_the_cut_with_a_note() {
    let bench = with_sample();
    bench.write("cut.pcapng", &bench.read("sample.pcapng")[..5001]);
    let summary = bench.records("scan cut.pcapng").pop().unwrap();
    assert!(summary["frames"].as_u64() > Some(10) && summary["notes"][0].as_str().unwrap().contains("cut.pcapng"));
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let bench = with_sample();
    bench.write("notes.txt", "not a capture at all");
    bench.write("profile.toml", "[home]\nplmns = ['270-98']\nadresses = []");
    for (line, expected) in [
        ("scan notes.txt", "notes.txt"),
        ("scan absent.pcap", "absent.pcap"),
        ("scan sample.pcapng --profile profile.toml", "profile.toml: line 3, `adresses`"),
        ("scan sample.pcapng --keys notes.txt", "key file notes.txt"),
        ("scan sample.pcapng --model notes.txt", "notes.txt is not a cellwitness model"),
        ("scan sample.pcapng --rules notes.txt", "spec graph --format rules"),
        ("scan sample.pcapng --report absent/report.html", "absent/report.html"),
        ("scan sample.pcapng --evidence ./sample.pcapng", "would overwrite"),
        ("learn sample.pcapng -o sample.pcapng", "would overwrite"),
        ("demo -o .", "holds other files"),
    ] {
        let error = bench.fail(line);
        assert!(error.contains(expected), "{line}: {error}");
    }
    assert!(bench.read("sample.pcapng") == std::fs::read(repository("examples/hijack.pcapng")).unwrap());
}

#[test]
fn a_capture_with_nothing_to_analyse_does_not_read_as_clean() {
    let bench = Bench::new();
    bench.write("empty.pcapng", capture(&[]));
    let text = bench.run("scan empty.pcapng");
    assert!(text.contains("Nothing to analyse") && !text.contains("No alerts"));
    assert!(bench.fail("learn empty.pcapng -o model").contains("too little to learn from"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let bench = with_sample();
    let mut child = bench
        .command("decode sample.pcapng --format jsonl")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn damaged_messages_are_counted_and_no_stage_panics() {
    let mut random = rand::rngs::StdRng::seed_from_u64(5);
    for scenario in ["registration --subscribers 40", "roaming --subscribers 60", "upf-flood --duration 10s"] {
        let bench = Bench::new();
        bench.run(&format!("simulate {scenario} -o net"));
        let mut all = frames(bench.read("net/traffic.pcapng"));
        for frame in &mut all {
            let at = random.random_range(42..frame.bytes.len());
            frame.bytes[at] ^= if random.random_bool(0.3) { 1 << random.random_range(0..8) } else { 0 };
            frame.time = if random.random_bool(0.001) { random.random() } else { frame.time };
        }
        bench.run("learn net/traffic.pcapng -o model");
        bench.write("net/traffic.pcapng", capture(&all));
        bench.run("learn net/traffic.pcapng --keys net/keys.csv -o from-damage");
        let summary =
            bench.records(&format!("scan {} --model model --report report.html", everything_in("net"))).pop().unwrap();
        assert!(summary["damaged"].as_u64() > Some(0), "{summary}");
    }
}
