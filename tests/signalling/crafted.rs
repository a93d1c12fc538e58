//! Checks that no simulated attack reaches, each on a few messages and their look-alikes.

use cellwitness_wire::protocols::{Layer, Tree, encode};
use cellwitness_wire::{HOUR, tree};

use crate::Bench;
use crate::script::{FRANCE, PROFILE, Script, ends};

impl Script {
    /// Each finding's severity and check.
    fn findings_with(&self, profile: &str, options: &str) -> Vec<String> {
        let bench = Bench::new();
        bench.write("script.pcapng", self.capture());
        bench.write("profile.toml", format!("{PROFILE}{profile}"));
        bench.write("rules.jsonl", r#"{"protocol":"rrc","message":"RRCRelease","direction":null,"before_security":false,"unprotected_after_security":false,"reference":"B.1"}"#);
        let mut records = bench.records(&format!("scan script.pcapng --profile profile.toml {options}"));
        assert_eq!(records.pop().unwrap()["damaged"], 0);
        records
            .iter()
            .map(|finding| format!("{} {}", finding["severity"].as_str().unwrap(), finding["check"].as_str().unwrap()))
            .collect()
    }

    fn findings(&self) -> Vec<String> {
        self.findings_with("", "")
    }
}

const NONE: [&str; 0] = [];

fn mme() -> String {
    format!("mme.{FRANCE}")
}

#[test]
fn a_session_must_come_from_the_network_of_the_registration() {
    let registered = || Script::default().update(&mme(), Tree::default());
    assert_eq!(registered().session(2, "208-97").findings(), NONE);
    assert_eq!(registered().session(3, "206-97").findings(), ["medium session-from-elsewhere"]);
    assert_eq!(registered().session(3, "208-97").findings(), ["high address-mismatch"]);
}

#[test]
fn diameter_with_two_subscribers_or_a_foreign_host_is_reported() {
    assert_eq!(
        Script::default().update(&mme(), tree! { "user-name": "270980000009999" }).findings(),
        ["high evasive-encoding"]
    );
    assert_eq!(
        Script::default().update("mme.epc.mnc001.mcc505.3gppnetwork.org", Tree::default()).findings(),
        ["high address-mismatch"]
    );
}

#[test]
fn queries_on_a_timer_are_polling_and_irregular_ones_are_not() {
    let asked = |waits: [u64; 6]| {
        waits.into_iter().fold(Script::default(), |script, wait| script.after(wait * HOUR).query(2, "3369900006"))
    };
    assert_eq!(asked([1; 6]).findings(), ["medium subscriber-polling"]);
    assert_eq!(asked([1, 3, 1, 2, 5, 1]).findings(), NONE);
}

#[test]
fn a_profile_can_allow_an_operation_list_a_hub_or_change_a_category() {
    let from_belgium = Script::default().query(3, "3249900006");
    assert_eq!(from_belgium.findings(), ["high not-from-home-network"]);
    assert_eq!(from_belgium.findings_with("allow = ['provideSubscriberInfo']", ""), NONE);
    assert_eq!(
        from_belgium.findings_with("[categories.map]\nprovideSubscriberInfo = '1'", ""),
        ["high forbidden-operation"]
    );
    assert_eq!(Script::default().query(9, "4479900006").findings_with("[[hub]]\nglobal_titles = ['44799']", ""), NONE);
    assert_eq!(Script::default().query(3, "3526900006").findings(), ["high address-mismatch"]);
}

#[test]
fn signalling_inside_a_users_tunnel_is_reported_and_a_chance_port_is_not() {
    let echo = encode(Layer::Gtpv2, &tree! { "echo-request": {} }).unwrap();
    assert_eq!(Script::default().tunnelled(ends(8, 9, 2123), &echo).findings(), ["high tunnel-abuse"]);
    assert_eq!(Script::default().tunnelled(ends(8, 9, 2123), b"an ordinary reply").findings(), NONE);
}

#[test]
fn the_radio_link_is_checked_except_in_an_emergency() {
    let message = |name, body: Tree| Tree::default().with(name, tree! { "rrc-transaction-identifier": 0 }.and(body));
    let command = |integrity: u8| {
        let algorithms =
            tree! { "security-algorithm-config": { "ciphering-algorithm": 2, "integrity-prot-algorithm": integrity } };
        message("security-mode-command", tree! { "security-config-smc": algorithms })
    };
    let ordinary = || Script::default().rrc_setup(3);
    assert_eq!(ordinary().rrc(true, command(2)).findings(), NONE);
    assert_eq!(ordinary().rrc(true, command(0)).findings(), ["high rrc-null-algorithm"]);
    assert_eq!(Script::default().rrc_setup(0).rrc(true, command(0)).findings(), NONE);

    let refused = ordinary().rrc(true, command(2)).rrc(false, message("security-mode-failure", Tree::default()));
    assert_eq!(
        refused.rrc(true, message("rrc-reconfiguration", Tree::default())).findings(),
        ["high service-after-security-failure"]
    );
    let enquiry = message("ue-capability-enquiry", tree! { "ue-capability-rat-request-list": { "rat-type": 0 } });
    assert_eq!(ordinary().rrc(true, enquiry).findings(), ["low capability-before-security"]);
    assert_eq!(
        ordinary().rrc(true, message("rrc-release", Tree::default())).findings_with("", "--rules rules.jsonl"),
        ["medium specification-rule"]
    );
}
