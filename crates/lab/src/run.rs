//! One registration, from RRC setup to release, with every message passing through the relay.

use std::collections::VecDeque;

use cellwitness_crypto::Direction;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::device::{Nas, Reaction, Rrc};
use crate::network::{Amf, Gnb};
use crate::pdu::{Channel, Check, Pdu, Protocol};
use crate::probe::Probe;
use crate::security::Subscription;

/// What the relay does to one message.
#[derive(Clone, Copy)]
pub enum Disturbance {
    /// Flips this bit of the bytes.
    Flip(usize),
    Drop,
    Replay,
    /// Lets the next message on its channel overtake it.
    Delay,
}

pub struct Run {
    pub probe: Probe,
    /// Each message as its sender made it.
    pub sent: Vec<Pdu>,
    /// Each message as it reached the layer that it is for, and what that layer made of it.
    pub verdicts: Vec<(Protocol, Vec<u8>, Result<(), Check>)>,
    pub was_overtaken: bool,
    nas: Nas,
    rrc: Rrc,
    gnb: Gnb,
    amf: Amf,
    /// The number of the message to disturb, counted as they are sent.
    disturbance: Option<(usize, Disturbance)>,
    delayed: Option<Pdu>,
    /// The NAS messages that the device has sent.
    carried: Vec<Pdu>,
    in_flight: VecDeque<Pdu>,
}

impl Run {
    pub fn new(seed: u64, probe: Probe, disturbance: Option<(usize, Disturbance)>) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let subscription = Subscription { k: random.random(), opc: random.random() };
        let mut run = Self {
            probe,
            sent: Vec::new(),
            verdicts: Vec::new(),
            was_overtaken: false,
            nas: Nas::new(subscription),
            rrc: Rrc::new(),
            gnb: Gnb::new(),
            amf: Amf::new(subscription, random.random()),
            disturbance,
            delayed: None,
            carried: Vec::new(),
            in_flight: VecDeque::new(),
        };
        run.relay(Rrc::connect(random.random()));
        while let Some(pdu) = run.in_flight.pop_front() {
            run.deliver(pdu);
        }
        run
    }

    pub fn is_complete(&self) -> bool {
        self.amf.is_registered() && self.rrc.is_released
    }

    fn relay(&mut self, mut pdu: Pdu) {
        let disturbance = self.disturbance.filter(|(number, _)| *number == self.sent.len());
        self.sent.push(pdu.clone());
        match disturbance.map(|(_, disturbance)| disturbance) {
            Some(Disturbance::Flip(bit)) => pdu.bytes[bit / 8] ^= 0x80 >> (bit % 8),
            Some(Disturbance::Drop) => return,
            Some(Disturbance::Replay) => self.in_flight.push_back(pdu.clone()),
            Some(Disturbance::Delay) => return self.delayed = Some(pdu),
            None => {}
        }
        let overtaken = self.delayed.take_if(|held| (held.channel, held.direction) == (pdu.channel, pdu.direction));
        self.was_overtaken |= overtaken.is_some();
        self.in_flight.extend([pdu].into_iter().chain(overtaken));
    }

    fn deliver(&mut self, pdu: Pdu) {
        let verdict = match (pdu.channel, pdu.direction) {
            (Channel::Nas, Direction::Uplink) => self
                .amf
                .receive(&mut self.probe, &pdu.bytes)
                .map(|answer| answer.into_iter().for_each(|pdu| self.relay(pdu))),
            (Channel::Nas, _) => {
                if let Ok(carrier) = self.gnb.carry(&mut self.probe, pdu.bytes, self.amf.kgnb) {
                    self.relay(carrier);
                }
                return;
            }
            (_, Direction::Uplink) => self.gnb.receive(&pdu).map(|(answers, nas)| {
                nas.into_iter().for_each(|nas| self.pass_up(nas));
                answers.into_iter().for_each(|pdu| self.relay(pdu));
            }),
            _ => self.rrc.receive(&mut self.probe, &pdu, self.nas.kgnb).map(|reaction| self.react(reaction)),
        };
        self.verdicts.push((pdu.channel.protocol(), pdu.bytes, verdict));
    }

    fn react(&mut self, reaction: Reaction) {
        let (nas, is_first) = match reaction {
            Reaction::Nothing => return,
            Reaction::Answer(answer) => return self.relay(answer),
            Reaction::Connected => (self.nas.register(), true),
            Reaction::Deliver(bytes) => {
                let answer = self.nas.receive(&mut self.probe, &bytes);
                self.verdicts.push((Protocol::Nas, bytes, answer.as_ref().map(drop).map_err(|check| *check)));
                let Ok(answer) = answer else { return };
                (answer, false)
            }
        };
        let carrier = self.rrc.carry(nas.bytes.clone(), is_first);
        self.carried.push(nas);
        self.relay(carrier);
    }

    /// Gives the AMF the bytes that reached the gNB, with the notes made when they were sent.
    fn pass_up(&mut self, bytes: Vec<u8>) {
        let sent = self.carried.iter().rfind(|sent| sent.bytes == bytes).or(self.carried.last());
        if let Some(sent) = sent.cloned() {
            self.relay(Pdu { bytes, ..sent });
        }
    }
}
