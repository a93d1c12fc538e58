//! Frames to decoded messages: link, IP and transport, with reassembly and without duplicates.

pub mod build;
mod bytes;
pub mod ip;
mod link;
mod pieces;
mod recent;
mod sctp;
mod tcp;
mod tunnel;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

pub use link::reads_link_type;
pub use recent::Recent;
use serde::{Deserialize, Serialize};
pub use tunnel::Tunnel;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::bytes::Slice;
use self::link::Layer;
use crate::capture::{Frame, frame_source};
use crate::protocols::{Carrier, Decoder};
use crate::{Message, SECOND, Span, Tally};

/// Why a frame or chunk gave no message.
type Skipped = &'static str;

const DAMAGED_HEADER: Skipped = "damaged or cut link, IP or transport header";
const MOST_LAYERS: usize = 24;
/// Copies from two interfaces come closer together than any GTP or PFCP retransmission.
const DOUBLE_RECORDING_WINDOW: u64 = SECOND / 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ends {
    pub source: SocketAddr,
    pub destination: SocketAddr,
}

impl Ends {
    /// For link types that record no addresses.
    pub const NONE: Self = {
        let nowhere = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
        Self { source: nowhere, destination: nowhere }
    };

    pub fn reversed(self) -> Self {
        Self { source: self.destination, destination: self.source }
    }

    #[inline]
    pub fn has_port(self, port: u16) -> bool {
        self.source.port() == port || self.destination.port() == port
    }

    #[inline]
    fn digest(&self) -> u64 {
        end_digest(&self.source) ^ end_digest(&self.destination).rotate_left(23)
    }

    /// The same for both directions.
    #[inline]
    fn link(&self) -> u64 {
        end_digest(&self.source).wrapping_add(end_digest(&self.destination))
    }
}

#[inline]
fn end_digest(end: &SocketAddr) -> u64 {
    match end {
        SocketAddr::V4(end) => xxh3_64_with_seed(&end.ip().octets(), end.port().into()),
        SocketAddr::V6(end) => xxh3_64_with_seed(&end.ip().octets(), end.port().into()),
    }
}

/// How a message travelled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub time: u64,
    /// The frame that completed it.
    pub frame: u64,
    /// Its index among that frame's SCTP chunks.
    pub chunk: u32,
    pub ends: Ends,
    /// Names the association, for both directions and all its paths.
    pub link: u64,
    /// A second recording of a UDP packet.
    pub duplicate: bool,
    /// Sent before a message that was seen earlier.
    pub late: bool,
    /// When the capture last missed something from this sender, or 0.
    pub gap_at: u64,
}

pub trait Sink {
    /// `message` may be swapped for a spare one.
    fn message(&mut self, envelope: &Envelope, message: &mut Message);

    /// An IP packet that carries no signalling. Fragments are joined under a new header first.
    fn packet(&mut self, _envelope: &Envelope, _packet: &[u8]) {}

    /// The packet inside a GTP-U G-PDU. Unless this returns true, the G-PDU is then decoded as a message too.
    fn tunnelled(&mut self, _envelope: &Envelope, _tunnel: Tunnel, _packet: &[u8]) -> bool {
        false
    }
}

impl<F: FnMut(&Envelope, &mut Message)> Sink for F {
    fn message(&mut self, envelope: &Envelope, message: &mut Message) {
        self(envelope, message);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub frames: u64,
    pub skipped: Tally,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Dissector {
    layers: Layers,
    #[serde(skip)]
    decoder: Decoder,
    #[serde(skip)]
    message: Message,
    counts: Counts,
    expired_at: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Layers {
    fragments: pieces::Pieces,
    sctp: sctp::Sctp,
    tcp: tcp::Tcp,
    datagrams: Recent,
}

/// Where whole payloads go.
struct Outlet<'a, S> {
    decoder: &'a mut Decoder,
    message: &'a mut Message,
    counts: &'a mut Counts,
    sink: &'a mut S,
}

impl<S: Sink> Outlet<'_, S> {
    fn deliver(&mut self, carrier: Carrier, payload: Slice, envelope: &Envelope) {
        self.message.clear();
        payload.append_to(&mut self.message.bytes, &mut self.message.spans);
        self.decoder.decode(carrier, envelope.time, self.message);
        self.sink.message(envelope, self.message);
    }
}

impl Dissector {
    pub fn frame(&mut self, frame: &Frame, sink: &mut impl Sink) {
        if frame.time.abs_diff(self.expired_at) >= SECOND {
            self.expire(frame.time, sink);
        }
        self.counts.frames += 1;
        let spans = [Span { at: 0, frame: frame.id, frame_bit: 0 }];
        let whole = Slice::new(&frame.bytes, &spans);
        let mut envelope = Envelope {
            time: frame.time,
            frame: frame.id,
            chunk: 0,
            ends: Ends::NONE,
            link: frame_source(frame.id) as u64,
            duplicate: false,
            late: false,
            gap_at: 0,
        };
        let (layers, mut outlet) = self.split(sink);
        let first = link::first_layer(frame.link_type, whole).ok_or("unknown link type");
        if let Err(reason) =
            first.and_then(|first| layers.descend(first, whole, &mut envelope, MOST_LAYERS, &mut outlet))
        {
            self.counts.skipped.count(reason);
        }
    }

    /// Gives up on reassembly that has waited too long; with `u64::MAX`, on all of it.
    pub fn expire(&mut self, now: u64, sink: &mut impl Sink) {
        self.expired_at = now;
        let (layers, mut outlet) = self.split(sink);
        layers.fragments.expire(now);
        layers.sctp.expire(now);
        layers.tcp.expire(now, &mut outlet);
    }

