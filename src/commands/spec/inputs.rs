//! The specifications and saved graphs that a command is given.

use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Result, ensure};
use cellwitness_spec::{Document, Graph, Selection, read_file};

#[derive(clap::Args)]
pub struct Sources {
    /// Specifications as .zip, .docx, Markdown or Word's text export, or graphs saved with `--format jsonl`
    #[arg(required = true, value_name = "SPEC")]
    pub specs: Vec<PathBuf>,
    /// Only these clauses, as in 5.3.1-5.3.5 or 5.3.4,33.501:6.2
    #[arg(long, value_name = "A-B")]
    clauses: Option<Selection>,
}

/// What the files on the command line hold.
#[derive(Default)]
pub struct Inputs {
    pub documents: Vec<Document>,
    saved: Graph,
    damage_noted: std::cell::OnceCell<()>,
}

impl Sources {
    pub fn selection(&self) -> Selection {
        self.clauses.clone().unwrap_or_default()
    }

    pub fn open(&self) -> Result<Inputs> {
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
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            let bytes = read_file(path)?;
            ensure!(!bytes.is_empty(), "{} is empty", path.display());
            if Graph::is_json(&bytes) || path.extension().is_some_and(|extension| extension == "jsonl") {
                inputs.saved.merge(Graph::from_json(&bytes, path)?);
            } else {
                inputs.documents.push(Document::from_bytes(&bytes, path)?);
            }
        }
        Ok(inputs)
    }

    /// The saved graphs together with what the rules find in the documents.
    pub fn graph(&self, selection: &Selection) -> Result<Graph> {
        self.graph_by(selection, |document| Ok(Graph::extract(document, selection)))
    }

    pub fn graph_by(&self, selection: &Selection, extract: impl Fn(&Document) -> Result<Graph>) -> Result<Graph> {
        let mut graph = self.saved.clone();
        graph.edges.retain(|edge| edge.clause.is_empty() || selection.contains(&edge.document, &edge.clause));
        for document in &self.documents {
            graph.merge(extract(document)?);
            ensure!(
                !graph.is_cut_short,
                "the specification {} has far more names, sentences or relations than any real standard; split it",
                document.name
            );
        }
        if graph.unparsed_definitions > 0 {
            let note = || eprintln!("note: skipped {} ASN.1 definitions that do not parse", graph.unparsed_definitions);
            self.damage_noted.get_or_init(note);
        }
        Ok(graph)
    }
}
