//! The tools and the real captures in `../shared`.

use std::path::PathBuf;

use crate::{BINARY, Bench, passes, repository};

const OPEN5GS: &str = "captures/ngap/open5gs-ueransim-10ue-deregA";

fn shared(path: &str) -> PathBuf {
    repository("../shared").join(path)
}

/// `$B` is the binary, and the shell starts in `../shared`.
fn shell(script: &str) -> String {
    passes(
        Bench::new()
            .program("bash")
            .current_dir(shared(""))
            .env("B", BINARY)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .args(["-c", script]),
    )
}

#[test]
#[ignore = "needs tshark and ../shared"]
fn decode_agrees_with_tshark() {
    shell("tools/agree $B captures/{ngap,s1ap,diameter,gtp,pfcp,ss7}/* captures/ran/f1ap* cases/*.pcap");
}

#[test]
#[ignore = "needs ../shared"]
fn every_case_gets_its_verdict() {
    assert!(shell("tools/verdicts $B cases").contains("verdicts right"));
}

#[test]
#[ignore = "needs tshark and ../shared"]
fn a_flipped_bit_is_blamed_on_its_field() {
    let changes = "ngap.AMF_UE_NGAP_ID:04 ngap.sST:02 nas_5gs.mm.for:08 nas_5gs.pdu_session_id:02 nas_5gs.sm.pdu_ses_type:02 ngap.qosFlowIdentifier:02";
    shell(&format!("tools/blame $B --learn {OPEN5GS}-[123].pcap --test {OPEN5GS}-[45].pcap"));
    shell(&format!(
        "tools/blame $B --learn {OPEN5GS}-[123].pcap --test {OPEN5GS}-[45].pcap --trials 3 --changes {changes}"
    ));
}

#[test]
#[ignore = "needs ../shared"]
fn ordinary_captures_are_quiet_but_for_their_real_breaches() {
    let bench = Bench::new();
    bench.write(
        "oddities.tsv",
        [std::fs::read(shared("captures/oddities.tsv")).unwrap(), include_bytes!("breaches.tsv").to_vec()].concat(),
    );
    shell(&format!(
        "tools/quiet $B {} captures/{{ngap,s1ap,diameter,gtp,pfcp}}/*",
        bench.path("oddities.tsv").display()
    ));
}

#[test]
#[ignore = "needs ../shared"]
fn every_capture_is_scanned_without_a_panic() {
    let bench = Bench::new();
    let folders =
        shared("captures").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let scan = |path: PathBuf| {
        bench.command("scan --report report.html --keys").arg(shared("captures/keys.csv")).arg(&path).output().unwrap()
    };
    let outputs: Vec<_> =
        folders.flat_map(|folder| folder.read_dir().unwrap()).map(|entry| scan(entry.unwrap().path())).collect();
    assert!(outputs.len() > 90 && outputs.iter().all(|output| matches!(output.status.code(), Some(0..=2))));
}

#[test]
#[ignore = "needs ../shared"]
fn lab_keys_open_real_captures_and_one_flipped_bit_fails_its_mac() {
    let bench = Bench::new();
    std::os::unix::fs::symlink(shared("captures"), bench.path("captures")).unwrap();
    for capture in [
        &format!("{OPEN5GS}-1.pcap"),
        "captures/ngap/free5gc-ueransim-5g-aka.pcapng",
        "captures/ngap/oai-ueransim-nea1.pcap",
    ] {
        let summary = bench.records(&format!("scan {capture} --keys captures/keys.csv")).pop().unwrap();
        let nas: Vec<_> =
            summary["coverage"].as_object().unwrap().keys().filter(|key| key.starts_with("NAS")).collect();
        assert_eq!(nas, ["NAS MACs verified"], "{capture}");
    }
    let messages = bench.records(&format!("decode {OPEN5GS}-1.pcap"));
    let field = messages
        .iter()
        .flat_map(|message| crate::list(&message["fields"]))
        .find(|field| field["path"].as_str().unwrap().ends_with("s1-mode"))
        .unwrap();
    let (frame, bit, mut all) = (
        field["frame"].as_u64().unwrap(),
        field["bit_offset"].as_u64().unwrap(),
        crate::learning::frames(bench.read(&format!("{OPEN5GS}-1.pcap"))),
    );
    all[frame as usize - 1].bytes[bit as usize / 8] ^= 0x80 >> (bit % 8);
    bench.write("changed.pcapng", crate::learning::capture(&all));
    assert!(
        bench
            .alerts("scan changed.pcapng --keys captures/keys.csv")
            .iter()
            .any(|alert| alert["check"] == "bad-mac" && alert["frame"] == frame)
    );
}
