use cellwitness_lab::{Action, Check, Experiment, Finding, Lab, Outcome, Protocol};

fn perform(protocol: Protocol, message: &str, action: Action, target: Option<&str>) -> Finding {
    let (message, target) = (Some(message.into()), target.map(String::from));
    Lab::new(1).perform(&Experiment { id: String::new(), action, protocol: Some(protocol), message, target })
}

fn failed_checks(protocol: Protocol, message: &str, action: Action, target: Option<&str>) -> Vec<Check> {
    let finding = perform(protocol, message, action, target);
    assert_eq!(finding.outcome == Outcome::Accepted, finding.checks.is_empty(), "{message}: {finding:?}");
    finding.checks.into_iter().collect()
}

#[test]
fn altered_messages_pass_only_before_security() {
    for message in ["RRCSetupRequest", "RRCSetup", "RRCSetupComplete"] {
        assert_eq!(failed_checks(Protocol::Rrc, message, Action::Alter, None), []);
    }
    for message in ["SecurityModeComplete", "RRCReconfiguration", "UECapabilityInformation", "RRCRelease"] {
        assert_eq!(failed_checks(Protocol::Rrc, message, Action::Alter, None), [Check::Mac]);
    }
    assert!(failed_checks(Protocol::Rrc, "SecurityModeCommand", Action::Alter, None).contains(&Check::Mac));
    assert_eq!(failed_checks(Protocol::Nas, "REGISTRATION REQUEST", Action::Alter, None), []);
    assert_eq!(failed_checks(Protocol::Nas, "REGISTRATION ACCEPT", Action::Alter, None), [Check::Mac]);
}

#[test]
fn authentication_rests_on_its_tokens() {
    let request = "AUTHENTICATION REQUEST";
    assert_eq!(failed_checks(Protocol::Nas, request, Action::Alter, Some("AUTN")), [Check::Autn]);
    assert_eq!(failed_checks(Protocol::Nas, request, Action::Alter, Some("ABBA")), []);
    assert_eq!(failed_checks(Protocol::Nas, request, Action::Replay, None), [Check::Sqn]);
    assert_eq!(failed_checks(Protocol::Nas, "AUTHENTICATION RESPONSE", Action::Alter, Some("RES*")), [Check::Res]);
}

#[test]
fn counters_stop_replayed_and_late_messages() {
    assert_eq!(failed_checks(Protocol::Rrc, "RRCReconfiguration", Action::Replay, None), [Check::Count]);
    assert_eq!(failed_checks(Protocol::Nas, "REGISTRATION COMPLETE", Action::Replay, None), [Check::Count]);
    assert_eq!(failed_checks(Protocol::Rrc, "DLInformationTransfer", Action::Reorder, None), [Check::Count]);
}

#[test]
fn ciphering_starts_after_each_security_mode_command() {
    for (protocol, message, outcome) in [
        (Protocol::Rrc, "SecurityModeComplete", Outcome::Readable),
        (Protocol::Rrc, "RRCReconfiguration", Outcome::Hidden),
        (Protocol::Nas, "SECURITY MODE COMMAND", Outcome::Readable),
        (Protocol::Nas, "SECURITY MODE COMPLETE", Outcome::Hidden),
    ] {
        assert_eq!(perform(protocol, message, Action::Read, None).outcome, outcome, "{message}");
    }
}

#[test]
fn a_varied_value_changes_only_what_is_computed_from_it() {
    let changed = |value| perform(Protocol::Rrc, "RRCRelease", Action::Vary, Some(value)).changed;
    assert_eq!(changed("KRRCint"), ["mac"]);
    assert_eq!(changed("cipheringAlgorithm"), ["KRRCenc", "keystream"]);
    assert_eq!(changed("KgNB"), ["KRRCenc", "KRRCint", "mac", "keystream"]);
    assert!(changed("KNASint").is_empty());
    assert!(changed("K").contains(&"RES*"));
}

#[test]
fn a_dropped_message_stalls_the_run_and_an_unknown_one_is_unsupported() {
    assert_eq!(perform(Protocol::Rrc, "RRCReconfiguration", Action::Drop, None).outcome, Outcome::Stalled);
    assert_eq!(perform(Protocol::Rrc, "Paging", Action::Alter, None).outcome, Outcome::Unsupported);
}
