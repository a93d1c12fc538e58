//! What leaves the program: its forms, and that it names no subscriber.

use std::os::unix::fs::PermissionsExt;

use cellwitness_wire::protocols::Tree;

use crate::learning::frames;
use crate::script::Script;
use crate::{Bench, everything_in, lines, list, passes, repository};

/// Every IMSI, MSIN, MSISDN and IMEI in the capture, and every key, in text and as it is encoded.
fn secrets(bench: &Bench) -> Vec<Vec<u8>> {
    let messages = bench.records("decode net/traffic.pcapng --keys net/keys.csv");
    let is_identity = |path: &str| {
        ["imsi", "msin", "imei", "imeisv", "msisdn", "msisdn.digits", "user-name"]
            .iter()
            .any(|name| path.ends_with(name))
    };
    let fields = messages
        .iter()
        .flat_map(|message| list(&message["fields"]))
        .filter(|field| is_identity(field["path"].as_str().unwrap()));
    let mut texts: Vec<String> = fields
        .filter_map(|field| Some(field["value"].as_str()?.into()))
        .filter(|digits: &String| digits.len() >= 10)
        .collect();
    texts.sort();
    texts.dedup();
    assert!(texts.len() >= 20);
    let keys = String::from_utf8(bench.read("net/keys.csv")).unwrap().to_lowercase();
    let keys = keys.split([',', '\n']).filter(|cell| cell.len() == 32).map(|key| hex::decode(key).unwrap());
    let packed = texts
        .iter()
        .map(|digits| digits.as_bytes().chunks_exact(2).map(|pair| pair[1] << 4 | pair[0] & 15).collect::<Vec<u8>>());
    let binary: Vec<Vec<u8>> = packed.chain(keys).collect();
    let spaced = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
    let spelled = binary.iter().flat_map(|bytes| [hex::encode(bytes), spaced(bytes)]).chain(texts.clone());
    // A few small octets turn up by chance among a model's numbers.
    spelled.map(String::into_bytes).chain(binary.iter().filter(|bytes| bytes.len() >= 7).cloned()).collect()
}

