//! Where findings go: standard output, the report and the evidence capture.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::AutoStream;
use anyhow::Result;
use cellwitness_detect::Finding;
use cellwitness_engine::Summary;
use cellwitness_report::{Evidence, Findings, Sources, eve, html, json, text};
use cellwitness_store::Access;

use crate::files::Output;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Jsonl,
    /// Suricata's alert records
    Eve,
}

#[derive(clap::Args, Clone, Default)]
#[group(id = "results")]
pub struct Options {
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Write a self-contained HTML report
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write the cited frames, with comments. They hold real identities, so only the owner can read the file
    #[arg(long, value_name = "FILE.pcapng")]
    pub evidence: Option<PathBuf>,
}

pub struct Results {
    pub findings: Findings,
    pub sources: Sources,
    pub evidence: Evidence,
    format: Format,
    reveal: bool,
    report: Option<Output>,
    capture: Option<Output>,
}

impl Results {
    /// `room` is how many findings to keep.
    pub fn new(options: &Options, inputs: &[&PathBuf], reveal: bool, room: usize) -> Result<Self> {
        let inputs = || inputs.iter().copied();
        let access = Access::revealing(reveal);
        Ok(Self {
            findings: Findings::new(room),
            sources: Sources::default(),
            evidence: Evidence::default(),
            format: options.format,
            reveal,
            report: options
                .report
                .as_ref()
                .map(|path| Output::create(path, access, inputs().chain(&options.evidence)))
                .transpose()?,
            capture: options
                .evidence
                .as_ref()
                .map(|path| Output::create(path, Access::OwnerOnly, inputs()))
                .transpose()?,
        })
    }

    pub fn needs_frames(&self) -> bool {
        self.report.is_some() || self.capture.is_some()
    }

    /// The findings whose frames are needed.
    pub fn shown(&self) -> Vec<&Finding> {
        let mut ranked = self.findings.ranked();
        ranked.truncate(if self.capture.is_some() { usize::MAX } else { html::MOST_DETAILED });
        ranked
    }

    pub fn add(&mut self, finding: Finding) {
        if self.needs_frames() {
            self.evidence.claim(&finding);
        }
        self.findings.add(finding);
    }

    pub fn print<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) -> io::Result<()> {
        let mut out = BufWriter::new(self.stdout());
        for finding in findings {
            match self.format {
                Format::Text => text::finding(&mut out, finding, &self.sources)?,
                Format::Jsonl => writeln!(out, "{}", json::finding(finding, &self.sources))?,
                Format::Eve => writeln!(out, "{}", eve::alert(finding, &self.sources))?,
            }
        }
        out.flush()
    }

    pub fn print_all(&self) -> io::Result<()> {
        match self.format {
            Format::Text => text::findings(&mut self.stdout(), &self.findings, &self.sources),
            _ => self.print(self.findings.ranked()),
        }
    }

    pub fn print_summary(&self, summary: &Summary) -> io::Result<()> {
        match self.format {
            Format::Text => text::summary(&mut self.stdout(), summary, &self.findings),
            Format::Jsonl => writeln!(self.stdout(), "{}", json::summary(summary, &self.findings)),
            Format::Eve => text::summary(&mut anstream::stderr(), summary, &self.findings),
        }
    }

    pub fn write_files(&mut self, summary: &mut Summary) -> Result<()> {
        if let Some(capture) = self.capture.take() {
            let missing =
                capture.write(|out| Ok(self.evidence.write_capture(out, &self.findings.ranked(), &self.sources)?))?;
            summary.notes.extend(
                (missing > 0).then(|| {
                    format!("{missing} cited frames were no longer held, and are not in the evidence capture")
                }),
            );
        }
        self.report.take().map_or(Ok(()), |report| {
            report.write(|out| {
                Ok(out.write_all(
                    html::report(&self.findings, summary, &self.sources, &self.evidence, self.reveal)?.as_bytes(),
                )?)
            })
        })
    }

    /// A reader that closed the pipe early does not change whether there were alerts.
    pub fn exit_code(&self, printed: io::Result<()>) -> Result<ExitCode> {
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(anyhow::Error::new(error).context("cannot write to standard output"))
            }
            _ => Ok(ExitCode::from(u8::from(self.findings.alerts() > 0))),
        }
    }

    fn stdout(&self) -> AutoStream<io::Stdout> {
        if self.format == Format::Text { anstream::stdout() } else { AutoStream::always_ansi(io::stdout()) }
    }
}
