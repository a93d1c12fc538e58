//! Takes one message through its connection: who sent it, under which keys, and what it changes.

use cellwitness_wire::protocols::{looks_like_plain_nas, open, try_open};
use cellwitness_wire::transport::Envelope;
use cellwitness_wire::{Message, Node, key};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_64;

use super::connections::Procedure;
use super::devices::Devices;
use super::nas::{Generation, Kind, Nas, other_mode, security_capability};
use super::state::{Asked, Command, Connection, Count, Offer, Radio, Security, UsedChallenge};
use super::{NasStep, Signalling, unlock};
use crate::correlator::Shared;
use crate::{Address, Attempt, Cite, IdentityKind, Name, Observer, Seen, Subscriber, mix, short_text};

pub struct Exchange<'a> {
    pub envelope: &'a Envelope,
    pub handle: u64,
    pub downlink: bool,
    pub sender: Address,
    pub cite: Cite,
    pub connection: &'a mut Connection,
    pub devices: &'a mut Devices,
    pub shared: &'a mut Shared,
}

/// What the security header of one NAS message comes to.
#[derive(Default)]
struct Verdict {
    /// The context that a Security Mode Command starts.
    started: Option<Security>,
    count: Option<u32>,
    is_behind: bool,
    expected_mac: Option<u32>,
}

