//! `decode`: every message's fields, with their places.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use cellwitness_report::message::Printer;
use cellwitness_wire::Message;
use cellwitness_wire::capture::frame_source;
use cellwitness_wire::transport::{Dissector, Envelope};

use crate::captures::Captures;

#[derive(clap::Args)]
pub struct Arguments {
    /// pcap or pcapng files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut captures = Captures::open(&arguments.captures)?;
    captures.hide_progress();
    let names = captures.names.clone();
    let (mut dissector, mut printer, mut out) = (Dissector::default(), Printer::default(), Vec::new());
    while let Some(frame) = captures.read()? {
        dissector.frame(frame, &mut |envelope: &Envelope, message: &mut Message| {
            let source = &names[frame_source(envelope.frame)];
            _ = match arguments.format {
                Format::Text => printer.text(&mut out, (names.len() > 1).then_some(source), envelope, message),
                Format::Jsonl => printer.json(&mut out, source, envelope, message),
            };
        });
        io::stdout().write_all(&out)?;
        out.clear();
    }
    captures.finish();
    Ok(ExitCode::SUCCESS)
}
