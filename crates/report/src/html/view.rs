//! What the template shows of one finding.

use std::net::IpAddr;

use cellwitness_detect::{Blame, Finding, Learned};
use cellwitness_track::Shown;
use cellwitness_wire::capture::frame_number;
use serde_json::{Value, json};

use super::exhibit::Exhibit;
use crate::findings::{check_of, reference, wireshark_filter};
use crate::words::grouped;
use crate::{Evidence, Sources, text, timestamp};

const MOST_RUNGS: usize = 16;
const MOST_LANES: usize = 4;
const MOST_BYTES: usize = 192;
const MOST_FIELDS: usize = 12;
const MOST_BITS: u32 = 48;
const MOST_DRIVERS: usize = 8;
const LADDER_WIDTH: usize = 560;

fn short(text: impl ToString) -> String {
    crate::printable(&text.to_string()).chars().take(300).collect()
}

pub fn heading(finding: &Finding, sources: &Sources) -> Value {
    json!({
        "id": format!("{:016x}", finding.id),
        "severity": finding.severity,
        "outcome": finding.outcome,
        "check": finding.check.as_str(),
        "title": short(&finding.title),
        "frame": sources.frame(finding.blamed.frame, 0),
        "time": timestamp(finding.blamed.time)[..19].replace('T', " "),
        "subscriber": finding.subscriber.as_ref().map(short),
        "peer": short(&finding.peer),
        "count": (finding.count > 1).then(|| grouped(finding.count)),
    })
}

pub fn detail(finding: &Finding, sources: &Sources, evidence: &Evidence, reveal: bool) -> Value {
    let (check, exhibit) = (check_of(finding), Exhibit::of(finding, evidence, reveal));
    // A flood's packets hold no dialogue, and no bytes that may be shown.
    let is_flood = finding.check == cellwitness_detect::checks::learned::flood::CHECK.id;
    let field = |blame: &Blame| {
        json!({
            "path": short(&blame.spot.path),
            "frame": sources.frame(blame.spot.place.frame, finding.blamed.frame),
            "bits": text::bits(blame),
            "seen": short(&blame.spot.value),
            "expected": blame.expected.as_ref().map(short),
            "xor": xor(blame, evidence, &exhibit),
        })
    };
    let stop = |stop: &cellwitness_detect::Stop| json!({"place": short(&stop.place), "time": timestamp(stop.time)[5..16].replace('T', " "), "suspect": stop.suspect});
    json!({
        "summary": check.map(|check| check.summary),
        "advice": check.map(|check| check.advice),
        "look_alikes": check.map(|check| check.look_alikes),
        "fight": check.and_then(|check| check.fight),
        "reference": short(reference(finding)),
        "filter": wireshark_filter(finding),
        "fields": finding.fields.iter().take(MOST_FIELDS).map(field).collect::<Vec<_>>(),
        "path": finding.path.iter().map(stop).collect::<Vec<_>>(),
        "matrices": super::matrices::of(finding, evidence, &exhibit),
        "ladder": ladder(finding, &exhibit).filter(|_| !is_flood),
        "bytes": bytes(finding, evidence, &exhibit).filter(|_| !is_flood),
        "learned": finding.learned.as_deref().map(learned),
    })
}

fn ladder(finding: &Finding, exhibit: &Exhibit) -> Option<Value> {
    let mut messages = finding.messages();
    messages.retain(|cite| exhibit.ends.contains_key(&cite.frame));
    let blamed = messages.iter().position(|cite| cite.is(&finding.blamed))?;
    let (mut lanes, mut rungs) = (Vec::<IpAddr>::new(), Vec::new());
    for cite in messages.iter().skip(blamed.saturating_sub(MOST_RUNGS * 2 / 3)).take(MOST_RUNGS) {
        let ends = exhibit.ends[&cite.frame];
        let [from, to] = [ends.source.ip(), ends.destination.ip()].map(|address| {
            lanes.extend((!lanes.contains(&address) && lanes.len() < MOST_LANES).then_some(address));
            lanes.iter().position(|&lane| lane == address).unwrap_or(MOST_LANES - 1)
        });
        rungs.push((cite, from, to));
    }
    let x = |lane: usize| 110 + lane * (LADDER_WIDTH - 170) / (lanes.len().max(2) - 1);
    let rungs: Vec<_> = (rungs.into_iter().zip((52..).step_by(28)))
        .map(|((cite, from, to), y)| {
            let role = if cite.is(&finding.blamed) { "blamed" } else if finding.evidence.contains(cite) { "cited" } else { "" };
            let (from, to) = (x(from), x(if from == to { usize::from(from == 0) } else { to }));
            json!({"from": from, "to": to, "y": y, "name": short(cite.name), "frame": frame_number(cite.frame), "role": role})
        })
        .collect();
    let lanes: Vec<_> =
        lanes.iter().enumerate().map(|(lane, address)| json!({"x": x(lane), "name": address})).collect();
    Some(json!({"width": LADDER_WIDTH, "height": 40 + 28 * rungs.len(), "lanes": lanes, "rungs": rungs}))
}

