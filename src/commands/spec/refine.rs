//! `spec refine`: one round of the feedback loop.

use std::io::Write;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Result, ensure};
use cellwitness_lab::Observer;
use cellwitness_spec::refine::{self, Evidence, Ruling};
use cellwitness_spec::{Graph, Selection, Status, read_file};
use cellwitness_wire::transport::Dissector;

use super::inputs::Sources;
use super::model::{Model, with_progress};
use super::outputs::{Sink, write_lines, write_typed};
use super::{Format, lab};
use crate::captures::Captures;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Captures of N2 or F1, whose messages mark edges as observed or contradicted
    #[arg(long = "capture", value_name = "CAPTURE", num_args = 1..)]
    captures: Vec<PathBuf>,
    /// Experiment on edges whose confidence is below this
    #[arg(long, value_name = "CONFIDENCE", default_value_t = 1.0)]
    below: f64,
    /// Write the experiments here for your own test bed, and do not run the built-in lab
    #[arg(long, value_name = "FILE.jsonl")]
    experiments: Option<PathBuf>,
    /// Results and observations from your own test bed, in place of the built-in lab's
    #[arg(long, value_name = "FILE.jsonl")]
    evidence: Vec<PathBuf>,
    /// Use the captures alone
    #[arg(long, requires = "captures")]
    no_lab: bool,
    /// Write the corrected graph here
    #[arg(short, long, value_name = "GRAPH.jsonl")]
    output: Option<PathBuf>,
    /// Write the labels that the experiments give, for `spec train --labels`
    #[arg(long, value_name = "FILE.jsonl")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    model: Model,
    /// Train the model on with those labels, and write it here
    #[arg(long, value_name = "MODEL", requires = "model")]
    trained: Option<PathBuf>,
    /// `jsonl` gives the evidence and then the corrected graph
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Draws the lab's keys
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { sources, captures, evidence: files, model, .. } = &arguments;
    let outputs = [&arguments.experiments, &arguments.output, &arguments.labels, &arguments.trained];
    let read = sources.specs.iter().chain(captures).chain(files).chain(&model.model);
    let [experiments, output, labels_output, trained] = Sink::open_all(outputs.map(Option::as_ref), read)?;
    ensure!(trained.is_none_or(|sink| !sink.is_stdout()), "a model goes to a file, not to standard output");
    let (inputs, cal, selection) = (sources.open()?, model.open()?, sources.selection());
    let observer = observe(captures)?;
    let (whole, mut graph) = (inputs.graph(&Selection::default())?, model.graph(cal.as_ref(), &inputs, &selection)?);
    ensure!(!graph.edges.is_empty(), "the graph has no edges to check");
    graph.messages.clone_from(&whole.messages);

    let (mut planned, mut gathered) = (Vec::new(), Vec::new());
    write_typed(&mut planned, "experiment", refine::experiments(&graph, arguments.below))?;
    write_typed(&mut gathered, "observation", observer.observations())?;
    if experiments.is_none() && files.is_empty() && !arguments.no_lab {
        lab::perform(&mut gathered, &planned, "the experiments".as_ref(), arguments.seed)?;
    }
    let mut evidence = Evidence::default();
    evidence.add(&gathered, "the evidence".as_ref())?;
    for path in files {
        ensure!(evidence.add(&read_file(path)?, path)? > 0, "{} holds no result and no observation", path.display());
    }
    let rulings = refine::apply(&mut graph, &whole, &evidence);

    let labels: Vec<_> = rulings.iter().filter_map(Ruling::label).collect();
    let (mut corrected, mut labelled) = (Vec::new(), Vec::new());
    write_lines(&mut corrected, graph.records())?;
    write_typed(&mut labelled, "label", &labels)?;
    if let (Some(mut cal), Some(path)) = (cal, &arguments.trained) {
        let used = with_progress(|progress| cal.learn(&inputs.documents, &selection, labels, progress))?;
        cal.save(path)?;
        eprintln!("wrote {}, trained on with the {used} labels whose two names share a passage", path.display());
    }
    let results = [(experiments, &planned), (output, &corrected), (labels_output, &labelled)];
    let mut results: Vec<_> = results.into_iter().filter_map(|(sink, bytes)| Some((sink?, bytes))).collect();
    let is_stdout_taken = results.iter().any(|(sink, _)| sink.is_stdout());
    // Files go first, since a closed pipe ends the command.
    results.sort_by_key(|(sink, _)| sink.is_stdout());
    results.into_iter().try_for_each(|(sink, bytes)| sink.write(|out| Ok(out.write_all(bytes)?)))?;
    if is_stdout_taken {
        return Ok(());
    }
    Sink::Stdout.write(|out| match arguments.format {
        Format::Jsonl => Ok([gathered, corrected].iter().try_for_each(|lines| out.write_all(lines))?),
        Format::Text => write_text(out, &observer, &rulings, &graph),
    })
}

fn observe(paths: &[PathBuf]) -> Result<Observer> {
    let mut observer = Observer::default();
    if paths.is_empty() {
        return Ok(observer);
    }
    let (mut captures, mut dissector) = (Captures::open(paths)?, Dissector::default());
    while let Some(frame) = captures.read()? {
        dissector.frame(frame, &mut observer);
    }
    captures.finish();
    if observer.unreadable > 0 {
        eprintln!("note: skipped {} ciphered messages", observer.unreadable);
    }
    ensure!(observer.observations().next().is_some(), "the captures hold no readable 5G NAS or NR RRC message");
    Ok(observer)
}

fn write_text(out: &mut dyn Write, observer: &Observer, rulings: &[Ruling], graph: &Graph) -> Result<()> {
    for seen in observer.observations() {
        let protection = match (seen.integrity, seen.ciphered) {
            (false, _) => "unprotected",
            (true, Some(true)) => "integrity, ciphered",
            (true, _) => "integrity",
        };
        let after: Vec<&str> = seen.after.iter().copied().collect();
        let after = if after.is_empty() { String::new() } else { format!("after {}", after.join(", ")) };
        let name = format!("{:?} {}", seen.protocol, seen.message).to_lowercase();
        writeln!(out, "seen {:>6} x {name:<42} {protection:<20} {after}", seen.count)?;
    }
    for Ruling { edge, .. } in rulings.iter().filter(|ruling| !ruling.edge.stands()) {
        writeln!(out, "contradicted: {edge}: {}", edge.evidence)?;
    }
    let count = |status| format!("{} {status}", graph.edges.iter().filter(|edge| edge.status == Some(status)).count());
    let counts = [Status::Observed, Status::Unobserved, Status::Contradicted].map(count).join(", ");
    let tested = rulings.iter().filter(|ruling| ruling.by_experiment).count();
    Ok(writeln!(out, "{} edges: {counts}; experiments settled {tested}", graph.edges.len())?)
}
