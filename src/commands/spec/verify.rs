//! `spec verify`: which messages can be read, forged or replayed.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Result, bail, ensure};
use cellwitness_spec::verify::{self, Flows, Outcome, Property, Prover, ProverKind, Verdict};
use cellwitness_spec::{Edge, Relation, Selection};
use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::*;

use super::Format;
use super::inputs::Sources;
use super::outputs::{Sink, write_typed};
use crate::signals;

/// Where the models go when there is no prover to take them.
const DEFAULT_FOLDER: &str = "spec-models";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// By default ProVerif if it is on PATH, and otherwise Verifpal
    #[arg(long, value_enum)]
    prover: Option<Choice>,
    /// The prover's program, if it is not on PATH
    #[arg(long, value_name = "FILE", requires = "prover")]
    prover_path: Option<PathBuf>,
    /// Seconds for each run of the prover; a time-out gives `unknown`
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Keep the ProVerif and Verifpal models in this folder
    #[arg(short = 'o', long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// Write the verdicts, the dependency graph and the attacks as one page that works offline
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Verify the procedures of this flow file in place of the built-in ones
    #[arg(long, value_name = "FILE.toml")]
    flows: Option<PathBuf>,
    /// Remove an edge first, as in KRRCint:integrity:RRCReconfiguration
    #[arg(long, value_name = "SOURCE:RELATION:DESTINATION", value_parser = edge)]
    without: Vec<(String, Relation, String)>,
    /// Do not look for fixes, which takes most of the time
    #[arg(long)]
    no_fixes: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Proverif,
    Verifpal,
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(duration <= Duration::from_secs(1_000_000), "at most 1000000");
    Ok(duration)
}

fn edge(text: &str) -> Result<(String, Relation, String), String> {
    match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [source, relation, destination] => Ok((source.into(), relation.parse()?, destination.into())),
        _ => Err("write it as SOURCE:RELATION:DESTINATION".into()),
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let [report] = Sink::open_all([arguments.report.as_ref()], arguments.sources.specs.iter().chain(&arguments.flows))?;
    // A procedure's protection is stated all over the document, so `--clauses` selects procedures and not edges.
    let mut graph = arguments.sources.open()?.graph(&Selection::default())?;
    graph.edges.retain(Edge::stands);
    for (source, relation, destination) in &arguments.without {
        graph.remove(source, destination, *relation)?;
    }
    let flows = arguments.flows.as_deref().map(Flows::open).transpose()?;
    let cases = verify::cases(&graph, flows.as_ref(), &arguments.sources.selection())?;
    let prover = arguments.find_prover();
    if let Some(folder) = arguments.models.clone().or(prover.is_none().then(|| DEFAULT_FOLDER.into())) {
        verify::write_models(&cases, &folder)?;
        eprintln!("wrote the models of {} procedures to {}", cases.len(), folder.display());
    }
    if prover.is_none() {
        let advice: String =
            arguments.wanted_provers().iter().map(|kind| format!("\n  {}", kind.how_to_get())).collect();
        if arguments.prover.is_some() {
            bail!("that prover is not on PATH; install it or give --prover-path{advice}");
        }
        eprintln!("no prover is on PATH, so every verdict is unknown; install one:{advice}");
    }
    // Ctrl-C must not leave a prover running.
    signals::listen()?;
    let progress = ProgressBar::new(cases.len() as u64).with_finish(ProgressFinish::AndClear);
    let proved =
        cases.par_iter().map(|case| case.verdicts(prover.as_ref(), !arguments.no_fixes).inspect(|_| progress.inc(1)));
    let verdicts = proved.collect::<Result<Vec<_>, _>>()?;
    progress.finish_and_clear();
    if let Some(sink) = report {
        let page = cellwitness_report::page("What the specification protects", &verify::report(&cases, &verdicts));
        sink.write(|out| Ok(out.write_all(page.as_bytes())?))?;
    }
    Sink::Stdout.write(|out| match arguments.format {
        Format::Jsonl => write_typed(out, "verdict", verdicts.iter().flatten()),
        Format::Text if prover.is_none() => Ok(()),
        Format::Text => {
            // A flow file's names could steer the terminal.
            let mut text = anstream::StripStream::new(Vec::new());
            write_text(&mut text, &verdicts)?;
            Ok(out.write_all(&text.into_inner())?)
        }
    })
}

impl Arguments {
    fn wanted_provers(&self) -> Vec<ProverKind> {
        self.prover.map_or(ProverKind::ALL.into(), |choice| vec![ProverKind::ALL[choice as usize]])
    }

    fn find_prover(&self) -> Option<Prover> {
        self.wanted_provers().into_iter().find_map(|kind| {
            let program = self.prover_path.clone().or_else(|| kind.find())?;
            Some(Prover { kind, program, timeout: self.timeout, is_stopping: signals::is_stopping })
        })
    }
}

fn write_text(out: &mut dyn Write, procedures: &[Vec<Verdict>]) -> Result<()> {
    for verdicts in procedures {
        let Some(first) = verdicts.first() else { continue };
        writeln!(out, "{} ({})", first.procedure, first.clause)?;
        for of_subject in verdicts.chunk_by(|a, b| a.subject == b.subject) {
            writeln!(out, "  {}", of_subject[0].subject)?;
            for ground in &of_subject[0].grounds {
                writeln!(out, "    {}: {}", ground.reference, ground.statement)?;
            }
            of_subject.iter().try_for_each(|verdict| write_verdict(out, verdict))?;
        }
        writeln!(out)?;
    }
    Ok(writeln!(out, "{}", verify::summary(procedures))?)
}

fn write_verdict(out: &mut dyn Write, verdict: &Verdict) -> Result<()> {
    const FIELDS_SHOWN: usize = 5;
    write!(out, "    {:<15} {}", verdict.property, verdict.verdict)?;
    if verdict.verdict == Outcome::Violated && verdict.property == Property::Secrecy && !verdict.fields.is_empty() {
        let more = if verdict.fields.len() > FIELDS_SHOWN { ", …" } else { "" };
        write!(out, ": {}{more}", verdict.fields[..verdict.fields.len().min(FIELDS_SHOWN)].join(", "))?;
    }
    writeln!(out, "{}", verdict.note.as_ref().map_or(String::new(), |note| format!(": {note}")))?;
    if !verdict.trace.is_empty() {
        writeln!(out, "      attack: {}", verdict.trace.join(" "))?;
    }
    if let Some(fix) = &verdict.fix {
        writeln!(out, "      fix: {} (then: {})", fix.change, fix.verdict)?;
    }
    Ok(())
}
