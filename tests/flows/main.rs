//! `features flows` from the command line.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

fn cellwitness(arguments: &str, folder: &Path) -> Output {
    Command::new(env!("CARGO_BIN_EXE_cellwitness")).current_dir(folder).args(arguments.split(' ')).output().unwrap()
}

fn flood() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let flood = "[[flood]]\nprotocol = 'icmp'\nrate = 200\ndevices = 5\nstart = '10s'\nduration = '5s'";
    std::fs::write(
        folder.path().join("flood.toml"),
        format!("base = 'upf-flood'\nsubscribers = 5\nduration = '30s'\n{flood}"),
    )
    .unwrap();
    assert!(cellwitness("simulate flood.toml -o .", folder.path()).status.success());
    folder
}

#[test]
fn flows_are_labelled_and_a_running_one_has_interim_rows() {
    let folder = flood();
    let labels = |options: &str| {
        let output =
            cellwitness(&format!("features flows traffic.pcapng --labels truth.jsonl{options}"), folder.path());
        let (table, mut counts) = (String::from_utf8(output.stdout).unwrap(), BTreeMap::<String, u32>::new());
        assert_eq!(table.contains("10.45."), options.contains("--reveal"));
        for line in table.lines() {
            assert_eq!(line.split(',').count(), table.lines().next().unwrap().split(',').count());
            *counts.entry(line.rsplit(',').next().unwrap().into()).or_default() += 1;
        }
        counts
    };
    let (last_rows, interim_rows) = (labels(""), labels(" --interim --reveal"));
    assert_eq!(last_rows.keys().collect::<Vec<_>>(), ["BENIGN", "Label", "icmp-flood"]);
    assert_eq!((last_rows["icmp-flood"], interim_rows["icmp-flood"]), (5, 25));
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let folder = flood();
    for (arguments, cause) in [
        ("traffic.pcapng -o ./traffic.pcapng", "./traffic.pcapng"),
        ("traffic.pcapng --labels profile.toml -o out.csv", "cannot use the truth file profile.toml"),
        ("keys.csv -o out.csv", "cannot read keys.csv"),
    ] {
        let output = cellwitness(&format!("features flows {arguments}"), folder.path());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{message}");
        assert!(!folder.path().join("out.csv").exists());
    }
}
