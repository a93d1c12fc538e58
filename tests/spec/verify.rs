use serde_json::Value;

use crate::{Folder, MINIATURE, records};

/// Verifpal's pass is not a proof, and is named so.
const PASSES: [&str; 2] = ["holds", "no-attack-found"];

fn verdict<'a>(verdicts: &'a [Value], procedure: &str, subject: &str, property: &str) -> &'a Value {
    let has = |record: &Value, key: &str, text: &str| record[key].as_str().unwrap().ends_with(text);
    let is_meant = |record: &&Value| has(record, "procedure", procedure) && has(record, "subject", subject);
    let found = verdicts.iter().filter(is_meant).find(|record| record["property"] == property);
    found.unwrap_or_else(|| panic!("no verdict on {property} of {subject} in {procedure}"))
}

fn passes(verdict: &Value) -> bool {
    assert_ne!(verdict["verdict"], "unknown", "{verdict}");
    verdict["verdict"] == PASSES[usize::from(verdict["prover"] == "verifpal")]
}

#[test]
fn with_no_prover_the_models_are_still_written() {
    let folder = Folder::new();
    let output = folder.command("verify mini.md --format jsonl").env("PATH", "").output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cargo install verifpal"));
    let verdicts = records(&String::from_utf8_lossy(&output.stdout));
    assert!(!verdicts.is_empty() && verdicts.iter().all(|verdict| verdict["verdict"] == "unknown"));
    let model = folder.read("spec-models/as_security_mode.pv");
    assert!(model.contains("derive_krrcint_2(kgnb_v1, ") && model.contains("reachability"), "{model}");
    assert!(folder.read("spec-models/as_security_mode.vp").contains("reachability"));
}

#[test]
fn names_stay_text_in_the_page_and_in_the_models() {
    let folder = Folder::new();
    folder.write(
        "flow.toml",
        "[[procedure]]\nname = '../<b>*)'\nprotocol = 'rrc'\nsteps = [{ message = 'RRCReconfiguration' }]",
    );
    let output =
        folder.command("verify mini.md --flows flow.toml --report page.html").env("PATH", "").output().unwrap();
    let page = folder.read("page.html");
    assert!(output.status.success() && page.contains("../&lt;b&gt;") && !page.contains("<b>"));
    assert!(page.contains(">KRRCint</text>") && folder.path("spec-models/b_star.pv").exists());
    folder.refuses("verify mini.md --report mini.md", "would overwrite");
    folder.write("flow.toml", "[[procedure]]\nname = 'none'\nprotocol = 'rrc'\nsteps = []");
    folder.refuses("verify mini.md --flows flow.toml", "flow.toml is not a valid flow file");
    folder.write("flow.toml", format!("[context.rrc]\nsecrets = {{}}\nvalues = [{}]", "'K',".repeat(257)));
    folder.refuses("verify mini.md --flows flow.toml", "more than 256 values");
}

#[test]
#[cfg(unix)]
fn a_slow_prover_gives_unknown_and_a_broken_one_an_error() {
    let folder = Folder::new();
    folder.write_script("slow", "exec sleep 30");
    folder.write_script("broken", "echo out of memory");
    let verdicts = folder.records("verify mini.md --clauses 5.3 --prover proverif --prover-path ./slow --timeout 0.05");
    assert!(
        verdicts
            .iter()
            .all(|verdict| verdict["verdict"] == "unknown" && verdict["note"] == "the prover ran out of time")
    );
    folder.refuses("verify mini.md --prover proverif --prover-path ./broken", "out of memory");
}

#[test]
#[cfg(unix)]
fn an_interrupt_ends_the_prover_and_keeps_the_old_report() {
    let folder = Folder::new();
    folder.write("page.html", "old");
    folder.write_script("prover", "echo $$ $1 >> runs; kill -INT $PPID; exec sleep 30");
    folder.write("flow.toml", "[[procedure]]\nname = 'a'\nprotocol = 'rrc'\nsteps = [{ message = 'RRCSetup' }]");
    let line = "verify mini.md --flows flow.toml --prover proverif --prover-path ./prover --report page.html";
    folder.refuses(line, "interrupted");
    let runs = folder.read("runs");
    let (process, model) = runs.trim().split_once(' ').unwrap();
    let probe = std::process::Command::new("sh").args(["-c", &format!("kill -0 {process}")]).output().unwrap();
    assert!(!probe.status.success() && !std::path::Path::new(model).exists() && folder.read("page.html") == "old");
}

