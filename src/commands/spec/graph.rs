//! `spec graph`: the dependency graph, its message flows, its protection rules and its changes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cellwitness_spec::{Change, Edge, Graph, Relation, draw};

use super::{Inputs, Sources, refuse_overwriting, write_lines, write_to, write_typed};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Only edges that touch this identifier
    #[arg(long, value_name = "NAME")]
    focus: Vec<String>,
    /// Only edges of these relations: confidentiality, integrity, authentication, accounting, include, generate
    #[arg(long, value_delimiter = ',')]
    relation: Vec<Relation>,
    /// Draw the message flows of the selected procedures
    #[arg(long, conflicts_with = "diff")]
    flow: bool,
    /// Show the edges added and removed since this older specification or graph
    #[arg(long, value_name = "OLDER")]
    diff: Option<PathBuf>,
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
    Dot,
    Svg,
    /// Which messages must be protected, for `scan --rules`
    Rules,
}

pub fn run(arguments: Arguments) -> Result<()> {
    if let Some(output) = &arguments.output {
        refuse_overwriting(output, arguments.sources.specs.iter().chain(&arguments.diff))?;
    }
    let graph = arguments.graph_of(&arguments.sources.open()?)?;
    let older = arguments
        .diff
        .as_ref()
        .map(|path| arguments.graph_of(&Inputs::open(std::slice::from_ref(path))?))
        .transpose()?;
    write_to(arguments.output.as_deref(), |out| match older {
        Some(older) => write_changes(out, &graph.changes_since(&older), arguments.format),
        None if arguments.flow => write_flows(out, &graph, arguments.format),
        None => write_graph(out, &graph, arguments.format),
    })
}

impl Arguments {
    fn graph_of(&self, inputs: &Inputs) -> Result<Graph> {
        let mut graph = inputs.graph(&self.sources.selection());
        if !self.focus.is_empty() {
            graph.focus(&self.focus);
        }
        graph.edges.retain(|edge| self.relation.is_empty() || self.relation.contains(&edge.relation));
        Ok(graph)
    }
}

fn write_graph(out: &mut dyn Write, graph: &Graph, format: Format) -> Result<()> {
    match format {
        Format::Text => {
            let mut edges: Vec<&Edge> = graph.edges.iter().collect();
            edges.sort_by_key(|edge| (edge.relation, edge.key()));
            edges.into_iter().try_for_each(|edge| write_edge(out, "", edge))?;
            let count = |relation| graph.edges.iter().filter(|edge| edge.relation == relation).count();
            eprintln!(
                "{} edges: {}",
                graph.edges.len(),
                Relation::ALL.map(|relation| format!("{} {relation}", count(relation))).join(", ")
            );
        }
        Format::Jsonl => write_lines(out, graph.records())?,
        Format::Dot => write!(out, "{}", draw::graph_dot(graph))?,
        Format::Svg => write!(out, "{}", draw::graph_svg(graph))?,
        Format::Rules => {
            ensure!(
                !graph.rules.is_empty(),
                "no protection rules found: they stand in TS 38.331 Annex B.1 and TS 24.501 4.4.4"
            );
            write_typed(out, "rule", &graph.rules)?;
        }
    }
    Ok(())
}

pub fn write_edge(out: &mut dyn Write, prefix: &str, edge: &Edge) -> std::io::Result<()> {
    let line = format!(
        "{prefix}{:<64} {:.2}  {:<20} {}: {}",
        edge.to_string(),
        edge.confidence,
        edge.reference(),
        edge.basis,
        edge.evidence
    );
    writeln!(out, "{line}")
}

fn write_flows(out: &mut dyn Write, graph: &Graph, format: Format) -> Result<()> {
    ensure!(!graph.flows.is_empty(), "the selected clauses describe no procedure that sends messages");
    match format {
        Format::Text => graph.flows.iter().try_for_each(|flow| writeln!(out, "{}", draw::flow_text(graph, flow)))?,
        Format::Jsonl => write_typed(out, "flow", &graph.flows)?,
        Format::Svg => write!(out, "{}", draw::flow_svg(graph, &graph.flows))?,
        Format::Dot | Format::Rules => bail!("--flow is written as text, jsonl or svg"),
    }
    Ok(())
}

fn write_changes(out: &mut dyn Write, changes: &[Change], format: Format) -> Result<()> {
    let sign = |change: &Change| if matches!(change, Change::Added(_)) { "+ " } else { "- " };
    match format {
        Format::Text => changes.iter().try_for_each(|change| write_edge(out, sign(change), change.edge()))?,
        Format::Jsonl => write_typed(out, "change", changes)?,
        Format::Dot => write!(out, "{}", draw::changes_dot(changes))?,
        Format::Svg => write!(out, "{}", draw::changes_svg(changes))?,
        Format::Rules => bail!("--diff is written as text, jsonl, dot or svg"),
    }
    Ok(())
}
