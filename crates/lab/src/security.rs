//! One end's keys and counters, for NAS (TS 24.501 4.4) or for PDCP on SRB1 (TS 38.323 5.8 and 5.9).

use cellwitness_crypto::{Challenge, Direction, Key256, Protection, Stratum, Usim, serving_network_name};
use cellwitness_wire::protocols::Tree;

use crate::pdu::{Channel, Check, Pdu, Received};
use crate::probe::Probe;

/// On the test network, 001-01.
const IMSI: &[u8] = b"001010000000001";
const NAS_HEADER: usize = 7;
const PDCP_HEADER: usize = 2;
const MAC_LEN: usize = 4;

/// What the card and the home network both hold.
#[derive(Clone, Copy)]
pub struct Subscription {
    pub k: [u8; 16],
    pub opc: [u8; 16],
}

impl Subscription {
    pub fn usim(&self, probe: &mut Probe) -> Usim {
        Usim::with_opc(&probe.input("K", self.k), &self.opc)
    }
}

/// RES* and KAMF.
pub fn agree(probe: &mut Probe, challenge: &Challenge, abba: &[u8]) -> ([u8; 16], Key256) {
    let mut text = |name, value: &[u8]| String::from_utf8_lossy(&probe.input(name, value.to_vec())).into_owned();
    let network = text("serving network name", serving_network_name("001", "01").as_bytes());
    let kamf = challenge.kamf(&network, &text("SUPI", IMSI), abba);
    let res_star = challenge.res_star(&network);
    probe.record("AUTN", &challenge.autn);
    probe.record("RES", &challenge.res);
    probe.record("RES*", &res_star);
    (res_star, Key256(probe.derived("KAMF", kamf.0)))
}

/// From the count of Security Mode Complete, which is the first protected uplink message.
pub fn kgnb(probe: &mut Probe, kamf: &Key256) -> Key256 {
    let count = u32::from_le_bytes(probe.input("NAS COUNT", [0; 4]));
    Key256(probe.derived("KgNB", kamf.kgnb(count).0))
}

#[derive(Clone, Copy)]
struct Keys {
    ciphering: Protection,
    integrity: Protection,
    /// The part of the count that is not sent.
    overflow: u32,
}

#[derive(Clone)]
pub struct Link {
    channel: Channel,
    sending: Direction,
    keys: Option<Keys>,
    /// Ciphering starts one message later than integrity protection.
    pub ciphers: bool,
    sent: u32,
    expected: u32,
}

impl Link {
    pub fn new(channel: Channel, sending: Direction) -> Self {
        Self { channel, sending, keys: None, ciphers: false, sent: 0, expected: 0 }
    }

    pub fn is_secured(&self) -> bool {
        self.keys.is_some()
    }

    /// Starts integrity protection. The null algorithms are refused.
    pub fn secure(&mut self, probe: &mut Probe, root: &Key256, [ciphering, integrity]: [u8; 2]) -> Result<(), Check> {
        let (stratum, [cipher_key, mac_key, counter]) = match self.channel {
            Channel::Nas => (Stratum::Nas5gs, ["KNASenc", "KNASint", "NAS COUNT"]),
            _ => (Stratum::Rrc { srb: 1 }, ["KRRCenc", "KRRCint", "COUNT"]),
        };
        // Each key has its own copy of the root, so that one can be varied without the other.
        let mut keyed = |name| {
            let protection = Protection::new(&Key256(probe.input(name, root.0)), stratum, ciphering, integrity);
            protection.filter(|_| ciphering > 0 && integrity > 0).ok_or(Check::State)
        };
        let (ciphering, integrity) = (keyed(cipher_key)?, keyed(mac_key)?);
        probe.record(cipher_key, &keystream(&ciphering, 0, Direction::Uplink));
        probe.record(mac_key, &integrity.mac(0, Direction::Uplink, &[0]).to_be_bytes());
        let [overflow] = probe.input(counter, [0]);
        self.keys = Some(Keys { ciphering, integrity, overflow: u32::from(overflow) << 16 });
        Ok(())
    }

