//! With lab keys: follows an authentication to the NAS keys, verifies MACs and deciphers.

use std::sync::Arc;

use cellwitness_crypto::{Challenge, Direction, Key256, Protection, Stratum, serving_network_name};
use cellwitness_wire::{Node, key};
use smol_str::SmolStr;

use super::nas::{Generation, Kind, Nas};
use crate::Keyring;

/// Held only while a key file is in use, and never written to a checkpoint.
#[derive(Clone, Default)]
pub struct Secrets {
    pub imsi: Option<SmolStr>,
    /// The networks that may be the serving one, as `MCC-MNC`.
    pub networks: Vec<SmolStr>,
    authentication: Option<Authentication>,
    /// KAMF or KASME.
    root: Option<Key256>,
}

#[derive(Clone)]
struct Authentication {
    challenge: Arc<Challenge>,
    imsis: Vec<SmolStr>,
    abba: Vec<u8>,
    /// The serving network, once the device's response has confirmed it.
    confirmed: Option<SmolStr>,
}

impl Secrets {
    pub fn note_network(&mut self, plmn: Node) {
        let plmn = plmn.text().into();
        if self.networks.len() < 4 && !self.networks.contains(&plmn) {
            self.networks.push(plmn);
        }
    }

    pub fn follow_authentication(&mut self, nas: &Nas, generation: Generation, keyring: &Keyring) {
        let octets = |key| <[u8; 16]>::try_from(&*nas.field(key)?.bytes()).ok();
        if nas.kind == Kind::AuthenticationRequest {
            let accepted = octets(key!("rand"))
                .zip(octets(key!("autn")))
                .and_then(|(rand, autn)| keyring.accept(self.imsi.as_ref(), &rand, &autn));
            let abba = nas.field(key!("abba")).map(|abba| abba.bytes().into_owned()).unwrap_or_default();
            self.authentication = accepted.map(|(challenge, imsis)| Authentication {
                challenge: challenge.into(),
                imsis,
                abba,
                confirmed: None,
            });
        } else if let (Some(authentication), Some(response), Generation::Five) =
            (&mut self.authentication, octets(key!("res")), generation)
        {
            authentication.confirmed = self
                .networks
                .iter()
                .find(|plmn| authentication.challenge.res_star(&network_name(plmn)) == response)
                .cloned();
        }
    }

    /// The keys that a Security Mode Command takes into use.
    ///
    /// They are accepted only if they are certain or if they verify the command, since wrong keys would make every
    /// later MAC an alert.
    pub fn start(&mut self, command: &Nas, generation: Generation, is_fresh: bool, count: u32) -> Option<Protection> {
        let (ciphering, integrity) =
            command.algorithms().map(|(ciphering, integrity)| (ciphering.number() as u8, integrity.number() as u8))?;
        let stratum = if generation == Generation::Five { Stratum::Nas5gs } else { Stratum::NasEps };
        let protect = |root: &Key256| Protection::new(root, stratum, ciphering, integrity);
        if !is_fresh {
            return protect(self.root.as_ref()?);
        }
        self.root = None;
        let authentication = self.authentication.take()?;
        let is_certain = authentication.confirmed.is_some() && self.imsi.is_some();
        let networks = authentication.confirmed.as_ref().map_or(&self.networks[..], std::slice::from_ref);
        let mut candidates = networks.iter().flat_map(|plmn| authentication.roots(plmn, generation));
        let verifies = |root: &Key256| {
            integrity != 0 && protect(root).and_then(|keys| verify(&keys, command, count, true)) == Some(true)
        };
        let (root, imsi) = candidates.find(|(root, _)| is_certain || verifies(root))?;
        (self.root, self.imsi) = (Some(root), imsi.or(self.imsi.take()));
        protect(&root)
    }
}

impl Authentication {
    fn roots(&self, plmn: &str, generation: Generation) -> Vec<(Key256, Option<SmolStr>)> {
        match generation {
            Generation::Five => self
                .imsis
                .iter()
                .map(|imsi| (self.challenge.kamf(&network_name(plmn), imsi, &self.abba), Some(imsi.clone())))
                .collect(),
            Generation::Four => vec![(self.challenge.kasme(&packed(plmn)), None)],
        }
    }
}

fn network_name(plmn: &str) -> String {
    let (mcc, mnc) = plmn.split_once('-').unwrap_or_default();
    serving_network_name(mcc, mnc)
}

fn packed(plmn: &str) -> [u8; 3] {
    let digit = |index| plmn.as_bytes().get(index).map_or(15, |digit| digit & 15);
    [digit(1) << 4 | digit(0), digit(6) << 4 | digit(2), digit(5) << 4 | digit(4)]
}

fn direction(downlink: bool) -> Direction {
    if downlink { Direction::Downlink } else { Direction::Uplink }
}

/// The MAC that these keys give the message. 4G's short service request is not covered.
pub fn expected_mac(keys: &Protection, nas: &Nas, count: u32, downlink: bool) -> Option<u32> {
    let (mac, root) = (nas.mac?.field(), nas.root.field());
    let start = mac.offset + mac.len;
    Some(keys.mac(
        count,
        direction(downlink),
        &nas.root.message.bits(start, (root.offset + root.len).checked_sub(start)?),
    ))
}

fn verify(keys: &Protection, nas: &Nas, count: u32, downlink: bool) -> Option<bool> {
    Some(expected_mac(keys, nas, count, downlink)?.to_be_bytes() == *nas.mac?.bytes())
}

pub fn decipher(keys: &Protection, ciphered: Node, count: u32, downlink: bool) -> Vec<u8> {
    let mut bytes = ciphered.bytes().into_owned();
    keys.cipher(count, direction(downlink), &mut bytes);
    bytes
}
