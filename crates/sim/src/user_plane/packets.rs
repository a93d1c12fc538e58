//! IP packets between a device and a server, inside the device's tunnels.

use std::net::Ipv4Addr;

use cellwitness_wire::protocols::Layer;
use cellwitness_wire::tree;
use etherparse::{IpHeaders, Ipv4Header, PacketBuilder, PacketBuilderStep, TcpHeader};
use rand::Rng;

use super::{Device, GATEWAY, Network};
use crate::stage::{MILLISECOND, encoded, ends};

pub const UPF: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 7);
/// What fits a 1,500-byte frame behind the tunnel's headers and the packet's own.
pub const LARGEST_PAYLOAD: u64 = 1360;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

/// A device and the server that it talks to.
#[derive(Clone, Copy)]
pub struct Talk {
    pub device: Device,
    pub server: Ipv4Addr,
    /// The device's and the server's.
    pub ports: [u16; 2],
}

impl Talk {
    pub fn ports(&self, way: Way) -> [u16; 2] {
        if way == Way::Up { self.ports } else { [self.ports[1], self.ports[0]] }
    }
}

/// Stands for ciphertext: a header that names the protocol, and then zeros.
pub fn opaque(header: &[u8], len: u64) -> Vec<u8> {
    let mut payload = header.to_vec();
    payload.resize(len as usize, 0);
    payload
}

impl Network<'_> {
    pub(super) fn talk(&mut self, device: Device, server: Ipv4Addr, port: u16) -> Talk {
        Talk { device, server, ports: [self.stage.between(49152..65536) as u16, port] }
    }

    pub(super) fn await_server(&mut self, talk: &Talk) {
        self.stage.process();
        if talk.server != GATEWAY {
            self.stage.now += (3 + u64::from(talk.server.octets()[3]) * 7 % 90) * MILLISECOND;
        }
    }

    pub(super) fn await_device(&mut self) {
        self.stage.now += self.stage.round_trip();
    }

    pub(super) fn udp(&mut self, talk: &Talk, way: Way, payload: &[u8]) {
        let [source, destination] = talk.ports(way);
        self.tunnel(talk, way, |ip, packet| ip.udp(source, destination).write(packet, payload).is_ok());
    }

    pub(super) fn tcp(&mut self, talk: &Talk, way: Way, header: TcpHeader, payload: &[u8]) {
        self.tunnel(talk, way, |ip, packet| ip.tcp_header(header).write(packet, payload).is_ok());
    }

    /// An echo request going up, or its reply. The device's port serves as the identifier.
    pub(super) fn ping(&mut self, talk: &Talk, way: Way, sequence: u16, len: u64) {
        let id = talk.ports[0];
        self.tunnel(talk, way, |ip, packet| {
            let echo =
                if way == Way::Up { ip.icmpv4_echo_request(id, sequence) } else { ip.icmpv4_echo_reply(id, sequence) };
            echo.write(packet, &opaque(&[], len)).is_ok()
        });
    }

    fn tunnel(
        &mut self,
        talk: &Talk,
        way: Way,
        write: impl FnOnce(PacketBuilderStep<IpHeaders>, &mut Vec<u8>) -> bool,
    ) {
        let (device, server) = (talk.device.address.octets(), talk.server.octets());
        let (source, destination, time_to_live) =
            if way == Way::Up { (device, server, 64) } else { (server, device, 54) };
        let header = Ipv4Header {
            source,
            destination,
            time_to_live,
            identification: self.stage.rng.random(),
            ..Ipv4Header::default()
        };
        let mut packet = Vec::new();
        assert!(
            write(PacketBuilder::ip(IpHeaders::Ipv4(header, Default::default())), &mut packet),
            "no payload is too long for IPv4"
        );
        let message = tree! {
            "e": 1, "teid": talk.device.teids[way as usize], "next-extension-header-type": 133,
            "pdu-session-container": { "pdu-type": way == Way::Up, "qfi": 1 }, "g-pdu": { "payload": packet },
        };
        let uplink = ends((talk.device.gnb, 2152), (UPF, 2152));
        self.stage.udp(if way == Way::Up { uplink } else { uplink.reversed() }, encoded(Layer::Gtpv1, &message));
    }
}
