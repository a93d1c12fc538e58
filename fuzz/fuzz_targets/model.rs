//! A model file, with its checksum put right: it is loaded, and then used on a table and on a capture.

#![no_main]

use std::sync::LazyLock;

use cellwitness_detect::baseline::{self, Baseline};
use cellwitness_fuzz::network;
use cellwitness_learn::{Detector, Table};
use cellwitness_store::{Archive, Kind};
use cellwitness_wire::capture::Frame;

static CAPTURE: LazyLock<Vec<Frame>> =
    LazyLock::new(|| network::frames(include_bytes!("../../examples/hijack.pcapng")));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((start, [_, _, _, _, body @ ..])) = input.split_at_checked(12) else { return };
    let file = [start, &crc32fast::hash(body).to_le_bytes(), body].concat();
    let Ok(archive) = Archive::read(&file[..], "model".as_ref(), Kind::Model) else { return };
    if let Ok(Some(detector)) = Detector::load(&archive) {
        let columns: Vec<_> = detector.columns().collect();
        let table = Table::from_rows(&columns, [0.0, -1.0, 1e30, f64::NAN].map(|value| vec![value; columns.len()]));
        _ = (detector.score(&table), detector.explain(&table, 2, 4));
    }
    let mut setup = network::setup();
    setup.baselines.extend(archive.get::<Baseline>(baseline::SECTION).ok().flatten().map(Into::into));
    if cellwitness_learned::load(&archive, &mut setup).is_ok() && setup.baselines.len() + setup.watchers.len() > 0 {
        network::scan(setup, &CAPTURE, false);
    }
});
