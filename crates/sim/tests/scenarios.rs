use std::fs;

use cellwitness_sim::{Ciphering, KEYS, Kind, Link, Scenario, TRAFFIC, TRUTH, simulate};
use cellwitness_wire::key;

use crate::{read, run, small};

#[test]
fn every_message_decodes_in_full_on_every_link() {
    for (kind, link) in Kind::ALL.into_iter().zip([Link::Geo, Link::Terrestrial, Link::Drone, Link::Leo]) {
        let (folder, run) = run(&Scenario { link, ..small(kind) });
        let mut messages = 0;
        let counts = read(&folder, |envelope, message| {
            let is_odd = [key!("oddity"), key!("extra")].into_iter().any(|key| message.find(key).is_some());
            assert_eq!(
                (message.damage, message.unknown_parts, is_odd),
                (None, 0, false),
                "{kind:?} {}",
                envelope.frame
            );
            messages += 1;
        });
        let repeats = counts.skipped.get("SCTP chunk retransmitted or recorded twice");
        assert_eq!((messages + repeats, counts.skipped.total()), (run.frames, repeats));
        assert!(messages > 2000 && (repeats > 0 || !matches!(kind, Kind::Roaming | Kind::Registration)), "{kind:?}");
    }
}

#[test]
fn the_seed_alone_decides_the_files() {
    for kind in Kind::ALL {
        let files = |seed| {
            let (folder, _) = run(&Scenario { seed, subscribers: 4, ..small(kind) });
            [TRAFFIC, TRUTH, KEYS].map(|name| fs::read(folder.path().join(name)).unwrap())
        };
        let (first, other) = (files(1), files(2));
        assert!(first == files(1) && first[0] != other[0] && first[2] == other[2], "{kind:?}");
    }
}

#[test]
fn a_clean_run_has_no_attack() {
    for kind in Kind::ALL {
        let (folder, run) = run(&Scenario { clean: true, subscribers: 4, ..small(kind) });
        assert!(run.frames > 0 && run.attacks.is_empty() && fs::read(folder.path().join(TRUTH)).unwrap().is_empty());
    }
}

#[test]
fn one_unwritable_file_leaves_the_others_as_they_were() {
    let (folder, _) = run(&Scenario { subscribers: 1, ..small(Kind::Registration) });
    let (keys, before) = (folder.path().join(KEYS), fs::read(folder.path().join(TRAFFIC)).unwrap());
    fs::remove_file(&keys).and_then(|()| fs::create_dir(&keys)).unwrap();
    assert!(simulate(&small(Kind::Roaming), folder.path()).is_err_and(|error| error.to_string().contains(KEYS)));
    assert!(fs::read(folder.path().join(TRAFFIC)).unwrap() == before);
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_keys() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, _) = run(&Scenario { subscribers: 1, ..small(Kind::Registration) });
    assert_eq!(folder.path().join(KEYS).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_file_chooses_the_attacks_and_the_cipher() {
    let text = "\u{feff}base = 'registration'\r\nsubscribers = 20\r\nduration = '30m'\r\nciphering = 'nea3'\r\n[attacks]\r\nwrong-answer = 3\r\n";
    let scenario = Scenario::from_toml(text).unwrap();
    assert_eq!(scenario.ciphering, Ciphering::Nea3);
    assert_eq!(run(&scenario).1.attacks.iter().map(|attack| attack.kind).collect::<Vec<_>>(), ["wrong-answer"; 3]);
}

#[test]
fn a_wrong_file_is_refused_with_the_cause() {
    let flood = "[[flood]]\nprotocol = 'udp'\nrate = 5\ndevices = 1\nstart = '1h'\nduration = '1s'";
    for (text, cause) in [
        ("base = 'roaming'\nsubscriber = 1".into(), "line 2"),
        ("base = 'roaming'\nduration = 'soon'".into(), "line 2"),
        ("base = 'roaming'\nsubscribers = 0".into(), "subscribers must be from 1"),
        ("base = 'roaming'\nciphering = 'nea1'".into(), "need base = \"registration\""),
        ("base = 'roaming'\n[attacks]\nflood = 1".into(), "it has sms-interception"),
        (format!("base = 'upf-flood'\n{flood}"), "end within"),
        ("base = 'upf-flood'\nsubscribers = 10001".into(), "from 1 to 10000"),
        ("base = 'roaming'\nsubscribers = 1000000\nduration = '1y'".into(), "million frames"),
        (
            format!("base = 'upf-flood'\nduration = '9h'\n{}", flood.replace('5', "999999").replace("1s", "1h")),
            "million frames",
        ),
        (format!("base = 'upf-flood'\n{}", [flood; 1001].join("\n")), "at most 1000 floods"),
        ("base = 'roaming'\n[attacks]\nsms-interception = 801".into(), "need as many subscribers"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let error = Scenario::from_toml(&text).and_then(|scenario| simulate(&scenario, folder.path())).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
