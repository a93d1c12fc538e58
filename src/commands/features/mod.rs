//! `features`: tables for `train`, `score` and other tools, from captures.

mod flows;
mod labels;
mod roaming;
mod update_labels;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// One row for each IP flow, plain or inside GTP-U, with CICFlowMeter's features
    Flows(flows::Arguments),
    /// One row for each location update over MAP, Diameter or GTP-C, with the SS7 paper's features
    Roaming(roaming::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Flows(arguments) => flows::run(arguments),
            Self::Roaming(arguments) => roaming::run(arguments),
        }
    }
}
