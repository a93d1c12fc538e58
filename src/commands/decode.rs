//! `decode`: every message's fields, with their places.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use cellwitness_engine::Tap;
use cellwitness_report::message::Printer;
use cellwitness_track::Pseudonyms;
use cellwitness_wire::Message;
use cellwitness_wire::capture::frame_source;
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::{Dissector, Envelope, Sink};

use crate::captures::Captures;
use crate::lines::Format;
use crate::setup::Keys;

#[derive(clap::Args)]
pub struct Arguments {
    /// pcap or pcapng files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    keys: Keys,
}

const OUTPUT_CHUNK: usize = 64 << 10;

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    // Devices are followed only to open their messages, so no pseudonym is ever shown and any key will do.
    let mut tap = Tap::new(Pseudonyms::new(&[], false), arguments.keys.load()?, ());
    let mut captures = Captures::open(&arguments.captures)?;
    captures.hide_progress();
    let names = captures.names.clone();
    let chunk = if arguments.captures.iter().all(|path| path.is_file()) { OUTPUT_CHUNK } else { 0 };
    let (mut dissector, mut printer, mut out) = (Dissector::default(), Printer::default(), Vec::new());
    let mut is_over = false;
    while !is_over {
        let mut print = |envelope: &Envelope, message: &mut Message| {
            if matches!(message.protocol, Protocol::Ngap | Protocol::S1ap | Protocol::F1ap) {
                tap.message(envelope, message);
            }
            let source = &names[frame_source(envelope.frame)];
            _ = match arguments.format {
                Format::Text => printer.text(&mut out, (names.len() > 1).then_some(source), envelope, message),
                Format::Jsonl => printer.json(&mut out, source, envelope, message),
            };
        };
        let frame = captures.read();
        is_over = !matches!(frame, Ok(Some(_)));
        match &frame {
            Ok(Some(frame)) => dissector.frame(frame, &mut print),
            _ => dissector.expire(u64::MAX, &mut print),
        }
        if is_over || out.len() > chunk {
            io::stdout().write_all(&out)?;
            out.clear();
        }
        frame?;
    }
    captures.finish();
    Ok(ExitCode::SUCCESS)
}
