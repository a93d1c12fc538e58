//! A small simulated network, and a whole scan with every output.

use std::io::{Cursor, sink};
use std::sync::{Arc, LazyLock};

use cellwitness_detect::{Context, Networks, Profile};
use cellwitness_engine::{Analysis, Frames, Setup, Summary};
use cellwitness_report::{Evidence, Findings, Sources, eve, html, json, text};
use cellwitness_sim::{Ciphering, KEYS, Kind, PROFILE, Scenario, TRAFFIC, simulate};
use cellwitness_track::{Keyring, Pseudonyms};
use cellwitness_wire::capture::{Frame, Reader};

/// The key that the stored models were made with.
const KEY: &[u8] = b"a key for tests";

/// One file of a short run. The seeds and the targets get the same keys and profile from it.
pub fn simulated(kind: Kind, ciphering: Ciphering, file: &str) -> Vec<u8> {
    let (folder, usual) = (tempfile::tempdir().unwrap(), Scenario::new(kind));
    simulate(&Scenario { subscribers: 12, ciphering, duration: usual.duration / 8, ..usual }, folder.path()).unwrap();
    std::fs::read(folder.path().join(file)).unwrap()
}

pub fn traffic(kind: Kind, ciphering: Ciphering) -> Vec<Frame> {
    frames(&simulated(kind, ciphering, TRAFFIC))
}

pub fn frames(capture: &[u8]) -> Vec<Frame> {
    let Ok(mut reader) = Reader::new(Box::new(Cursor::new(capture.to_vec())), 0) else { return Vec::new() };
    let next = || Some(Frame::default()).and_then(|mut frame| reader.read(&mut frame).ok()?.then_some(frame));
    std::iter::from_fn(next).collect()
}

pub fn setup() -> Setup {
    static GIVEN: LazyLock<(Arc<Networks>, Arc<Keyring>, Pseudonyms)> = LazyLock::new(|| {
        let text = |kind, file| String::from_utf8(simulated(kind, Ciphering::Nea0, file)).unwrap();
        let networks = Networks::new(Some(&Profile::parse(&text(Kind::Roaming, PROFILE)).unwrap()));
        (networks.into(), Keyring::parse(&text(Kind::Registration, KEYS)).unwrap().into(), Pseudonyms::new(KEY, false))
    });
    let (networks, keyring, pseudonyms) = GIVEN.clone();
    Setup {
        context: Context { pseudonyms, networks, update_judges: Vec::new() },
        keyring: Some(keyring),
        rules: None,
        baselines: Vec::new(),
        watchers: Vec::new(),
        provides: Vec::new(),
    }
}

pub fn scan(setup: Setup, capture: &[Frame], with_report: bool) {
    let (mut analysis, mut frames, mut findings) = (Analysis::new(setup), Frames::default(), Findings::new(16));
    let mut rest = capture.iter().cloned();
    let decode = |batch: &mut _| match rest.next() {
        Some(mut frame) => Ok::<_, ()>((frames.frame(&mut frame, batch), true).1),
        None => Ok((frames.tick(u64::MAX, batch), false).1),
    };
    analysis.run(1, decode, |finding| findings.add(finding)).unwrap();
    analysis.tick(u64::MAX);
    analysis.flush();
    analysis.outlet.revisions.drain(..).for_each(|finding| findings.add(finding));

    let (summary, sources) = (Summary::of(&frames, &analysis), Sources::default());
    text::findings(&mut sink(), &findings, &sources)
        .and_then(|()| text::summary(&mut sink(), &summary, &findings))
        .unwrap();
    for finding in findings.ranked() {
        _ = (json::finding(finding, &sources), eve::alert(finding, &sources));
    }
    if with_report {
        let mut evidence = Evidence::default();
        capture.iter().for_each(|frame| evidence.keep(frame));
        evidence.write_capture(sink(), &findings.ranked(), &sources).unwrap();
        html::report(&findings, &summary, &sources, &evidence, false).unwrap();
    }
}
