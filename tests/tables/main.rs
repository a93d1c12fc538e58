//! The commands on tables, run as a user runs them.

mod compare;
mod endings;
mod evolve;
mod limits;
mod models;
mod reading;
mod train;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const HEADER: &str = "Src IP,packets,bytes,seconds,replies,ports,service,label";

/// Rows of one kind of traffic, which differ with `seed`.
fn rows(kind: &str, label: &str, count: u64, seed: u64) -> String {
    let centre = match kind {
        "normal" => [20.0, 9000.0, 30.0, 18.0, 2.0],
        "flood" => [9000.0, 4e6, 30.0, 0.0, 2.0],
        "scan" => [1.0, 60.0, 0.1, 0.0, 900.0],
        "leak" => [20.0, 9e7, 3000.0, 18.0, 2.0],
        _ => panic!("no kind {kind}"),
    };
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut near = |centre: f64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("{:.2}", centre * (0.5 + (state >> 40) as f64 / f64::from(1 << 24)))
    };
    let row = |at: u64| {
        let service = ["web", "dns", "mail"][at as usize % 3];
        format!("10.0.{seed}.{},{},{service},{label}\n", at % 250, centre.map(&mut near).join(","))
    };
    (0..count).map(row).collect()
}

/// A working folder that holds `train.csv`, and `test.csv` with 50 normal rows and then 50 of a flood.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.table("train.csv", &[rows("normal", "normal", 300, 1), rows("flood", "flood", 40, 2)]);
        folder.table("test.csv", &[rows("normal", "", 50, 3), rows("flood", "", 50, 4)]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn table(&self, name: &str, parts: &[String]) {
        self.write(name, format!("{HEADER}\n{}", parts.concat()));
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cellwitness"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// What the command wrote to stdout and to stderr.
    fn outputs(&self, line: &str, status: i32) -> [String; 2] {
        let output = self.command(line).output().unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}: {}", texts[1]);
        texts
    }

    fn run(&self, line: &str) -> String {
        let [stdout, _] = self.outputs(line, 0);
        stdout
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format jsonl"))).unwrap()
    }

    fn refuses(&self, line: &str, cause: &str) {
        let [stdout, stderr] = self.outputs(line, 2);
        assert!(stdout.is_empty() && stderr.contains(cause), "{line}: {stderr}");
    }

    /// Each row's score and class.
    fn verdicts(&self, model: &str, table: &str) -> Vec<(f64, String)> {
        let parse = |line: &str| line.split_once(',').map(|(score, class)| (score.parse().unwrap(), class.to_owned()));
        self.run(&format!("score {model} {table}")).lines().skip(1).filter_map(parse).collect()
    }

    /// The class that `model` gives to at least 95 of 100 fresh rows of a kind.
    fn class_of(&self, model: &str, kind: &str) -> String {
        self.table("fresh.csv", &[rows(kind, "", 100, 99)]);
        let mut classes: Vec<_> = self.verdicts(model, "fresh.csv").into_iter().map(|(_, class)| class).collect();
        classes.sort();
        assert!(classes.iter().filter(|class| **class == classes[50]).count() >= 95, "{kind}: {classes:?}");
        classes.swap_remove(50)
    }
}
