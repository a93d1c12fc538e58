//! `spec train`: CAL, and how it compares on clauses that it has not seen.

use std::io::Write;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Result, ensure};
use cellwitness_spec::cal::{DEFAULT_GPT2, Encoder, Label, Options, Score, Size, Training};
use cellwitness_spec::{draw, json_lines, read_file};

use super::Format;
use super::inputs::Sources;
use super::model::{Gpt2, finding_gpt2, with_progress};
use super::outputs::{Sink, write_typed};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Where the model goes
    #[arg(short, long, value_name = "MODEL", default_value = "cal.model")]
    output: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Draw the ROC curves in this file
    #[arg(long, value_name = "FILE.svg")]
    roc: Option<PathBuf>,
    /// Train on these labels too; they overrule the rules
    #[arg(long, value_name = "FILE.jsonl")]
    labels: Option<PathBuf>,
    /// Score against these labels, with their clauses held out; they are never trained on
    #[arg(long, value_name = "FILE.jsonl")]
    judge: Option<PathBuf>,
    /// Do not train the two LSTM baselines
    #[arg(long)]
    no_baselines: bool,
    /// Keep the model that was scored, in place of one trained again on every clause
    #[arg(long)]
    no_refit: bool,
    #[command(flatten)]
    gpt2: Gpt2,
    /// How many of GPT-2's layers read the text; the paper has 12
    #[arg(long, value_name = "N", default_value_t = 4)]
    gpt2_layers: usize,
    /// Layers of cross-attention, and as many of self-attention; the paper has 6
    #[arg(long, value_name = "N", default_value_t = 1)]
    layers: usize,
    /// The paper has 6
    #[arg(long, value_name = "N", default_value_t = 4)]
    heads: usize,
    /// The paper has 768
    #[arg(long, value_name = "N", default_value_t = 64)]
    width: usize,
    #[arg(long, value_name = "N", default_value_t = 30)]
    epochs: usize,
    /// Adam's learning rate
    #[arg(long, default_value_t = 0.002)]
    rate: f32,
    /// The least weight of a class in the balanced loss; the paper has 0
    #[arg(long, value_name = "WEIGHT", default_value_t = 0.1)]
    weight_floor: f32,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { sources, labels, judge, gpt2, width, layers, heads, epochs, rate, weight_floor, seed, .. } =
        &arguments;
    ensure!(arguments.output.as_os_str() != "-", "a model goes to a file, not to standard output");
    let [_, roc] = Sink::open_all(
        [Some(&arguments.output), arguments.roc.as_ref()],
        sources.specs.iter().chain(labels).chain(judge),
    )?;
    let inputs = sources.open()?;
    ensure!(
        inputs.documents.len() == sources.specs.len(),
        "CAL learns from the text of specifications, not from graphs"
    );
    let read = |path: &PathBuf| json_lines::<Label>(&read_file(path)?, path);
    let (labels, judge) = (labels.as_ref().map(read).transpose()?, judge.as_ref().map(read).transpose()?);
    let size = Size { width: *width, layers: *layers, heads: *heads };
    let training = Training {
        documents: &inputs.documents,
        selection: &sources.selection(),
        options: Options { size, epochs: *epochs, rate: *rate, weight_floor: *weight_floor, seed: *seed },
        labels: labels.unwrap_or_default(),
        judge: judge.as_deref(),
        with_baselines: !arguments.no_baselines,
        refit: !arguments.no_refit,
    };
    training.options.check()?;
    let source = gpt2.gpt2.as_deref().unwrap_or(DEFAULT_GPT2);
    let encoder = finding_gpt2(|| Encoder::open(source, arguments.gpt2_layers, gpt2.cache.as_deref()))?;
    let (cal, scores) = with_progress(|progress| training.run(encoder, progress))?;
    cal.save(&arguments.output)?;
    eprintln!("wrote {}", arguments.output.display());
    if let Some(sink) = roc {
        sink.write(|out| Ok(write!(out, "{}", draw::roc_svg(&scores))?))?;
    }
    Sink::Stdout.write(|out| match arguments.format {
        Format::Jsonl => write_typed(out, "score", &scores),
        Format::Text => write_table(out, &scores, judge.is_some()),
    })
}

fn write_table(out: &mut dyn Write, scores: &[Score], is_judged: bool) -> Result<()> {
    writeln!(out, "On held-out clauses, against {} labels:", if is_judged { "the judge's" } else { "the rules'" })?;
    writeln!(out, "relation         holding    pairs  method          precision  recall    AUC")?;
    for score in scores.iter().filter(|score| score.positives + score.negatives > 0) {
        let relation = score.relation.map_or("all".into(), |relation| relation.to_string());
        let figures = [score.precision, score.recall, score.auc];
        let [precision, recall, auc] = figures.map(|figure| figure.map_or("-".into(), |figure| format!("{figure:.3}")));
        let (holding, pairs, method) = (score.positives, score.positives + score.negatives, score.method);
        writeln!(out, "{relation:<16} {holding:>7} {pairs:>8}  {method:<15} {precision:>9} {recall:>7} {auc:>6}")?;
    }
    Ok(())
}
