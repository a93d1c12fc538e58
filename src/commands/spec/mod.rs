//! `spec`: from a 3GPP specification to a dependency graph, proofs and checks.

mod graph;
mod lab;
mod model;
mod refine;
mod train;
mod verify;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use cellwitness_spec::{Document, Graph, Selection, read_file};
use cellwitness_store::{Access, AtomicFile};
use serde::Serialize;

use crate::lines::write_json;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what includes, generates and protects what, with the clause behind each edge
    Graph(graph::Arguments),
    /// Train CAL, the model that reads relations from the text
    Train(train::Arguments),
    /// Check the graph against captures and experiments, and correct it
    Refine(refine::Arguments),
    /// Perform experiments on a device and a network inside this process
    Lab(lab::Arguments),
    /// Prove which messages can be read, forged or replayed, with ProVerif or Verifpal
    Verify(verify::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Graph(arguments) => graph::run(arguments),
            Self::Train(arguments) => train::run(arguments),
            Self::Refine(arguments) => refine::run(arguments),
            Self::Lab(arguments) => lab::run(arguments),
            Self::Verify(arguments) => verify::run(arguments),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
}

#[derive(clap::Args)]
struct Sources {
    /// Specifications as .zip, .docx, Markdown or Word's text export, or graphs saved with `--format jsonl`
    #[arg(required = true, value_name = "SPEC")]
    specs: Vec<PathBuf>,
    /// Only these clauses, as in 5.3.1-5.3.5 or 5.3.4,33.501:6.2
    #[arg(long, value_name = "A-B")]
    clauses: Option<Selection>,
}

/// What the files on the command line hold.
#[derive(Default)]
struct Inputs {
    documents: Vec<Document>,
    saved: Graph,
    damage_noted: std::cell::OnceCell<()>,
}

impl Sources {
    fn selection(&self) -> Selection {
        self.clauses.clone().unwrap_or_default()
    }

    fn open(&self) -> Result<Inputs> {
        let inputs = Inputs::open(&self.specs)?;
        let selection = self.selection();
        let has_clause = |document: &Document| {
            document.clauses.iter().any(|clause| selection.contains(&document.name, &clause.number))
        };
        ensure!(
            inputs.documents.is_empty() || inputs.documents.iter().any(has_clause),
            "no clause of the specifications lies in --clauses"
        );
        Ok(inputs)
    }
}

impl Inputs {
    fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            let bytes = read_file(path)?;
            if Graph::is_json(&bytes) {
                inputs.saved.merge(Graph::from_json(&bytes, path)?);
            } else {
                inputs.documents.push(Document::from_bytes(&bytes, path)?);
            }
        }
        Ok(inputs)
    }

    /// The saved graphs together with what the rules find in the documents.
    fn graph(&self, selection: &Selection) -> Result<Graph> {
        self.graph_by(selection, |document| Ok(Graph::extract(document, selection)))
    }

    fn graph_by(&self, selection: &Selection, extract: impl Fn(&Document) -> Result<Graph>) -> Result<Graph> {
        let mut graph = self.saved.clone();
        graph.edges.retain(|edge| edge.clause.is_empty() || selection.contains(&edge.document, &edge.clause));
        for document in &self.documents {
            graph.merge(extract(document)?);
        }
        if graph.unparsed_definitions > 0 {
            let note = || eprintln!("note: skipped {} ASN.1 definitions that do not parse", graph.unparsed_definitions);
            self.damage_noted.get_or_init(note);
        }
        Ok(graph)
    }
}

/// Checked before any work is done, which may take minutes.
fn check_outputs<'a>(outputs: &[Option<&PathBuf>], inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let mut taken: Vec<PathBuf> = inputs.into_iter().filter_map(|input| input.canonicalize().ok()).collect();
    for output in outputs.iter().flatten().filter(|output| output.as_os_str() != "-") {
        let target = output.canonicalize().or_else(|_| std::path::absolute(output))?;
        ensure!(
            !taken.contains(&target),
            "{} is also an input or another output; choose another name",
            output.display()
        );
        ensure!(
            target.parent().is_none_or(Path::is_dir),
            "cannot write {}: its folder does not exist",
            output.display()
        );
        taken.push(target);
    }
    Ok(())
}

/// Writes to the file, whole or not at all, or else to standard output.
fn write_to(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if let Some(path) = path.filter(|path| *path != "-") {
        let mut file = AtomicFile::create(path, Access::Shared)?;
        write(&mut file)?;
        return Ok(file.commit()?);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

fn write_lines(out: &mut dyn Write, records: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    for record in records {
        serde_json::to_writer(&mut *out, &record)?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_typed(
    out: &mut dyn Write,
    r#type: &'static str,
    records: impl IntoIterator<Item = impl Serialize>,
) -> Result<()> {
    records.into_iter().try_for_each(|record| write_json(out, r#type, record))
}
