//! The verdicts as the body of a page, with each procedure's part of the graph and its attacks.

use std::fmt::Write;

use quick_xml::escape::escape;

use super::{Case, Outcome, Property, ProverKind, Verdict};
use crate::{Graph, Relation, draw};

const PROPERTIES: [Property; 4] = [Property::Secrecy, Property::Integrity, Property::Authentication, Property::Replay];

/// The prover, and how often it gave each verdict.
pub fn summary(procedures: &[Vec<Verdict>]) -> String {
    let all = || procedures.iter().flatten();
    let outcomes = [Outcome::Violated, Outcome::Holds, Outcome::NoAttackFound, Outcome::Unknown];
    let counts = outcomes.map(|outcome| (all().filter(|verdict| verdict.verdict == outcome).count(), outcome));
    let counts: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, outcome)| format!("{count} {outcome}")).collect();
    let prover = all().find_map(|verdict| verdict.prover).map_or("no prover", ProverKind::name);
    format!("{prover}: {}", counts.join(", "))
}

/// `procedures` holds the verdicts of each of `cases`.
pub fn report(cases: &[Case], procedures: &[Vec<Verdict>]) -> String {
    let mut html =
        format!("<p>{}.</p>\n<h2>Verdicts</h2>\n<div style=\"overflow-x:auto\"><table>\n", summary(procedures));
    let headings: String = PROPERTIES.map(|property| format!("<th>{property}</th>")).concat();
    _ = writeln!(html, "<tr><th>procedure</th><th>subject</th>{headings}</tr>");
    for (index, (case, verdicts)) in cases.iter().zip(procedures).enumerate() {
        let link = format!(
            "<a style=\"color:var(--accent)\" href=\"#procedure-{index}\">{}</a>",
            escape(&case.procedure.name)
        );
        for of_subject in verdicts.chunk_by(|a, b| a.subject == b.subject) {
            let cell = |property| {
                of_subject.iter().find(|verdict| verdict.property == property).map(|verdict| coloured(verdict.verdict))
            };
            let cells = PROPERTIES.map(|property| format!("<td>{}</td>", cell(property).unwrap_or_default())).concat();
            _ = writeln!(html, "<tr><td>{link}</td><td>{}</td>{cells}</tr>", escape(&of_subject[0].subject));
        }
    }
    html += "</table></div>\n";
    for (index, (case, verdicts)) in cases.iter().zip(procedures).enumerate() {
        let (name, clause, graph) = (escape(&case.procedure.name), escape(&case.procedure.clause), case.dependencies());
        _ = writeln!(html, "<h2 id=\"procedure-{index}\">{name} ({clause})</h2>");
        if !graph.edges.is_empty() {
            let caption = "<figcaption>The dependency graph. Point at an edge for its clause.</figcaption>";
            _ = writeln!(html, "<figure style=\"overflow-x:auto\">{}{caption}</figure>", draw::graph_svg(&graph));
        }
        verdicts.chunk_by(|a, b| a.subject == b.subject).for_each(|of_subject| write_subject(&mut html, of_subject));
    }
    html
}

fn write_subject(html: &mut String, verdicts: &[Verdict]) {
    _ = writeln!(html, "<p><strong>{}</strong></p>\n<ul>", escape(&verdicts[0].subject));
    for ground in &verdicts[0].grounds {
        _ = writeln!(html, "<li>{}: {}</li>", escape(&ground.reference), escape(&ground.statement));
    }
    *html += "</ul>\n";
    for verdict in verdicts {
        let heading = format!("{}: {}", verdict.property, coloured(verdict.verdict));
        if verdict.trace.is_empty() {
            let note = verdict.note.as_ref().map_or(String::new(), |note| format!(" ({})", escape(note)));
            _ = writeln!(html, "<p>{heading}{note}</p>");
            continue;
        }
        let steps: String = verdict.trace.iter().map(|step| format!("<li>{}</li>", escape(step))).collect();
        let fix = verdict
            .fix
            .iter()
            .map(|fix| format!("<p>Fix: {} (then: {}).</p>", escape(&fix.change), coloured(fix.verdict)));
        _ = writeln!(
            html,
            "<details><summary>{heading}</summary><ol>{steps}</ol>{}</details>",
            fix.collect::<String>()
        );
    }
}

fn coloured(outcome: Outcome) -> String {
    let colour = match outcome {
        Outcome::Violated => "bad",
        Outcome::Holds | Outcome::NoAttackFound => "good",
        Outcome::Unknown => "muted",
    };
    format!("<span style=\"color:var(--{colour});white-space:nowrap\">{outcome}</span>")
}

impl Case<'_> {
    /// The protection of the procedure's messages, the fields in focus, and where its keys come from.
    fn dependencies(&self) -> Graph {
        let (procedure, mut edges) = (&self.procedure, Vec::new());
        for (step, protection) in procedure.steps.iter().zip(&self.protections) {
            edges.extend(self.graph.edges.iter().filter(|edge| match edge.relation {
                Relation::Include => edge.source == step.message && step.focus.contains(&edge.destination),
                Relation::Generate => false,
                _ => protection.grounds.iter().any(|ground| ground.statement == edge.to_string()),
            }));
        }
        let values = &procedure.shared.values;
        for value in values.iter().rev() {
            if edges.iter().any(|edge| edge.source == *value) {
                let derivations = self.graph.edges.iter().filter(|edge| edge.relation == Relation::Generate);
                edges.extend(derivations.filter(|edge| edge.destination == *value && values.contains(&edge.source)));
            }
        }
        let mut graph = Graph::default();
        graph.merge(Graph { edges: edges.into_iter().cloned().collect(), ..Graph::default() });
        graph
    }
}
