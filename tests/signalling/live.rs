//! `watch` on a pipe, a folder and an interface.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::learning::{capture, frames};
use crate::{Bench, ids, passes, repository, wait_until};

/// A command in the background, which prints to `NAME.out` and `NAME.err`.
pub struct Running<'a> {
    bench: &'a Bench,
    name: String,
    child: Child,
}

impl<'a> Running<'a> {
    pub fn start(bench: &'a Bench, name: &str, line: &str) -> Self {
        let file = |ending| File::create(bench.path(&format!("{name}.{ending}"))).unwrap();
        let child = bench.command(line).stdin(Stdio::piped()).stdout(file("out")).stderr(file("err")).spawn().unwrap();
        Self { bench, name: name.into(), child }
    }

    pub fn printed(&self, ending: &str) -> String {
        String::from_utf8(self.bench.read(&format!("{}.{ending}", self.name))).unwrap()
    }

    /// The whole lines so far.
    pub fn records(&self) -> Vec<Value> {
        self.printed("out").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn terminate(&mut self) -> Option<i32> {
        passes(self.bench.program("sh").args(["-c", &format!("kill {}", self.child.id())]));
        self.child.wait().unwrap().code()
    }

    pub fn metrics(&self) -> String {
        wait_until("the metrics' address", || self.printed("err").contains("/metrics"));
        let (address, mut page) = (self.printed("err").split('/').nth(2).unwrap().to_owned(), String::new());
        assert!(address.starts_with("127.0.0.1:"));
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        page
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Roaming and registration attacks in `all.pcapng`, and the ids that `scan` gives them.
pub fn mixed_attacks(bench: &Bench) -> BTreeSet<String> {
    bench.run("simulate roaming --subscribers 120 -o roaming");
    bench.run("simulate registration --subscribers 60 -o registration");
    let mut all =
        [frames(bench.read("roaming/traffic.pcapng")), frames(bench.read("registration/traffic.pcapng"))].concat();
    all.sort_by_key(|frame| frame.time);
    bench.write("all.pcapng", capture(&all));
    let records = bench.records("scan all.pcapng --profile roaming/profile.toml");
    assert!(
        ["subscriber-sweep", "registration-storm", "impossible-travel"]
            .iter()
            .all(|check| records.iter().any(|record| record["check"] == *check))
    );
    ids(&records)
}

#[test]
fn a_pipe_gives_the_ids_that_scan_gives() {
    let bench = Bench::new();
    let expected = mixed_attacks(&bench);
    let output = bench
        .command("watch - --profile roaming/profile.toml --format jsonl")
        .stdin(File::open(bench.path("all.pcapng")).unwrap())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), ids(&crate::lines(&String::from_utf8_lossy(&output.stdout)))),
        (Some(1), expected)
    );
}

#[test]
fn a_finding_comes_out_when_traffic_stops_and_sigterm_winds_up() {
    let bench = Bench::new();
    bench.write("sample.pcapng", fs::read(repository("examples/hijack.pcapng")).unwrap());
    let deciding = bench.alerts("scan sample.pcapng")[0]["frame"].as_u64().unwrap();
    let mut watch = Running::start(&bench, "watch", "watch - --format jsonl --metrics 0 --report report.html");
    watch
        .child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(&capture(&frames(bench.read("sample.pcapng"))[..deciding as usize]))
        .unwrap();
    wait_until("the finding", || watch.printed("out").contains("capability-stripped"));
    wait_until("the counter", || watch.metrics().contains("cellwitness_alerts_total 1\n"));
    assert!(watch.metrics().contains(&format!("cellwitness_frames_total {deciding}\n")));
    let _open_pipe = watch.child.stdin.take();
    assert_eq!(watch.terminate(), Some(1));
    assert_eq!(watch.records().last().unwrap()["type"], "summary");
    assert!(String::from_utf8(bench.read("report.html")).unwrap().contains("s1-mode"));
}

