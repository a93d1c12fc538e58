//! The home network's identities, and the profile and key files that describe them.

use std::io::{self, Write};

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::roaming::networks::{HOME, NETWORKS};

pub fn home_imsi(index: u32) -> String {
    NETWORKS[HOME].imsi(index)
}

/// A number below `bound` that a subscriber has under every seed.
pub fn trait_of(imsi: &str, name: &str, bound: u64) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), imsi.parse().unwrap_or(0)) % bound
}

/// K and OPc. They follow from the IMSI, so they protect nothing.
pub fn secrets(imsi: &str) -> [[u8; 16]; 2] {
    [1, 2].map(|seed| xxh3_128_with_seed(imsi.as_bytes(), seed).to_be_bytes())
}

/// Sixteen digits: a test allocation code for the model, the serial number and the software version.
pub fn imeisv(imsi: &str, model: u64) -> String {
    format!("0010{model:04}{:06}{:02}", trait_of(imsi, "serial", 1_000_000), 1 + trait_of(imsi, "software", 3))
}

pub fn write_keys(out: &mut impl Write, subscribers: u32) -> io::Result<()> {
    writeln!(out, "imsi,k,opc,op")?;
    (0..subscribers).map(home_imsi).try_for_each(|imsi| {
        let [k, opc] = secrets(&imsi).map(hex::encode_upper);
        writeln!(out, "{imsi},{k},{opc},")
    })
}

pub fn home_only() -> String {
    format!("[home]\n{}", operator(HOME))
}

pub fn operator(index: usize) -> String {
    let network = &NETWORKS[index];
    let (plmn, prefix, realm, subnet) = (network.plmn(), network.prefix, network.realm(), network.address(0));
    format!("plmns = [{plmn:?}]\nglobal_titles = [{prefix:?}]\nrealms = [{realm:?}]\naddresses = [\"{subnet}/24\"]\n")
}
