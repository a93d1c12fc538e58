//! Findings and the summary as JSON lines. `docs/records.schema.json` describes them.

use cellwitness_detect::{Blame, Finding, Learned};
use cellwitness_engine::Summary;
use cellwitness_track::Shown;
use cellwitness_wire::Tally;
use cellwitness_wire::capture::{frame_number, frame_source};
use serde_json::{Map, Value, json};

use crate::findings::{check_of, own_frames, reference, wireshark_filter};
use crate::{Findings, Sources, timestamp};

pub fn finding(finding: &Finding, sources: &Sources) -> Value {
    let (check, blamed) = (check_of(finding), finding.blamed.frame);
    let elsewhere = finding.frames().into_iter().filter(|&frame| frame_source(frame) != frame_source(blamed));
    let elsewhere: Vec<_> =
        elsewhere.map(|frame| json!({"source": sources.of(frame), "frame": frame_number(frame)})).collect();
    let path: Vec<_> = finding
        .path
        .iter()
        .map(|stop| json!({"time": timestamp(stop.time), "place": stop.place, "suspect": stop.suspect}))
        .collect();
    let mut record = json!({
        "type": "finding",
        "id": format!("{:016x}", finding.id),
        "revision": finding.revision,
        "source": sources.of(blamed),
        "time": timestamp(finding.blamed.time),
        "check": finding.check.as_str(),
        "severity": finding.severity,
        "outcome": finding.outcome,
        "frame": frame_number(blamed),
        "frames": own_frames(finding),
        "title": finding.title,
        "subscriber": finding.subscriber.as_ref().map(ToString::to_string),
        "peer": finding.peer.to_string(),
        "fields": finding.fields.iter().map(|blame| field(blame, blamed, sources)).collect::<Vec<_>>(),
        "reference": reference(finding),
        "look_alikes": check.map_or(&[][..], |check| check.look_alikes),
        "filter": wireshark_filter(finding),
        "count": finding.count,
    });
    put_if(&mut record, "fight", check.and_then(|check| check.fight));
    put_if(&mut record, "other_frames", (!elsewhere.is_empty()).then_some(elsewhere));
    put_if(&mut record, "path", (!path.is_empty()).then_some(path));
    put_if(&mut record, "learned", finding.learned.as_deref().map(learned));
    record
}

fn put_if(record: &mut Value, key: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        record[key] = value.into();
    }
}

fn field(blame: &Blame, blamed: u64, sources: &Sources) -> Value {
    let place = blame.spot.place;
    let mut record = json!({
        "path": blame.spot.path.to_string(),
        "frame": frame_number(place.frame),
        "bit_offset": place.bit_offset,
        "bit_len": place.bit_len,
        "seen": value(&blame.spot.value),
        "expected": blame.expected.as_ref().map(value),
    });
    put_if(&mut record, "wrong_bits", (!blame.wrong_bits.is_empty()).then_some(&blame.wrong_bits[..]));
    put_if(&mut record, "source", (frame_source(place.frame) != frame_source(blamed)).then(|| sources.of(place.frame)));
    record
}

fn value(shown: &Shown) -> Value {
    match shown {
        Shown::Number(number, _) => (*number).into(),
        Shown::Secret => Value::Null,
        other => other.to_string().into(),
    }
}

fn learned(learned: &Learned) -> Value {
    let attention = learned
        .attention
        .iter()
        .map(|(feature, before, after)| json!({"feature": feature, "before": before, "after": after}));
    json!({
        "class": learned.class,
        "score": learned.score,
        "threshold": learned.threshold,
        "base": learned.base,
        "drivers": learned.drivers,
        "attention": attention.collect::<Vec<_>>(),
        "devices": learned.devices,
    })
}

pub fn summary(summary: &Summary, findings: &Findings) -> Value {
    let tally = |tally: &Tally| {
        tally.ranked().into_iter().map(|(reason, count)| (reason.into(), count.into())).collect::<Map<_, _>>()
    };
    json!({
        "type": "summary",
        "analysed": summary.analysed,
        "frames": summary.frames,
        "first": summary.span.map(|span| timestamp(span.0)),
        "last": summary.span.map(|span| timestamp(span.1)),
        "messages": summary.messages,
        "damaged": summary.damaged,
        "with_unknown_parts": summary.unknown_parts,
        "skipped": tally(&summary.skipped),
        "coverage": tally(&summary.coverage),
        "not_evaluated": summary.not_evaluated.iter().map(|it| json!({"check": it.check, "reason": it.reason})).collect::<Vec<_>>(),
        "overflowed": summary.overflowed,
        "subscribers": summary.subscribers,
        "alerts": findings.alerts(),
        "findings": findings.by_severity().map(|(severity, count)| (severity.name().into(), count.into())).collect::<Map<_, _>>(),
        "findings_left_out": findings.left_out,
        "notes": summary.notes,
    })
}
