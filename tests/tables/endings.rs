//! However a command ends, it leaves its inputs and earlier outputs whole, and no file of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Folder;

/// Each command that writes a file, up to the path.
const WRITERS: [&str; 5] = [
    "train train.csv -o",
    "train train.csv --extend model -o",
    "evolve model train.csv -o",
    "compare train.csv --detectors auto --splits 1 --report",
    "compare train.csv --detectors auto --splits 1 --plot",
];

impl Folder {
    fn with_model() -> Self {
        let folder = Self::new();
        folder.write("model", include_bytes!("fixtures/evolved.model"));
        folder
    }

    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = self.path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_the_files_are_still_written() {
    let folder = Folder::with_model();
    for line in [
        "train train.csv -o trained",
        "score model train.csv",
        "explain model train.csv",
        "evolve model train.csv -o evolved",
        "compare train.csv --detectors auto --splits 1 --report compared",
        "model model",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let status = folder.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(status.success(), "{line}: {status}");
    }
    assert!(["trained", "evolved", "compared"].iter().all(|name| !folder.read(name).is_empty()));
}

#[test]
fn an_output_that_is_unwritable_or_an_input_is_refused() {
    let folder = Folder::with_model();
    let before = folder.contents();
    for line in WRITERS {
        folder.refuses(&format!("{line} absent/out"), "cannot write absent/out");
        folder.refuses(&format!("{line} ."), "cannot write .");
        folder.refuses(&format!("{line} ./train.csv"), "would overwrite");
    }
    folder.refuses("model rename model new-1 scan -o absent/out", "cannot write absent/out");
    assert!(folder.contents() == before);
}

#[test]
#[cfg(target_os = "linux")]
fn standard_input_is_not_overwritten() {
    let folder = Folder::new();
    let (before, table) = (folder.contents(), std::fs::File::open(folder.path("train.csv")).unwrap());
    assert_eq!(folder.command("train - -o train.csv").stdin(table).output().unwrap().status.code(), Some(2));
    assert!(folder.contents() == before);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_leaves_the_old_output_and_nothing_else() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let folder = Folder::with_model();
    folder.write("out", "old");
    let before = folder.contents();
    for line in WRITERS {
        let line = format!("{} out", line.replace("train.csv", "-"));
        let mut child = folder.command(&line).stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so the command has begun to read by the time that it is written.
        let mut input = child.stdin.take().unwrap();
        input.write_all(&folder.read("train.csv").repeat(20)).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
        assert!(!child.wait().unwrap().success() && folder.contents() == before, "{line}");
    }
}
