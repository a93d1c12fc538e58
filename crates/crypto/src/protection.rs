//! Ciphering and integrity: NEA and NIA 0 to 3, which 4G calls EEA and EIA.

pub use oxirush_security::Direction;
use oxirush_security::nas_5gs::{KNasEnc, KNasInt};
use oxirush_security::{Bearer, CipheringAlgorithm, IntegrityAlgorithm, nea_cipher, nia_mac};

use crate::Key256;

/// What is protected, which decides the keys and the BEARER input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stratum {
    /// 5G NAS over 3GPP access, under KAMF.
    Nas5gs,
    /// 4G NAS, under KASME.
    NasEps,
    /// NR RRC on a signalling radio bearer, under KgNB.
    Rrc { srb: u8 },
}

#[derive(Clone, Copy)]
pub struct Protection {
    ciphering: (CipheringAlgorithm, [u8; 16]),
    integrity: (IntegrityAlgorithm, [u8; 16]),
    bearer: Bearer,
}

impl Protection {
    /// `None` for an algorithm above 3, or a bearer that does not exist.
    pub fn new(root: &Key256, stratum: Stratum, ciphering: u8, integrity: u8) -> Option<Self> {
        let (code, key_type, bearer) = match stratum {
            Stratum::Nas5gs => (0x69, 1, 1),
            Stratum::NasEps => (0x15, 1, 0),
            Stratum::Rrc { srb } => (0x69, 3, srb.checked_sub(1)?),
        };
        let key = |key_type: u8, algorithm: u8| root.derive(code, &[&[key_type], &[algorithm]]).low_half();
        Some(Self {
            ciphering: (ciphering.try_into().ok()?, key(key_type, ciphering)),
            integrity: (integrity.try_into().ok()?, key(key_type + 1, integrity)),
            bearer: Bearer::new(bearer).ok()?,
        })
    }

    /// Ciphers or deciphers in place.
    pub fn cipher(&self, count: u32, direction: Direction, bytes: &mut [u8]) {
        nea_cipher(&KNasEnc::new(&self.ciphering.1), count, self.bearer, direction, bytes, self.ciphering.0);
    }

    /// For NAS, `bytes` are the sequence number and the message as sent.
    pub fn mac(&self, count: u32, direction: Direction, bytes: &[u8]) -> u32 {
        nia_mac(&KNasInt::new(&self.integrity.1), count, self.bearer, direction, bytes, self.integrity.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::octets;

    #[test]
    fn nia2_matches_test_set_2_of_ts_33_401() {
        let key = octets("d3c5d592327fb11c4035c6680af8c6d1");
        let protection = Protection {
            ciphering: (CipheringAlgorithm::Aes, key),
            integrity: (IntegrityAlgorithm::Aes, key),
            bearer: Bearer::new(0x1a).unwrap(),
        };
        assert_eq!(protection.mac(0x398a_59b4, Direction::Downlink, &octets::<8>("484583d5afe082ae")), 0xb937_87e6);
    }

    #[test]
    fn every_cipher_undoes_itself_and_depends_on_the_count() {
        for algorithm in 1..=3 {
            let protection = Protection::new(&Key256([7; 32]), Stratum::Nas5gs, algorithm, algorithm).unwrap();
            let mut bytes = *b"registration";
            protection.cipher(5, Direction::Uplink, &mut bytes);
            assert_ne!(&bytes, b"registration");
            protection.cipher(5, Direction::Uplink, &mut bytes);
            assert_eq!(&bytes, b"registration");
            assert_ne!(protection.mac(5, Direction::Uplink, &bytes), protection.mac(6, Direction::Uplink, &bytes));
        }
    }
}
