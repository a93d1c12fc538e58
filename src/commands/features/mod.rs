//! `features`: tables for `train`, `score` and other tools, from captures.

mod flows;
mod labels;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// One row for each IP flow, plain or inside GTP-U, with CICFlowMeter's features
    Flows(flows::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Flows(arguments) => flows::run(arguments),
        }
    }
}