    pub fn send(&mut self, tree: &Tree) -> Pdu {
        let (direction, number) = (self.sending, self.sent);
        let mut pdu = Pdu::plain(self.channel, direction, tree);
        if self.channel == Channel::Nas && self.keys.is_none() {
            return pdu;
        }
        self.sent += 1;
        let count = self.keys.map_or(0, |keys| keys.overflow) + number;
        let cipher = |bytes: &mut [u8]| self.cipher(count, direction, bytes);
        let mac = |bytes: &[u8]| self.keys.map_or(0, |keys| keys.integrity.mac(count, direction, bytes)).to_be_bytes();
        let start;
        (start, pdu.bytes) = if self.channel == Channel::Nas {
            let mut covered = [&[number as u8], &pdu.plain[..]].concat();
            cipher(&mut covered[1..]);
            // The first message each way is marked as using a new security context.
            let header_type = 1 + u8::from(self.ciphers) + if number == 0 { 2 } else { 0 };
            (NAS_HEADER, [&[0x7e, header_type], &mac(&covered)[..], &covered].concat())
        } else {
            let mut bytes = [&(number as u16).to_be_bytes(), &pdu.plain[..]].concat();
            bytes.extend(mac(&bytes));
            cipher(&mut bytes[PDCP_HEADER..]);
            (PDCP_HEADER, bytes)
        };
        pdu.body = start..start + pdu.plain.len();
        pdu.mac_sample = self.keys.map(|keys| keys.integrity.mac(count, direction, &[0]));
        pdu.keystream_sample = self.cipher_key().map(|key| keystream(&key, count, direction));
        pdu
    }

    /// There is no reordering window: a message that comes after its successor is too late.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<Received, Check> {
        let direction = self.receiving();
        let overflow = self.keys.map_or(0, |keys| keys.overflow);
        let (number, mac, covered, plain) = match (self.channel, bytes) {
            (Channel::Nas, [_, header, ..]) if header & 15 == 0 && self.keys.is_none() => return self.peek(bytes),
            (Channel::Nas, &[0x7e, 1..=4, a, b, c, d, number, ref body @ ..]) if self.keys.is_some() => {
                let mut plain = body.to_vec();
                self.cipher(overflow + u32::from(number), direction, &mut plain);
                (u32::from(number), [a, b, c, d], bytes[NAS_HEADER - 1..].to_vec(), plain)
            }
            (Channel::Nas, _) => return Err(Check::State),
            (_, &[high, low, ..]) if bytes.len() > PDCP_HEADER + MAC_LEN => {
                let (number, mut bytes) = (u32::from(u16::from_be_bytes([high & 15, low])), bytes.to_vec());
                self.cipher(overflow + number, direction, &mut bytes[PDCP_HEADER..]);
                let (covered, mac) = bytes.split_last_chunk().ok_or(Check::Syntax)?;
                (number, *mac, covered.to_vec(), covered[PDCP_HEADER..].to_vec())
            }
            _ => return Err(Check::Syntax),
        };
        if self.keys.is_some_and(|keys| keys.integrity.mac(overflow + number, direction, &covered).to_be_bytes() != mac)
        {
            return Err(Check::Mac);
        }
        if number < self.expected {
            return Err(Check::Count);
        }
        self.expected = number + 1;
        self.channel.decode(direction, &plain)
    }

    /// Reads a message without checking it, as one must to learn which algorithms check a security mode command.
    pub fn peek(&self, bytes: &[u8]) -> Result<Received, Check> {
        let body = match self.channel {
            Channel::Nas => Some(bytes),
            _ => bytes.get(PDCP_HEADER..bytes.len().saturating_sub(MAC_LEN)),
        };
        self.channel.decode(self.receiving(), body.ok_or(Check::Syntax)?)
    }

    fn receiving(&self) -> Direction {
        if self.sending == Direction::Uplink { Direction::Downlink } else { Direction::Uplink }
    }

    fn cipher_key(&self) -> Option<Protection> {
        self.keys.filter(|_| self.ciphers).map(|keys| keys.ciphering)
    }

    fn cipher(&self, count: u32, direction: Direction, bytes: &mut [u8]) {
        if let Some(key) = self.cipher_key() {
            key.cipher(count, direction, bytes);
        }
    }
}

fn keystream(key: &Protection, count: u32, direction: Direction) -> [u8; 8] {
    let mut stream = [0; 8];
    key.cipher(count, direction, &mut stream);
    stream
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_secured_link_accepts_nothing_made_without_its_keys(bytes in prop::collection::vec(any::<u8>(), 0..24)) {
            for (channel, header) in [(Channel::Nas, &[0x7e, 2][..]), (Channel::Nas, &[]), (Channel::Dedicated, &[])] {
                let mut link = Link::new(channel, Direction::Uplink);
                link.secure(&mut Probe::default(), &Key256([1; 32]), [2, 2]).unwrap();
                prop_assert!(link.receive(&[header, &bytes].concat()).is_err());
            }
        }
    }
}