#[test]
#[ignore = "needs a prover"]
fn verdicts_follow_the_graph_and_the_text() {
    let folder = Folder::new();
    let holds = |line: &str, property| {
        let verdicts = folder.records(&format!("verify {line} --flows flow.toml --no-fixes"));
        passes(verdict(&verdicts, "", "RRCReconfiguration", property))
    };
    folder.write(
        "flow.toml",
        "[[procedure]]\nname = 'one'\nprotocol = 'rrc'\nsteps = [{ message = 'RRCReconfiguration' }]",
    );
    for (property, edge) in [
        ("secrecy", "KRRCenc:confidentiality:RRCReconfiguration"),
        ("secrecy", "KgNB:generate:KRRCenc"),
        ("integrity", "KRRCint:integrity:RRCReconfiguration"),
        ("replay", "COUNT:accounting:RRCReconfiguration"),
    ] {
        assert!(holds("mini.md", property) && !holds(&format!("mini.md --without {edge}"), property), "{edge}");
    }
    folder.write("edited.md", MINIATURE.replace("RRCReconfiguration | - | - | -", "RRCReconfiguration | - | - | +"));
    assert!(!holds("edited.md", "secrecy") && holds("edited.md", "integrity"));
}

#[test]
#[ignore = "needs a prover"]
fn an_attack_comes_with_a_trace_and_a_proven_fix() {
    let folder = Folder::new();
    let verdicts = folder.records("verify mini.md --clauses 5.3.3,5.1 --report page.html");
    assert!(folder.read("page.html").contains("<li>UE accepts RRCSetup, which gNB never sent.</li>"));
    let forged = verdict(&verdicts, "RRC setup", "RRCSetup", "authentication");
    assert!(!passes(forged) && forged["trace"].as_array().unwrap().len() > 1, "{forged}");
    assert!(forged["fix"]["change"].as_str().unwrap().starts_with("sign RRCSetup"), "{forged}");
    assert!(PASSES.iter().any(|pass| forged["fix"]["verdict"] == *pass));
}

#[test]
#[ignore = "needs a prover and ../shared"]
fn the_published_verdicts_follow_from_the_standards() {
    let folder = Folder::new();
    let run =
        |file: &str, clauses: &str| folder.records(&format!("verify shared/standards/{file} --no-fixes {clauses}"));
    let verdicts =
        [run("38331-i40.zip", ""), run("24501-j11.md", ""), run("33501-k.md", "--clauses 6.1.3.2 --timeout 30")]
            .concat();
    for (procedure, subject, property, expected) in [
        ("RRC setup", "RRCSetupRequest.ue-Identity", "secrecy", false),
        ("RRC setup", "RRCSetupRequest", "authentication", false),
        ("setup, rejected", "RRCReject", "authentication", false),
        ("before AS security", "RRCRelease", "authentication", false),
        ("resume, answered with setup", "RRCSetup", "authentication", false),
        ("re-establishment, answered with setup", "RRCSetup", "authentication", false),
        ("before AS security", "UECapabilityInformation", "integrity", false),
        ("", "SecurityModeFailure", "authentication", false),
        ("RRC resume", "RRCResumeRequest.resumeCause", "integrity", false),
        ("", "MIB", "authentication", false),
        ("", "SIB1", "authentication", false),
        ("", "Paging", "authentication", false),
        ("AS security mode", "SecurityModeCommand", "integrity", true),
        ("AS security mode", "SecurityModeCommand", "replay", true),
        ("AS security mode", "SecurityModeComplete", "authentication", true),
        ("AS security mode", "SecurityModeComplete", "secrecy", false),
        ("after AS security", "RRCReconfiguration", "secrecy", true),
        ("after AS security", "RRCReconfiguration", "integrity", true),
        ("before security", "AUTHENTICATION REJECT", "authentication", false),
        ("before security", "REGISTRATION REJECT", "authentication", false),
        ("before security", "SERVICE REJECT", "authentication", false),
        ("before security", "IDENTITY REQUEST", "authentication", false),
        ("5G-AKA", "before key confirmation", "authentication", false),
        ("5G-AKA", "UE agrees with SEAF on KSEAF after key confirmation", "authentication", true),
        ("5G-AKA", "SEAF agrees with UE on KSEAF", "authentication", true),
    ] {
        assert_eq!(passes(verdict(&verdicts, procedure, subject, property)), expected, "{property} of {subject}");
    }
}
