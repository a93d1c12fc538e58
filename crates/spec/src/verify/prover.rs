//! Runs a prover as a separate program.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use wait_timeout::ChildExt;

use super::model::{Goal, Model};
use super::{Answers, Property, proverif, verifpal};
use crate::{Error, Result};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProverKind {
    Proverif,
    Verifpal,
}

impl ProverKind {
    /// The stronger first.
    pub const ALL: [Self; 2] = [Self::Proverif, Self::Verifpal];

    pub(super) fn name(self) -> &'static str {
        if self == Self::Proverif { "proverif" } else { "verifpal" }
    }

    /// Looks for the program on `PATH`.
    pub fn find(self) -> Option<PathBuf> {
        let file = format!("{}{}", self.name(), std::env::consts::EXE_SUFFIX);
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(&file)).find(|path| path.is_file())
    }

    pub fn how_to_get(self) -> &'static str {
        match self {
            Self::Proverif => "ProVerif proves for any number of sessions: `opam install proverif`",
            Self::Verifpal => {
                "Verifpal searches two sessions: `cargo install verifpal --version 1.6.7 --locked --ignore-rust-version`"
            }
        }
    }

    pub(super) fn extension(self) -> &'static str {
        if self == Self::Proverif { "pv" } else { "vp" }
    }

    pub(super) fn write(self, model: &Model, goals: &[Goal]) -> String {
        if self == Self::Proverif { proverif::write(model, goals) } else { verifpal::write(model, goals) }
    }
}

#[derive(Clone, Debug)]
pub struct Prover {
    pub kind: ProverKind,
    pub program: PathBuf,
    /// For each run of the program.
    pub timeout: Duration,
    /// Once this is true, the program is ended and its files are removed.
    pub is_stopping: fn() -> bool,
}

impl Prover {
    /// Nothing on a time-out.
    pub(super) fn prove(&self, model: &Model, goals: &[Goal]) -> Result<Option<Answers>> {
        if self.kind == ProverKind::Proverif {
            return self.run(model, goals, &[]);
        }
        let sessions = |count| ["verify", "--format", "json", "--sessions", count];
        let Some(mut alone) = self.run(model, goals, &sessions("1"))? else { return Ok(None) };
        let is_open = |at: &usize| goals[*at].property == Property::Replay && alone.answers[*at].outcome.passes();
        let open: Vec<usize> = (0..alone.answers.len()).filter(is_open).collect();
        if !open.is_empty() {
            let again =
                self.run(model, &open.iter().map(|&at| goals[at].clone()).collect::<Vec<_>>(), &sessions("2"))?;
            let mut again = again.into_iter().flat_map(|again| again.answers);
            open.into_iter().for_each(|at| alone.answers[at] = again.next().unwrap_or_default());
        }
        Ok(Some(alone))
    }

    fn run(&self, model: &Model, goals: &[Goal], arguments: &[&str]) -> Result<Option<Answers>> {
        let folder = tempfile::tempdir()?;
        let [input, output, errors] =
            [&format!("model.{}", self.kind.extension()), "output", "errors"].map(|name| folder.path().join(name));
        fs::write(&input, self.kind.write(model, goals))?;
        let failed = |cause: String| Error::Prover(self.kind.name(), cause);
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .arg(input)
            .stdin(Stdio::null())
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let mut child =
            command.spawn().map_err(|error| failed(format!("cannot run {}: {error}", self.program.display())))?;
        let Some(status) = self.wait(&mut child)? else { return Ok(None) };
        let output = text_of(&output)?;
        let read = if self.kind == ProverKind::Proverif { proverif::read } else { verifpal::read };
        match read(model, goals, &output) {
            Some(answers) => Ok(Some(answers)),
            None => Err(failed(format!("{status}: {}", last_words(&(output + &text_of(&errors)?))))),
        }
    }

    /// Nothing on a time-out. Whatever the result, the program has ended.
    fn wait(&self, child: &mut Child) -> Result<Option<ExitStatus>> {
        let (start, mut status) = (Instant::now(), None);
        while status.is_none() && !(self.is_stopping)() && start.elapsed() < self.timeout {
            status = child.wait_timeout(BETWEEN_LOOKS.min(self.timeout))?;
        }
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        if (self.is_stopping)() { Err(Error::Interrupted) } else { Ok(status) }
    }
}

fn text_of(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into())
}

fn last_words(output: &str) -> String {
    let stated = regex!(r#""error":"(?:[^"\\]|\\.){0,380}"#).find(output);
    let output = stated.map_or(output, |error| error.as_str());
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(400))..];
    tail.split(char::is_control).collect::<Vec<_>>().join(" ").trim().into()
}