/// Rows of 16 bytes around the first blamed field.
fn bytes(finding: &Finding, evidence: &Evidence, exhibit: &Exhibit) -> Option<Value> {
    let blamed = || finding.fields.iter().filter(|blame| blame.expected.is_some());
    let first = blamed().next().map(|blame| blame.spot.place);
    let frame = evidence.frame(first.map_or(finding.blamed.frame, |place| place.frame))?;
    let mut known = exhibit.shown.range((frame.id, 0)..(frame.id, frame.bytes.len())).map(|((_, at), _)| *at);
    let start =
        known.next()?.max(first.map_or(0, |place| (place.bit_offset as usize / 8).saturating_sub(MOST_BYTES / 2))) / 16
            * 16;
    let end = (known.next_back()? + 1).min(start + MOST_BYTES);
    let cell = |at: usize| {
        let here = || blamed().filter(|blame| blame.spot.place.frame == frame.id);
        let covers = |blame: &Blame| {
            (blame.spot.place.bit_offset as usize / 8
                ..(blame.spot.place.bit_offset + blame.spot.place.bit_len).div_ceil(8) as usize)
                .contains(&at)
        };
        let is_wrong = here().any(|blame| blame.wrong_bits.iter().any(|&bit| bit as usize / 8 == at));
        let text = match exhibit.shown.get(&(frame.id, at)) {
            Some(true) => format!("{:02x}", frame.bytes[at]),
            Some(false) => "··".into(),
            None => "  ".into(),
        };
        (
            text,
            if is_wrong {
                "wrong"
            } else if here().any(covers) {
                "field"
            } else {
                ""
            },
        )
    };
    let rows: Vec<_> = (start..end).step_by(16).map(|row| json!({"offset": format!("{row:04x}"), "cells": (row..end.min(row + 16)).map(cell).collect::<Vec<_>>()})).collect();
    Some(json!({"frame": frame_number(frame.id), "rows": rows}))
}

/// Each bit as seen, and whether it is wrong.
fn xor(blame: &Blame, evidence: &Evidence, exhibit: &Exhibit) -> Option<Vec<(u8, u8)>> {
    let place = blame.spot.place;
    let end = place.bit_offset + place.bit_len;
    let start = place.bit_offset.max(blame.wrong_bits.first()?.saturating_sub(MOST_BITS / 2));
    let seen = |bit: u32| match blame.spot.value {
        Shown::Number(number, _) => Some(number.checked_shr(end - 1 - bit).unwrap_or(0) as u8 & 1),
        _ if exhibit.shown.get(&(place.frame, bit as usize / 8)) != Some(&true) => None,
        _ => Some(evidence.frame(place.frame)?.bytes.get(bit as usize / 8)? >> (7 - bit % 8) & 1),
    };
    (start..end.min(start + MOST_BITS)).map(|bit| Some((seen(bit)?, blame.wrong_bits.contains(&bit).into()))).collect()
}

/// The waterfall from an ordinary row's score to this one's, and the attention, in percent of their charts' widths.
fn learned(learned: &Learned) -> Value {
    let mut steps: Vec<_> = learned
        .drivers
        .iter()
        .take(MOST_DRIVERS)
        .map(|driver| (short(driver.in_words()), driver.contribution))
        .collect();
    steps.push((
        "all other features".into(),
        learned.score - learned.base - steps.iter().map(|step| step.1).sum::<f64>(),
    ));
    let levels: Vec<f64> = std::iter::once(0.0)
        .chain(steps.iter().map(|step| step.1))
        .scan(learned.base, |level, step| {
            *level += step;
            Some(*level)
        })
        .collect();
    let (low, high) = levels.iter().fold((f64::MAX, f64::MIN), |(low, high), &level| (low.min(level), high.max(level)));
    let percent = |size: f64, whole: f64| (size / whole.max(1e-12) * 1000.0).round() / 10.0;
    let waterfall = steps.iter().zip(levels.windows(2)).map(|((name, size), levels)| {
        json!({"name": name, "size": format!("{size:+.3}"), "up": *size >= 0.0, "left": percent(levels[0].min(levels[1]) - low, high - low), "width": percent(size.abs(), high - low)})
    });
    let most = learned.attention.iter().fold(0.0, |most: f64, (_, before, after)| most.max(*before).max(*after));
    let attention = learned.attention.iter().take(MOST_DRIVERS).map(|(name, before, after)| json!({"name": short(name), "before": percent(*before, most), "after": percent(*after, most)}));
    json!({
        "class": short(&learned.class),
        "scores": format!("from {:.3} for ordinary traffic to {:.3}; the threshold is {:.3}", learned.base, learned.score, learned.threshold),
        "waterfall": waterfall.collect::<Vec<_>>(),
        "attention": attention.collect::<Vec<_>>(),
        "devices": learned.devices.iter().take(60).map(short).collect::<Vec<_>>(),
    })
}