#[test]
fn after_kill_9_on_a_folder_no_finding_is_lost_and_none_gets_another_id() {
    let bench = Bench::new();
    let (expected, all) = (mixed_attacks(&bench), frames(bench.read("all.pcapng")));
    let line = "watch --folder in --state state --checkpoint-every 0 --metrics 0 --profile roaming/profile.toml --format jsonl";
    let mut seen = BTreeSet::new();
    fs::create_dir(bench.path("in")).unwrap();
    bench.write("in/README", "not a capture");
    for (index, part) in all.chunks(all.len() / 3 + 1).enumerate() {
        // The file grows while it is watched, and the watcher dies with half of it unwritten.
        let (bytes, mut file) = (capture(part), File::create(bench.path(&format!("in/{index}.pcapng"))).unwrap());
        file.write_all(&bytes[..bytes.len() / 2]).unwrap();
        let before = fs::read(bench.path("state/checkpoint")).ok();
        let mut watch = Running::start(&bench, "watch", line);
        wait_until("a checkpoint", || fs::read(bench.path("state/checkpoint")).ok() != before);
        watch.kill();
        seen.extend(ids(&watch.records()));
        file.write_all(&bytes[bytes.len() / 2..]).unwrap();
    }
    let mut watch = Running::start(&bench, "watch", line);
    wait_until("the last frame", || watch.metrics().contains(&format!("cellwitness_frames_total {}\n", all.len())));
    assert!(bench.fail(&line.replace("--metrics 0", "")).contains("another cellwitness is using"));
    watch.terminate();
    seen.extend(ids(&watch.records()));
    assert_eq!(seen, expected);
}

#[test]
fn a_checkpoint_that_cannot_be_written_leaves_the_last_one_whole() {
    let bench = Bench::new();
    bench.write("sample.pcapng", fs::read(repository("examples/hijack.pcapng")).unwrap());
    let watch = |limit: &str| {
        let script =
            format!("trap '' XFSZ; ulimit -f {limit}; exec {} watch - --state state < sample.pcapng", crate::BINARY);
        bench.program("sh").args(["-c", &script]).output().unwrap()
    };
    assert_eq!(watch("unlimited").status.code(), Some(1));
    let (before, full) = (bench.read("state/checkpoint"), watch("1"));
    assert!(full.status.code() == Some(2) && crate::complaint(&full).contains("the last checkpoint is unchanged"));
    assert!(bench.read("state/checkpoint") == before && bench.path("state").read_dir().unwrap().count() == 2);
}

/// These files were written by format version 1, and must never be written again.
#[test]
fn a_stored_model_and_checkpoint_still_open() {
    let bench = Bench::new();
    fs::create_dir(bench.path("state")).unwrap();
    bench.write("state/checkpoint", fs::read(repository("tests/signalling/stored/version-1.checkpoint")).unwrap());
    bench.write("model", fs::read(repository("tests/signalling/stored/version-1.model")).unwrap());
    // The checkpoint has the sample's first 100 frames, with the device's clean registration.
    bench.write("rest.pcapng", capture(&frames(fs::read(repository("examples/hijack.pcapng")).unwrap())[100..]));
    assert!(!bench.run("scan rest.pcapng").contains("capability-stripped"));
    let output = bench
        .command("watch - --state state --model model")
        .stdin(File::open(bench.path("rest.pcapng")).unwrap())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.contains("capability-stripped") && !text.contains("field-baseline: needs"),
        "{text}{}",
        crate::complaint(&output)
    );
}

#[test]
#[ignore = "needs CAP_NET_RAW"]
fn an_interface_is_listened_to() {
    let (bench, socket) = (Bench::new(), UdpSocket::bind("127.0.0.1:2123").unwrap());
    let watch = Running::start(&bench, "watch", "watch --interface lo --metrics 0");
    wait_until("a GTP echo to our own socket", || {
        socket.send_to(&[0x40, 1, 0, 4, 0, 0, 1, 0], socket.local_addr().unwrap()).unwrap();
        watch.metrics().contains("cellwitness_messages_total{protocol=\"gtpv2\"}")
    });
}
