#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| cellwitness_fuzz::decode(cellwitness_fuzz::BER, input));
