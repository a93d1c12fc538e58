//! One module for each command, or group of commands.

mod decode;
mod features;
mod simulate;
#[cfg(feature = "tables")]
mod tables;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show every field of every message, with its bits
    Decode(decode::Arguments),
    /// Write a table of features from captures
    #[command(subcommand)]
    Features(features::Command),
    /// Write a simulated network's capture, with its truth, profile and keys
    Simulate(simulate::Arguments),
    #[cfg(feature = "tables")]
    #[command(flatten)]
    Tables(Box<tables::Command>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Decode(arguments) => decode::run(arguments),
            Self::Features(command) => command.run(),
            Self::Simulate(arguments) => simulate::run(arguments),
            #[cfg(feature = "tables")]
            Self::Tables(command) => command.run(),
        }
    }
}
