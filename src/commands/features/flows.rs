//! `features flows`: one CSV row for each flow.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Result;
use cellwitness_engine::Tap;
use cellwitness_flow::{COLUMNS, FlowRow, FlowTable, Tunnel};
use cellwitness_store::Access;
use cellwitness_track::Subscriber;
use cellwitness_wire::Message;
use cellwitness_wire::Table;
use cellwitness_wire::capture::{frame_number, frame_source};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::transport::{Dissector, Envelope, Sink};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;

use super::labels::FlowLabels;
use crate::captures::Captures;
use crate::files::Output;
use crate::secret;

const MOST_NAMES: usize = 2_000_000;
const BLOCK: usize = 1 << 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// pcap or pcapng files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    /// Standard output unless given
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// Add a Label column from the truth file of `simulate`
    #[arg(long, value_name = "truth.jsonl")]
    labels: Option<PathBuf>,
    /// Write a running flow once a second, as a live detector sees it, and not only at its end
    #[arg(long)]
    interim: bool,
    /// Show subscribers' identities, and add the addresses
    #[arg(long)]
    reveal: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let inputs = arguments.captures.iter().chain(&arguments.labels);
    match &arguments.output {
        Some(path) => {
            Output::create(path, Access::revealing(arguments.reveal), inputs)?.write(|out| write(&arguments, out))
        }
        None => write(&arguments, &mut io::stdout()),
    }
}

fn write(arguments: &Arguments, out: &mut dyn Write) -> Result<ExitCode> {
    let labels = arguments.labels.as_deref().map(FlowLabels::read).transpose()?;
    let (mut captures, mut dissector) = (Captures::open(&arguments.captures)?, Dissector::default());
    let mut flows = Flows {
        table: FlowTable::default(),
        csv: Csv { arguments, labels, names: Table::new(MOST_NAMES), text: Vec::new(), rows: 0 },
        packets: 0,
        tap: Tap::new(secret::pseudonyms(arguments.reveal)?, None, ()),
    };
    flows.table.skips_interim_rows = !arguments.interim;
    flows.csv.header();
    while let Some(frame) = captures.read()? {
        dissector.frame(frame, &mut flows);
        flows.csv.spill(out, BLOCK)?;
    }
    let (Flows { mut table, mut csv, packets, .. }, mut written) = (flows, Ok(()));
    table.expire(u64::MAX, &mut |row| {
        if written.is_ok() {
            csv.row(row);
            written = csv.spill(out, BLOCK);
        }
    });
    written.and_then(|()| csv.spill(out, 0))?;

    captures.finish();
    eprintln!("{} rows from {packets} packets in {} frames", csv.rows, dissector.counts().frames);
    table.skipped.ranked().iter().for_each(|(reason, count)| eprintln!("note: {count} packets were skipped: {reason}"));
    if table.overflowed > 0 {
        eprintln!("note: {} flows were ended early because the flow table was full", table.overflowed);
    }
    Ok(ExitCode::SUCCESS)
}

struct Flows<'a> {
    table: FlowTable,
    csv: Csv<'a>,
    packets: u64,
    /// Follows sessions, to learn whose each tunnel is.
    tap: Tap<()>,
}

impl Flows<'_> {
    fn count(&mut self, envelope: &Envelope, tunnel: Option<Tunnel>, packet: &[u8]) {
        self.packets += 1;
        if envelope.duplicate {
            return self.table.skipped.count("recorded twice");
        }
        let owner = || self.tap.state.correlator.owner_of(tunnel?.destination, tunnel?.teid);
        if self.csv.arguments.reveal
            && let Some(owner) = owner()
        {
            self.csv.names.entry(owner.key, envelope.time, || owner.clone());
        }
        let key = || owner().map(|owner| owner.key);
        self.table.packet(envelope.time, envelope.frame, packet, tunnel, key, &mut |row| self.csv.row(row));
    }
}

impl Sink for Flows<'_> {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        if matches!(message.protocol, Protocol::Gtpv1 | Protocol::Gtpv2 | Protocol::Pfcp) {
            self.tap.message(envelope, message);
        }
    }

    fn packet(&mut self, envelope: &Envelope, packet: &[u8]) {
        self.count(envelope, None, packet);
    }

    fn tunnelled(&mut self, envelope: &Envelope, tunnel: Tunnel, packet: &[u8]) -> bool {
        self.count(envelope, Some(tunnel), packet);
        true
    }
}

/// No cell can hold a comma or a quote.
struct Csv<'a> {
    arguments: &'a Arguments,
    labels: Option<FlowLabels>,
    names: Table<u64, Subscriber>,
    text: Vec<u8>,
    rows: u64,
}

impl Csv<'_> {
    fn header(&mut self) {
        let addresses = if self.arguments.reveal { "Src IP,Dst IP," } else { "" };
        let label = if self.labels.is_some() { ",Label" } else { "" };
        _ = writeln!(self.text, "frame,Timestamp,tunnel,subscriber,{addresses}Src Port,{}{label}", COLUMNS.join(","));
    }

    fn row(&mut self, row: &FlowRow) {
        if self.arguments.interim && row.repeat {
            return;
        }
        self.rows += 1;
        let (text, mut whole, mut fraction) = (&mut self.text, itoa::Buffer::new(), zmij::Buffer::new());
        if self.arguments.captures.len() > 1 {
            _ = write!(text, "{}:", frame_source(row.first_frame) + 1);
        }
        text.extend_from_slice(whole.format(frame_number(row.first_frame)).as_bytes());
        text.push(b',');
        let time = Timestamp::from_nanosecond(row.first_time.into()).unwrap_or(Timestamp::MAX);
        _ = DateTimePrinter::new().print_timestamp(&time, &mut *text);
        text.push(b',');
        text.extend_from_slice(row.tunnel.map_or("", |tunnel| whole.format(tunnel.teid)).as_bytes());
        text.push(b',');
        if let Some(key) = row.owner {
            _ = write!(text, "{}", self.names.get(&key).cloned().unwrap_or(Subscriber::with_key(key)));
        }
        if self.arguments.reveal {
            _ = write!(text, ",{},{}", row.source.ip(), row.destination.ip());
        }
        text.push(b',');
        text.extend_from_slice(whole.format(row.source.port()).as_bytes());
        for value in row.values {
            match value as u32 {
                digit @ ..10 if digit as f32 == value => text.extend([b',', b'0' + digit as u8]),
                number => {
                    let is_whole = number < u32::MAX && number as f32 == value;
                    text.push(b',');
                    text.extend_from_slice(
                        if is_whole { whole.format(number) } else { fraction.format_finite(value) }.as_bytes(),
                    );
                }
            }
        }
        if let Some(labels) = &self.labels {
            _ = write!(text, ",{}", labels.of(row));
        }
        text.push(b'\n');
    }

    fn spill(&mut self, out: &mut dyn Write, least: usize) -> io::Result<()> {
        if self.text.len() >= least {
            out.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }
}
