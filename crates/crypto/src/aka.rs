//! 5G-AKA and EPS-AKA, from the subscriber's key to the keys of a connection (TS 33.501 annex A, TS 33.401 annex A).

use oxirush_security::kdf::kdf;
use oxirush_security::milenage::{Amf, K, Milenage, Op, Opc, Sqn};
use oxirush_security::{Autn, Rand};

/// KAUSF, KAMF, KASME, KgNB or NH. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key256(pub [u8; 32]);

impl Key256 {
    /// The derivation function of TS 33.220 annex B.2.
    pub fn derive(&self, code: u8, parameters: &[&[u8]]) -> Self {
        let mut input = vec![code];
        for parameter in parameters {
            input.extend(*parameter);
            input.extend((parameter.len() as u16).to_be_bytes());
        }
        Self(*kdf(&self.0, &input))
    }

    /// KgNB from this KAMF, for 3GPP access.
    pub fn kgnb(&self, uplink_count: u32) -> Self {
        self.derive(0x6e, &[&uplink_count.to_be_bytes(), &[1]])
    }

    /// The next NH from this KAMF and the previous NH or KgNB.
    pub fn next_hop(&self, previous: &Self) -> Self {
        self.derive(0x6f, &[&previous.0])
    }

    pub(crate) fn low_half(&self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[16 + index])
    }
}

/// The secrets that a SIM card shares with its home network.
pub struct Usim(Milenage);

/// One authentication, as both sides work it out.
pub struct Challenge {
    pub rand: [u8; 16],
    pub autn: [u8; 16],
    pub sqn: u64,
    pub res: [u8; 8],
    ck_ik: Key256,
}

impl Usim {
    pub fn with_opc(k: &[u8; 16], opc: &[u8; 16]) -> Self {
        Self(Milenage::new(&K::new(k), &Opc::new(opc)))
    }

    pub fn with_op(k: &[u8; 16], op: &[u8; 16]) -> Self {
        let k = K::new(k);
        Self(Milenage::new(&k, &Opc::from_op(&k, &Op::new(op))))
    }

    /// The network's side. Only the low 48 bits of `sqn` are used.
    pub fn challenge(&self, rand: &[u8; 16], sqn: u64, amf: [u8; 2]) -> Challenge {
        let [_, _, sqn @ ..] = sqn.to_be_bytes();
        let sqn = Sqn::new(&sqn);
        let vector = self.0.authentication_vector(&Rand::new(rand), &sqn, &Amf::new(&amf));
        let ck_ik = join(vector.ck().as_octets(), vector.ik().as_octets());
        Challenge {
            rand: *rand,
            autn: *vector.autn().as_octets(),
            sqn: sqn.get(),
            res: *vector.xres().as_octets(),
            ck_ik,
        }
    }

    /// The device's side: `None` unless `autn` was made with this card's key. Freshness is the caller's to judge.
    pub fn accept(&self, rand: &[u8; 16], autn: &[u8; 16]) -> Option<Challenge> {
        let answer = self.0.check_autn(&Rand::new(rand), &Autn::new(autn)).ok()?;
        let ck_ik = join(answer.ck().as_octets(), answer.ik().as_octets());
        Some(Challenge { rand: *rand, autn: *autn, sqn: answer.sqn().get(), res: *answer.res().as_octets(), ck_ik })
    }
}

fn join(ck: &[u8; 16], ik: &[u8; 16]) -> Key256 {
    Key256(std::array::from_fn(|index| if index < 16 { ck[index] } else { ik[index - 16] }))
}

impl Challenge {
    pub fn res_star(&self, network: &str) -> [u8; 16] {
        self.ck_ik.derive(0x6b, &[network.as_bytes(), &self.rand, &self.res]).low_half()
    }

    /// KAMF, by way of KAUSF and KSEAF. `network` is a [`serving_network_name`].
    pub fn kamf(&self, network: &str, imsi: &str, abba: &[u8]) -> Key256 {
        let kausf = self.ck_ik.derive(0x6a, &[network.as_bytes(), &self.autn[..6]]);
        kausf.derive(0x6c, &[network.as_bytes()]).derive(0x6d, &[imsi.as_bytes(), abba])
    }

    /// `plmn` is packed as in TS 24.008.
    pub fn kasme(&self, plmn: &[u8; 3]) -> Key256 {
        self.ck_ik.derive(0x10, &[plmn, &self.autn[..6]])
    }
}

/// TS 24.501 9.12.1.
pub fn serving_network_name(mcc: &str, mnc: &str) -> String {
    format!("5G:mnc{mnc:0>3}.mcc{mcc}.3gppnetwork.org")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::octets;

    #[test]
    fn milenage_matches_test_set_1_of_ts_35_207() {
        let usim =
            Usim::with_op(&octets("465b5ce8b199b49faa5f0a2ee238a6bc"), &octets("cdc202d5123e20f62b6d676ac72cb318"));
        let made = usim.challenge(&octets("23553cbe9637a89d218ae64dae47bf35"), 0xff9b_b4d0_b607, [0xb9, 0xb9]);
        assert_eq!(hex::encode(made.res), "a54211d5e3ba50bf");
        assert_eq!(hex::encode(made.autn), "55f328b43577b9b94a9ffac354dfafb3");
        assert_eq!(hex::encode(made.ck_ik.0), "b40ba9a3c58b2a05bbf0d987b21bf8cbf769bcd751044604127672711c6d3441");
        assert_eq!(usim.accept(&made.rand, &made.autn).map(|accepted| accepted.sqn), Some(made.sqn));
        assert!(usim.accept(&[0; 16], &made.autn).is_none());
    }

    #[test]
    fn milenage_from_opc_matches_test_set_2_of_ts_35_207() {
        let usim =
            Usim::with_opc(&octets("0396eb317b6d1c36f19c1c84cd6ffd16"), &octets("53c15671c60a4b731c55b4a441c0bde2"));
        let made = usim.challenge(&octets("c00d603103dcee52c4478119494202e8"), 0xfd8e_ef40_df7d, [0xaf, 0x17]);
        assert_eq!([&made.res, &made.autn[8..]].map(hex::encode), ["d3a628ed988620f0", "5df5b31807e258b0"]);
    }
}
