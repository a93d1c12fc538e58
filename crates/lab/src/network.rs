//! The network: a gNB, and an AMF that is also the home network.

use cellwitness_crypto::{Direction, Key256};
use cellwitness_wire::protocols::Tree;
use cellwitness_wire::{key, tree};

use crate::pdu::{Channel, Check, Pdu};
use crate::probe::Probe;
use crate::security::{Link, Subscription, agree, kgnb};

/// 128-NEA2 and 128-NIA2.
const AES: u8 = 2;

pub struct Amf {
    subscription: Subscription,
    rand: [u8; 16],
    link: Link,
    awaited: &'static str,
    capabilities: Vec<u8>,
    /// XRES* and KAMF.
    vector: Option<([u8; 16], Key256)>,
    pub kgnb: Option<Key256>,
}

impl Amf {
    pub fn new(subscription: Subscription, rand: [u8; 16]) -> Self {
        let link = Link::new(Channel::Nas, Direction::Downlink);
        let awaited = "registration-request";
        Self { subscription, rand, link, awaited, capabilities: Vec::new(), vector: None, kgnb: None }
    }

    pub fn is_registered(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn receive(&mut self, probe: &mut Probe, bytes: &[u8]) -> Result<Option<Pdu>, Check> {
        let message = self.link.receive(bytes)?;
        let answer;
        (answer, self.awaited) = match (message.name, self.vector) {
            (name, _) if name != self.awaited => return Err(Check::State),
            (_, None) => {
                self.capabilities = message.octets(key!("ue-security-capability"))?;
                (Some(self.challenge(probe)), "authentication-response")
            }
            ("authentication-response", Some((expected, kamf))) => {
                if *message.field(key!("res"))?.bytes() != expected {
                    return Err(Check::Res);
                }
                self.link.secure(probe, &kamf, [AES, AES])?;
                let command = tree! { "security-mode-command": {
                    "selected-nas-security-algorithms": { "ciphering-algorithm": AES, "integrity-algorithm": AES },
                    "replayed-ue-security-capabilities": self.capabilities.clone()
                } };
                (Some(command), "security-mode-complete")
            }
            ("security-mode-complete", Some((_, kamf))) => {
                self.kgnb = Some(kgnb(probe, &kamf));
                let accept = tree! { "registration-accept": {
                    "registration-result": { "access-type": "3GPP" },
                    "guti": { "type-of-identity": "5G-GUTI", "plmn": "001-01", "5g-tmsi": [0_u8, 0, 0, 1] }
                } };
                (Some(accept), "registration-complete")
            }
            _ => (None, ""),
        };
        let answer = answer.map(|answer| self.link.send(&answer));
        self.link.ciphers = self.link.is_secured();
        Ok(answer)
    }

    fn challenge(&mut self, probe: &mut Probe) -> Tree {
        let (rand, abba) = (probe.input("RAND", self.rand), probe.input("ABBA", [0; 2]));
        let sqn = u64::from_be_bytes(probe.input("SQN", 32_u64.to_be_bytes()));
        // The separation bit marks the vector as one for 5G.
        let challenge = self.subscription.usim(probe).challenge(&rand, sqn, [0x80, 0]);
        self.vector = Some(agree(probe, &challenge, &abba));
        tree! { "authentication-request": { "abba": abba, "rand": rand, "autn": challenge.autn } }
    }
}

pub struct Gnb {
    link: Link,
    has_device: bool,
    /// The NAS message that came with the key, which waits for AS security.
    held: Option<Vec<u8>>,
    is_reconfiguring: bool,
}

impl Gnb {
    pub fn new() -> Self {
        let link = Link::new(Channel::Dedicated, Direction::Downlink);
        Self { link, has_device: false, held: None, is_reconfiguring: false }
    }

    /// Passes a NAS message down. The AMF's key, when it first comes, starts AS security.
    pub fn carry(&mut self, probe: &mut Probe, nas: Vec<u8>, kgnb: Option<Key256>) -> Result<Pdu, Check> {
        let Some(kgnb) = kgnb.filter(|_| !self.link.is_secured()) else { return Ok(self.transfer(nas)) };
        let algorithms = ["cipheringAlgorithm", "integrityProtAlgorithm"].map(|name| probe.input(name, [AES])[0]);
        self.link.secure(probe, &kgnb, algorithms)?;
        self.held = Some(nas);
        let config = tree! { "ciphering-algorithm": algorithms[0], "integrity-prot-algorithm": algorithms[1] };
        Ok(self
            .command("security-mode-command", tree! { "security-config-smc": { "security-algorithm-config": config } }))
    }

    /// The answers, and a NAS message for the AMF.
    pub fn receive(&mut self, pdu: &Pdu) -> Result<(Vec<Pdu>, Option<Vec<u8>>), Check> {
        if pdu.channel == Channel::Common {
            return Ok((vec![self.admit(&pdu.bytes)?], None));
        }
        let message = self.link.receive(&pdu.bytes)?;
        let answers = match message.name {
            "rrc-setup-complete" | "ul-information-transfer" => {
                return Ok((Vec::new(), Some(message.octets(key!("dedicated-nas-message"))?)));
            }
            // Two messages are on their way at once here, so that the relay has something to reorder.
            "security-mode-complete" => {
                let nas = self.held.take().ok_or(Check::State)?;
                self.link.ciphers = true;
                let request = tree! { "ue-capability-rat-request-list": { "rat-type": "nr" } };
                vec![self.transfer(nas), self.command("ue-capability-enquiry", request)]
            }
            "ue-capability-information" if self.link.ciphers => {
                self.is_reconfiguring = true;
                vec![self.command("rrc-reconfiguration", bearer(2))]
            }
            "rrc-reconfiguration-complete" if self.is_reconfiguring => vec![self.command("rrc-release", tree! {})],
            _ => return Err(Check::State),
        };
        Ok((answers, None))
    }

    fn admit(&mut self, bytes: &[u8]) -> Result<Pdu, Check> {
        let is_request = Channel::Common.decode(Direction::Uplink, bytes)?.name == "rrc-setup-request";
        if !is_request || std::mem::replace(&mut self.has_device, true) {
            return Err(Check::State);
        }
        let setup = tree! { "rrc-transaction-identifier": 0 }.and(bearer(1));
        let setup = setup.with("master-cell-group", tree! { "cell-group-id": 0 });
        Ok(Pdu::plain(Channel::Common, Direction::Downlink, &tree! { "rrc-setup": setup }))
    }

    fn transfer(&mut self, nas: Vec<u8>) -> Pdu {
        self.command("dl-information-transfer", tree! { "dedicated-nas-message": nas })
    }

    fn command(&mut self, name: &'static str, contents: Tree) -> Pdu {
        self.link.send(&Tree::default().with(name, tree! { "rrc-transaction-identifier": 0 }.and(contents)))
    }
}

fn bearer(srb: u8) -> Tree {
    tree! { "radio-bearer-config": { "srb-to-add-mod-list": { "srb-identity": srb } } }
}
