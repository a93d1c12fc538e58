//! `simulate` from the command line, and its captures as tshark reads them.

use std::path::Path;
use std::process::{Command, Output};

const BINARY: &str = env!("CARGO_BIN_EXE_cellwitness");

fn simulate(arguments: &str, folder: &Path) -> Output {
    Command::new(BINARY).current_dir(folder).arg("simulate").args(arguments.split(' ')).output().unwrap()
}

#[test]
fn options_override_a_scenario_file() {
    let folder = tempfile::tempdir().unwrap();
    let notepad = "\u{feff}base = 'registration'\r\nsubscribers = 500\r\nduration = '5m'".encode_utf16();
    std::fs::write(folder.path().join("lab.toml"), notepad.flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert!(simulate("lab.toml -o out/lab --subscribers 3 --clean --link geo", folder.path()).status.success());
    let text = |name| std::fs::read_to_string(folder.path().join("out/lab").join(name)).unwrap();
    assert_eq!((text("keys.csv").lines().count(), text("truth.jsonl").len()), (4, 0));
}

#[test]
fn mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("profile.toml"), "base = 'roaming'").unwrap();
    for (arguments, cause) in [
        ("romaing -o out", "not one of roaming, roaming-study"),
        ("roaming -o out --link moon", "`terrestrial`"),
        ("roaming -o out --duration 1s", "from 10 seconds"),
        ("roaming -o profile.toml", "cannot make profile.toml"),
        ("profile.toml -o .", "would overwrite"),
        ("roaming -o out --ciphering nea2", "only for registration"),
    ] {
        let output = simulate(arguments, folder.path());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{message}");
    }
}

#[test]
fn only_a_truth_file_gives_labels() {
    let folder = tempfile::tempdir().unwrap();
    assert!(simulate("upf-flood -o . --subscribers 1 --duration 10s", folder.path()).status.success());
    let truth = std::fs::read_to_string(folder.path().join("truth.jsonl")).unwrap();
    let label = |text: String| {
        std::fs::write(folder.path().join("labels.jsonl"), text).unwrap();
        let mut command = Command::new(BINARY);
        command.current_dir(&folder).env("CELLWITNESS_KEY", "test");
        let output =
            command.args(["features", "flows", "traffic.pcapng", "--labels", "labels.jsonl"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(label(format!("\u{feff}{}", truth.replace('\n', "\r\n"))).contains(",udp-flood"));
    assert!(label(truth.replace("target", "victim")).contains("labels.jsonl: attack 1: missing field `target`"));
    assert!(label(r#"{"type":"finding"}"#.into()).contains("labels.jsonl: attack 1: missing field `kind`"));
}

#[test]
#[ignore = "needs tshark and ../shared/tools"]
fn tshark_finds_nothing_malformed_and_agrees_on_every_scenario() {
    let folder = tempfile::tempdir().unwrap();
    let attacks = "[attacks]\nnull-integrity = 2\ns1-mode-hijack = 1";
    std::fs::write(folder.path().join("ciphered.toml"), format!("base = 'registration'\n{attacks}")).unwrap();
    for (arguments, is_ciphered) in [
        ("roaming --subscribers 100 --duration 10h --link geo", false),
        ("roaming-study --subscribers 3 --duration 20h", false),
        ("registration --subscribers 40 --duration 12m --link drone", false),
        ("ciphered.toml --ciphering nea2 --subscribers 10 --duration 20m", true),
        ("upf-flood --subscribers 12 --duration 15s --link leo", false),
    ] {
        assert!(simulate(&format!("{arguments} -o ."), folder.path()).status.success());
        let capture = folder.path().join("traffic.pcapng");
        let mut tshark = Command::new("tshark");
        tshark.args(["-n", "-Y", "_ws.malformed or _ws.expert.severity == error", "-o", "sctp.checksum:CRC-32C", "-o"]);
        let faults =
            tshark.arg(format!("nas-5gs.null_decipher:{}", !is_ciphered)).arg("-r").arg(&capture).output().unwrap();
        assert!(
            faults.status.success() && faults.stdout.is_empty(),
            "{arguments}: {}",
            String::from_utf8_lossy(&faults.stdout)
        );
        let agree = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/tools/agree");
        let verdict = Command::new(agree).arg(BINARY).arg(&capture).output().unwrap();
        // `agree` makes tshark read ciphertext as if it were plain, and so only the layers around it can be compared.
        let (report, short) = (String::from_utf8_lossy(&verdict.stdout), if is_ciphered { "nas_5gs" } else { "none" });
        assert!(report.ends_with(&format!("short: {short}\n")), "{arguments}: {report}");
    }
}