#[test]
fn no_default_output_holds_an_identity_or_a_key() {
    for scenario in
        ["base = 'registration'\nciphering = 'nea0'", "base = 'roaming'", "base = 'upf-flood'\nduration = '40s'"]
    {
        let bench = Bench::new();
        bench.write("scenario.toml", scenario);
        bench.run("simulate scenario.toml --subscribers 40 -o net");
        bench.run("simulate scenario.toml --subscribers 40 --clean --seed 1 -o clean");
        let scan = format!("scan {} --model model", everything_in("net"));
        let commands = [
            "learn clean/traffic.pcapng --keys net/keys.csv -o model".into(),
            format!("{scan} --report report.html"),
            format!("{scan} --format jsonl"),
            format!("{scan} --format eve"),
            "features roaming net/traffic.pcapng".into(),
            "features flows net/traffic.pcapng".into(),
        ];
        let mut outputs: Vec<_> = commands
            .iter()
            .map(|line: &String| bench.command(line).output().unwrap())
            .map(|output| [output.stdout, output.stderr].concat())
            .collect();
        bench
            .command("watch - --state state --model model")
            .stdin(std::fs::File::open(bench.path("net/traffic.pcapng")).unwrap())
            .output()
            .unwrap();
        let report = String::from_utf8(bench.read("report.html"))
            .unwrap()
            .replace("</mark>", "")
            .replace("<mark class=\"field\">", "");
        outputs.extend([report.into(), bench.read("model"), bench.read("state/checkpoint")]);

        let secrets = secrets(&bench);
        let leak = |output: &[u8]| {
            secrets
                .iter()
                .find(|secret| memchr::memmem::find(output, secret).is_some())
                .map(|secret| secret.escape_ascii().to_string())
        };
        for (index, output) in outputs.iter().enumerate() {
            assert_eq!(leak(output), None, "output {index} of {scenario}");
        }
        assert!(leak(bench.run(&format!("{scan} --format jsonl --reveal")).as_bytes()).is_some());
        assert_eq!(bench.path("state/checkpoint").metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn the_key_is_made_once_for_its_owner_alone() {
    let bench = Bench::new();
    let scan = || {
        let mut command = bench.command("scan --format jsonl");
        command
            .arg(repository("examples/hijack.pcapng"))
            .env_remove("CELLWITNESS_KEY")
            .env("XDG_CONFIG_HOME", bench.path("config"))
            .output()
            .unwrap()
            .stdout
    };
    assert!(!scan().is_empty() && scan() == scan());
    assert_eq!(bench.path("config/cellwitness/key").metadata().unwrap().permissions().mode() & 0o077, 0);
}

pub fn with_hostile_text() -> Bench {
    let (bench, host) =
        (Bench::new(), "<img src=x onerror=document.title='run'>\u{1b}[2J,=1+1.epc.mnc001.mcc505.3gppnetwork.org");
    bench.write("hostile.pcapng", Script::default().update(host, Tree::default()).capture());
    bench
}

#[test]
fn text_from_a_capture_stays_text() {
    let bench = with_hostile_text();
    let text =
        bench.command("scan hostile.pcapng --report report.html").env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
    assert!(String::from_utf8(text).unwrap().contains("\\u{1b}[2j"));
    let report = String::from_utf8(bench.read("report.html")).unwrap();
    assert!(report.contains("&lt;img") && !report.contains("<img"));
    let table = bench.run("features roaming hostile.pcapng");
    assert!(table.lines().all(|row| row.matches(',').count() == 60 && !row.contains('=')), "{table}");
}

#[test]
fn the_evidence_holds_the_cited_frames_from_a_file_or_a_pipe() {
    let (bench, sample) = (Bench::new(), repository("examples/hijack.pcapng"));
    bench.write("sample.pcapng", std::fs::read(&sample).unwrap());
    let records = bench.records("scan sample.pcapng --evidence file.pcapng");
    bench.command("scan - --evidence pipe.pcapng").stdin(std::fs::File::open(sample).unwrap()).output().unwrap();
    let cited: std::collections::BTreeSet<_> = records
        .iter()
        .filter_map(|record| record["frames"].as_array())
        .flatten()
        .map(|frame| frame.as_u64().unwrap())
        .collect();
    let all = frames(bench.read("sample.pcapng"));
    for name in ["file.pcapng", "pipe.pcapng"] {
        assert!(
            frames(bench.read(name))
                .iter()
                .map(|frame| &frame.bytes)
                .eq(cited.iter().map(|&frame| &all[frame as usize - 1].bytes))
        );
        assert_eq!(bench.path(name).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
#[ignore = "needs tshark"]
fn wireshark_shows_the_comments_and_takes_the_filter() {
    let bench = Bench::new();
    bench.write("sample.pcapng", std::fs::read(repository("examples/hijack.pcapng")).unwrap());
    let alert = bench.alerts("scan sample.pcapng --evidence evidence.pcapng").remove(0);
    let comments =
        passes(bench.program("tshark").args(["-r", "evidence.pcapng", "-T", "fields", "-e", "frame.comment"]));
    assert!(comments.contains(&format!("blamed by {}", alert["id"].as_str().unwrap())));
    let filtered =
        passes(bench.program("tshark").args(["-r", "sample.pcapng", "-Y", alert["filter"].as_str().unwrap()]));
    assert_eq!(filtered.lines().count(), list(&alert["frames"]).len());
}

#[test]
fn eve_has_suricatas_fields() {
    let bench = Bench::new();
    bench.run("simulate roaming --subscribers 100 -o net");
    let alerts = lines(&bench.run(&format!("scan {} --format eve", everything_in("net"))));
    assert!(alerts.iter().any(|record| record["alert"]["action"] == "blocked" && record["src_ip"].is_string()));
    for record in alerts {
        assert!(
            record["event_type"] == "alert"
                && record["timestamp"].as_str().unwrap().ends_with("+0000")
                && record["flow_id"].is_u64()
        );
        let keys: Vec<_> = record["alert"].as_object().unwrap().keys().collect();
        assert_eq!(keys, ["action", "gid", "signature_id", "rev", "signature", "category", "severity", "metadata"]);
    }
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn records_follow_the_published_schema() {
    let bench = Bench::new();
    bench.run("demo -o .");
    bench.write("sample.pcapng", std::fs::read(repository("examples/hijack.pcapng")).unwrap());
    let captures = "registration/traffic.pcapng roaming/traffic.pcapng upf-flood/traffic.pcapng";
    let scan = format!("scan {captures} --profile roaming/profile.toml --model normal.model --model updates.model");
    let records: Vec<_> =
        [&scan, "decode sample.pcapng", "checks"].iter().flat_map(|line| bench.records(line)).collect();
    assert!(
        ["finding", "summary", "message", "check"]
            .iter()
            .all(|kind| records.iter().any(|record| record["type"] == *kind))
    );
    bench.write("records.json", serde_json::to_vec(&records).unwrap());
    let validate = "import json, sys, jsonschema\nvalidator = jsonschema.Draft202012Validator(json.load(open(sys.argv[1])))\n\
                    validator.check_schema(validator.schema)\nfor record in json.load(open('records.json')): validator.validate(record)";
    passes(bench.program("python3").args(["-c", validate]).arg(repository("docs/records.schema.json")));
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let bench = Bench::new();
    assert!(bench.run("completions bash").contains("--evidence") && bench.run("man").contains("cellwitness\\-scan"));
}
