//! Graphs and message flows as DOT and SVG. The SVG stands alone, so it can be placed in a page as it is.

mod charts;
mod flow;
mod layers;

use std::fmt::Write;

pub use charts::{attention_svg, attention_text, roc_svg};
pub use flow::{flow_svg, flow_text};
use quick_xml::escape::escape;

use crate::{Change, Edge, Graph, Relation, Status};

/// The width of a character of the 12-pixel monospace font.
const CHARACTER: f64 = 7.3;

/// An edge as it is to be drawn.
struct Arrow<'a> {
    edge: &'a Edge,
    colour: &'static str,
    label: String,
    dashed: bool,
}

impl Relation {
    /// Okabe and Ito's palette, which colour-blind readers can tell apart.
    fn colour(self) -> &'static str {
        ["#0072b2", "#009e73", "#d55e00", "#cc79a7", "#999999", "#e69f00"][self as usize]
    }
}

fn arrows(graph: &Graph) -> Vec<Arrow<'_>> {
    let arrows = graph.edges.iter().map(|edge| {
        let dashed = edge.status == Some(Status::Contradicted);
        Arrow { edge, colour: edge.relation.colour(), label: edge.relation.to_string(), dashed }
    });
    arrows.collect()
}

fn changed_arrows(changes: &[Change]) -> Vec<Arrow<'_>> {
    let arrows = changes.iter().map(|change| match change {
        Change::Added(edge) => Arrow { edge, colour: "#009e73", label: "added".into(), dashed: false },
        Change::Removed(edge) => Arrow { edge, colour: "#d55e00", label: "removed".into(), dashed: true },
    });
    arrows.collect()
}

pub fn graph_svg(graph: &Graph) -> String {
    layers::svg(&arrows(graph))
}

pub fn changes_svg(changes: &[Change]) -> String {
    layers::svg(&changed_arrows(changes))
}

pub fn graph_dot(graph: &Graph) -> String {
    dot(&arrows(graph))
}

pub fn changes_dot(changes: &[Change]) -> String {
    dot(&changed_arrows(changes))
}

fn dot(arrows: &[Arrow]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let mut dot = String::from("digraph dependencies {\n  rankdir=LR;\n  node [shape=box, fontname=monospace];\n");
    for Arrow { edge, colour, dashed, .. } in arrows {
        let [source, destination, tooltip] = [&edge.source, &edge.destination, &tooltip(edge)].map(|text| quoted(text));
        let (relation, style) = (edge.relation, if *dashed { "dashed" } else { "solid" });
        _ = writeln!(
            dot,
            "  {source} -> {destination} [label={relation}, color=\"{colour}\", style={style}, tooltip={tooltip}];"
        );
    }
    dot + "}\n"
}

fn tooltip(edge: &Edge) -> String {
    format!("{edge} ({:.2}, {}): {}", edge.confidence, edge.reference(), edge.evidence)
}

/// An SVG picture being written. All text passes through [`escape`].
struct Canvas(String);

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" \
             font-family=\"monospace\" font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
        ))
    }

    /// `anchor` is `start`, `middle` or `end`.
    pub fn text(&mut self, (x, y): (f64, f64), anchor: &str, colour: &str, text: &str) {
        _ = writeln!(
            self.0,
            "<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\" fill=\"{colour}\">{}</text>",
            escape(text)
        );
    }

    pub fn rectangle(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), fill: &str, stroke: &str) {
        _ = writeln!(
            self.0,
            "<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" rx=\"3\" fill=\"{fill}\" stroke=\"{stroke}\"/>"
        );
    }

    pub fn path(&mut self, path: &str, colour: &str, dashed: bool, tooltip: &str) {
        let dashes = if dashed { " stroke-dasharray=\"5 4\"" } else { "" };
        _ = writeln!(
            self.0,
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"1.4\"{dashes}><title>{}</title></path>",
            escape(tooltip)
        );
    }

    /// An arrow's head with its tip at the point; `heading` is 1 for right and -1 for left.
    pub fn head(&mut self, (x, y): (f64, f64), heading: f64, colour: &str) {
        _ = writeln!(self.0, "<path d=\"M{x:.0} {y:.0}l{:.0} -4v8z\" fill=\"{colour}\"/>", -8.0 * heading);
    }

    pub fn finish(self) -> String {
        self.0 + "</svg>\n"
    }
}

fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let line =
            br#"{"type":"edge","source":"<script>","destination":"a\"];x","relation":"include","evidence":"</title>"}"#;
        let graph = Graph::from_json(line, "graph".as_ref()).unwrap();
        let svg = graph_svg(&graph);
        assert!(svg.contains("&lt;script&gt;") && !svg.contains("<script") && svg.matches("</title>").count() == 1);
        assert!(graph_dot(&graph).contains(r#"-> "a\"];x" ["#));
    }
}
