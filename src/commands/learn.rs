//! `learn`: clean captures to a model, and a draft of the profile.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anstream::eprintln;
use anyhow::{Result, ensure};
use cellwitness_detect::Draft;
use cellwitness_detect::baseline::{self, Census, Learner};
use cellwitness_learn::Detector;
use cellwitness_learned::flows::{SCOPE_SECTION, Sample, Scope};
use cellwitness_learned::predictor::{self, Teacher};
use cellwitness_store::{Access, Archive, Kind};

use crate::files::Output;
use crate::pupil::{Pupil, observe};
use crate::secret;
use crate::setup::Keys;

const LEAST_FLOW_ROWS: usize = 500;
const MOST_FLOW_ROWS: usize = 50_000;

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
    /// Also train the neural predictor, which expects a field's value from the device's earlier messages
    #[arg(long)]
    pub neural: bool,
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let inputs = || arguments.captures.iter().chain(&arguments.keys.keys);
    drop(Output::create(&arguments.output, Access::Shared, inputs())?);
    let (pseudonyms, seed) = (secret::pseudonyms(false)?, arguments.seed);
    let pupil = Pupil {
        baseline: Some(Learner::default()),
        predictor: arguments.neural.then(Teacher::default),
        flows: Sample::new(MOST_FLOW_ROWS, seed),
        draft: Draft::default(),
    };
    let pupil = observe(&arguments.captures, pseudonyms.clone(), arguments.keys.load()?, pupil)?;

    let mut archive = Archive::new(Kind::Model);
    let baseline = pupil.baseline.map(|learner| learner.finish(&pseudonyms)).filter(|baseline| baseline.messages > 0);
    if let Some(baseline) = &baseline {
        archive.put(baseline::SECTION, baseline)?;
        describe(baseline.messages, &baseline.census());
    }
    if let Some(teacher) = pupil.predictor {
        let (started, predictor) = (Instant::now(), teacher.finish(seed));
        eprintln!(
            "trained the predictor in {:.1} s; it is sure of {} bits",
            started.elapsed().as_secs_f64(),
            predictor.bits()
        );
        archive.put(predictor::SECTION, &predictor)?;
    }
    // Plain packets beside signalling are the core's own housekeeping, not users' traffic.
    let (rows, scope) = pupil.flows.finish(LEAST_FLOW_ROWS);
    let has_flows = rows.len() >= LEAST_FLOW_ROWS && (scope == Scope::Tunnels || baseline.is_none());
    if has_flows {
        Detector::baseline(&rows, seed, &|_| ())?.store(&mut archive)?;
        archive.put(SCOPE_SECTION, &scope)?;
        eprintln!("learned user traffic from {} flow rows", rows.len());
    }
    let names: Vec<_> = arguments.captures.iter().map(|path| path.display().to_string()).collect();
    ensure!(
        has_flows || baseline.is_some(),
        "there is too little to learn from in {}: no signalling, and {} flow rows where {LEAST_FLOW_ROWS} are needed",
        names.join(", "),
        rows.len()
    );
    archive.save(&arguments.output)?;
    eprintln!("wrote {}", arguments.output.display());

    let beside_model = || {
        Some(arguments.output.with_added_extension("profile.toml"))
            .filter(|path| !path.exists() && arguments.output.is_file())
    };
    match (pupil.draft.finish(), arguments.draft_profile.clone().or_else(beside_model)) {
        (Some(profile), Some(path)) => {
            let warning = "# Drafted from traffic, with one entry for each country. Check which network is home, split or\n\
                           # merge the partners, and list hubs under [[hub]], before you rely on it.";
            Output::create(&path, Access::Shared, inputs().chain([&arguments.output]))?
                .write(|out| Ok(write!(out, "{warning}\n\n{}", profile.to_toml()?)?))?;
            eprintln!("drafted the profile {}: check it before use", path.display());
        }
        (None, _) if arguments.draft_profile.is_some() => {
            eprintln!("note: no profile was drafted, since no location update was accepted")
        }
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(messages: u64, census: &Census) {
    let Census { kinds_of_message, constant, per_device, per_node, echo, counter, free, weak } = census;
    eprintln!("learned {kinds_of_message} kinds of message from {messages} messages");
    eprintln!(
        "fields: {constant} constant, {per_device} for each device, {per_node} for each node, {echo} echoes, {counter} counters, {free} free"
    );
    if *weak > 0 {
        eprintln!(
            "note: {weak} of these rest on fewer than three devices, and will raise no alert; learn from more traffic"
        );
    }
}
