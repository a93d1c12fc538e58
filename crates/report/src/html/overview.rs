//! The figures at the top of the report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cellwitness_detect::{Finding, Outcome};
use cellwitness_engine::Summary;
use serde_json::{Value, json};

use crate::words::grouped;
use crate::{Findings, timestamp};

const BARS: usize = 72;
const MOST_ROWS: usize = 6;

pub fn of(findings: &Findings, ranked: &[&Finding], summary: &Summary) -> Value {
    let alerts: Vec<&Finding> = ranked.iter().copied().filter(|finding| finding.severity.is_alert()).collect();
    let with = |outcome| grouped(alerts.iter().filter(|finding| finding.outcome == outcome).count() as u64);
    let to_seconds = |time| timestamp(time)[..19].replace('T', " ");
    json!({
        "severities": findings.by_severity().map(|(severity, count)| (severity.name(), grouped(count))).collect::<Vec<_>>(),
        "succeeded": with(Outcome::Succeeded),
        "blocked": with(Outcome::Blocked),
        "span": summary.span.map(|(first, last)| [first, last].map(to_seconds)),
        "bars": summary.span.filter(|_| !alerts.is_empty()).map(|span| bars(&alerts, span)),
        "peers": busiest(&alerts, |finding| finding.peer.to_string()),
        "checks": busiest(&alerts, |finding| finding.check.to_string()),
    })
}

/// For each stretch of time, the height in percent of each severity's share.
fn bars(alerts: &[&Finding], (first, last): (u64, u64)) -> Vec<Value> {
    let mut bars = vec![BTreeMap::<_, u64>::new(); BARS];
    for finding in alerts {
        let at = u128::from(finding.blamed.time.saturating_sub(first)) * BARS as u128 / (u128::from(last - first) + 1);
        *bars[(at as usize).min(BARS - 1)].entry(finding.severity).or_default() += 1;
    }
    let tallest = bars.iter().map(|bar| bar.values().sum::<u64>()).max().unwrap_or(1);
    let parts = |bar: &BTreeMap<_, u64>| {
        bar.iter().map(|(severity, count)| json!([severity, (count * 100).div_ceil(tallest)])).collect::<Vec<_>>()
    };
    bars.iter().map(|bar| json!({"count": bar.values().sum::<u64>(), "parts": parts(bar)})).collect()
}

fn busiest(alerts: &[&Finding], name: impl Fn(&Finding) -> String) -> Vec<Value> {
    let mut counts = BTreeMap::<String, (u64, u64)>::new();
    for finding in alerts {
        let (all, succeeded) = counts.entry(name(finding)).or_default();
        (*all, *succeeded) = (*all + 1, *succeeded + u64::from(finding.outcome == Outcome::Succeeded));
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|(_, counts)| Reverse(*counts));
    rows.iter()
        .take(MOST_ROWS)
        .map(
            |(name, (all, succeeded))| json!({"name": name, "alerts": grouped(*all), "succeeded": grouped(*succeeded)}),
        )
        .collect()
}
