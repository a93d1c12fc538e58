//! Device models, and what one device and the AMF know of each other.

use cellwitness_crypto::{Direction, Key256, Protection, Usim};
use cellwitness_wire::protocols::{Layer, Tree};
use cellwitness_wire::tree;

use crate::profile::{home_imsi, imeisv, secrets, trait_of};
use crate::stage::encoded;

pub struct Model {
    /// Ciphering and integrity for 5G and then, if it has S1 mode, for 4G.
    pub security: &'static [u8],
    /// The 5GMM capability.
    pub mobility: &'static [u8],
    pub bands: &'static [u16],
    pub release: u8,
    pub dnn: &'static str,
    pub slice: u8,
    pub is_mobile: bool,
    /// The mean number of seconds between its procedures.
    pub pause: u64,
}

const PHONE: Model = Model {
    security: &[0xf0, 0x70, 0xf0, 0x70],
    mobility: &[0x07],
    bands: &[1, 3, 7, 28, 41, 77, 78],
    release: 1,
    dnn: "internet",
    slice: 1,
    is_mobile: true,
    pause: 110,
};

static MODELS: [Model; 7] = [
    PHONE,
    Model { mobility: &[0x07, 0x60], bands: &[1, 3, 5, 7, 8, 20, 28, 38, 40, 41, 77, 78, 79], release: 2, ..PHONE },
    Model { security: &[0xe0, 0x60, 0xe0, 0x60], mobility: &[0x03], bands: &[1, 3, 28, 78], release: 0, ..PHONE },
    Model { security: &[0xf0, 0xf0, 0xf0, 0xf0], mobility: &[0x05], bands: &[1, 28, 41, 78, 79], ..PHONE },
    // A fixed router, a sensor and a drone's modem.
    Model { mobility: &[0x01], bands: &[7, 38, 77, 78], is_mobile: false, pause: 240, ..PHONE },
    Model {
        security: &[0xe0, 0x60],
        mobility: &[0],
        bands: &[8, 28],
        release: 2,
        dnn: "iot",
        slice: 3,
        is_mobile: false,
        pause: 60,
    },
    Model { security: &[0xf0, 0x70], mobility: &[0x04], bands: &[1, 3, 78], dnn: "uas", slice: 2, pause: 45, ..PHONE },
];

impl Model {
    pub fn has_s1_mode(&self) -> bool {
        self.mobility[0] & 1 == 1
    }

    pub fn supports(&self, algorithm: u8) -> bool {
        self.security[0] & 0x80 >> algorithm != 0
    }
}

/// The container that the gNB reports to the AMF.
pub fn radio_capability(release: u8, bands: &[u16], has_dual_connectivity: bool) -> Vec<u8> {
    let profiles = tree! {
        "profile0x0000": true, "profile0x0001": true, "profile0x0002": release > 0, "profile0x0003": false, "profile0x0004": false,
        "profile0x0006": false, "profile0x0101": false, "profile0x0102": false, "profile0x0103": false, "profile0x0104": false,
    };
    let bands = bands
        .iter()
        .fold(Tree::default(), |list, &band| list.with("supported-band-list-nr", tree! { "band-nr": band }));
    let nr = tree! { "ue-nr-capability": {
        "access-stratum-release": release,
        "pdcp-parameters": { "supported-rohc-profiles": profiles, "max-number-rohc-context-sessions": 4 },
        "phy-parameters": {}, "rf-parameters": bands,
    } };
    let container = |rat: u8, root, tree| {
        tree! { "ue-radio-access-capability-info": { "rat-type": rat, "ue-capability-rat-container": encoded(Layer::Rrc(root), &tree) } }
    };
    let mut containers = container(0, "ue-nr-capability", nr);
    if has_dual_connectivity {
        containers = containers.and(container(
            1,
            "ue-mrdc-capability",
            tree! { "ue-mrdc-capability": { "rf-parameters-mrdc": {} } },
        ));
    }
    let information =
        tree! { "ue-radio-access-capability-information": { "ue-radio-access-capability-information": containers } };
    encoded(Layer::Rrc("ue-radio-access-capability-information"), &information)
}

#[derive(Clone, Copy)]
pub struct Security {
    pub kamf: Key256,
    pub protection: Protection,
    /// The next uplink and downlink NAS COUNT.
    pub counts: [u32; 2],
}

impl Security {
    pub fn cipher_next_uplink(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        self.protection.cipher(self.counts[0], Direction::Uplink, &mut bytes);
        bytes
    }

    /// Wraps a plain message in the security header of TS 24.501 9.3.1.
    pub fn protect(&mut self, header_type: u8, direction: Direction, plain: &[u8]) -> Vec<u8> {
        let count = &mut self.counts[usize::from(direction == Direction::Downlink)];
        let mut message = [&[0x7e, header_type, 0, 0, 0, 0, *count as u8], plain].concat();
        if header_type.is_multiple_of(2) {
            self.protection.cipher(*count, direction, &mut message[7..]);
        }
        let mac = self.protection.mac(*count, direction, &message[6..]);
        message[2..6].copy_from_slice(&mac.to_be_bytes());
        *count += 1;
        message
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Off,
    Idle,
    Connected,
}

/// What an eavesdropper could have recorded.
#[derive(Clone, Default)]
pub struct Recorded {
    pub authentication: Option<Tree>,
    pub security_mode_complete: Vec<u8>,
    pub last_uplink: Vec<u8>,
}

pub struct Device {
    pub imsi: String,
    pub imeisv: String,
    pub model: &'static Model,
    pub usim: Usim,
    pub sqn: u64,
    pub state: State,
    pub gnb: u8,
    pub ran_id: u32,
    pub amf_id: u64,
    pub tmsi: Option<u32>,
    pub key_set: u8,
    pub security: Option<Security>,
    /// The key that the gNB was last given, and how many hops it is from KgNB.
    pub chain: (Key256, u8),
    /// The uplink tunnel of its PDU session.
    pub session: Option<u32>,
    pub transaction: u8,
    pub recorded: Recorded,
    pub registrations: u32,
    /// Its last procedure ends at this time.
    pub busy_until: u64,
}

impl Device {
    pub fn new(index: u32, gnb: u8, sqn: u64) -> Self {
        let imsi = home_imsi(index);
        let (model, [k, opc]) =
            ([0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 5, 6][trait_of(&imsi, "model", 12) as usize], secrets(&imsi));
        Self {
            imeisv: imeisv(&imsi, model as u64),
            imsi,
            model: &MODELS[model],
            usim: Usim::with_opc(&k, &opc),
            sqn,
            state: State::Off,
            gnb,
            ran_id: 0,
            amf_id: 0,
            tmsi: None,
            key_set: 6,
            security: None,
            chain: (Key256([0; 32]), 0),
            session: None,
            transaction: 0,
            recorded: Recorded::default(),
            registrations: 0,
            busy_until: 0,
        }
    }
}
