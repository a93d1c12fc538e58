//! `simulate`: a scenario's capture, truth, profile and keys.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use cellwitness_sim::{Ciphering, KEYS, Kind, Link, PROFILE, Scenario, TRAFFIC, TRUTH, simulate};
use cellwitness_store::Access;
use indicatif::ProgressBar;

use crate::files::{self, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// roaming, roaming-study, registration, upf-flood, or a TOML file that varies one of them
    scenario: String,
    /// The folder for traffic.pcapng, truth.jsonl, profile.toml and keys.csv
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Leave the attacks out
    #[arg(long)]
    clean: bool,
    /// The number of attacks grows with it
    #[arg(long, value_name = "N")]
    subscribers: Option<u32>,
    /// Simulated time, such as 90s, 2h or 7d
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// The path's delay, jitter and loss: terrestrial, drone, leo or geo
    #[arg(long)]
    link: Option<Link>,
    /// How `registration` ciphers NAS: nea0, which Wireshark can read and is the default, nea1, nea2 or nea3
    #[arg(long, value_name = "ALGORITHM")]
    ciphering: Option<Ciphering>,
    /// The same seed gives the same files [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    write(arguments).map(|_| ExitCode::SUCCESS)
}

pub fn write(arguments: Arguments) -> Result<cellwitness_sim::Run> {
    let base = Scenario::named(&arguments.scenario)
        .map_or_else(|| read(Path::new(&arguments.scenario), &arguments.output), Ok)?;
    ensure!(base.kind == Kind::Registration || arguments.ciphering.is_none(), "--ciphering is only for registration");
    let scenario = Scenario {
        clean: arguments.clean,
        subscribers: arguments.subscribers.unwrap_or(base.subscribers),
        duration: arguments.duration.unwrap_or(base.duration),
        link: arguments.link.unwrap_or(base.link),
        ciphering: arguments.ciphering.unwrap_or(base.ciphering),
        seed: arguments.seed.unwrap_or(base.seed),
        ..base
    };
    let spinner = ProgressBar::new_spinner().with_message("simulating");
    spinner.enable_steady_tick(Duration::from_millis(200));
    let run = simulate(&scenario, &arguments.output);
    spinner.finish_and_clear();
    let run = run.with_context(|| format!("cannot simulate {}", arguments.scenario))?;
    eprintln!("wrote {} frames and {} attacks to {}", run.frames, run.attacks.len(), arguments.output.display());
    if run.unstaged > 0 {
        eprintln!("note: {} more attacks found no fitting victim; give more subscribers or time", run.unstaged);
    }
    Ok(run)
}

fn read(path: &Path, folder: &Path) -> Result<Scenario> {
    let built_in = Kind::ALL.map(Kind::name).join(", ");
    ensure!(path.exists(), "{} is not one of {built_in}, and there is no such file", path.display());
    for output in [TRAFFIC, TRUTH, PROFILE, KEYS].map(|name| folder.join(name)).iter().filter(|file| file.is_file()) {
        Output::create(output, Access::Shared, [&path.into()])?;
    }
    files::parse(path, "scenario", Scenario::from_toml)
}
