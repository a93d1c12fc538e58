//! Models that are learned on one simulated seed and used on another.

use cellwitness_wire::capture::{Frame, Reader, Writer};
use serde_json::Value;

use crate::{Bench, cites, everything_in, list};

pub fn frames(capture: Vec<u8>) -> Vec<Frame> {
    let mut reader = Reader::new(Box::new(std::io::Cursor::new(capture)), 0).unwrap();
    let next = || Some(Frame::default()).and_then(|mut frame| reader.read(&mut frame).unwrap().then_some(frame));
    std::iter::from_fn(next).collect()
}

pub fn capture(frames: &[Frame]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    frames.iter().for_each(|frame| writer.write(frame.time, frame.link_type, &frame.bytes, &[]).unwrap());
    writer.finish()
}

/// Writes `changed.pcapng`, with one bit flipped in a field that `wanted` picks. Returns the frame and the bit.
fn flip(bench: &Bench, wanted: impl Fn(&Value) -> bool, from_end: u64) -> (u64, u64) {
    let messages = bench.records("decode test/traffic.pcapng");
    let field = messages
        .iter()
        .skip(messages.len() / 2)
        .flat_map(|message| list(&message["fields"]))
        .find(|field| wanted(field))
        .unwrap();
    let number = |key: &str| field[key].as_u64().unwrap();
    let (frame, bit, mut all) = (
        number("frame"),
        number("bit_offset") + number("bit_len") - 1 - from_end,
        frames(bench.read("test/traffic.pcapng")),
    );
    all[frame as usize - 1].bytes[bit as usize / 8] ^= 0x80 >> (bit % 8);
    bench.write("changed.pcapng", capture(&all));
    (frame, bit)
}

fn null_ciphered_lab() -> Bench {
    let bench = Bench::new();
    bench.run("simulate registration --clean --seed 1 --subscribers 200 -o taught");
    bench.run("simulate registration --clean --seed 2 --subscribers 15 -o test");
    bench
}

fn names_bit(alert: &Value, (frame, bit): (u64, u64)) -> bool {
    list(&alert["fields"])
        .iter()
        .any(|field| field["frame"] == frame && field["wrong_bits"] == serde_json::json!([bit]))
}

#[test]
fn the_baseline_names_the_flipped_bit_in_a_constant_an_echo_and_a_counter() {
    let bench = null_ciphered_lab();
    bench.run("learn taught/traffic.pcapng -o model");
    assert_eq!(bench.alerts("scan test/traffic.pcapng --model model"), [] as [Value; 0]);
    for (ending, from_end) in
        [("authentication-request.abba", 0), ("uplink-nas-transport.amf-ue-ngap-id", 0), ("nas.sequence-number", 3)]
    {
        let changed =
            flip(&bench, |field| field["path"].as_str().unwrap().ends_with(ending) && field["value"] != 0, from_end);
        let alerts = bench.alerts("scan changed.pcapng --model model");
        assert!(
            alerts.iter().any(|alert| alert["check"] == "field-baseline" && names_bit(alert, changed)),
            "{ending}: {alerts:?}"
        );
    }
    let error =
        bench.command("scan test/traffic.pcapng --model model").env("CELLWITNESS_KEY", "another").output().unwrap();
    assert!(crate::complaint(&error).contains("another pseudonym key"));
}

#[test]
fn the_predictor_catches_a_value_that_is_usual_but_not_after_these_messages() {
    let bench = null_ciphered_lab();
    bench.run("learn taught/traffic.pcapng -o model --neural");
    assert_eq!(bench.alerts("scan test/traffic.pcapng --model model"), [] as [Value; 0]);
    // A release after a deregistration gives the cause of an ordinary release.
    let changed = flip(
        &bench,
        |field| {
            field["path"].as_str().unwrap().ends_with("ue-context-release-command.cause.nas") && field["value"] == 2
        },
        1,
    );
    let alerts = bench.alerts("scan changed.pcapng --model model");
    assert!(
        alerts.len() == 1 && alerts[0]["check"] == "field-prediction" && names_bit(&alerts[0], changed),
        "{alerts:?}"
    );
}

