//! `features roaming`: one CSV row for each location update, from the code that `scan` uses.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use anstream::eprintln;
use anyhow::Result;
use cellwitness_detect::features::COLUMNS;
use cellwitness_detect::{Learned, UpdateJudge};
use cellwitness_engine::{Analysis, Frames};
use cellwitness_report::timestamp;
use cellwitness_store::Access;
use cellwitness_track::roaming::Operation;
use cellwitness_wire::capture::{frame_number, frame_source};

use super::update_labels::UpdateLabels;
use crate::captures::Captures;
use crate::files::Output;
use crate::setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// pcap or pcapng files, gzipped or not; `-` is standard input
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    /// Standard output unless given
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// The profile that `scan` will be given with the model
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Add a label column: from truth.jsonl, or from a table with the columns frame and label
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Show subscribers' identities, not their pseudonyms
    #[arg(long)]
    reveal: bool,
}

struct Recorder(mpsc::Sender<(Operation, Vec<f64>)>);

impl UpdateJudge for Recorder {
    fn judge(&self, operation: &Operation, row: &[f64]) -> Option<Learned> {
        _ = self.0.send((operation.clone(), row.into()));
        None
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let inputs = arguments.captures.iter().chain(&arguments.profile).chain(&arguments.labels);
    match &arguments.output {
        Some(path) => {
            Output::create(path, Access::revealing(arguments.reveal), inputs)?.write(|out| write(&arguments, out))?
        }
        None => write(&arguments, io::stdout().lock())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write(arguments: &Arguments, out: impl Write) -> Result<()> {
    let mut labels = arguments.labels.as_deref().map(UpdateLabels::read).transpose()?;
    let mut setup =
        setup::Options { profile: arguments.profile.clone(), reveal: arguments.reveal, ..Default::default() }.load()?;
    let (recorder, updates) = mpsc::channel();
    setup.context.update_judges.push(Arc::new(Recorder(recorder)));
    let (mut captures, mut frames, mut analysis) =
        (Captures::open(&arguments.captures)?, Frames::default(), Analysis::new(setup));

    let mut out = io::BufWriter::new(out);
    let names: Vec<_> = COLUMNS.iter().map(|(name, _)| name.as_str()).collect();
    writeln!(
        out,
        "frame,time,protocol,subscriber,peer,{}{}",
        names.join(","),
        if labels.is_some() { ",label" } else { "" }
    )?;
    let (mut rows, mut is_over) = (0, false);
    while !is_over {
        is_over = !captures.decode_next(&mut frames, &mut analysis)?;
        analysis.outlet.revisions.clear();
        for (update, values) in updates.try_iter() {
            let (frame, subscriber) =
                (update.cite.frame, update.subscriber.map(|subscriber| subscriber.to_string()).unwrap_or_default());
            if arguments.captures.len() > 1 {
                write!(out, "{}:", frame_source(frame) + 1)?;
            }
            write!(
                out,
                "{},{},{},{subscriber},{}",
                frame_number(frame),
                timestamp(update.cite.time),
                update.protocol.name(),
                cell(&update.node.to_string())
            )?;
            values.iter().try_for_each(|&value| write!(out, ",{}", value as f32))?;
            if let Some(labels) = &mut labels {
                let label =
                    update.frames.iter().chain([&frame]).filter_map(|frame| labels.by_frame.remove(frame)).last();
                write!(out, ",{}", cell(label.as_deref().unwrap_or(labels.otherwise)))?;
            }
            writeln!(out)?;
            rows += 1;
        }
    }
    captures.finish();
    eprintln!("{rows} location updates");
    if let Some(unused) = labels.map(|labels| labels.by_frame.len()).filter(|&unused| unused > 0) {
        eprintln!("note: {unused} labels name frames that hold no location update");
    }
    Ok(out.flush()?)
}

/// Text with nothing in it that a CSV reader or a spreadsheet would act on.
fn cell(text: &str) -> String {
    let is_plain = |(at, c): (usize, char)| c.is_alphanumeric() || at > 0 && " .:-_".contains(c);
    text.char_indices().map(|each| if is_plain(each) || text.parse::<i64>().is_ok() { each.1 } else { '_' }).collect()
}
