//! Findings and the summary for a person at a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cellwitness_detect::{Blame, Finding, Outcome, Severity};
use cellwitness_engine::Summary;
use cellwitness_wire::capture::frame_number;

use crate::findings::{check_of, reference};
use crate::words::{counted, grouped, listed};
use crate::{Findings, Sources, printable, timestamp};

const MOST_ALERTS: usize = 50;
const MOST_NOTES: usize = 20;
const MOST_FIELDS: usize = 4;
const MOST_FRAMES: usize = 12;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Critical | Severity::High => AnsiColor::Red.on_default().bold(),
        Severity::Medium => AnsiColor::Yellow.on_default().bold(),
        Severity::Low | Severity::Info => AnsiColor::Cyan.on_default(),
    }
}

/// The worst findings, and how many more there are.
pub fn findings(out: &mut impl Write, findings: &Findings, sources: &Sources) -> io::Result<()> {
    let (alerts, notes): (Vec<_>, Vec<_>) =
        findings.ranked().into_iter().partition(|finding| finding.severity.is_alert());
    for (group, most, noun) in [(alerts, MOST_ALERTS, "more alert"), (notes, MOST_NOTES, "more note")] {
        group.iter().take(most).try_for_each(|each| finding(out, each, sources))?;
        if group.len() > most {
            writeln!(out, "… and {}: see --report or --format jsonl\n", counted((group.len() - most) as u64, noun))?;
        } else if group.first().is_some_and(|first| !first.severity.is_alert()) {
            writeln!(out)?;
        }
    }
    Ok(())
}

/// A few lines for an alert, and one for anything less.
pub fn finding(out: &mut impl Write, finding: &Finding, sources: &Sources) -> io::Result<()> {
    let (style, frame, title) = (colour(finding.severity), finding.blamed.frame, printable(&finding.title));
    let times = if finding.count > 1 { format!(", {} times", grouped(finding.count)) } else { String::new() };
    let peer = finding.peer.to_string();
    write!(out, "{style}{:<8}{style:#} ", finding.severity.name().to_uppercase())?;
    if !finding.severity.is_alert() {
        return writeln!(out, "{title} {DIM}({}, frame {}{times}){DIM:#}", printable(&peer), frame_number(frame));
    }
    let outcome = if finding.outcome == Outcome::Unknown { "outcome unknown" } else { finding.outcome.name() };
    writeln!(out, "{BOLD}{title}{BOLD:#}")?;
    let mut line = |label: &str, text: String| writeln!(out, "  {DIM}{label:<9}{DIM:#}{}", printable(&text));
    line("check", format!("{}, {outcome}{times}", finding.check))?;
    line(
        "where",
        format!("frame {} of {}, {}", frame_number(frame), sources.of(frame), timestamp(finding.blamed.time)),
    )?;
    line(
        "who",
        finding.subscriber.iter().map(|subscriber| format!("{subscriber}, ")).chain([format!("from {peer}")]).collect(),
    )?;
    for blame in finding.fields.iter().filter(|blame| blame.expected.is_some()).take(MOST_FIELDS) {
        line("field", format!("{}, {}", blame.spot.path, bits(blame)))?;
        line("", format!("seen {}, expected {}", blame.spot.value, listed(&blame.expected)))?;
    }
    if let Some(learned) = &finding.learned {
        line(
            "because",
            learned.drivers.iter().take(MOST_FIELDS).map(|driver| driver.in_words()).collect::<Vec<_>>().join("; "),
        )?;
        if !learned.devices.is_empty() {
            line(
                "devices",
                format!(
                    "{}{}",
                    listed(learned.devices.iter().take(3)),
                    if learned.devices.len() > 3 { ", …" } else { "" }
                ),
            )?;
        }
    }
    let frames = finding.frames();
    let cited = listed(frames.iter().take(MOST_FRAMES).map(|&cited| sources.frame(cited, frame)));
    line(
        "evidence",
        format!(
            "frame{} {cited}{}; {}",
            if frames.len() > 1 { "s" } else { "" },
            if frames.len() > MOST_FRAMES { ", …" } else { "" },
            reference(finding)
        ),
    )?;
    line("unless", check_of(finding).map(|check| check.look_alikes.join("; ")).unwrap_or_default())?;
    writeln!(out)
}

pub(crate) fn bits(blame: &Blame) -> String {
    let place = blame.spot.place;
    match (place.bit_len, &blame.wrong_bits[..]) {
        (0 | 1, _) => format!("bit {}", place.bit_offset),
        (len, wrong) if (1..=8).contains(&wrong.len()) => {
            format!("bits {}-{} (wrong: {})", place.bit_offset, place.bit_offset + len - 1, listed(wrong))
        }
        (len, _) => format!("bits {}-{}", place.bit_offset, place.bit_offset + len - 1),
    }
}

pub(crate) fn verdict(summary: &Summary, findings: &Findings) -> String {
    let severities = findings.by_severity().filter(|&(severity, count)| severity.is_alert() && count > 0);
    match findings.alerts() {
        0 if summary.analysed => "No alerts".into(),
        0 => "Nothing to analyse: no check could read anything here, so this is not a clean result".into(),
        alerts => format!(
            "{}: {}",
            counted(alerts, "alert"),
            listed(severities.map(|(severity, count)| format!("{} {}", grouped(count), severity.name())))
        ),
    }
}

/// What the summary says under its verdict, as labels and their text.
pub(crate) fn facts(summary: &Summary, findings: &Findings) -> Vec<(&'static str, String)> {
    let tally = |ranked: Vec<(&str, u64)>| {
        ranked.iter().map(|(reason, count)| format!("{} {reason}", grouped(*count))).collect::<Vec<_>>().join("; ")
    };
    let messages =
        listed(summary.messages.iter().map(|(protocol, &count)| format!("{} {}", grouped(count), protocol.name())));
    let troubles =
        [("damaged messages", summary.damaged), ("messages with parts that are not known", summary.unknown_parts)];
    let coverage = summary.coverage.ranked().into_iter().chain(troubles.into_iter().filter(|trouble| trouble.1 > 0));
    let limits = [
        ("entries lost to a full table, so findings may be missing", summary.overflowed),
        ("findings not kept", findings.left_out),
    ];
    let mut facts = vec![
        (
            "read",
            format!(
                "{}; messages: {}",
                counted(summary.frames, "frame"),
                if messages.is_empty() { "none" } else { &messages }
            ),
        ),
        ("skipped", tally(summary.skipped.ranked())),
        ("coverage", tally(coverage.collect())),
        ("limits", tally(limits.into_iter().filter(|limit| limit.1 > 0).collect())),
    ];
    let mut unmet: Vec<_> = summary.not_evaluated.iter().collect();
    unmet.sort_by_key(|unmet| &unmet.reason);
    let groups = unmet.chunk_by(|a, b| a.reason == b.reason);
    facts.extend(
        groups.map(|group| {
            ("not run", format!("{}: {}", listed(group.iter().map(|unmet| unmet.check)), group[0].reason))
        }),
    );
    facts.extend(summary.notes.iter().map(|note| ("note", note.clone())));
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

pub fn summary(out: &mut impl Write, summary: &Summary, findings: &Findings) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", verdict(summary, findings))?;
    facts_of(out, summary, findings)
}

pub fn facts_of(out: &mut impl Write, summary: &Summary, findings: &Findings) -> io::Result<()> {
    facts(summary, findings)
        .iter()
        .try_for_each(|(label, text)| writeln!(out, "  {DIM}{label:<9}{DIM:#}{}", printable(text)))
}
