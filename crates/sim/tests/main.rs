mod scenarios;
mod truth;

use std::fs::File;
use std::time::Duration;

use cellwitness_sim::{Ciphering, Kind, Run, Scenario, TRAFFIC, simulate};
use cellwitness_wire::capture::{Frame, Reader};
use cellwitness_wire::protocols::open;
use cellwitness_wire::transport::{Counts, Dissector, Envelope};
use cellwitness_wire::{Message, key};
use tempfile::TempDir;

/// A short run that still has every attack, and NAS that can be read without keys.
fn small(kind: Kind) -> Scenario {
    let (subscribers, minutes) = match kind {
        Kind::Roaming => (400, 16 * 60),
        Kind::RoamingStudy => (4, 4 * 24 * 60),
        Kind::Registration => (80, 40),
        Kind::UpfFlood => (10, 1),
    };
    Scenario {
        subscribers,
        duration: Duration::from_secs(minutes * 60),
        ciphering: Ciphering::Nea0,
        ..Scenario::new(kind)
    }
}

fn run(scenario: &Scenario) -> (TempDir, Run) {
    let folder = tempfile::tempdir().unwrap();
    let run = simulate(scenario, folder.path()).unwrap();
    (folder, run)
}

/// Visits every message, with its NAS opened as under null ciphering.
fn read(folder: &TempDir, mut visit: impl FnMut(&Envelope, &Message)) -> Counts {
    let mut reader = Reader::new(Box::new(File::open(folder.path().join(TRAFFIC)).unwrap()), 0).unwrap();
    let (mut frame, mut dissector, mut last) = (Frame::default(), Dissector::default(), 0);
    while reader.read(&mut frame).unwrap() {
        assert!(std::mem::replace(&mut last, frame.time) <= frame.time, "frame {} is out of order", frame.id);
        dissector.frame(&frame, &mut |envelope: &Envelope, message: &mut Message| {
            let mut index = 0;
            while let Some(field) = message.fields.get(index) {
                if field.spec.key == key!("ciphered") {
                    open(message, index, None);
                }
                index += 1;
            }
            visit(envelope, message);
        });
    }
    dissector.counts()
}
