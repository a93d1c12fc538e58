//! The list of checks, for `cellwitness checks` and for `docs/checks.md`.

use std::io::{self, Write};

use cellwitness_detect::checks::{self, Check};
use serde_json::{Value, json};

use crate::words::listed;

fn facts(check: &Check) -> impl Iterator<Item = (&'static str, String)> {
    let protocols = if check.protocols.is_empty() {
        "any signalling".into()
    } else {
        listed(check.protocols.iter().map(|protocol| protocol.name()))
    };
    let facts = [
        ("Reads", protocols),
        ("Needs", check.needs.words().into()),
        ("Reference", check.reference.into()),
        ("MITRE FiGHT", check.fight.unwrap_or_default().into()),
        ("Look-alikes", check.look_alikes.join("; ")),
        ("What to do", check.advice.into()),
    ];
    facts.into_iter().filter(|(_, text)| !text.is_empty())
}

pub fn text(out: &mut impl Write, check: &Check) -> io::Result<()> {
    writeln!(out, "{}\n  {}", check.id, check.summary)?;
    facts(check).try_for_each(|(label, text)| writeln!(out, "  {label:<13}{text}"))?;
    writeln!(out)
}

pub fn json(check: &Check) -> Value {
    json!({
        "type": "check",
        "id": check.id,
        "summary": check.summary,
        "protocols": check.protocols,
        "needs": check.needs.words(),
        "reference": check.reference,
        "fight": check.fight,
        "look_alikes": check.look_alikes,
        "advice": check.advice,
    })
}

pub fn markdown(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "# Checks\n\nThis page is the output of `cellwitness checks --format markdown`.")?;
    writeln!(out, "A look-alike is harmless traffic that can raise the same finding.")?;
    for check in checks::all() {
        writeln!(out, "\n## {}\n\n{}\n", check.id, check.summary)?;
        facts(check).try_for_each(|(label, text)| writeln!(out, "- **{label}:** {text}"))?;
    }
    Ok(())
}
