//! TCP connections as the tap sees them: handshake, growing windows, acknowledgements, loss and closing.

use etherparse::{TcpHeader, TcpOptionElement};
use rand::Rng;

use super::Network;
use super::packets::{LARGEST_PAYLOAD, Talk, Way, opaque};
use crate::stage::MILLISECOND;

/// A TLS record's header, and the least that can follow it.
const SMALLEST_RECORD: u64 = 5 + 17;

pub struct Connection {
    pub talk: Talk,
    /// The next sequence number going up, and going down.
    next: [u32; 2],
}

impl Connection {
    pub fn header(&self, way: Way) -> TcpHeader {
        let ([source, destination], own) = (self.talk.ports(way), way as usize);
        let window = [[65535, 29200, 64240, 5840][self.talk.device.index as usize % 4], 65160][own];
        let mut header = TcpHeader::new(source, destination, self.next[own], window);
        (header.ack, header.acknowledgment_number) = (true, self.next[1 - own]);
        header
    }
}

impl Network<'_> {
    /// Sends the first SYN.
    pub(super) fn knock(&mut self, talk: Talk) -> Connection {
        let mut connection = Connection { talk, next: self.stage.rng.random() };
        self.synchronise(&mut connection, Way::Up);
        connection
    }

    pub(super) fn synchronise(&mut self, connection: &mut Connection, way: Way) {
        use TcpOptionElement::*;
        let mut header = TcpHeader { syn: true, ..connection.header(way) };
        if way == Way::Up {
            (header.ack, header.acknowledgment_number) = (false, 0);
        }
        _ = header.set_options(&[
            MaximumSegmentSize(LARGEST_PAYLOAD as u16),
            SelectiveAcknowledgementPermitted,
            Noop,
            WindowScale(7),
        ]);
        self.tcp(&connection.talk, way, header, &[]);
        connection.next[way as usize] = connection.next[way as usize].wrapping_add(1);
    }

    pub(super) fn open(&mut self, talk: Talk) -> Connection {
        let mut connection = self.knock(talk);
        self.await_server(&talk);
        self.synchronise(&mut connection, Way::Down);
        self.await_device();
        self.acknowledge(&connection, Way::Up);
        for (way, len) in [(Way::Up, 300..700), (Way::Down, 2500..5500), (Way::Up, 60..100)] {
            let len = self.stage.between(len);
            self.transfer(&mut connection, way, len);
        }
        connection
    }

    /// Sends about so many bytes, one TLS record to a segment.
    pub(super) fn transfer(&mut self, connection: &mut Connection, way: Way, mut left: u64) {
        let (back, mut window) = (if way == Way::Up { Way::Down } else { Way::Up }, 10);
        while left > 0 {
            let mut acknowledgements = Vec::new();
            for count in 1..=window {
                let len = left.clamp(SMALLEST_RECORD, LARGEST_PAYLOAD);
                left = left.saturating_sub(len);
                let [high, low] = (len as u16 - 5).to_be_bytes();
                let (header, record) =
                    (TcpHeader { psh: left == 0, ..connection.header(way) }, opaque(&[23, 3, 3, high, low], len));
                self.stage.now += self.stage.exponential(MILLISECOND / 5);
                if self.stage.is_lost() {
                    // Going down it passes the tap before it is lost.
                    (way == Way::Down).then(|| self.tcp(&connection.talk, way, header.clone(), &record));
                    self.await_device();
                }
                self.tcp(&connection.talk, way, header, &record);
                connection.next[way as usize] = connection.next[way as usize].wrapping_add(len as u32);
                if count % 2 == 0 || left == 0 {
                    acknowledgements.push(connection.header(back));
                }
                if left == 0 {
                    break;
                }
            }
            if way == Way::Up {
                self.await_server(&connection.talk)
            } else {
                self.await_device()
            }
            for header in acknowledgements {
                self.stage.now += self.stage.exponential(MILLISECOND / 5);
                self.tcp(&connection.talk, back, header, &[]);
            }
            if left > 0 {
                if way == Way::Up { self.await_device() } else { self.await_server(&connection.talk) }
            }
            window = (window * 2).min(80);
        }
    }

    pub(super) fn close(&mut self, mut connection: Connection) {
        if self.stage.chance(0.15) {
            return self.reset(&connection, Way::Up);
        }
        for way in [Way::Up, Way::Down] {
            self.tcp(&connection.talk, way, TcpHeader { fin: true, ..connection.header(way) }, &[]);
            connection.next[way as usize] = connection.next[way as usize].wrapping_add(1);
            if way == Way::Up { self.await_server(&connection.talk) } else { self.await_device() }
        }
        self.acknowledge(&connection, Way::Up);
    }

    pub(super) fn reset(&mut self, connection: &Connection, way: Way) {
        self.tcp(&connection.talk, way, TcpHeader { rst: true, ..connection.header(way) }, &[]);
    }

    fn acknowledge(&mut self, connection: &Connection, way: Way) {
        self.tcp(&connection.talk, way, connection.header(way), &[]);
    }
}