impl Exchange<'_> {
    /// Reads what the RAN says of a new connection.
    pub fn begin(&mut self, body: Node) {
        let cause = body.child(key!("rrc-establishment-cause"));
        self.connection.emergency = cause.is_some_and(|cause| cause.number() == 0);
        if let Some(tmsi) = body.child(key!("s-tmsi")).and_then(|identity| identity.child(key!("m-tmsi"))) {
            self.identify_by_temporary(tmsi);
        }
        if self.shared.keyring.is_some() {
            let secrets = self.connection.secrets.get_or_insert_default();
            body.descendants()
                .filter(|node| node.spec().key == key!("plmn-identity"))
                .for_each(|plmn| secrets.note_network(plmn));
        }
    }

    pub fn nas(&mut self, message: &mut Message, root: usize, observer: &mut impl Observer) {
        let generation = self.connection.generation;
        let outer = Nas::read(message, root, None, generation);
        self.identify(&outer);
        let verdict = self.judge(&outer);
        let (ciphered, was_hidden) = (outer.ciphered.map(|field| field.index), outer.body.is_none());
        let nas = match ciphered {
            Some(index) => {
                let opened = self.open(message, index, &verdict);
                Nas::read(message, root, opened, generation)
            }
            None => outer,
        };
        let message = nas.root.message;
        if was_hidden {
            self.identify(&nas);
        }
        self.cite.name = Name(nas.name);
        self.connection.emergency |= nas.is_emergency();

        let challenge = (nas.kind == Kind::AuthenticationRequest)
            .then(|| nas.field(key!("rand")))
            .flatten()
            .map(|rand| xxh3_64(&rand.bytes()));
        let counts = verdict.started.as_ref().or(self.connection.security.as_ref()).map(|security| &security.counts);
        observer.nas(&NasStep {
            seen: self.seen(message),
            nas,
            connection: self.connection,
            device: self.devices.known.get(&self.connection.device_key()).map(Box::as_ref),
            not_ahead_of: counts
                .filter(|_| verdict.is_behind)
                .and_then(|counts| counts[usize::from(self.downlink)].as_ref()),
            expected_mac: verdict.expected_mac,
            used_challenge: challenge.and_then(|challenge| self.devices.challenges.get(&challenge)),
            habit: nas.algorithms().and_then(|_| self.devices.habits.get(&self.sender.key())),
        });
        self.follow_procedure(&nas, challenge, observer);
        self.follow_security(&nas, verdict, observer);
    }

    pub fn finish(self, body: Node, procedure: Procedure, observer: &mut impl Observer) {
        let (key, is_release) = (self.connection.device_key(), procedure == Procedure::ReleaseCommand);
        let seen = Seen { is_last: procedure == Procedure::ReleaseComplete, ..self.seen(body.message) };
        let capability = (!self.downlink).then(|| body.child(key!("ue-radio-capability"))).flatten();
        let device = capability.and_then(|_| self.devices.known.get(&key)).map(Box::as_ref);
        observer.signalling(&Signalling { seen, body, connection: self.connection, device, is_release });
        observer.message(&seen);

        if let Some(radio) = capability.and_then(|capability| Radio::read(capability, &self.cite))
            && let Some(device) = self.devices.admit(key, self.envelope.time)
        {
            device.radio = Some(radio);
        }
        if is_release {
            self.devices.end_registration(self.handle, false, observer);
        }
        if body.message.damage.is_some() {
            self.connection.doubt = Some(self.cite);
        }
        self.connection.follow(&self.cite);
    }

    fn seen<'a>(&'a self, message: &'a Message) -> Seen<'a> {
        Seen {
            subscriber: Some(&self.connection.subscriber),
            conversation: Some(self.handle),
            downstream: self.downlink,
            trail: &self.connection.trail,
            ..self.shared.seen(self.envelope, message, &self.cite, &self.sender)
        }
    }

    fn identify(&mut self, nas: &Nas) {
        // Once both sides have keys, the connection is that device's whatever a later message claims.
        let is_open_question = self.connection.secured.is_none()
            || self.connection.subscriber.kind == IdentityKind::Device && nas.is_protected();
        let body = nas.body.filter(|_| !self.downlink && is_open_question);
        let Some(identity) = body.and_then(|body| body.child(key!("mobile-identity"))) else { return };
        if let Some(imsi) = self.imsi(identity) {
            self.become_subscriber(self.shared.pseudonyms.subscriber(IdentityKind::Imsi, &imsi));
            if self.shared.keyring.is_some() {
                let secrets = self.connection.secrets.get_or_insert_default();
                secrets.imsi = Some(imsi);
                identity.child(key!("plmn")).into_iter().for_each(|plmn| secrets.note_network(plmn));
            }
        } else if let Some(tmsi) = temporary_identity(identity).filter(|_| self.connection.secured.is_none()) {
            self.identify_by_temporary(tmsi);
        }
    }

    fn imsi(&self, identity: Node) -> Option<SmolStr> {
        if let Some(msin) = identity.child(key!("msin")) {
            return Some(format_smolstr!(
                "{}{}",
                short_text(identity.child(key!("plmn"))?).replace('-', ""),
                short_text(msin)
            ));
        }
        if let Some(output) = identity.child(key!("scheme-output")) {
            // The element's value starts eight octets before the scheme output.
            let field = output.field();
            return self
                .shared
                .keyring
                .as_ref()?
                .deconceal(&identity.message.bits(field.offset.checked_sub(64)?, field.len + 64));
        }
        identity.child(key!("imsi")).map(short_text)
    }

    fn temporary_key(&self, tmsi: Node) -> u64 {
        mix(self.shared.pseudonyms.value_digest(tmsi), Address::Ip(self.connection.core.ip()).key())
    }

    fn identify_by_temporary(&mut self, tmsi: Node) {
        let key = self.temporary_key(tmsi);
        let known = self.devices.temporary.touch(&key, self.envelope.time).cloned();
        self.become_subscriber(known.unwrap_or_else(|| self.shared.pseudonyms.device(key)));
    }

    fn become_subscriber(&mut self, subscriber: Subscriber) {
        let connection = &mut *self.connection;
        if std::mem::replace(&mut connection.subscriber, subscriber).key == connection.subscriber.key
            || connection.secured.is_some()
        {
            return;
        }
        let device = self.devices.known.get(&connection.device_key());
        connection.security = device.and_then(|device| device.security.clone());
        if let Some(mut secrets) = device.and_then(|device| device.secrets.clone()) {
            secrets.networks = connection.secrets.take().map_or(secrets.networks, |own| own.networks);
            connection.secrets = Some(secrets);
        }
    }

    fn judge(&mut self, nas: &Nas) -> Verdict {
        let Some(sequence) = nas.sequence else { return Verdict::default() };
        let is_initial = !self.downlink && self.connection.secured.is_none();
        if is_initial && nas.key_set().is_some() {
            // The device was given other keys where this capture did not see it.
            self.connection
                .security
                .take_if(|security| security.key_set.is_some_and(|known| Some(known) != nas.key_set()));
        }
        let mut verdict = Verdict { started: self.start_security(nas, sequence.number() as u32), ..Verdict::default() };
        let security = verdict.started.as_ref().unwrap_or_else(|| self.connection.security.get_or_insert_default());
        let (count, behind) = security.estimate(self.downlink, sequence.number() as u32, sequence.field().len);
        if let Some(expected) =
            security.protection.as_ref().and_then(|keys| unlock::expected_mac(keys, nas, count, self.downlink))
        {
            let holds = nas.mac.is_some_and(|mac| *mac.bytes() == expected.to_be_bytes());
            let is_null = security.command.as_ref().is_some_and(|command| command.integrity == 0);
            verdict.expected_mac = (!holds && !is_null).then_some(expected);
            self.shared.coverage.count(if is_null {
                MAC_UNVERIFIED
            } else if holds {
                MAC_VERIFIED
            } else {
                MAC_WRONG
            });
        } else {
            self.shared.coverage.count(MAC_UNVERIFIED);
        }
        Verdict { count: Some(count), is_behind: behind.is_some(), ..verdict }
    }

    fn start_security(&mut self, nas: &Nas, sequence: u32) -> Option<Security> {
        let (ciphering, integrity) = nas.algorithms().filter(|_| self.downlink)?;
        let connection = &mut *self.connection;
        let is_set = |key| nas.body.and_then(|body| body.find(key)).is_some_and(|flag| flag.number() == 1);
        let is_derived = is_set(key!("hdp")) || is_set(key!("type-of-security-context"));
        let missed_authentication = |security: &Security| {
            security.counts.iter().flatten().any(|count| connection.gap_at >= count.cite.time.max(1))
        };
        // The same keys go on counting, even under new algorithms.
        let continued = connection.security.as_ref().filter(|old| {
            !connection.has_fresh_keys
                && !is_derived
                && old.command.is_some()
                && old.key_set == nas.key_set()
                && !missed_authentication(old)
        });
        let command = Command {
            cite: Cite { name: Name(nas.name), ..self.cite },
            ciphering: ciphering.number() as u8,
            integrity: integrity.number() as u8,
        };
        let counts = continued.map(|old| old.counts).unwrap_or_default();
        let mut security = Security { key_set: nas.key_set(), command: Some(command), counts, protection: None };
        let (is_fresh, count) = (continued.is_none(), security.estimate(true, sequence, 8).0);
        security.protection = connection
            .secrets
            .as_mut()
            .filter(|_| !is_derived)
            .and_then(|secrets| secrets.start(nas, connection.generation, is_fresh, count));
        Some(security)
    }

    /// Returns the index of the root that the ciphered field gave.
    fn open(&mut self, message: &mut Message, index: usize, verdict: &Verdict) -> Option<usize> {
        let (root, security) = (message.fields.len(), self.connection.security.as_ref());
        let is_null = verdict.count.is_none()
            || security.and_then(|security| security.command.as_ref()).is_some_and(|command| command.ciphering == 0);
        let is_5g = self.connection.generation == Generation::Five;
        let looks_plain = looks_like_plain_nas(&message.node(index).bytes(), is_5g);
        match (security.and_then(|security| security.protection.as_ref()), verdict.count) {
            // A device whose keys were changed out of our sight may cipher for real, and then nothing looks plain.
            _ if is_null && (looks_plain || self.connection.is_whole() && self.connection.secured.is_some()) => {
                _ = open(message, index, None)
            }
            (Some(keys), Some(count)) => {
                let deciphered = unlock::decipher(keys, message.node(index), count, self.downlink);
                if verdict.expected_mac.is_none() || looks_like_plain_nas(&deciphered, is_5g) {
                    open(message, index, Some(&deciphered));
                }
            }
            // In 4G random bytes look plain too often to overrule a known algorithm.
            _ if looks_plain && (is_5g || security.is_none_or(|security| security.command.is_none())) => {
                _ = try_open(message, index)
            }
            _ => {}
        }
        let is_opened = message.fields.len() > root;
        if !is_opened {
            self.shared.coverage.count(NAS_HIDDEN);
        }
        is_opened.then_some(root)
    }

    fn follow_procedure(&mut self, nas: &Nas, challenge: Option<u64>, observer: &mut impl Observer) {
        let (connection, now) = (&mut *self.connection, self.envelope.time);
        if let Some(question) = nas.kind.asks() {
            connection.unanswered[question as usize] = connection.unanswered[question as usize].saturating_add(1);
            let identity_type = nas.field(key!("identity-type")).map(Node::number);
            connection.last_question = Some(Asked { question, cite: self.cite, identity_type });
        }
        if let Some(question) = nas.kind.answers() {
            connection.unanswered[question as usize] = connection.unanswered[question as usize].saturating_sub(1);
            connection.last_question.take_if(|asked| asked.question == question);
        }
        if !self.downlink {
            connection.last_uplink = now;
        }
        if let Some(challenge) = challenge {
            connection.challenge = Some(challenge);
            let first_use = || UsedChallenge {
                cite: self.cite,
                connection: self.handle,
                subscriber: connection.subscriber.clone(),
                answered: false,
            };
            let used = self.devices.challenges.remove(&challenge).unwrap_or_else(first_use);
            self.devices.challenges.insert(challenge, now, used);
        }
        if let (Some(secrets), Some(keyring)) = (&mut connection.secrets, &self.shared.keyring) {
            secrets.follow_authentication(nas, connection.generation, keyring);
        }
        match nas.kind {
            Kind::RegistrationRequest => {
                let offer =
                    nas.body.and_then(security_capability).and_then(|capability| Offer::read(capability, &self.cite));
                connection.offer = offer.or(connection.offer.take());
                let (peer, subject) = (self.sender.clone(), connection.subscriber.key);
                let attempt = Attempt { cite: self.cite, peer, subject, followed: false };
                self.devices.registrations.entry(self.handle, now, || attempt);
            }
            Kind::AuthenticationRequest => connection.has_fresh_keys = true,
            Kind::AuthenticationResponse | Kind::AuthenticationFailure => {
                if let Some(used) =
                    connection.challenge.and_then(|challenge| self.devices.challenges.get_mut(&challenge))
                {
                    used.answered = true;
                }
            }
            // Under ciphering, a new authentication cannot be ruled out.
            Kind::Hidden => {
                connection.has_fresh_keys |= self.downlink && nas.root.field().len >= SHORTEST_CHALLENGE_BITS
            }
            Kind::RegistrationReject | Kind::AuthenticationReject | Kind::ServiceReject => {
                connection.secured.take_if(|_| nas.is_protected() || connection.security.is_none());
                self.devices.end_registration(self.handle, false, observer);
            }
            _ => {}
        }
    }

    fn follow_security(&mut self, nas: &Nas, verdict: Verdict, observer: &mut impl Observer) {
        let Some((count, sequence)) = verdict.count.zip(nas.sequence) else { return };
        let now = self.envelope.time;
        if let Some(started) = verdict.started {
            let habit = self.devices.habits.entry(self.sender.key(), now, Default::default);
            habit.integrity = started.command.as_ref().map_or(0, |command| command.integrity);
            match &started.command {
                Some(command) if command.ciphering != 0 => {
                    (habit.run, habit.last) = (habit.run.saturating_add(4).min(64), Some(*command))
                }
                // One null choice does not end a habit, so the next victim is still noticed; a changed policy soon does.
                _ => habit.run /= 2,
            }
            (self.connection.security, self.connection.has_fresh_keys) = (Some(started), false);
        }
        let is_overtaken = verdict.is_behind && self.envelope.late;
        if let Some(security) = self.connection.security.as_mut().filter(|_| !is_overtaken) {
            let mac = nas.mac.map_or(0, |mac| xxh3_64(&mac.bytes()));
            security.counts[usize::from(self.downlink)] =
                Some(Count { value: count, cite: self.cite, place: sequence.place(), mac });
            security.key_set = security.key_set.or(nas.key_set().filter(|_| !self.downlink));
        }
        // Header type 4 is Security Mode Complete's alone, so it is known even when ciphered.
        let confirms =
            if self.downlink { nas.header_type() == 2 && !nas.kind.is_refusal() } else { nas.header_type() == 4 };
        if confirms {
            self.connection.secured.get_or_insert(self.cite);
            self.connection.unanswered[super::Question::SecurityMode as usize] = 0;
            self.connection.last_question.take_if(|asked| asked.question == super::Question::SecurityMode);
            self.devices.end_registration(self.handle, true, observer);
        }
        if verdict.expected_mac.is_none() {
            self.store_device(nas, confirms);
        }
    }

    fn store_device(&mut self, nas: &Nas, confirms: bool) {
        let (key, now) = (self.connection.device_key(), self.envelope.time);
        if let Some(tmsi) =
            nas.body.filter(|_| self.downlink).and_then(|body| temporary_identity(body.child(key!("guti"))?))
        {
            self.devices.assign(key, self.temporary_key(tmsi), &self.connection.subscriber, now);
        }
        let device = if self.connection.secured.is_some() {
            self.devices.admit(key, now)
        } else {
            self.devices.known.get_mut(&key).map(Box::as_mut)
        };
        let Some(device) = device else { return };
        device.security.clone_from(&self.connection.security);
        if confirms && !self.downlink {
            device.secrets.clone_from(&self.connection.secrets);
        }
        if confirms && self.connection.offer.is_some() {
            device.offer.clone_from(&self.connection.offer);
        }
        if let Some(mode) = nas.repeated.or(nas.body).and_then(other_mode) {
            device.other_mode = (mode.number() == 1).then_some(self.cite);
        }
    }
}

/// A protected Authentication Request holds at least a RAND and an AUTN.
const SHORTEST_CHALLENGE_BITS: u32 = 40 * 8;

pub const NAS_HIDDEN: &str = "NAS messages hidden by ciphering";
pub const MAC_VERIFIED: &str = "NAS MACs verified";
pub const MAC_WRONG: &str = "NAS MACs wrong";
pub const MAC_UNVERIFIED: &str = "NAS MACs not verified";

fn temporary_identity(identity: Node<'_>) -> Option<Node<'_>> {
    identity.child(key!("5g-tmsi")).or_else(|| identity.child(key!("m-tmsi")))
}
