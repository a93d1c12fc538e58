//! `spec`: from a 3GPP specification to a dependency graph, proofs and checks.

mod graph;
mod inputs;
mod lab;
mod model;
mod outputs;
mod refine;
mod train;
mod verify;

use std::process::ExitCode;

use anyhow::Result;

use crate::lines::Format;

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
