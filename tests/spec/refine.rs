use serde_json::{Value, json};

use crate::{Folder, edge, records};

const WRONG: [&str; 7] = [
    "KRRCint:integrity:RRCSetup",
    "KRRCenc:confidentiality:SecurityModeComplete",
    "KRRCenc:integrity:RRCReconfiguration",
    "COUNT:accounting:RRCSetupRequest",
    "establishmentCause:authentication:RRCSetupRequest",
    "KRRCint:generate:KgNB",
    "RRCSetupRequest:include:srb-Identity",
];

fn plant(folder: &Folder, edges: &[&str]) {
    let line = |edge: &&str| {
        let parts: Vec<_> = edge.split(':').collect();
        json!({"type": "edge", "source": parts[0], "relation": parts[1], "destination": parts[2], "confidence": 0.95})
            .to_string()
            + "\n"
    };
    folder.write("planted.jsonl", edges.iter().map(line).collect::<String>());
}

fn status<'a>(graph: &'a [Value], name: &str) -> &'a str {
    edge(graph, name).unwrap_or_else(|| panic!("no {name}"))["status"].as_str().unwrap()
}

#[test]
fn one_round_corrects_a_planted_edge_of_each_relation_and_keeps_the_true_ones() {
    let folder = Folder::new();
    plant(&folder, &WRONG);
    folder.run("refine mini.md planted.jsonl -o refined.jsonl --labels labels.jsonl");
    let graph = records(&folder.read("refined.jsonl"));
    for name in WRONG {
        assert_eq!(status(&graph, name), "contradicted", "{name}");
    }
    for name in [
        "KRRCint:integrity:SecurityModeCommand",
        "cipheringAlgorithm:confidentiality:RRCReconfiguration",
        "COUNT:accounting:RRCReconfigurationComplete",
        "KAMF:generate:KgNB",
    ] {
        assert_eq!(status(&graph, name), "observed", "{name}");
    }
    assert_eq!(status(&graph, "RRCReconfiguration:include:sk-Counter"), "unobserved");
    let is_about_setup = |label: &&Value| label["source"] == "KRRCint" && label["destination"] == "RRCSetup";
    assert_eq!(records(&folder.read("labels.jsonl")).iter().find(is_about_setup).unwrap()["holds"], false);
    // The correction outlasts a second statement of the wrong edge.
    assert_eq!(status(&folder.records("graph planted.jsonl refined.jsonl"), WRONG[0]), "contradicted");
}

#[test]
fn another_test_bed_can_take_the_place_of_the_lab() {
    let folder = Folder::new();
    let name = "KRRCint:integrity:RRCReconfiguration";
    assert_eq!(status(&folder.records("refine mini.md --experiments out.jsonl"), name), "unobserved");
    folder.write("lab.jsonl", folder.run("lab out.jsonl"));
    assert_eq!(status(&folder.records("refine mini.md --evidence lab.jsonl"), name), "observed");
    folder.write("bed.jsonl", r#"{"type":"result","id":"alter/rrc/RRCReconfiguration","outcome":"accepted"}"#);
    assert_eq!(status(&folder.records("refine mini.md --evidence bed.jsonl"), name), "contradicted");
    folder.refuses("refine mini.md --evidence out.jsonl", "holds no result");
    folder.write("bed.jsonl", r#"{"type":"result","id":"x","outcome":"fine"}"#);
    folder.refuses("refine mini.md --evidence bed.jsonl", "bed.jsonl, line 1: unknown variant");
}

#[test]
fn a_closed_pipe_costs_no_file() {
    let (folder, (_, closed)) = (Folder::new(), std::io::pipe().unwrap());
    let status = folder.command("refine mini.md --experiments - -o refined.jsonl").stdout(closed).status().unwrap();
    assert!(status.success() && folder.read("refined.jsonl").contains("unobserved"));
}

#[test]
#[ignore = "needs ../shared"]
fn captures_alone_mark_edges() {
    let folder = Folder::new();
    let wrong = ["KRRCint:integrity:RRCSetup", "KNASenc:confidentiality:SECURITY MODE COMMAND"];
    plant(&folder, &wrong);
    let graph = folder.records(
        "refine shared/standards/38331-h60.md shared/standards/24501-j11.md planted.jsonl --no-lab \
         --capture shared/captures/ran/f1ap-qcore-oai-du.pcap shared/captures/ngap/open5gs-ueransim-2ue.pcapng",
    );
    assert_eq!(graph.iter().filter(|edge| edge["status"] == "contradicted").count(), wrong.len());
    assert!(wrong.iter().all(|name| status(&graph, name) == "contradicted"));
    assert_eq!(status(&graph, "KNASint:integrity:REGISTRATION ACCEPT"), "observed");
    assert_eq!(status(&graph, "RRCSetupRequest:include:establishmentCause"), "observed");
    assert_eq!(status(&graph, "KRRCint:integrity:RRCResume"), "unobserved");
    let response = graph.iter().find(|seen| seen["message"] == "authentication-response").unwrap();
    assert_eq!(response["after"], json!(["authentication-request"]));
}
