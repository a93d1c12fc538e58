//! The commands that read captures, run as a user runs them.

mod acceptance;
mod bad_input;
mod browser;
mod crafted;
mod documents;
mod floods;
#[cfg(feature = "kafka")]
mod kafka;
mod learning;
mod limits;
mod live;
mod outputs;
mod script;
mod simulated;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_cellwitness");
const KEY: &str = "a key for tests";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// An empty folder to run commands in.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("CELLWITNESS_KEY", KEY);
        command
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    /// What a command that ends with status 0 or 1 prints.
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {}", complaint(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The error of a command that ends with status 2.
    fn fail(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}: {}", complaint(&output));
        complaint(&output)
    }

    fn records(&self, line: &str) -> Vec<Value> {
        lines(&self.run(&format!("{line} --format jsonl")))
    }

    fn alerts(&self, line: &str) -> Vec<Value> {
        self.records(line).into_iter().filter(is_alert).collect()
    }

    fn truth(&self, folder: &str) -> Vec<Value> {
        lines(&fs::read_to_string(self.path(folder).join("truth.jsonl")).unwrap())
    }
}

/// A simulated folder's capture, with its profile and keys.
fn everything_in(folder: &str) -> String {
    format!("{folder}/traffic.pcapng --profile {folder}/profile.toml --keys {folder}/keys.csv")
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}\n{printed}\n{}", complaint(&output));
    printed
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn is_alert(record: &Value) -> bool {
    matches!(record["severity"].as_str(), Some("medium" | "high" | "critical"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn ids<'a>(records: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    records.into_iter().filter_map(|record| Some(record["id"].as_str()?.into())).collect()
}

fn cites(finding: &Value, attack: &Value) -> bool {
    list(&finding["frames"]).iter().any(|frame| list(&attack["frames"]).contains(frame))
}

fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let has_come = (0..2400).any(|_| is_done() || (std::thread::sleep(std::time::Duration::from_millis(50)), false).1);
    assert!(has_come, "waited two minutes for {what}");
}
