//! The `cellwitness` command: arguments, files, progress and exit codes.

mod captures;
mod commands;
mod files;
#[cfg(feature = "kafka")]
mod kafka;
mod lines;
mod live;
mod pupil;
mod results;
mod secret;
mod setup;
mod signals;

use std::process::ExitCode;

use anstream::eprintln;
use cellwitness_report::printable;
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A passive, explainable security monitor for mobile network signalling.
///
/// Exit status: 0 fine, 1 `scan` or `watch` raised an alert, 2 error.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Arguments::parse().command.run().unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        // An error may quote a file, and that text must not act on the terminal.
        let lines: Vec<_> = format!("{error:#}").split('\n').map(|line| printable(line).into_owned()).collect();
        eprintln!("cellwitness: {}", lines.join("\n"));
        ExitCode::from(2)
    })
}

/// A reader such as `head` that has seen enough is not an error.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref().map(std::io::Error::kind);
        kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind())
            == Some(std::io::ErrorKind::BrokenPipe)
    })
}
