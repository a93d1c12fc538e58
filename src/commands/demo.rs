//! `demo`: simulates, learns, scans, and sets the findings beside the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cellwitness_detect::Finding;
use cellwitness_report::text;
use cellwitness_sim::Attack;
use cellwitness_wire::capture::{frame_id, frame_source};
use clap::Parser;

use super::{Command, scan, simulate};
use crate::files::unwritable;

const PREPARATION: [&str; 7] = [
    "simulate registration --ciphering nea2 --clean --seed 1 --subscribers 200 -o clean/registration",
    "simulate roaming --clean --seed 1 --subscribers 400 -o clean/roaming",
    "simulate upf-flood --clean --seed 1 --duration 2m -o clean/upf-flood",
    "learn clean/registration/traffic.pcapng clean/roaming/traffic.pcapng clean/upf-flood/traffic.pcapng \
     --keys clean/registration/keys.csv -o normal.model",
    "simulate roaming --seed 2 -o labelled",
    "features roaming labelled/traffic.pcapng --profile labelled/profile.toml --labels labelled/truth.jsonl -o updates.csv",
    "train updates.csv -o updates.model",
];
const ATTACKS: [&str; 3] = [
    "simulate registration --ciphering nea2 --seed 3 --subscribers 120 -o registration",
    "simulate roaming --seed 3 --subscribers 300 -o roaming",
    "simulate upf-flood --seed 3 --duration 2m -o upf-flood",
];
const SCAN: &str = "scan registration/traffic.pcapng roaming/traffic.pcapng upf-flood/traffic.pcapng \
                    --profile roaming/profile.toml --keys registration/keys.csv --model normal.model --model updates.model \
                    --report report.html";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the captures, the models and the report
    #[arg(short, long, value_name = "DIR", default_value = "cellwitness-demo")]
    output: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (folder, mark) = (&arguments.output, ".cellwitness-demo");
    let is_ours = folder.read_dir().map_or(true, |mut entries| entries.next().is_none()) || folder.join(mark).exists();
    anyhow::ensure!(
        is_ours,
        "{} holds other files, which the demo might overwrite; choose an empty folder with -o",
        folder.display()
    );
    std::fs::create_dir_all(folder)
        .and_then(|()| std::env::set_current_dir(folder))
        .and_then(|()| std::fs::write(mark, ""))
        .with_context(|| unwritable(folder))?;
    println_command(&format!("cd {}", folder.display()))?;
    PREPARATION.iter().try_for_each(|line| announce(line)?.run().map(drop))?;
    let mut truth = Vec::new();
    for line in ATTACKS {
        let Command::Simulate(arguments) = announce(line)? else { unreachable!("{line} simulates") };
        truth.push(simulate::write(arguments)?.attacks);
    }
    let Command::Scan(arguments) = announce(SCAN)? else { unreachable!("{SCAN} scans") };
    let (results, summary) = scan::scan(&arguments)?;

    let (mut out, mut alerts) = (anstream::stdout(), results.findings.ranked());
    alerts.retain(|finding| finding.severity.is_alert());
    writeln!(out, "\nThe worst finding in each capture:\n")?;
    for source in 0..truth.len() {
        let worst = alerts.iter().find(|finding| frame_source(finding.blamed.frame) == source);
        worst.map_or(Ok(()), |worst| text::finding(&mut out, worst, &results.sources))?;
    }
    compare(&mut out, &truth, &alerts)?;
    text::summary(&mut out, &summary, &results.findings)?;
    writeln!(out, "\nOpen {} to see every finding.", folder.join("report.html").display())?;
    Ok(ExitCode::SUCCESS)
}

fn println_command(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "$ {line}")
}

/// Prints a command line and parses it, so that what is printed is what is run.
fn announce(line: &str) -> Result<Command> {
    let line = format!("cellwitness {line}");
    println_command(&line)?;
    Ok(crate::Arguments::try_parse_from(line.split(' '))?.command)
}

fn catches(finding: &Finding, source: usize, attack: &Attack) -> bool {
    match &attack.flood {
        Some(flood) => {
            frame_source(finding.blamed.frame) == source && (flood.start..=flood.end).contains(&finding.blamed.time)
        }
        None => {
            finding.frames().iter().any(|&cited| attack.frames.iter().any(|&frame| frame_id(source, frame) == cited))
        }
    }
}

fn compare(out: &mut impl Write, truth: &[Vec<Attack>], alerts: &[&Finding]) -> io::Result<()> {
    let (mut kinds, mut explained) = (BTreeMap::<_, (usize, usize, BTreeSet<&str>)>::new(), BTreeSet::new());
    for (source, attack) in
        truth.iter().enumerate().flat_map(|(source, attacks)| attacks.iter().map(move |attack| (source, attack)))
    {
        let found: Vec<_> = alerts.iter().filter(|finding| catches(finding, source, attack)).collect();
        let (staged, caught, checks) = kinds.entry((source, attack.quiet, attack.kind)).or_default();
        (*staged, *caught) = (*staged + 1, *caught + usize::from(!found.is_empty()));
        checks.extend(found.iter().map(|finding| finding.check.as_str()));
        explained.extend(found.iter().map(|finding| finding.id));
    }
    writeln!(out, "{:<31}{:>7}{:>7}  found by", "simulated attack", "staged", "found")?;
    for ((_, quiet, kind), (staged, caught, checks)) in kinds {
        let name = format!("{kind}{}", if quiet { " (quiet)" } else { "" });
        writeln!(out, "{name:<31}{staged:>7}{caught:>7}  {}", checks.into_iter().collect::<Vec<_>>().join(", "))?;
    }
    writeln!(
        out,
        "\nQuiet attacks break no rule; only those with a false update are within reach of the learned detector."
    )?;
    writeln!(out, "{} of {} alerts cite no attack's own frames.\n", alerts.len() - explained.len(), alerts.len())
}
