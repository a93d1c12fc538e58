//! What people type and spreadsheets save: tables, profiles, key files, rules and scenarios.

#![no_main]

use cellwitness_detect::{Networks, Profile, Rules};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = cellwitness_learn::Table::read(input, "table");
    let text = String::from_utf8_lossy(input);
    _ = (cellwitness_track::Keyring::parse(&text), Rules::parse(&text), cellwitness_sim::Scenario::from_toml(&text));
    _ = Profile::parse(&text).map(|profile| Networks::new(Some(&profile)));
});
