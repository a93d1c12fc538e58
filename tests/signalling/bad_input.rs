//! Input that is cut, damaged, foreign or empty, and outputs that cannot be written.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use rand::{Rng, SeedableRng};

use crate::learning::{capture, frames};
use crate::{Bench, everything_in, passes, repository};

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
        ("scan sample.pcapng --report new --evidence ./new", "would overwrite"),
        ("features flows sample.pcapng -o /dev/full", "cannot write /dev/full: No space"),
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
fn a_closed_pipe_ends_quietly_and_costs_no_file_and_no_alert() {
    let bench = with_sample();
    for (line, status) in [
        ("decode sample.pcapng --format jsonl", 0),
        ("features flows sample.pcapng", 0),
        ("checks", 0),
        ("scan sample.pcapng --report scan.html", 1),
        ("watch - --report watch.html", 1),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let input = File::open(bench.path("sample.pcapng")).unwrap();
        let output = bench.command(line).stdin(input).stdout(closed).output().unwrap();
        // `watch` stops at its first finding, which need not be the alert.
        let is_right = output.status.code() == Some(status) || line.starts_with("watch") && output.status.success();
        assert!(is_right && output.stderr.is_empty(), "{line}: {output:?}");
    }
    assert!(bench.read("scan.html").len() > 1000 && bench.read("watch.html").len() > 1000);
}

#[test]
fn ctrl_c_leaves_the_old_output_and_nothing_else() {
    for line in ["features flows - -o out", "features roaming - -o out", "learn - -o out"] {
        let bench = Bench::new();
        bench.write("out", "old");
        let mut child = bench.command(line).stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so the command is at work once this is written.
        let sample = std::fs::read(repository("examples/hijack.pcapng")).unwrap();
        child.stdin.as_mut().unwrap().write_all(&sample.repeat(40)).unwrap();
        passes(bench.program("sh").args(["-c", &format!("kill -INT {}", child.id())]));
        assert!(!child.wait().unwrap().success());
        assert_eq!((bench.read("out"), bench.path("").read_dir().unwrap().count()), (b"old".into(), 1), "{line}");
    }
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
