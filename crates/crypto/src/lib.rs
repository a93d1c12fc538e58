//! Milenage, key derivation, and NAS and RRC protection.

mod aka;
mod protection;
mod suci;

pub use aka::{Challenge, Key256, Usim, serving_network_name};
pub use protection::{Direction, Protection, Stratum};
pub use suci::deconceal_suci;

#[cfg(test)]
fn octets<const N: usize>(text: &str) -> [u8; N] {
    hex::decode(text).unwrap().try_into().unwrap()
}
