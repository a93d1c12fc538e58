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
    use oxirush_security::nia_mac_bits;

    use super::*;
    use crate::octets;

    fn keyed(algorithm: u8, key: &str, bearer: u8) -> Protection {
        Protection {
            ciphering: (algorithm.try_into().unwrap(), octets(key)),
            integrity: (algorithm.try_into().unwrap(), octets(key)),
            bearer: Bearer::new(bearer).unwrap(),
        }
    }

    const KEY: &str = "d3c5d592327fb11c4035c6680af8c6d1";

    #[test]
    fn nia1_and_nia2_match_the_test_sets_of_ts_33_401() {
        let snow = keyed(1, "2bd6459f82c5b300952c49104881ff48", 0x1f);
        assert_eq!(snow.mac(0x38a6_f056, Direction::Uplink, &octets::<11>("3332346263393861373479")), 0x731f_1165);
        assert_eq!(
            keyed(2, KEY, 0x1a).mac(0x398a_59b4, Direction::Downlink, &octets::<8>("484583d5afe082ae")),
            0xb937_87e6
        );
    }

    /// The set ends in part of an octet, so it goes in by bits, and that way is then compared with ours.
    #[test]
    fn nia3_matches_test_set_3_of_ts_35_223() {
        let (zuc, count) = (keyed(3, "c9e6cec4607c72db000aefa88385ab0a", 0x0a), 0xa940_59da);
        let message: [u8; 73] = octets(
            "983b41d47d780c9e1ad11d7eb70391b1de0b35da2dc62f83e7b78d6306ca0ea07e941b7be91348f9fcb170e2217fecd9\
             7f9f68adb16e5d7d21e569d280ed775cebde3f4093c5388100",
        );
        let (key, algorithm) = (KNasInt::new(&zuc.integrity.1), zuc.integrity.0);
        let mac = |bits| nia_mac_bits(&key, count, zuc.bearer, Direction::Downlink, &message, bits, algorithm).unwrap();
        assert_eq!(mac(577), 0xfae8_ff0b);
        assert_eq!(mac(584), zuc.mac(count, Direction::Downlink, &message));
    }

    /// The sets end in part of an octet, which is left out.
    #[test]
    fn each_cipher_matches_its_first_test_set() {
        let ciphered = |protection: Protection, count, direction, plain| {
            let mut bytes = hex::decode(plain).unwrap();
            protection.cipher(count, direction, &mut bytes);
            hex::encode(bytes)
        };
        let plain = "981ba6824c1bfb1ab485472029b71d808ce33e2cc3c0b5fc1f3de8a6dc66b1";
        assert_eq!(
            [1, 2].map(|algorithm| ciphered(keyed(algorithm, KEY, 0x15), 0x398a_59b4, Direction::Downlink, plain)),
            [
                "5d5bfe75eb04f68ce0a12377ea00b37d47c6a0ba06309155086a859c4341b3",
                "e9fed8a63d155304d71df20bf3e82214b20ed7dad2f233dc3c22d7bdeeed8e",
            ]
        );
        let (zuc, plain) =
            (keyed(3, "173d14ba5003731d7a60049470f00a29", 0x0f), "6cf65340735552ab0c9752fa6f9025fe0bd675d9005875b2");
        assert_eq!(
            ciphered(zuc, 0x6603_5492, Direction::Uplink, plain),
            "a6c85fc66afb8533aafc2518dfe784940ee1e4b030238cc8"
        );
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
