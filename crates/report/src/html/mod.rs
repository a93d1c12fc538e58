//! The report: one self-contained page.

mod exhibit;
mod matrices;
mod overview;
mod view;

use cellwitness_engine::Summary;
use minijinja::{Environment, HtmlEscape, context};

use crate::words::counted;
use crate::{Evidence, Findings, Sources, text};

/// How many findings the page lists, and how many of those it shows in full.
pub const MOST_LISTED: usize = 4000;
pub const MOST_DETAILED: usize = 400;
/// The room for full findings, and for all of them. Text from a capture decides their size.
const DETAIL_BYTES: usize = 6 << 20;
const LIST_BYTES: usize = 9 << 20;

/// A page in the shared style. `body` is trusted HTML. The page can load nothing from anywhere.
pub fn page(title: &str, body: &str) -> String {
    let title = HtmlEscape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\
         <title>{title}</title><style>{}</style></head>\n<body><main><header><span class=\"brand\">cellwitness</span><h1>{title}</h1></header>\n{body}</main></body></html>\n",
        include_str!("style.css")
    )
}

/// With `reveal`, hex views show subscribers' identities.
pub fn report(
    findings: &Findings,
    summary: &Summary,
    sources: &Sources,
    evidence: &Evidence,
    reveal: bool,
) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.add_template("report.html", include_str!("report.html"))?;
    templates.add_template("finding.html", include_str!("finding.html"))?;
    let (ranked, template) = (findings.ranked(), templates.get_template("finding.html")?);
    let (mut list, mut detailed, mut listed) = (String::new(), 0, 0);
    for finding in ranked.iter().take(MOST_LISTED) {
        if list.len() > LIST_BYTES {
            break;
        }
        let detail = (listed < MOST_DETAILED && list.len() < DETAIL_BYTES)
            .then(|| view::detail(finding, sources, evidence, reveal));
        (detailed, listed) = (detailed + usize::from(detail.is_some()), listed + 1);
        list += &template.render(context! { finding => view::heading(finding, sources), detail })?;
    }
    let total = ranked.len() as u64 + findings.left_out;
    let left_out = (detailed < total as usize).then(|| {
        format!(
            "Of {}, this page lists the worst {listed} and shows {detailed} in full. `--format jsonl` has the rest.",
            counted(total, "finding")
        )
    });
    let body = templates.get_template("report.html")?.render(context! {
        overview => overview::of(findings, &ranked, summary),
        sources => crate::words::listed(sources.names().take(5)),
        facts => text::facts(summary, findings),
        script => include_str!("report.js"),
        left_out,
        list,
    })?;
    Ok(page(&text::verdict(summary, findings), &body))
}
