//! A procedure's messages as a sequence chart, each with the protection that the graph gives it.

use std::fmt::Write;

use super::{Canvas, text_width};
use crate::{Direction, Flow, FlowStep, Graph, Relation};

const STEP: f64 = 48.0;

fn heading(flow: &Flow) -> String {
    format!("{} {} {}", flow.document, flow.clause, flow.title)
}

fn note(graph: &Graph, step: &FlowStep) -> String {
    let has = |relation| {
        graph
            .standing_edges()
            .any(|edge| edge.relation == relation && edge.destination == step.message && edge.confidence > 0.7)
    };
    let words = [
        (Relation::Integrity, "integrity"),
        (Relation::Confidentiality, "ciphered"),
        (Relation::Authentication, "token"),
    ];
    let held: Vec<&str> = words.into_iter().filter(|(relation, _)| has(*relation)).map(|(_, word)| word).collect();
    let protection = if held.is_empty() { "may be unprotected".into() } else { held.join(", ") };
    format!("{}: {protection}{}", step.clause, if step.alternative { "; in place of the usual answer" } else { "" })
}

pub fn flow_text(graph: &Graph, flow: &Flow) -> String {
    let width = flow.steps.iter().map(|step| step.message.len()).max().unwrap_or(0) + 8;
    let mut text = format!("{}\n  UE{:width$}network\n", heading(flow), "");
    for step in &flow.steps {
        let (left, right) = if step.direction == Direction::Uplink { ('-', '>') } else { ('<', '-') };
        _ = writeln!(text, "  |{left}{:-^width$}{right}|  {}", format!(" {} ", step.message), note(graph, step));
    }
    text
}

pub fn flow_svg(graph: &Graph, flows: &[Flow]) -> String {
    let steps = || flows.iter().flat_map(|flow| &flow.steps);
    let labels = steps().flat_map(|step| [step.message.clone(), note(graph, step)]).chain(flows.iter().map(heading));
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
            canvas.text(((left + right) / 2.0, y + 15.0), "middle", "#666", &note(graph, step));
        }
        y += 2.0 * STEP - 16.0;
    }
    canvas.finish()
}
