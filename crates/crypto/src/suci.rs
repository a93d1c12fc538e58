//! Concealed identities (TS 33.501 annex C).

use oxirush_security::nas_5gs::{HomeNetworkPrivateKey, Suci};

/// The IMSI in the value of a 5GS mobile identity, given the home network's private key for profile A or B.
pub fn deconceal_suci(identity: &[u8], private_key: &[u8; 32]) -> Option<String> {
    let suci = Suci::from_nas_octets(identity).ok()?;
    let profiles =
        [Some(HomeNetworkPrivateKey::profile_a(private_key)), HomeNetworkPrivateKey::profile_b(private_key).ok()];
    let supi = profiles.iter().flatten().find_map(|key| suci.deconceal(Some(key)).ok())?;
    Some(supi.identity().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::octets;

    #[test]
    fn opens_the_profile_a_example_of_annex_c_4_3() {
        let key = octets("c53c22208b61860b06c62e5406a7b330c2b577aa5558981510d128247d38bd1d");
        let output = "b2e92f836055a255837debf850b528997ce0201cb82adfe4be1f587d07d8457dcb02352410cddd9e730ef3fa87";
        let identity = hex::decode(format!("01722410f0ff011b{output}")).unwrap();
        assert_eq!(deconceal_suci(&identity, &key).as_deref(), Some("274012001002086"));
        assert_eq!(deconceal_suci(&identity, &[1; 32]), None);
    }

    #[test]
    fn opens_the_profile_b_example_of_annex_c_4_4() {
        let key = octets("f1ab1074477ebcc7f554ea1c5fc368b1616730155e0041ac447d6301975fecda");
        let output = "039aab8376597021e855679a9778ea0b67396e68c66df32c0f41e9acca2da9b9d146a33fc2716ac7dae96aa30a4d";
        let identity = hex::decode(format!("01722410f0ff021b{output}")).unwrap();
        assert_eq!(deconceal_suci(&identity, &key).as_deref(), Some("274012001002086"));
    }
}
