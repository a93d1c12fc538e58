//! Box plots of a comparison.

use std::ops::Range;

use super::{Comparison, Metric};
use crate::statistics::quantile;

const LABELS: usize = 230;
const PANEL: usize = 260;
const GAP: usize = 30;
const TOP: usize = 30;
const ROW: usize = 22;

impl Comparison {
    /// An SVG image with a panel for each of the `shown` metrics. Each box shows the least value, the quartiles and
    /// the greatest. In a page it takes the page's colours.
    pub fn box_plots(&self, shown: Range<usize>) -> String {
        let metrics = self.entries.first().map_or(&[][..], |entry| &entry.metrics);
        let shown = shown.start.min(metrics.len())..shown.end.min(metrics.len());
        let metrics = &metrics[shown.clone()];
        let (width, bottom) = (LABELS + metrics.len() * (PANEL + GAP), TOP + ROW * self.entries.len());
        let mut parts = vec![format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" font-family="sans-serif" font-size="12" fill="var(--ink, black)"><title>Box plots of each metric, in percent</title><rect width="{width}" height="{height}" fill="var(--card, white)"/>"#,
            height = bottom + 26
        )];
        for (panel, metric) in metrics.iter().enumerate() {
            let left = LABELS + panel * (PANEL + GAP);
            parts.push(text(left + PANEL / 2, TOP - 12, "middle", &metric.name));
            for percent in [0, 25, 50, 75, 100] {
                let x = left + PANEL * percent / 100;
                parts.push(format!(r##"<path d="M{x} {TOP}V{bottom}" stroke="var(--line, #ddd)"/>"##));
                parts.push(text(x, bottom + 16, "middle", &percent.to_string()));
            }
        }
        for (row, entry) in self.entries.iter().enumerate() {
            let middle = TOP + row * ROW + ROW / 2;
            parts.push(text(LABELS - 12, middle + 4, "end", &entry.title()));
            let boxes = entry.metrics[shown.clone()].iter().enumerate();
            parts.extend(boxes.filter_map(|(panel, metric)| box_plot(metric, LABELS + panel * (PANEL + GAP), middle)));
        }
        parts.join("\n") + "\n</svg>\n"
    }
}

fn text(x: usize, y: usize, anchor: &str, content: &str) -> String {
    format!(
        r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{}</text>"#,
        content.replace('&', "&amp;").replace('<', "&lt;")
    )
}

fn box_plot(metric: &Metric, left: usize, y: usize) -> Option<String> {
    let values = metric.values.iter().flatten().map(|&value| value as f32);
    values.clone().next()?;
    let [least, lower, median, upper, greatest] =
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| left as f32 + PANEL as f32 * quantile(values.clone(), share));
    let (top, whisker) = (y - 7, y - 4);
    Some(format!(
        r##"<path d="M{least:.1} {whisker}v8m0 -4H{lower:.1}M{upper:.1} {y}H{greatest:.1}m0 -4v8M{lower:.1} {top}H{upper:.1}v14H{lower:.1}z" fill="var(--accent, #2563c9)" fill-opacity="0.25" stroke="var(--accent, #2563c9)"/><path d="M{median:.1} {top}v14" stroke="var(--ink, black)" stroke-width="2"/>"##
    ))
}
