//! One NAS message, read the same way for 4G and 5G.

use cellwitness_wire::{Key, Message, Node, key};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Generation {
    Four,
    Five,
}

/// The messages that tracking and checks tell apart. "Registration" covers 4G's attach and tracking area update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    RegistrationRequest,
    RegistrationAccept,
    RegistrationReject,
    DeregistrationRequest,
    DeregistrationAccept,
    ServiceRequest,
    ServiceReject,
    AuthenticationRequest,
    AuthenticationResponse,
    AuthenticationFailure,
    AuthenticationResult,
    AuthenticationReject,
    IdentityRequest,
    IdentityResponse,
    SecurityModeCommand,
    SecurityModeComplete,
    SecurityModeReject,
    Status,
    Other,
    /// Ciphered, or too damaged to name.
    Hidden,
}

/// A request from the network that has its own answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    Authentication,
    Identity,
    SecurityMode,
}

impl Kind {
    fn of(generation: Generation, code: u64) -> Self {
        use Generation::{Five, Four};
        match (generation, code) {
            (_, 0x41) | (Four, 0x48) => Self::RegistrationRequest,
            (_, 0x42) | (Four, 0x49) => Self::RegistrationAccept,
            (_, 0x44) | (Four, 0x4b) => Self::RegistrationReject,
            (_, 0x45) | (Five, 0x47) => Self::DeregistrationRequest,
            (_, 0x46) | (Five, 0x48) => Self::DeregistrationAccept,
            (_, 0x4c) | (Five, 0x4f) | (Four, 0x4d) => Self::ServiceRequest,
            (Five, 0x4d) | (Four, 0x4e) => Self::ServiceReject,
            (Five, 0x56) | (Four, 0x52) => Self::AuthenticationRequest,
            (Five, 0x57) | (Four, 0x53) => Self::AuthenticationResponse,
            (Five, 0x58) | (Four, 0x54) => Self::AuthenticationReject,
            (Five, 0x59) | (Four, 0x5c) => Self::AuthenticationFailure,
            (Five, 0x5a) => Self::AuthenticationResult,
            (Five, 0x5b) | (Four, 0x55) => Self::IdentityRequest,
            (Five, 0x5c) | (Four, 0x56) => Self::IdentityResponse,
            (_, 0x5d) => Self::SecurityModeCommand,
            (_, 0x5e) => Self::SecurityModeComplete,
            (_, 0x5f) => Self::SecurityModeReject,
            (Five, 0x64) | (Four, 0x60) => Self::Status,
            _ => Self::Other,
        }
    }

    pub fn asks(self) -> Option<Question> {
        match self {
            Self::AuthenticationRequest => Some(Question::Authentication),
            Self::IdentityRequest => Some(Question::Identity),
            Self::SecurityModeCommand => Some(Question::SecurityMode),
            _ => None,
        }
    }

    pub fn answers(self) -> Option<Question> {
        match self {
            Self::AuthenticationResponse | Self::AuthenticationFailure => Some(Question::Authentication),
            Self::IdentityResponse => Some(Question::Identity),
            Self::SecurityModeComplete | Self::SecurityModeReject => Some(Question::SecurityMode),
            _ => None,
        }
    }

    pub fn is_refusal(self) -> bool {
        use Kind::*;
        matches!(
            self,
            RegistrationReject
                | ServiceReject
                | AuthenticationFailure
                | AuthenticationReject
                | SecurityModeReject
                | Status
        )
    }
}

#[derive(Clone, Copy)]
pub struct Nas<'a> {
    pub root: Node<'a>,
    pub kind: Kind,
    pub name: &'static str,
    /// The security header type.
    pub header: Option<Node<'a>>,
    pub mac: Option<Node<'a>>,
    pub sequence: Option<Node<'a>>,
    /// The group named for the message, from inside the ciphering if that was opened.
    pub body: Option<Node<'a>>,
    /// The full initial message that this one carries again under protection.
    pub repeated: Option<Node<'a>>,
    /// What is still to be deciphered: the whole message, or the container in an initial one.
    pub(super) ciphered: Option<Node<'a>>,
}

