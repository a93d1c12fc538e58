//! Writes captures message by message.

use cellwitness_wire::capture::{ETHERNET, Frame};
use cellwitness_wire::protocols::{Layer, Tree, encode};
use cellwitness_wire::transport::Ends;
use cellwitness_wire::transport::build::{Data, sctp_frame, udp_frame};
use cellwitness_wire::{SECOND, tree};

use crate::learning::capture;

pub const PROFILE: &str = "[home]\nplmns = ['270-98']\nglobal_titles = ['35269']\naddresses = ['192.0.2.1']\n\
    [[partner]]\nname = 'france'\nplmns = ['208-97']\nglobal_titles = ['33699']\naddresses = ['192.0.2.2']\n\
    [[partner]]\nname = 'belgium'\nplmns = ['206-97']\nglobal_titles = ['32499']\naddresses = ['192.0.2.3']\n";
pub const FRANCE: &str = "epc.mnc097.mcc208.3gppnetwork.org";

#[derive(Default)]
pub struct Script {
    pub frames: Vec<Frame>,
    /// Of the last frame.
    time: u64,
    /// Frames follow each other at once, and not ten a second.
    pub is_flood: bool,
    wait: u64,
    subscriber: u64,
    sent: std::collections::HashMap<Ends, u32>,
}

pub fn ends(from: u8, to: u8, port: u16) -> Ends {
    Ends { source: ([192, 0, 2, from], port).into(), destination: ([192, 0, 2, to], port).into() }
}

impl Script {
    pub fn push(mut self, bytes: Vec<u8>) -> Self {
        self.time += if self.is_flood { 1 } else { SECOND / 10 } + std::mem::take(&mut self.wait);
        self.frames.push(Frame { id: 0, time: 1_800_000_000 * SECOND + self.time, link_type: ETHERNET, bytes });
        self
    }

    pub fn imsi(&self) -> String {
        format!("27098{:010}", self.subscriber)
    }

    pub fn subscriber(self, subscriber: u64) -> Self {
        Self { subscriber, ..self }
    }

    pub fn after(self, wait: u64) -> Self {
        Self { wait, ..self }
    }

    pub fn sctp(mut self, ends: Ends, ppid: u32, layer: Layer, tree: Tree) -> Self {
        let (payload, tsn) =
            (encode(layer, &tree).unwrap(), *self.sent.entry(ends).and_modify(|sent| *sent += 1).or_default());
        let data =
            Data { tsn, stream: 0, stream_sequence: tsn as u16, ppid, first: true, last: true, payload: &payload };
        self.push(sctp_frame(ends, 7, &[data]))
    }

    /// An accepted Update-Location from France, with these further AVPs.
    pub fn update(self, host: &str, more: Tree) -> Self {
        let session = tree! { "session-id": "s", "origin-host": host.to_owned(), "origin-realm": FRANCE };
        let request = session.with("user-name", self.imsi()).with("visited-plmn-id", "208-97").and(more);
        let header = |request: u8| tree! { "request": request, "application-id": 16_777_251 };
        self.sctp(ends(2, 1, 3868), 46, Layer::Diameter, header(1).with("update-location-request", request)).sctp(
            ends(1, 2, 3868),
            46,
            Layer::Diameter,
            header(0).with("update-location-answer", tree! { "session-id": "s", "result-code": 2001 }),
        )
    }

    pub fn session(self, from: u8, plmn: &'static str) -> Self {
        let request = tree! { "create-session-request": { "imsi": self.imsi(), "serving-network": plmn } };
        self.push(udp_frame(ends(from, 1, 2123), &encode(Layer::Gtpv2, &request).unwrap()))
    }

    /// provideSubscriberInfo about a French visitor.
    pub fn query(self, from: u8, title: &'static str) -> Self {
        let argument = tree! { "provide-subscriber-info": { "imsi": "208970000002002", "requested-info": {} } };
        let invoke = tree! { "invoke-id": 1, "opcode": 70, "map": encode(Layer::Map, &argument).unwrap() };
        self.begin(from, title, tree! { "components": { "invoke": invoke } })
    }

    pub fn begin(self, from: u8, title: &'static str, components: Tree) -> Self {
        let tcap = Tree::default().with("begin", tree! { "otid": (self.time as u32).to_be_bytes() }.and(components));
        let party =
            |digits: &'static str| tree! { "ssn": 7, "numbering-plan": 1, "encoding-scheme": 2, "digits": digits };
        let sccp = tree! { "called-party": party("3526900007"), "calling-party": party(title), "data": encode(Layer::Tcap, &tcap).unwrap() };
        self.sctp(
            ends(from, 1, 2905),
            3,
            Layer::M3ua,
            tree! { "data": { "protocol-data": { "payload": encode(Layer::Sccp, &sccp).unwrap() } } },
        )
    }

    pub fn tunnelled(self, inside: Ends, payload: &[u8]) -> Self {
        let inner = udp_frame(inside, payload).split_off(14);
        self.push(udp_frame(
            ends(2, 1, 2152),
            &encode(Layer::Gtpv1, &tree! { "teid": 7, "g-pdu": { "payload": inner } }).unwrap(),
        ))
    }

    pub fn rrc_setup(self, cause: u8) -> Self {
        let request = tree! { "rrc-setup-request": { "rrc-setup-request": { "ue-identity": { "random-value": 1 }, "establishment-cause": cause, "spare": 0 } } };
        let transfer =
            tree! { "gnb-du-ue-f1ap-id": 1, "rrc-container": encode(Layer::Rrc("ul-ccch-message"), &request).unwrap() };
        self.sctp(ends(2, 1, 38472), 62, Layer::F1ap, tree! { "initial-ul-rrc-message-transfer": transfer })
    }

    pub fn rrc(self, downlink: bool, message: Tree) -> Self {
        let (root, name, ends) = match downlink {
            true => ("dl-dcch-message", "dl-rrc-message-transfer", ends(1, 2, 38472)),
            false => ("ul-dcch-message", "ul-rrc-message-transfer", ends(2, 1, 38472)),
        };
        let container = [&[0, 1], &encode(Layer::Rrc(root), &message).unwrap()[..], &[0; 4]].concat();
        self.sctp(
            ends,
            62,
            Layer::F1ap,
            Tree::default().with(name, tree! { "gnb-du-ue-f1ap-id": 1, "srb-id": 1, "rrc-container": container }),
        )
    }

    pub fn capture(&self) -> Vec<u8> {
        capture(&self.frames)
    }
}
