//! `simulate`: a scenario's capture, truth, profile and keys.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cellwitness_sim::{Ciphering, KEYS, Kind, Link, PROFILE, Scenario, TRAFFIC, TRUTH, simulate};
use indicatif::ProgressBar;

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
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    write(arguments).map(|_| ExitCode::SUCCESS)
}

pub fn write(arguments: Arguments) -> Result<cellwitness_sim::Run> {
    let base = Scenario::named(&arguments.scenario)
        .map_or_else(|| read(Path::new(&arguments.scenario), &arguments.output), Ok)?;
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

fn read(path: &Path, output: &Path) -> Result<Scenario> {
    let (name, built_in) = (path.display(), Kind::ALL.map(Kind::name).join(", "));
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("{name} is not one of {built_in}, and cannot be read as a file"))?;
    let is_output = |file| output.join(file).canonicalize().ok() == path.canonicalize().ok();
    ensure!(
        !path.is_file() || ![TRAFFIC, TRUTH, PROFILE, KEYS].into_iter().any(is_output),
        "{name} would be overwritten"
    );
    Scenario::from_toml(&text).with_context(|| format!("cannot read {name}"))
}