impl<'a> Nas<'a> {
    /// `opened` is the index of the root that was deciphered out of the one at `index`.
    pub fn read(message: &'a Message, index: usize, opened: Option<usize>, generation: Generation) -> Self {
        let root = message.node(index);
        let mut nas = Self {
            root,
            kind: Kind::Hidden,
            name: "ciphered NAS",
            header: None,
            mac: None,
            sequence: None,
            body: None,
            repeated: None,
            ciphered: None,
        };
        for child in root.children() {
            match child.spec().key {
                key if key == key!("security-header-type") => nas.header = Some(child),
                key if key == key!("mac") => nas.mac = Some(child),
                key if key == key!("sequence-number") => nas.sequence = Some(child),
                key if key == key!("ciphered") => nas.ciphered = Some(child),
                key if key == key!("message-type") => {
                    nas.kind = Kind::of(generation, child.number());
                    nas.name = child.spec().label(child.number()).unwrap_or("unknown NAS message");
                }
                _ if child.spec().is_group() => nas.body = Some(child),
                _ => {}
            }
        }
        if let Some(short) =
            nas.body.filter(|_| nas.kind == Kind::Hidden).and_then(|body| body.child(key!("short-sequence-number")))
        {
            return Self { kind: Kind::ServiceRequest, name: "Service Request", sequence: Some(short), ..nas };
        }
        let inner = opened
            .filter(|&index| index < message.fields.len())
            .map(|index| Self::read(message, index, None, generation));
        if let Some(inner) = inner.filter(|_| nas.body.is_none()) {
            return Self { root, header: nas.header, mac: nas.mac, sequence: nas.sequence, ..inner };
        }
        let repeats = matches!(
            nas.kind,
            Kind::RegistrationRequest | Kind::ServiceRequest | Kind::DeregistrationRequest | Kind::SecurityModeComplete
        );
        if let Some(container) = nas.body.filter(|_| repeats).and_then(|body| body.child(key!("nas-message-container")))
        {
            let nested = container.child(key!("nas")).map(|root| Self::read(message, root.index, None, generation));
            nas.repeated = inner.or(nested).and_then(|inner| inner.body);
            nas.ciphered = container.child(key!("ciphered"));
        }
        nas
    }

    pub fn is_protected(&self) -> bool {
        self.sequence.is_some()
    }

    pub fn header_type(&self) -> u64 {
        self.header.map_or(0, Node::number)
    }

    /// An element of the message itself, not of one inside it.
    pub fn field(&self, key: Key) -> Option<Node<'a>> {
        self.body?.child(key)
    }

    /// The ciphering and the integrity algorithm of a Security Mode Command.
    pub fn algorithms(&self) -> Option<(Node<'a>, Node<'a>)> {
        let command = self.body.filter(|_| self.kind == Kind::SecurityModeCommand)?;
        let selected = command.child(key!("selected-nas-security-algorithms"))?;
        selected.child(key!("ciphering-algorithm")).zip(selected.child(key!("integrity-algorithm")))
    }

    pub fn key_set(&self) -> Option<u8> {
        Some(self.field(key!("nas-key-set-identifier"))?.number() as u8)
    }

    pub fn cause(&self) -> Option<Node<'a>> {
        self.field(key!("5gmm-cause")).or_else(|| self.field(key!("emm-cause")))
    }

    pub fn is_emergency(&self) -> bool {
        let is = |key, value| self.field(key).is_some_and(|node| node.number() == value);
        match self.kind {
            Kind::RegistrationRequest => is(key!("registration-type"), 4) || is(key!("attach-type"), 6),
            Kind::ServiceRequest => is(key!("service-type"), 3),
            _ => false,
        }
    }
}

/// The group of algorithm flags in a registration or attach request.
pub fn security_capability(request: Node<'_>) -> Option<Node<'_>> {
    request.child(key!("ue-security-capability")).or_else(|| request.child(key!("ue-network-capability")))
}

/// The flag that says whether the device also speaks the other generation.
pub fn other_mode(request: Node<'_>) -> Option<Node<'_>> {
    request.child(key!("5gmm-capability")).and_then(|capability| capability.child(key!("s1-mode")))
}
