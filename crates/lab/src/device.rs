//! The device: RRC, with NAS above it.

use cellwitness_crypto::{Direction, Key256};
use cellwitness_wire::protocols::Tree;
use cellwitness_wire::{key, tree};

use crate::pdu::{Channel, Check, Pdu, Received};
use crate::probe::Probe;
use crate::security::{Link, Subscription, agree, kgnb};

/// NEA and NIA 1 to 3.
const CAPABILITIES: [u8; 2] = [0x70, 0x70];

pub struct Nas {
    subscription: Subscription,
    link: Link,
    highest_sqn: u64,
    kamf: Option<Key256>,
    pub kgnb: Option<Key256>,
}

impl Nas {
    pub fn new(subscription: Subscription) -> Self {
        Self { subscription, link: Link::new(Channel::Nas, Direction::Uplink), highest_sqn: 0, kamf: None, kgnb: None }
    }

    pub fn register(&mut self) -> Pdu {
        let identity = tree! {
            "type-of-identity": "SUCI", "plmn": "001-01", "routing-indicator": "0", "msin": "0000000001"
        };
        self.link.send(&tree! { "registration-request": {
            "nas-key-set-identifier": 7, "registration-type": "initial", "mobile-identity": identity,
            "ue-security-capability": CAPABILITIES
        } })
    }

    pub fn receive(&mut self, probe: &mut Probe, bytes: &[u8]) -> Result<Pdu, Check> {
        if let Ok(command) = self.link.peek(bytes)
            && command.name == "security-mode-command"
            && !self.link.is_secured()
        {
            return self.start_security(probe, bytes, &command);
        }
        let message = self.link.receive(bytes)?;
        let answer = match message.name {
            "authentication-request" => self.authenticate(probe, &message)?,
            "registration-accept" if self.link.is_secured() => tree! { "registration-complete": {} },
            _ => return Err(Check::State),
        };
        Ok(self.link.send(&answer))
    }

    fn authenticate(&mut self, probe: &mut Probe, request: &Received) -> Result<Tree, Check> {
        let (rand, autn) = (request.octets(key!("rand"))?, request.octets(key!("autn"))?);
        let challenge = self.subscription.usim(probe).accept(&rand, &autn).ok_or(Check::Autn)?;
        if challenge.sqn <= self.highest_sqn {
            return Err(Check::Sqn);
        }
        let (res_star, kamf) = agree(probe, &challenge, &request.field(key!("abba"))?.bytes());
        (self.highest_sqn, self.kamf) = (challenge.sqn, Some(kamf));
        Ok(tree! { "authentication-response": { "res": res_star } })
    }

    fn start_security(&mut self, probe: &mut Probe, bytes: &[u8], command: &Received) -> Result<Pdu, Check> {
        let (kamf, mut link) = (self.kamf.ok_or(Check::State)?, self.link.clone());
        let algorithms = [command.field(key!("ciphering-algorithm"))?, command.field(key!("integrity-algorithm"))?];
        link.secure(probe, &kamf, algorithms.map(|algorithm| algorithm.number() as u8))?;
        if *link.receive(bytes)?.field(key!("replayed-ue-security-capabilities"))?.bytes() != CAPABILITIES {
            return Err(Check::Capabilities);
        }
        link.ciphers = true;
        (self.link, self.kgnb) = (link, Some(kgnb(probe, &kamf)));
        Ok(self.link.send(&tree! { "security-mode-complete": {} }))
    }
}

pub struct Rrc {
    link: Link,
    is_connected: bool,
    pub is_released: bool,
}

/// What a message leads RRC to do.
pub enum Reaction {
    Answer(Pdu),
    /// Ask NAS for its first message.
    Connected,
    Deliver(Vec<u8>),
    Nothing,
}

impl Rrc {
    pub fn new() -> Self {
        Self { link: Link::new(Channel::Dedicated, Direction::Uplink), is_connected: false, is_released: false }
    }

    pub fn connect(identity: u32) -> Pdu {
        let request = tree! { "rrc-setup-request": { "rrc-setup-request": {
            "ue-identity": { "random-value": identity }, "establishment-cause": "mo-Signalling", "spare": 0
        } } };
        Pdu::plain(Channel::Common, Direction::Uplink, &request)
    }

    pub fn carry(&mut self, nas: Vec<u8>, is_first: bool) -> Pdu {
        self.link.send(&match is_first {
            true => tree! { "rrc-setup-complete": {
                "rrc-transaction-identifier": 0, "selected-plmn-identity": 1, "dedicated-nas-message": nas
            } },
            false => tree! { "ul-information-transfer": { "dedicated-nas-message": nas } },
        })
    }

    pub fn receive(&mut self, probe: &mut Probe, pdu: &Pdu, kgnb: Option<Key256>) -> Result<Reaction, Check> {
        if pdu.channel == Channel::Common {
            let is_setup = Channel::Common.decode(Direction::Downlink, &pdu.bytes)?.name == "rrc-setup";
            if !is_setup || std::mem::replace(&mut self.is_connected, true) {
                return Err(Check::State);
            }
            return Ok(Reaction::Connected);
        }
        let mut link = self.link.clone();
        if let Ok(command) = link.peek(&pdu.bytes)
            && command.name == "security-mode-command"
            && !link.is_secured()
        {
            let algorithms =
                [command.field(key!("ciphering-algorithm"))?, command.field(key!("integrity-prot-algorithm"))?];
            link.secure(probe, &kgnb.ok_or(Check::State)?, algorithms.map(|algorithm| algorithm.number() as u8))?;
        }
        let message = link.receive(&pdu.bytes)?;
        self.link = link;
        let answer = match message.name {
            "dl-information-transfer" => return Ok(Reaction::Deliver(message.octets(key!("dedicated-nas-message"))?)),
            "rrc-release" => {
                self.is_released = true;
                return Ok(Reaction::Nothing);
            }
            "security-mode-command" if !self.link.ciphers => "security-mode-complete",
            "ue-capability-enquiry" => "ue-capability-information",
            "rrc-reconfiguration" if self.link.is_secured() => "rrc-reconfiguration-complete",
            _ => return Err(Check::State),
        };
        let transaction = message.field(key!("rrc-transaction-identifier"))?.number();
        let answer = self.link.send(&Tree::default().with(answer, tree! { "rrc-transaction-identifier": transaction }));
        self.link.ciphers = self.link.is_secured();
        Ok(Reaction::Answer(answer))
    }
}
