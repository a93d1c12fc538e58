//! `learn`: clean captures to a model, and a draft of the profile.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use cellwitness_detect::Draft;
use cellwitness_detect::baseline::{Census, Learner};
use cellwitness_engine::{Frames, Tap};
use cellwitness_store::{Access, Archive, Kind};
use cellwitness_track::{Event, Observer, Seen};

use crate::captures::Captures;
use crate::files::{Output, unwritable};
use crate::setup::{BASELINE_SECTION, Keys};
use crate::secret;

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// Captures with no attack in them
    #[arg(required = true, value_name = "CAPTURE")]
    pub captures: Vec<PathBuf>,
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    #[command(flatten)]
    pub keys: Keys,
    /// Where to write the profile that is drafted from roaming traffic [default: MODEL.profile.toml, if there is none yet]
    #[arg(long, value_name = "FILE")]
    pub draft_profile: Option<PathBuf>,
}

#[derive(Default)]
struct Pupil {
    baseline: Learner,
    draft: Draft,
}

impl Observer for Pupil {
    fn message(&mut self, seen: &Seen) {
        self.baseline.learn(seen);
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Answered(operation, answer) if answer.refusal.is_none() => self.draft.note(&operation),
            _ => {}
        }
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let inputs = || arguments.captures.iter().chain(&arguments.keys.keys);
    drop(Output::create(&arguments.output, Access::Shared, inputs())?);
    let pseudonyms = secret::pseudonyms(false)?;
    let mut tap = Tap::new(pseudonyms.clone(), arguments.keys.load()?, Pupil::default());
    let mut captures = Captures::open(&arguments.captures)?;
    captures.decode_into(&mut Frames::default(), &mut tap, 1)?;
    tap.tick(u64::MAX);
    captures.finish();

    let (mut archive, pupil) = (Archive::new(Kind::Model), tap.observer);
    let baseline = pupil.baseline.finish(&pseudonyms);
    ensure!(baseline.messages > 0, "there is nothing to learn from in {}: no signalling was found", captures.names.join(", "));
    archive.put(BASELINE_SECTION, &baseline)?;
    describe(baseline.messages, &baseline.census());
    archive.save(&arguments.output).with_context(|| unwritable(&arguments.output))?;
    eprintln!("wrote {}", arguments.output.display());

    let beside_model = || Some(arguments.output.with_added_extension("profile.toml")).filter(|path| !path.exists() && arguments.output.is_file());
    match (pupil.draft.finish(), arguments.draft_profile.clone().or_else(beside_model)) {
        (Some(profile), Some(path)) => {
            let warning = "# Drafted from traffic, with one entry for each country. Check which network is home, split or\n\
                           # merge the partners, and list hubs under [[hub]], before you rely on it.";
            Output::create(&path, Access::Shared, inputs().chain([&arguments.output]))?.write(|out| Ok(write!(out, "{warning}\n\n{}", profile.to_toml()?)?))?;
            eprintln!("drafted the profile {}: check it before use", path.display());
        }
        (None, _) if arguments.draft_profile.is_some() => eprintln!("note: no profile was drafted, since no location update was accepted"),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(messages: u64, census: &Census) {
    let Census { kinds_of_message, constant, per_device, per_node, echo, counter, free, weak } = census;
    eprintln!("learned {kinds_of_message} kinds of message from {messages} messages");
    eprintln!("fields: {constant} constant, {per_device} for each device, {per_node} for each node, {echo} echoes, {counter} counters, {free} free");
    if *weak > 0 {
        eprintln!("note: {weak} of these rest on fewer than three devices, and will raise no alert; learn from more traffic");
    }
}
