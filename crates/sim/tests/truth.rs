use std::collections::{HashMap, HashSet};
use std::time::Duration;

use cellwitness_crypto::{Direction, Protection, Stratum, Usim, serving_network_name};
use cellwitness_sim::{KEYS, Kind, Scenario};
use cellwitness_wire::{HOUR, key};

use crate::{read, run, small};

#[test]
fn every_attack_is_staged_and_its_fields_lie_in_its_frames() {
    for kind in Kind::ALL {
        let (folder, run) = run(&small(kind));
        assert!(run.unstaged == 0 && !run.attacks.is_empty(), "{kind:?}: {} unstaged", run.unstaged);
        let blamed: HashSet<u64> = run.attacks.iter().flat_map(|attack| attack.frames.clone()).collect();
        let (mut paths, mut updates) = (HashSet::new(), HashSet::new());
        read(&folder, |envelope, message| {
            if blamed.contains(&envelope.frame) {
                paths.extend(message.nodes().map(|node| (envelope.frame, node.path())));
                let is_update = message.find(key!("update-location")).or(message.find(key!("update-location-request")));
                let opens = || {
                    message.find(key!("create-session-request")).or(message.find(key!("create-pdp-context-request")))
                };
                updates.extend(is_update.or_else(opens).map(|_| envelope.frame));
            }
        });
        for attack in &run.attacks {
            let is_shown =
                |field: &&str| attack.frames.iter().any(|&frame| paths.contains(&(frame, field.to_string())));
            assert!(!attack.fields.is_empty() && attack.fields.iter().all(is_shown), "{attack:?}");
        }
        assert_eq!(updates, run.attacks.iter().flat_map(|attack| attack.update_frames.clone()).collect());
    }
}

#[test]
fn no_clean_subscriber_crosses_an_ocean_faster_than_an_aircraft() {
    let (folder, _) = run(&Scenario { clean: true, duration: Duration::from_secs(8 * 86_400), ..small(Kind::Roaming) });
    let (mut seen, mut crossings) = (HashMap::new(), 0);
    read(&folder, |envelope, message| {
        let Some(update) = message.find(key!("update-location")) else { return };
        let (imsi, vlr) = (update.find(key!("imsi")).unwrap().text(), update.find(key!("vlr-number")).unwrap());
        let is_in_australia = vlr.find(key!("digits")).unwrap().text().starts_with("61");
        if let Some((time, _)) =
            seen.insert(imsi, (envelope.time, is_in_australia)).filter(|last| last.1 != is_in_australia)
        {
            // The nearest other country of the scenario is Thailand, 3,000 km from Australia's coast.
            assert!(envelope.time - time > 4 * HOUR);
            crossings += 1;
        }
    });
    assert!(crossings > 5);
}

#[test]
fn the_key_file_verifies_every_mac() {
    let (folder, _) = run(&Scenario { clean: true, subscribers: 1, ..small(Kind::Registration) });
    let keys = std::fs::read_to_string(folder.path().join(KEYS)).unwrap();
    let row: Vec<_> = keys.lines().nth(1).unwrap().split(',').collect();
    let [k, opc] = [row[1], row[2]].map(|key| hex::decode(key).unwrap().try_into().unwrap());
    let (mut kamf, mut protection, mut verified) = (None, None, 0);
    read(&folder, |_, message| {
        if let Some((rand, autn)) = message.find(key!("rand")).zip(message.find(key!("autn"))) {
            let [rand, autn] = [rand, autn].map(|node| node.bytes()[..].try_into().unwrap());
            let challenge = Usim::with_opc(&k, &opc).accept(&rand, &autn).unwrap();
            kamf = Some(challenge.kamf(&serving_network_name("270", "98"), row[0], &[0, 0]));
        }
        if message.find(key!("security-mode-command")).is_some() {
            protection = Protection::new(&kamf.unwrap(), Stratum::Nas5gs, 0, 2);
        }
        let Some(nas) = message.find(key!("mac")).map(|mac| mac.parent().unwrap().bytes()) else { return };
        let is_uplink = matches!(message.name, "InitialUEMessage" | "UplinkNASTransport");
        let direction = if is_uplink { Direction::Uplink } else { Direction::Downlink };
        assert_eq!(protection.unwrap().mac(nas[6].into(), direction, &nas[6..]).to_be_bytes(), nas[2..6]);
        verified += 1;
    });
    assert!(verified > 10);
}
