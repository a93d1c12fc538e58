use serde_json::json;

use crate::{Folder, MINIATURE, edge, records};

#[test]
fn each_edge_has_its_clause_and_basis() {
    let graph = Folder::new().records("graph mini.md");
    for (name, clause, basis) in [
        ("KgNB:generate:KRRCenc", "5.1", "sentence"),
        ("integrityProtAlgorithm:generate:KRRCint", "5.3", "sentence"),
        ("KRRCint:integrity:SecurityModeCommand", "5.3", "sentence"),
        ("KRRCenc:confidentiality:RRCReconfiguration", "B.1", "table"),
        ("COUNT:accounting:RRCReconfiguration", "5.1", "inferred"),
        ("ue-Identity:authentication:RRCSetupRequest", "6.1", "inferred"),
        ("RRCSetup:include:srb-Identity", "5.2.2", "asn1"),
        ("RRCReconfiguration:include:sk-Counter", "6.1", "asn1"),
    ] {
        let found = edge(&graph, name).unwrap_or_else(|| panic!("no {name}"));
        assert_eq!((&found["clause"], &found["basis"]), (&json!(clause), &json!(basis)), "{name}");
    }
    for name in ["KRRCint:generate:KAMF", "KRRCenc:confidentiality:SecurityModeComplete", "KRRCint:integrity:RRCSetup"]
    {
        assert_eq!(edge(&graph, name), None);
    }
}

#[test]
fn rules_say_what_is_allowed() {
    let rules = records(&Folder::new().run("graph mini.md --format rules"));
    let expected = json!({
        "type": "rule", "protocol": "rrc", "message": "SecurityModeComplete", "direction": "uplink",
        "before_security": false, "unprotected_after_security": false, "unciphered_after_security": true,
        "reference": "TS 99.331 B.1"
    });
    assert!(rules.len() == 7 && rules.contains(&expected), "{rules:?}");
}

#[test]
fn flows_drawings_and_differences() {
    let folder = Folder::new();
    let flow = &folder.records("graph mini.md --flow")[0];
    let order: Vec<_> = flow["steps"].as_array().unwrap().iter().map(|step| &step["message"]).collect();
    assert_eq!(order, ["RRCSetupRequest", "RRCSetup", "RRCSetupComplete"]);
    assert!(folder.run("graph mini.md --format dot").contains(r#""KAMF" -> "KgNB" [label=generate"#));
    assert!(folder.run("graph mini.md --format svg --focus kgnb").contains(">KAMF</text>"));

    folder.run("graph mini.md --format jsonl -o old.jsonl");
    folder.write("new.md", MINIATURE.replace("based on the KAMF", "based on the NH"));
    let changes = folder.run("graph new.md --diff old.jsonl");
    let changes: Vec<_> = changes.lines().map(|line| line.split("  ").next().unwrap()).collect();
    assert_eq!(changes, ["- KAMF -generate-> KgNB", "+ NH -generate-> KgNB"]);
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::new();
    folder.write("a.pdf", "%PDF-1.7");
    folder.write("a.doc", [0xd0, 0xcf, 0x11, 0xe0, 0xa1]);
    folder.write("notes.txt", "nothing numbered");
    folder.write("cut.jsonl", "{\"type\":\"flow\"");
    folder.refuses("graph a.pdf", "a.pdf is a PDF; supply the .zip or .docx");
    folder.refuses("graph a.doc", "a.doc is an old Word .doc; supply");
    folder.refuses("graph notes.txt", "no numbered clauses");
    folder.refuses("graph cut.jsonl", "cut.jsonl, line 1");
    folder.refuses("graph missing.md", "cannot read missing.md");
    folder.refuses("graph mini.md --clauses 9", "no clause");
    folder.refuses("graph mini.md -o ./mini.md", "would overwrite");
    folder.refuses("graph mini.md -o missing/graph.txt", "cannot write");
    folder.refuses("refine mini.md -o ./new.jsonl --labels new.jsonl", "would overwrite");
    folder.write("typed.jsonl", r#"{ "type": "Edge" }"#);
    folder.refuses("graph typed.jsonl", "typed.jsonl, line 1: unknown variant `Edge`");
    assert_eq!(folder.read("mini.md"), MINIATURE);
}

#[test]
#[ignore = "needs ../shared"]
fn every_format_of_the_real_standard_gives_the_same_core() {
    for file in ["38331-i40.zip", "38331-h60.md", "38331-f40.txt"] {
        let graph = Folder::new().records(&format!("graph shared/standards/{file}"));
        for name in [
            "KgNB:generate:KRRCint",
            "KRRCint:integrity:SecurityModeCommand",
            "KRRCenc:confidentiality:RRCReconfiguration",
            "RRCSetupRequest:include:establishmentCause",
            "resumeMAC-I:authentication:RRCResumeRequest",
        ] {
            assert_eq!(edge(&graph, name).map(|edge| &edge["document"]), Some(&json!("TS 38.331")), "{file}: {name}");
        }
        assert_eq!(edge(&graph, "KRRCint:integrity:RRCReject"), None, "{file}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn nas_rules_come_from_the_lists_of_exempt_messages() {
    let rules = records(&Folder::new().run("graph shared/standards/24501-j11.md --format rules"));
    let is_exempt = |name: &str| &rules.iter().find(|rule| rule["message"] == name).unwrap()["before_security"];
    // The definition of SECURITY MODE REJECT is misnumbered in this version.
    assert!(["IDENTITY REQUEST", "SECURITY MODE REJECT"].iter().all(|name| *is_exempt(name) == true));
    assert_eq!(*is_exempt("REGISTRATION ACCEPT"), false);
}
