//! Findings as Suricata's EVE alerts. What EVE has no field for goes in the alert's metadata.

use cellwitness_detect::{Finding, Outcome, Severity};
use cellwitness_wire::Key;
use cellwitness_wire::capture::frame_number;
use cellwitness_wire::transport::Ends;
use serde_json::{Map, Value, json};

use crate::findings::{check_of, reference, wireshark_filter};
use crate::{Sources, timestamp};

/// Suricata leaves signature ids from 1,000,000 to 1,999,999 to local rules.
const LOCAL_SIGNATURES: u64 = 1_000_000;

pub fn alert(finding: &Finding, sources: &Sources) -> Value {
    let one = |text: String| vec![text];
    let fields = finding.fields.iter().map(|blame| format!("{} = {}", blame.spot.path, blame.spot.value));
    let metadata = [
        ("finding_id", one(format!("{:016x}", finding.id))),
        ("check", one(finding.check.to_string())),
        ("outcome", one(finding.outcome.name().into())),
        ("count", one(finding.count.to_string())),
        ("subscriber", finding.subscriber.iter().map(ToString::to_string).collect()),
        ("peer", one(finding.peer.to_string())),
        ("field", fields.collect()),
        ("reference", one(reference(finding).into())),
        ("filter", one(wireshark_filter(finding))),
        ("mitre_fight_id", check_of(finding).and_then(|check| check.fight).into_iter().map(Into::into).collect()),
    ];
    let mut record = json!({
        "timestamp": timestamp(finding.blamed.time).replace('Z', "+0000"),
        // Kept within the integers that every JSON reader holds exactly.
        "flow_id": finding.id >> 12,
        "pcap_cnt": frame_number(finding.blamed.frame),
        "pcap_filename": sources.of(finding.blamed.frame),
        "event_type": "alert",
        "alert": {
            "action": if finding.outcome == Outcome::Blocked { "blocked" } else { "allowed" },
            "gid": 1,
            "signature_id": LOCAL_SIGNATURES + Key::of(&finding.check).0 % LOCAL_SIGNATURES,
            "rev": finding.revision,
            "signature": finding.title,
            "category": finding.check.as_str(),
            "severity": match finding.severity {
                Severity::Critical | Severity::High => 1,
                Severity::Medium => 2,
                Severity::Low => 3,
                Severity::Info => 4,
            },
            "metadata": metadata.into_iter().filter(|(_, values)| !values.is_empty()).map(|(key, values)| (key.into(), values.into())).collect::<Map<_, _>>(),
        },
    });
    for (side, end) in finding
        .ends
        .into_iter()
        .filter(|&ends| ends != Ends::NONE)
        .flat_map(|ends| [("src", ends.source), ("dest", ends.destination)])
    {
        record[format!("{side}_ip")] = end.ip().to_string().into();
        record[format!("{side}_port")] = end.port().into();
    }
    record
}
