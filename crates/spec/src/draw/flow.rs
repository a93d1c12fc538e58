//! A procedure's messages as a sequence chart, each with the protection that the graph gives it.

use std::collections::HashSet;
use std::fmt::Write;

use super::{Canvas, text_width};
use crate::limits::MAX_NAME;
use crate::{Direction, Flow, FlowStep, Graph, Relation};

const STEP: f64 = 48.0;

fn heading(flow: &Flow) -> String {
    format!("{} {} {}", flow.document, flow.clause, flow.title)
}

/// The protections that the graph is fairly sure of, each with its message.
fn protections(graph: &Graph) -> HashSet<(Relation, &str)> {
    let sure = graph.standing_edges().filter(|edge| edge.confidence > 0.7);
    sure.map(|edge| (edge.relation, &*edge.destination)).collect()
}

fn note(protections: &HashSet<(Relation, &str)>, step: &FlowStep) -> String {
    let has = |relation| protections.contains(&(relation, &*step.message));
    let words = [
        (Relation::Integrity, "integrity"),
        (Relation::Confidentiality, "ciphered"),
        (Relation::Authentication, "token"),
    ];
    let held: Vec<&str> = words.into_iter().filter(|(relation, _)| has(*relation)).map(|(_, word)| word).collect();
    let protection = if held.is_empty() { "may be unprotected".into() } else { held.join(", ") };
    format!("{}: {protection}{}", step.clause, if step.alternative { "; in place of the usual answer" } else { "" })
}

pub fn flow_text(graph: &Graph, flows: &[Flow]) -> String {
    let (protections, mut text) = (protections(graph), String::new());
    for flow in flows {
        let width = flow.steps.iter().map(|step| step.message.len().min(MAX_NAME)).max().unwrap_or(0) + 8;
        _ = writeln!(text, "{}\n  UE{:width$}network", heading(flow), "");
        for step in &flow.steps {
            let (left, right) = if step.direction == Direction::Uplink { ('-', '>') } else { ('<', '-') };
            let (message, note) = (format!(" {} ", step.message), note(&protections, step));
            _ = writeln!(text, "  |{left}{message:-^width$}{right}|  {note}");
        }
        text.push('\n');
    }
    text
}

pub fn flow_svg(graph: &Graph, flows: &[Flow]) -> String {
    let protections = protections(graph);
    let steps = || flows.iter().flat_map(|flow| &flow.steps);
    let labels =
        steps().flat_map(|step| [step.message.clone(), note(&protections, step)]).chain(flows.iter().map(heading));
    let (left, right) = (40.0, labels.map(|label| text_width(&label)).fold(200.0, f64::max) + 80.0);
    let mut canvas = Canvas::new(right + left, (steps().count() + 2 * flows.len()) as f64 * STEP);
    let mut y = STEP / 2.0;
    for flow in flows {
        canvas.text((16.0, y), "start", "black", &heading(flow));
        for (x, party) in [(left, "UE"), (right, "network")] {
            canvas.text((x, y + 24.0), "middle", "black", party);
            canvas.path(
                &format!("M{x:.0} {:.0}v{:.0}", y + 30.0, flow.steps.len() as f64 * STEP + 10.0),
                "#444",
                false,
                party,
            );
        }
        y += 16.0;
        for step in &flow.steps {
            y += STEP;
            let (tip, heading) = if step.direction == Direction::Uplink { (right, 1.0) } else { (left, -1.0) };
            canvas.path(&format!("M{left:.0} {y:.0}H{right:.0}"), "#0072b2", step.alternative, &step.message);
            canvas.head((tip, y), heading, "#0072b2");
            canvas.text(((left + right) / 2.0, y - 6.0), "middle", "black", &step.message);
            canvas.text(((left + right) / 2.0, y + 15.0), "middle", "#666", &note(&protections, step));
        }
        y += 2.0 * STEP - 16.0;
    }
    canvas.finish()
}
