//! Captures and transport, from bytes that the tests lay out themselves.

mod formats;
mod links;
mod properties;
mod sctp;
mod tcp;

use cellwitness_wire::capture::{ETHERNET, Frame};
use cellwitness_wire::protocols::{Layer, encode};
use cellwitness_wire::transport::build::{Data, sctp_frame};
use cellwitness_wire::transport::{Dissector, Ends, Envelope, Sink};
use cellwitness_wire::{Message, Place, SECOND, Tally, key, tree};

const TAG: u32 = 0x1234_5678;

fn hex(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

fn ends(source: &str, destination: &str) -> Ends {
    Ends { source: source.parse().unwrap(), destination: destination.parse().unwrap() }
}

fn n2() -> Ends {
    ends("10.0.0.1:5000", "10.0.0.2:38412")
}

/// Each of these messages ends with a byte that holds `mark`.
fn ngap(mark: u8) -> Vec<u8> {
    let inside = tree! { "amf-ue-ngap-id": 1, "nas-pdu": [0x7e, 0, 0x43], "ran-ue-ngap-id": mark };
    encode(Layer::Ngap, &tree! { "downlink-nas-transport": inside }).unwrap()
}

fn diameter(mark: u8) -> Vec<u8> {
    encode(Layer::Diameter, &tree! { "device-watchdog-answer": { "origin-host": "hss", "origin-state-id": mark } })
        .unwrap()
}

fn chunk(tsn: u32, payload: &[u8]) -> Data<'_> {
    Data { tsn, stream: 0, stream_sequence: 0, ppid: 60, first: true, last: true, payload }
}

fn ngap_frame(mark: u8) -> Vec<u8> {
    sctp_frame(n2(), TAG, &[chunk(mark.into(), &ngap(mark))])
}

#[derive(Default)]
struct Seen {
    messages: Vec<(Envelope, Message)>,
    packets: Vec<Vec<u8>>,
    skipped: Tally,
}

impl Sink for Seen {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        self.messages.push((*envelope, message.clone()));
    }

    fn packet(&mut self, _: &Envelope, packet: &[u8]) {
        self.packets.push(packet.into());
    }
}

impl Seen {
    /// Frames a millisecond apart.
    fn on(link_type: u32, frames: &[Vec<u8>]) -> Self {
        let (mut dissector, mut seen) = (Dissector::default(), Self::default());
        for (id, bytes) in (1..).zip(frames) {
            dissector.frame(&Frame { id, time: id * SECOND / 1000, link_type, bytes: bytes.clone() }, &mut seen);
        }
        dissector.expire(u64::MAX, &mut seen);
        Self { skipped: dissector.counts().skipped, ..seen }
    }

    /// Each message's mark. Every one must lie in the frames where its place says.
    #[track_caller]
    fn marks(&self, frames: &[Vec<u8>]) -> Vec<u8> {
        let mark = |(_, message): &(Envelope, Message)| {
            let node = message.find(key!("ran-ue-ngap-id")).or(message.find(key!("origin-state-id"))).unwrap();
            let Place { frame, bit_offset, .. } = message.place(node.field().offset + node.field().len - 8, 8);
            assert_eq!(
                (message.damage, u64::from(frames[frame as usize - 1][bit_offset as usize / 8])),
                (None, node.number())
            );
            node.number() as u8
        };
        self.messages.iter().map(mark).collect()
    }
}

#[track_caller]
fn marks(frames: &[Vec<u8>]) -> Vec<u8> {
    Seen::on(ETHERNET, frames).marks(frames)
}
