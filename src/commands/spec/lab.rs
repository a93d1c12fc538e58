//! `spec lab`: the built-in test bed, which takes experiments and gives results as any other would.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cellwitness_lab::{Experiment, Lab};
use cellwitness_spec::{json_lines, read_file};
use rayon::prelude::*;

use super::outputs::{Sink, write_typed};

#[derive(clap::Args)]
pub struct Arguments {
    /// JSON lines as `spec refine --experiments` writes them; `-` is standard input
    #[arg(value_name = "EXPERIMENTS")]
    experiments: PathBuf,
    /// Draws the subscriber's keys
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(Arguments { experiments, seed }: Arguments) -> Result<()> {
    Sink::Stdout.write(|out| perform(out, &read_file(&experiments)?, &experiments, seed))
}

/// `path` is the name that errors use.
pub fn perform(out: &mut dyn Write, experiments: &[u8], path: &Path, seed: u64) -> Result<()> {
    let (experiments, lab) = (json_lines::<Experiment>(experiments, path)?, Lab::new(seed));
    let results: Vec<_> = experiments.par_iter().map(|experiment| lab.perform(experiment)).collect();
    write_typed(out, "result", results)
}
