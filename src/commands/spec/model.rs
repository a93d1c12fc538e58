//! The options that bring CAL into a command, and its progress bar.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use cellwitness_spec::cal::{Cal, Progress};
use cellwitness_spec::{Graph, Selection};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::inputs::Inputs;

#[derive(clap::Args)]
pub struct Gpt2 {
    /// A folder with GPT-2's config.json and model.safetensors, or a name on the Hugging Face hub
    /// [default: openai-community/gpt2, or what the model was trained with]
    #[arg(long, value_name = "FOLDER|NAME")]
    pub gpt2: Option<String>,
    /// Where GPT-2's encodings are kept [default: cellwitness/encodings in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Model {
    /// Add the edges that a model from `spec train` finds
    #[arg(long, value_name = "MODEL")]
    pub model: Option<PathBuf>,
    /// Use the model's edges alone
    #[arg(long, requires = "model")]
    model_only: bool,
    #[command(flatten)]
    gpt2: Gpt2,
}

impl Model {
    pub fn open(&self) -> Result<Option<Cal>> {
        let open = |path: &PathBuf| Cal::open(path, self.gpt2.gpt2.as_deref(), self.gpt2.cache.as_deref());
        self.model.as_ref().map(|path| finding_gpt2(|| open(path))).transpose()
    }

    pub fn graph(&self, cal: Option<&Cal>, inputs: &Inputs, selection: &Selection) -> Result<Graph> {
        let Some(cal) = cal else { return inputs.graph(selection) };
        ensure!(!inputs.documents.is_empty(), "a model reads a specification's text, and only graphs were given");
        let extract = if self.model_only { Cal::graph } else { Cal::graph_with_rules };
        inputs.graph_by(selection, |document| with_progress(|progress| extract(cal, document, selection, progress)))
    }
}

pub fn finding_gpt2<T>(work: impl FnOnce() -> cellwitness_spec::Result<T>) -> Result<T> {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.set_message("finding GPT-2, which is downloaded on first use");
    spinner.enable_steady_tick(Duration::from_millis(200));
    Ok(work()?)
}

pub fn with_progress<T>(work: impl FnOnce(Progress) -> cellwitness_spec::Result<T>) -> Result<T> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    Ok(work(&|stage, done, total| {
        if done == 1 {
            bar.reset();
            bar.set_message(stage);
            bar.set_length(total as u64);
        }
        bar.set_position(done as u64);
    })?)
}
