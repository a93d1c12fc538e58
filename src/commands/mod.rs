//! One module for each command, or group of commands.

mod decode;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show every field of every message, with its bits
    Decode(decode::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Decode(arguments) => decode::run(arguments),
        }
    }
}
