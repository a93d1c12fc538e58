//! The manual says what the program does.

use std::fs;
use std::path::Path;

use crate::{BINARY, Bench, passes, repository};

const GIVEN: [(&str, &str); 5] = [
    ("examples", "examples"),
    ("38331-i40.zip", "../shared/standards/38331-i40.zip"),
    ("24501-j11.md", "../shared/standards/24501-j11.md"),
    ("n2.pcapng", "../shared/captures/ngap/open5gs-ueransim-2ue.pcapng"),
    ("f1.pcap", "../shared/captures/ran/f1ap-qcore-oai-du.pcap"),
];

#[test]
fn the_list_of_checks_is_current() {
    assert_eq!(Bench::new().run("checks --format markdown"), fs::read_to_string(repository("docs/checks.md")).unwrap());
}

/// Each page's `sh` blocks run in order, in a folder that holds only what the pages take as given. Status 1 is an
/// alert, not a failure.
#[test]
#[ignore = "takes minutes, and needs bash, a prover, a download and ../shared"]
fn every_command_in_the_docs_runs() {
    let pages =
        repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([repository("README.md")]);
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let (text, bench) = (fs::read_to_string(&page).unwrap(), Bench::new());
        let blocks: Vec<_> = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        for (name, source) in GIVEN {
            std::os::unix::fs::symlink(repository(source), bench.path(name)).unwrap();
        }
        let prelude = "set -e\ncellwitness() { command cellwitness \"$@\" || [ $? = 1 ]; }\ncargo() { :; }\n";
        passes(bench.program("bash").env("PATH", &path).args(["-c", &format!("{prelude}{}", blocks.concat())]));
        commands += blocks.concat().matches("cellwitness ").count();
    }
    assert!(commands >= 20);
}
