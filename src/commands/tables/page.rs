//! The page that `compare --report` writes.

use std::path::PathBuf;

use anyhow::Result;
use cellwitness_learn::compare::Comparison;
use minijinja::{Environment, Value, context};

/// Panels of box plots side by side.
const PANELS: usize = 3;

/// `by_trial` adds a table of each trial's F1.
pub fn of(comparison: &Comparison, scope: &str, sources: &[PathBuf], by_trial: bool) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_filter("fixed", |value: f64, digits: usize| format!("{value:.digits$}"));
    let metrics = comparison.entries.first().map_or(0, |entry| entry.metrics.len());
    let plots = (0..metrics).step_by(PANELS).map(|first| comparison.box_plots(first..first + PANELS));
    let body = templates.get_template("page.html")?.render(context! {
        plots => plots.map(Value::from_safe_string).collect::<Value>(),
        titles => comparison.entries.iter().map(|entry| entry.title()).collect::<Value>(),
        sources => sources.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect::<Value>(),
        scope,
        by_trial,
        ..Value::from_serialize(comparison)
    })?;
    Ok(cellwitness_report::page("Detectors compared", &body))
}