    pub fn counts(&self) -> Counts {
        let (mut counts, layers) = (self.counts.clone(), &self.layers);
        counts.skipped.add("IP packet never completed", layers.fragments.abandoned);
        counts.skipped.add("SCTP message never completed", layers.sctp.fragments.abandoned);
        counts.skipped.add("SCCP segment never joined", self.decoder.unjoined_segments());
        counts.skipped.add("association forgotten at the cap", layers.sctp.overflowed() + layers.tcp.overflowed());
        counts
    }

    fn split<'a, S>(&'a mut self, sink: &'a mut S) -> (&'a mut Layers, Outlet<'a, S>) {
        (
            &mut self.layers,
            Outlet { decoder: &mut self.decoder, message: &mut self.message, counts: &mut self.counts, sink },
        )
    }
}

impl Layers {
    /// One envelope is filled in on the way down: copying it from layer to layer took a tenth of all the time.
    fn descend(
        &mut self,
        (mut header, mut layer): (usize, Layer),
        mut bytes: Slice,
        envelope: &mut Envelope,
        mut depth_left: usize,
        outlet: &mut Outlet<impl Sink>,
    ) -> Result<(), Skipped> {
        loop {
            depth_left = depth_left.checked_sub(1).ok_or("tunnels nested too deep")?;
            bytes = bytes.skip(header).ok_or(DAMAGED_HEADER)?;
            let next = match layer {
                Layer::Ethernet if let Some(0x0800 | 0x86dd) = bytes.u16(12) => Some((14, Layer::Ip)),
                Layer::Ethernet => bytes.u16(12).map(|code| (14, Layer::EtherType(code))),
                Layer::EtherType(code) => link::ether_type(code, bytes),
                Layer::Gre => link::gre(bytes),
                Layer::ExportedPdu => {
                    link::exported_pdu(bytes, &mut envelope.ends).inspect(|_| envelope.link = envelope.ends.link())
                }
                Layer::Ip => return self.ip(bytes, envelope, depth_left, outlet),
                Layer::Signalling(carrier) => {
                    outlet.deliver(carrier, bytes, envelope);
                    return Ok(());
                }
                Layer::Ignored(reason) => return Err(reason),
            };
            (header, layer) = next.ok_or(DAMAGED_HEADER)?;
        }
    }

    fn ip(
        &mut self,
        bytes: Slice,
        envelope: &mut Envelope,
        depth_left: usize,
        outlet: &mut Outlet<impl Sink>,
    ) -> Result<(), Skipped> {
        let packet = ip::parse(bytes.bytes).ok_or(DAMAGED_HEADER)?;
        let ends = |source, destination| Ends {
            source: SocketAddr::new(packet.source, source),
            destination: SocketAddr::new(packet.destination, destination),
        };
        let (mut payload, whole);
        payload = bytes.narrow(packet.payload);
        if let Some((id, position)) = packet.fragment {
            let key = ends(packet.protocol.into(), 0).digest() ^ u64::from(id);
            let Some(joined) = self.fragments.add(key, envelope.time, position, payload) else { return Ok(()) };
            whole = joined;
            payload = whole.slice();
        }
        envelope.ends = ends(payload.u16(0).unwrap_or(0), payload.u16(2).unwrap_or(0));
        let tunnel = match packet.protocol {
            132 => return self.sctp.packet(payload, envelope, outlet),
            4 | 41 => (0, Layer::Ip),
            47 => (0, Layer::Gre),
            17 if matches!(envelope.ends.destination.port(), 4789 | 8472) => (16, Layer::Ethernet),
            17 if envelope.ends.has_port(9899) => {
                return self.sctp.packet(payload.skip(8).ok_or(DAMAGED_HEADER)?, envelope, outlet);
            }
            other => {
                let outcome = match other {
                    17 => self.udp(payload, envelope, outlet),
                    6 => self.tcp.segment(payload, envelope, outlet),
                    _ => Err("other IP, such as ICMP"),
                };
                return outcome.inspect_err(|_| match packet.fragment {
                    None => outlet.sink.packet(envelope, bytes.bytes),
                    Some(_) => {
                        outlet.sink.packet(envelope, &build::ip_frame(envelope.ends, other, payload.bytes)[14..])
                    }
                });
            }
        };
        self.descend(tunnel, payload, envelope, depth_left, outlet)
    }

    fn udp(&mut self, datagram: Slice, envelope: &mut Envelope, outlet: &mut Outlet<impl Sink>) -> Result<(), Skipped> {
        let carrier = match (envelope.ends.source.port(), envelope.ends.destination.port()) {
            (2152 | 2123, _) | (_, 2152 | 2123) => Carrier::Gtp,
            (8805, _) | (_, 8805) => Carrier::Pfcp,
            (4729, _) | (_, 4729) => return Err("GSMTAP"),
            _ => return Err("other UDP"),
        };
        let payload = datagram.skip(8).ok_or(DAMAGED_HEADER)?;
        envelope.link = envelope.ends.link();
        // A user's packet is told from others by its headers, which hold a checksum of the rest.
        let telling = if payload.u8(1) == Some(255) { payload.take(96).unwrap_or(payload) } else { payload };
        let is_reversed = envelope.ends.source > envelope.ends.destination;
        let digest = xxh3_64(telling.bytes) ^ envelope.link ^ u64::from(is_reversed);
        envelope.duplicate = self.datagrams.repeats(digest, envelope.time, DOUBLE_RECORDING_WINDOW);
        let inside = tunnel::unwrap(&envelope.ends, payload.bytes).filter(|_| carrier == Carrier::Gtp);
        if !inside.is_some_and(|(tunnel, packet)| outlet.sink.tunnelled(envelope, tunnel, packet)) {
            outlet.deliver(carrier, payload, envelope);
        }
        Ok(())
    }
}
