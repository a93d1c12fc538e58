//! The checks against the simulator's truth.

use std::fs;

use crate::{Bench, cites, everything_in, ids, lines, list, repository};

#[test]
fn every_loud_attack_is_found_with_its_outcome_and_nothing_else_is() {
    for (scenario, link) in [
        ("registration", "terrestrial"),
        ("registration --ciphering nea3", "geo"),
        ("roaming", "drone"),
        ("roaming", "leo"),
    ] {
        let bench = Bench::new();
        bench.run(&format!("simulate {scenario} --link {link} --subscribers 200 --seed 11 -o attacked"));
        let (alerts, truth) = (bench.alerts(&format!("scan {}", everything_in("attacked"))), bench.truth("attacked"));
        assert!(truth.len() >= 8);
        for attack in truth.iter().filter(|attack| attack["quiet"] == false) {
            let outcomes: Vec<_> =
                alerts.iter().filter(|alert| cites(alert, attack)).map(|alert| &alert["outcome"]).collect();
            assert!(!outcomes.is_empty(), "missed {attack}");
            assert!(
                outcomes.contains(&&attack["outcome"]) || outcomes.iter().all(|outcome| *outcome == "unknown"),
                "{outcomes:?} for {attack}"
            );
        }
        for alert in &alerts {
            assert!(truth.iter().any(|attack| cites(alert, attack)), "no attack explains {alert}");
        }
    }
}

#[test]
fn clean_traffic_raises_no_alert_on_any_link() {
    for scenario in
        ["registration --ciphering nea1 --subscribers 100", "roaming --subscribers 200", "upf-flood --duration 20s"]
    {
        for link in ["terrestrial", "drone", "leo", "geo"] {
            let bench = Bench::new();
            bench.run(&format!("simulate {scenario} --link {link} --clean --seed 12 -o clean"));
            let output = bench.command(&format!("scan {}", everything_in("clean"))).output().unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success() && text.contains("No alerts"), "{scenario} {link}: {text}");
        }
    }
}

#[test]
fn an_interception_is_one_finding_from_the_look_up_to_the_message() {
    let bench = Bench::new();
    bench.write("scenario.toml", "base = 'roaming'\nsubscribers = 100\n[attacks]\nsms-interception = 8");
    bench.run("simulate scenario.toml -o attacked");
    let alerts = bench.alerts(&format!("scan {}", everything_in("attacked")));
    let succeeded: Vec<_> =
        bench.truth("attacked").into_iter().filter(|attack| attack["outcome"] == "succeeded").collect();
    assert!(!succeeded.is_empty());
    for attack in succeeded {
        let found: Vec<_> =
            alerts.iter().filter(|alert| alert["check"] == "sms-interception" && cites(alert, &attack)).collect();
        assert_eq!(found.len(), 1, "{attack}");
        assert_eq!(found[0]["frame"], attack["update_frames"][0]);
        assert!(
            list(&found[0]["frames"]).contains(&attack["frames"][0]) && list(&found[0]["frames"]).len() >= 3,
            "{}",
            found[0]
        );
    }
}

#[test]
fn without_keys_the_summary_says_what_was_hidden() {
    let bench = Bench::new();
    bench.run("simulate registration --ciphering nea2 --subscribers 20 --clean -o lab");
    let coverage = |options| bench.records(&format!("scan lab/traffic.pcapng {options}")).pop().unwrap();
    let (blind, opened) = (coverage(""), coverage("--keys lab/keys.csv"));
    assert!(
        blind["coverage"]["NAS messages hidden by ciphering"].as_u64() > Some(100)
            && blind["coverage"]["NAS MACs verified"].is_null()
    );
    assert!(blind["not_evaluated"].to_string().contains("not observable"));
    assert_eq!(opened["coverage"].as_object().unwrap().keys().collect::<Vec<_>>(), ["NAS MACs verified"]);
    assert!(bench.run("decode lab/traffic.pcapng --keys lab/keys.csv").contains("5gmm-capability.s1-mode"));
}

#[test]
fn findings_are_the_same_on_any_number_of_threads() {
    for scenario in ["roaming --subscribers 200", "registration --subscribers 100", "upf-flood --duration 1m"] {
        let bench = Bench::new();
        bench.run(&format!("simulate {scenario} --clean --seed 1 -o clean"));
        bench.run("learn clean/traffic.pcapng -o model");
        bench.run(&format!("simulate {scenario} -o attacked"));
        let options = format!("{} --model model --format jsonl", everything_in("attacked"));
        let [one, two] = [1, 2].map(|threads| bench.run(&format!("scan {options} --threads {threads}")));
        assert!(one.contains(r#""severity":"high""#) && one == two, "{scenario}");
        // `watch` takes each message through all the stages at once.
        let mut watch = bench.command(&format!("watch {}", options.replace("attacked/traffic.pcapng", "-")));
        let watched = watch.stdin(fs::File::open(bench.path("attacked/traffic.pcapng")).unwrap()).output().unwrap();
        assert_eq!(ids(&lines(&String::from_utf8(watched.stdout).unwrap())), ids(&lines(&one)), "{scenario}");
    }
}

#[test]
fn the_shipped_capture_is_what_its_scenario_writes() {
    let bench = Bench::new();
    bench.write("hijack.toml", fs::read(repository("examples/hijack.toml")).unwrap());
    bench.run("simulate hijack.toml -o made");
    assert!(bench.read("made/traffic.pcapng") == fs::read(repository("examples/hijack.pcapng")).unwrap());
    let alerts = bench.alerts("scan made/traffic.pcapng");
    assert_eq!((alerts.len(), &alerts[0]["fields"][0]["path"]), (1, &bench.truth("made")[0]["fields"][0]));
}
