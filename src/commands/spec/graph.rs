//! `spec graph`: the dependency graph, its message flows, its protection rules and its changes.

use std::io::Write;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Result, bail, ensure};
use cellwitness_spec::cal::{AttentionMap, Cal};
use cellwitness_spec::{Change, Edge, Graph, Relation, draw};

use super::inputs::{Inputs, Sources};
use super::model::Model;
use super::outputs::{Sink, write_lines, write_typed};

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
    #[command(flatten)]
    model: Model,
    /// Show where the model looks in the text when it is asked about this pair
    #[arg(long, num_args = 2, value_names = ["SOURCE", "DESTINATION"], action = clap::ArgAction::Set, requires = "model", conflicts_with_all = ["diff", "flow"])]
    attention: Vec<String>,
    /// Write to this file in place of standard output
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
    let read = arguments.sources.specs.iter().chain(&arguments.diff).chain(&arguments.model.model);
    let [sink] = Sink::open_all([arguments.output.as_ref()], read)?;
    let sink = sink.unwrap_or(Sink::Stdout);
    let (inputs, cal) = (arguments.sources.open()?, arguments.model.open()?);
    if let (Some(cal), [source, destination]) = (&cal, &arguments.attention[..]) {
        let map = cal.attention(&inputs.documents, &arguments.sources.selection(), [source, destination])?;
        return sink.write(|out| write_attention(out, &map, arguments.format));
    }
    let graph = arguments.graph_of(&inputs, cal.as_ref())?;
    let older = arguments
        .diff
        .as_ref()
        .map(|path| arguments.graph_of(&Inputs::open(std::slice::from_ref(path))?, cal.as_ref()))
        .transpose()?;
    sink.write(|out| match older {
        Some(older) => write_changes(out, &graph.changes_since(&older), arguments.format),
        None if arguments.flow => write_flows(out, &graph, arguments.format),
        None => write_graph(out, &graph, arguments.format),
    })
}

impl Arguments {
    fn graph_of(&self, inputs: &Inputs, cal: Option<&Cal>) -> Result<Graph> {
        let mut graph = self.model.graph(cal, inputs, &self.sources.selection())?;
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

fn write_edge(out: &mut dyn Write, prefix: &str, edge: &Edge) -> std::io::Result<()> {
    writeln!(
        out,
        "{prefix}{:<64} {:.2}  {:<20} {}: {}",
        edge.to_string(),
        edge.confidence,
        edge.reference(),
        edge.status.map_or(edge.basis.to_string(), |status| format!("{}, {status}", edge.basis)),
        edge.evidence
    )
}

fn write_flows(out: &mut dyn Write, graph: &Graph, format: Format) -> Result<()> {
    ensure!(!graph.flows.is_empty(), "the selected clauses describe no procedure that sends messages");
    match format {
        Format::Text => write!(out, "{}", draw::flow_text(graph, &graph.flows))?,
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

fn write_attention(out: &mut dyn Write, map: &AttentionMap, format: Format) -> Result<()> {
    match format {
        Format::Text => write!(out, "{}", draw::attention_text(map))?,
        Format::Jsonl => write_typed(out, "attention", [map])?,
        Format::Svg => write!(out, "{}", draw::attention_svg(map))?,
        Format::Dot | Format::Rules => bail!("--attention is written as text, jsonl or svg"),
    }
    Ok(())
}