#[test]
fn a_flood_becomes_a_named_class_within_seconds_and_evolve_keeps_it() {
    let bench = Bench::new();
    bench.write("flood.toml", "base = 'upf-flood'\nduration = '40s'\n[[flood]]\nprotocol = 'udp'\nrate = 500\ndevices = 50\nstart = '20s'\nduration = '10s'");
    bench.run("simulate upf-flood --clean --seed 1 --duration 90s -o taught");
    bench.run("simulate flood.toml --clean --seed 2 -o clean");
    bench.run("simulate flood.toml --seed 2 -o attacked");
    bench.run("learn taught/traffic.pcapng -o model");
    let before = bench.read("model");
    assert_eq!(bench.alerts("scan clean/traffic.pcapng --model model"), [] as [Value; 0]);

    let alert = &bench.alerts("scan attacked/traffic.pcapng --model model")[0];
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!((0..5000).contains(&(time(&alert["time"]) - time(&bench.truth("attacked")[0]["start"]))), "{alert}");
    assert!(
        alert["title"].as_str().unwrap().starts_with("UDP flows") && list(&alert["learned"]["devices"]).len() >= 45,
        "{alert}"
    );
    assert!(bench.read("model") == before);

    bench.run("evolve model attacked/traffic.pcapng -o evolved");
    let class = bench.alerts("scan attacked/traffic.pcapng --model evolved")[0]["learned"]["class"].clone();
    assert!(bench.run("model evolved").contains(class.as_str().unwrap()));
    assert!(bench.run("features flows clean/traffic.pcapng").lines().skip(1).all(|row| row.contains(",imsi~")));
}

#[test]
fn a_detector_trained_on_labelled_updates_catches_what_the_checks_miss() {
    let bench = Bench::new();
    bench.write("quiet.toml", "base = 'roaming'\nsubscribers = 400\n[attacks]\nquiet-sms-interception = 30");
    bench.run("simulate quiet.toml --seed 1 -o taught");
    bench.run("simulate quiet.toml --seed 2 -o test");
    bench.run(
        "features roaming taught/traffic.pcapng --profile taught/profile.toml --labels taught/truth.jsonl -o rows.csv",
    );
    bench.run("train rows.csv -o model");
    let truth = bench.truth("test");
    let caught = |options: &str| {
        let alerts = bench.alerts(&format!("scan {} {options}", everything_in("test")));
        (truth.iter().filter(|attack| alerts.iter().any(|alert| cites(alert, attack))).count(), alerts)
    };
    let ((by_checks, _), (with_model, alerts)) = (caught(""), caught("--model model"));
    assert!(
        by_checks * 2 < truth.len() && with_model * 10 >= truth.len() * 9,
        "{by_checks} and {with_model} of {}",
        truth.len()
    );
    assert!(
        alerts
            .iter()
            .any(|alert| alert["learned"]["drivers"][0]["feature"].as_str().is_some_and(|words| words.contains(' ')))
    );
}

#[test]
fn an_analysts_labels_join_by_frame_and_leave_the_rest_unlabelled() {
    let bench = Bench::new();
    bench.run("simulate roaming --subscribers 30 -o net");
    let rows = bench.run("features roaming net/traffic.pcapng");
    assert_eq!(rows.lines().next().unwrap().matches(",f_").count(), 43);
    let frame = rows.lines().nth(3).unwrap().split(',').next().unwrap();
    bench.write("labels.csv", format!("Checked on Monday\r\nFrame;Label\r\n{frame};fraud\r\n"));
    let labelled = bench.run("features roaming net/traffic.pcapng --labels labels.csv");
    assert_eq!(
        labelled.lines().filter(|row| !row.ends_with(',')).skip(1).collect::<Vec<_>>(),
        [format!("{},fraud", rows.lines().nth(3).unwrap())]
    );
}

#[test]
fn the_drafted_profile_finds_the_home_network() {
    let bench = Bench::new();
    bench.run("simulate roaming --clean --subscribers 100 -o net");
    bench.run("learn net/traffic.pcapng -o model");
    let draft = String::from_utf8(bench.read("model.profile.toml")).unwrap();
    let home = draft.split("[[partner]]").next().unwrap();
    assert!(home.contains("270-98") && home.contains("35269"), "{draft}");
    assert!(!bench.run("scan net/traffic.pcapng --profile model.profile.toml").contains("needs --profile"));
}
