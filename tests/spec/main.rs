//! The `spec` commands, run as a user runs them.
#![cfg(feature = "spec")]

mod graph;
mod refine;
mod train;
mod verify;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const MINIATURE: &str = include_str!("miniature.md");

/// A working folder that holds the miniature specification as `mini.md`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("mini.md", MINIATURE);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    #[cfg(unix)]
    fn write_script(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words of `line` follow `cellwitness spec`. `shared/` stands for the shared material.
    fn command(&self, line: &str) -> Command {
        let shared = |word: &str| match word.starts_with("shared/") {
            true => format!("{}/../{word}", env!("CARGO_MANIFEST_DIR")),
            false => word.into(),
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_cellwitness"));
        command.current_dir(self.0.path()).arg("spec").args(line.split_whitespace().map(shared));
        command
    }

    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn records(&self, line: &str) -> Vec<Value> {
        records(&self.run(&format!("{line} --format jsonl")))
    }

    fn refuses(&self, line: &str, cause: &str) {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{line}: {message}");
    }
}

fn records(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The edge written as `source:relation:destination`.
fn edge<'a>(records: &'a [Value], wanted: &str) -> Option<&'a Value> {
    let name = |edge: &Value| ["source", "relation", "destination"].map(|key| edge[key].as_str().unwrap().to_owned());
    records.iter().find(|record| record["type"] == "edge" && name(record).join(":") == wanted)
}
