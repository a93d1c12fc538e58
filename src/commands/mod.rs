//! One module for each command, or group of commands.

mod checks;
mod compare_messages;
mod decode;
mod demo;
mod features;
#[cfg(feature = "kafka")]
mod feed;
mod learn;
mod manual;
mod scan;
mod simulate;
#[cfg(feature = "spec")]
mod spec;
mod tables;
mod watch;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Simulate attacks, learn, scan, and show the findings beside the truth
    Demo(demo::Arguments),
    /// Find attacks in captures
    Scan(scan::Arguments),
    /// Find attacks as they happen: on a pipe, an interface or a folder of rotating captures
    Watch(watch::Arguments),
    /// Run the first stage at a tap, and publish its events for `watch --kafka`
    #[cfg(feature = "kafka")]
    Feed(feed::Arguments),
    /// Learn what is normal from clean captures
    Learn(learn::Arguments),
    /// List the checks, with their references and look-alikes
    Checks(checks::Arguments),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the man page
    Man(manual::Man),
    /// Show every field of every message, with its bits
    Decode(decode::Arguments),
    /// Write a table of features from captures
    #[command(subcommand)]
    Features(features::Command),
    /// Write a simulated network's capture, with its truth, profile and keys
    Simulate(simulate::Arguments),
    #[command(flatten)]
    Tables(Box<tables::Command>),
    /// Set the XOR method beside a CNN and an LSTM on simulated tampering
    CompareMessages(compare_messages::Arguments),
    /// Turn a 3GPP specification into a dependency graph, proofs and checks
    #[cfg(feature = "spec")]
    #[command(subcommand)]
    Spec(spec::Command),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(arguments) => demo::run(arguments),
            Self::CompareMessages(arguments) => compare_messages::run(arguments),
            #[cfg(feature = "kafka")]
            Self::Feed(arguments) => feed::run(arguments),
            Self::Scan(arguments) => scan::run(arguments),
            Self::Watch(arguments) => watch::run(arguments),
            Self::Learn(arguments) => learn::run(arguments),
            Self::Checks(arguments) => checks::run(arguments),
            Self::Completions(arguments) => manual::completions(arguments),
            Self::Man(arguments) => manual::man(arguments),
            Self::Decode(arguments) => decode::run(arguments),
            Self::Features(command) => command.run(),
            Self::Simulate(arguments) => simulate::run(arguments),
            Self::Tables(command) => command.run(),
            #[cfg(feature = "spec")]
            Self::Spec(command) => command.run(),
        }
    }
}
