//! `compare-messages`: the XOR method beside the paper's CNN and LSTM, on its two tampering attacks, simulated.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use cellwitness_learn::messages::{MatrixClassifier, Reader, Training};
use cellwitness_learned::matrix::{self, Matrices};
use cellwitness_sim::{Ciphering, Kind, Scenario, TRAFFIC, simulate};

use super::{learn, scan};
use crate::{pupil, secret, setup, signals};

const ATTACKS: [&str; 2] = ["s1-mode-hijack", "nas-count-rollback"];
/// Clean messages for each tampered one in the networks' training.
const CLEAN_SHARE: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Of each kind, in training and again in the test
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(5..=10_000))]
    attacks: u32,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

/// A capture, and the frames of each attack in it.
struct Simulated {
    capture: PathBuf,
    attacks: Vec<Vec<u64>>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    // Ctrl-C is heeded between steps, so that the folder of captures is removed.
    signals::listen()?;
    let (folder, seed, mut out) = (tempfile::tempdir()?, arguments.seed, io::stdout());
    let simulated = |attack: Option<&str>, offset: u64| {
        go_on()?;
        // With null ciphering, every method sees the same bits and none has keys.
        let scenario = Scenario {
            subscribers: 3 * arguments.attacks,
            seed: seed.wrapping_mul(3).wrapping_add(offset),
            ciphering: Ciphering::Nea0,
            clean: attack.is_none(),
            attacks: attack.map(|attack| BTreeMap::from([(attack.into(), arguments.attacks)])),
            ..Scenario::new(Kind::Registration)
        };
        let folder = folder.path().join(offset.to_string());
        let attacks = simulate(&scenario, &folder)?.attacks.into_iter().map(|attack| attack.frames).collect();
        anyhow::Ok(Simulated { capture: folder.join(TRAFFIC), attacks })
    };
    let model = folder.path().join("model");
    learn::run(learn::Arguments {
        captures: vec![simulated(None, 0)?.capture],
        output: model.clone(),
        neural: true,
        seed,
        ..Default::default()
    })?;

    writeln!(out, "{:<20}{:<18}{:>10}{:>8}", "attack", "method", "precision", "recall")?;
    for attack in ATTACKS {
        let (taught, test) = (simulated(Some(attack), 1)?, simulated(Some(attack), 2)?);
        let mut row = |method: &str, flagged: BTreeSet<u64>| {
            go_on()?;
            let caught =
                test.attacks.iter().filter(|frames| frames.iter().any(|frame| flagged.contains(frame))).count();
            let right = flagged.iter().filter(|frame| test.attacks.iter().any(|frames| frames.contains(frame))).count();
            let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
            let (precision, recall) = (share(right, flagged.len()), share(caught, test.attacks.len()));
            anyhow::Ok(writeln!(out, "{attack:<20}{method:<18}{precision:>10.3}{recall:>8.3}")?)
        };
        let setup = setup::Options { models: vec![model.clone()], ..Default::default() };
        let (results, _) =
            scan::scan(&scan::Arguments { captures: vec![test.capture.clone()], setup, ..Default::default() })?;
        let blamed = |checks: &[&str]| {
            let alerts = results.findings.ranked().into_iter().filter(|finding| finding.severity.is_alert());
            let chosen = alerts.filter(|finding| checks.is_empty() || checks.contains(&finding.check.as_str()));
            chosen.map(|finding| finding.blamed.frame).collect()
        };
        row("xor", blamed(&["field-baseline", "field-prediction"]))?;
        row("xor and checks", blamed(&[]))?;

        let (examples, unseen) = (examples(&taught)?, matrices(&test.capture)?);
        for (method, reader) in [("cnn", Reader::Cnn), ("lstm", Reader::Lstm)] {
            let mut network = MatrixClassifier::new(reader, matrix::ROWS, matrix::COLUMNS, seed);
            network.train(&examples, Training { epochs: 40, seed, ..Training::default() }, &|_| ());
            let flagged = unseen.iter().filter(|(_, rows)| network.probability(&matrix::bits(rows)) > 0.5);
            row(method, flagged.map(|(frame, _)| *frame).collect())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn go_on() -> Result<()> {
    ensure!(!signals::is_stopping(), "interrupted");
    Ok(())
}

fn matrices(capture: &Path) -> Result<Vec<(u64, Vec<u16>)>> {
    let matrices = pupil::observe(&[capture.into()], secret::pseudonyms(false)?, None, Matrices::default())?;
    go_on().map(|()| matrices.rows)
}

/// Every tampered message, and an even sample of the others.
fn examples(simulated: &Simulated) -> Result<Vec<(Vec<f32>, bool)>> {
    let (all, tampered) = (matrices(&simulated.capture)?, simulated.attacks.iter().flatten().collect::<BTreeSet<_>>());
    let stride = (all.len() / (CLEAN_SHARE * tampered.len()).max(1)).max(1);
    let chosen = all.iter().enumerate().filter(|(at, (frame, _))| tampered.contains(frame) || at % stride == 0);
    Ok(chosen.map(|(_, (frame, rows))| (matrix::bits(rows), tampered.contains(frame))).collect())
}
