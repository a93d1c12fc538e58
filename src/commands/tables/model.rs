//! `model`: show a model, or rename or drop a class.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cellwitness_detect::baseline::{self, Baseline};
use cellwitness_learn::{Class, Detector};
use cellwitness_report::printable;
use cellwitness_store::{Archive, Kind};
use serde_json::json;

use super::input::open_model;
use super::output::save_model;
use super::{Format, write_json};

/// The features of a fingerprint that the text lists.
const MARKS: usize = 8;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    show: Option<Show>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the settings, features, classes and fingerprints (the default)
    Show(Show),
    /// Give a class another name
    Rename {
        #[command(flatten)]
        target: Target,
        name: String,
    },
    /// Forget a class that evolved; the rows of a trained class become `unknown`
    Drop(Target),
}

#[derive(clap::Args)]
struct Show {
    model: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(clap::Args)]
struct Target {
    model: PathBuf,
    class: String,
    /// Write the changed model here, and leave the model itself as it is
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
}

impl Target {
    fn change(self, change: impl FnOnce(&mut Detector, &str) -> cellwitness_learn::Result<()>) -> Result<()> {
        let (archive, mut detector) = open_model(&self.model)?;
        change(&mut detector, &self.class)?;
        save_model(archive, &detector, self.output.as_ref().unwrap_or(&self.model))
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    match arguments.action.or(arguments.show.map(Action::Show)) {
        Some(Action::Show(Show { model, format })) => show(&model, format),
        Some(Action::Rename { target, name }) => target.change(|detector, class| detector.rename_class(class, &name)),
        Some(Action::Drop(target)) => target.change(Detector::drop_class),
        None => bail!("name a model"),
    }
}

fn show(path: &Path, format: Format) -> Result<()> {
    let (archive, mut out) = (Archive::open(path, Kind::Model)?, io::stdout().lock());
    let (baseline, detector) = (archive.get::<Baseline>(baseline::SECTION)?, Detector::load(&archive)?);
    ensure!(baseline.is_some() || detector.is_some(), "{} holds no field baseline and no detector", path.display());
    if let Some(baseline) = baseline {
        let (messages, kinds) = (baseline.messages, baseline.census().kinds_of_message);
        match format {
            Format::Jsonl => write_json(&mut out, "field-baseline", json!({"messages": messages, "kinds": kinds}))?,
            Format::Text => writeln!(out, "fields       of {kinds} kinds of message, from {messages} messages")?,
        }
    }
    detector.map_or(Ok(()), |detector| write_detector(&mut out, &detector, format))
}

fn write_detector(out: &mut impl Write, detector: &Detector, format: Format) -> Result<()> {
    let features: Vec<_> = detector.columns().collect();
    if let Format::Jsonl = format {
        let contents = json!({
            "detector": detector.kind(),
            "settings": detector.settings(),
            "seed": detector.seed(),
            "threshold": detector.threshold(),
            "calibration": detector.calibration(),
            "definitions": detector.definitions(),
            "features": features,
            "classes": detector.classes(),
        });
        return write_json(out, "model", contents);
    }
    writeln!(out, "detector     {}, seed {}", detector.kind(), detector.seed())?;
    writeln!(out, "settings     {}", printable(&detector.settings().to_string()))?;
    writeln!(out, "threshold    {}, set {}", detector.threshold(), printable(detector.calibration()))?;
    if let Some(definitions) = detector.definitions() {
        writeln!(out, "definitions  {definitions} CICFlowMeter")?;
    }
    writeln!(out, "features     {}: {}\n", features.len(), printable(&features.join(", ")))?;
    Ok(detector.classes().iter().try_for_each(|class| write_class(out, class))?)
}

fn write_class(out: &mut impl Write, class: &Class) -> io::Result<()> {
    let (name, rows) = (printable(&class.name), class.rows);
    let Some(fingerprint) = &class.fingerprint else {
        return writeln!(out, "class {name}, trained on {rows} rows{}", if class.dropped { ", dropped" } else { "" });
    };
    writeln!(out, "class {name}, evolved from {rows} rows\n  contribution       attention  feature")?;
    for mark in fingerprint.marks.iter().take(MARKS) {
        let [share, before, after] =
            [mark.contribution, mark.attention_before, mark.attention_after].map(|share| 100.0 * share);
        writeln!(out, "  {share:11.1}%  {before:4.1}% to {after:4.1}%  {}", printable(&mark.to_string()))?;
    }
    Ok(())
}
