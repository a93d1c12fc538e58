//! What devices do with their sessions.

use std::net::Ipv4Addr;

use cellwitness_wire::SECOND;
use rand::Rng;

use super::packets::{Talk, Way, opaque};
use super::{Device, GATEWAY, Network};
use crate::profile::{home_imsi, trait_of};
use crate::stage::MILLISECOND;

#[derive(Clone, Copy)]
pub enum Usage {
    Phone,
    Sensor,
    Drone,
}

impl Usage {
    pub fn of(index: u32) -> Self {
        match trait_of(&home_imsi(index), "usage", 10) {
            0 => Self::Drone,
            1 => Self::Sensor,
            _ => Self::Phone,
        }
    }
}

type Activity<T> = fn(&mut T, Device);

pub fn web_server(rank: u64) -> Ipv4Addr {
    Ipv4Addr::new(203, 0, 113, 1 + rank.min(250) as u8)
}

fn other_server(host: u64) -> Ipv4Addr {
    Ipv4Addr::new(198, 51, 100, host as u8)
}

impl Network<'_> {
    /// Plays one activity, and returns the time of the next.
    pub(super) fn live(&mut self, who: usize) -> u64 {
        let device = self.connected(who);
        let (choices, pause): (&[(u64, Activity<Self>)], _) = match device.usage {
            Usage::Phone => (
                &[
                    (48, Self::browse),
                    (20, Self::synchronise_app),
                    (9, Self::watch_video),
                    (4, Self::call),
                    (5, Self::upload),
                    (6, Self::look_up),
                    (3, Self::test_reach),
                    (3, Self::try_dead_server),
                    (2, Self::set_clock),
                ],
                9,
            ),
            Usage::Sensor => {
                (&[(60, Self::publish), (25, Self::report_reading), (10, Self::set_clock), (5, Self::test_reach)], 25)
            }
            Usage::Drone => (&[(7, Self::fly), (2, Self::upload), (1, Self::test_reach)], 3),
        };
        self.stage.weighted(choices)(self, device);
        self.stage.now + self.stage.exponential(pause * SECOND)
    }

    /// Most are small and a few are very large.
    fn size(&mut self, typical: u64, most: u64) -> u64 {
        ((typical as f64 * 0.4 / (1.0 - self.stage.rng.random::<f64>()).powf(0.8)) as u64).min(most)
    }

    /// A datagram and its answer, asked for again if either is lost.
    fn ask(&mut self, talk: &Talk, question: &[u8], answer: &[u8]) {
        for _ in 0..1 + u32::from(self.stage.is_lost()) {
            self.await_device();
            self.udp(talk, Way::Up, question);
            self.await_server(talk);
            self.udp(talk, Way::Down, answer);
        }
    }

    /// Looks up a site, the popular ones most often.
    fn resolve(&mut self, device: Device) -> Ipv4Addr {
        let (rank, talk) = (self.stage.exponential(25), self.talk(device, GATEWAY, 53));
        let (id, label): ([u8; 2], _) = (self.stage.rng.random(), format!("site{}", rank.pow(3)));
        let question = [&[label.len() as u8], label.as_bytes(), b"\x07example\0\0\x01\0\x01"].concat();
        let record = [&b"\xc0\x0c\0\x01\0\x01\0\0\x01\x2c\0\x04"[..], &web_server(rank).octets()].concat();
        let query = [&id[..], &[1, 0, 0, 1, 0, 0, 0, 0, 0, 0], &question].concat();
        self.ask(&talk, &query, &[&id[..], &[0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0], &question, &record].concat());
        self.await_device();
        web_server(rank)
    }

    fn look_up(&mut self, device: Device) {
        self.resolve(device);
    }

    /// One connection with a request and a response for each pair of sizes.
    fn fetch(&mut self, device: Device, (server, port): (Ipv4Addr, u16), sizes: &[(u64, u64)], pause: u64) {
        let talk = self.talk(device, server, port);
        let mut connection = self.open(talk);
        for &(request, response) in sizes {
            self.transfer(&mut connection, Way::Up, request);
            self.transfer(&mut connection, Way::Down, response);
            self.stage.wait(pause / 2..pause);
        }
        self.close(connection);
    }

    /// A page, whose parts come from several servers at once.
    fn browse(&mut self, device: Device) {
        let (start, mut end) = (self.stage.now, self.stage.now);
        for _ in 0..self.stage.between(1..7) {
            self.stage.now = start + self.stage.between(0..SECOND);
            let server = self.resolve(device);
            let sizes: Vec<_> = (0..self.stage.between(1..4))
                .map(|_| (self.stage.between(200..900), self.size(3000, 300_000)))
                .collect();
            self.fetch(device, (server, 443), &sizes, SECOND / 2);
            end = end.max(self.stage.now);
        }
        self.stage.now = end;
    }

    fn synchronise_app(&mut self, device: Device) {
        let (server, sizes) =
            (web_server(self.stage.between(0..6)), [(self.size(400, 20_000), self.size(600, 20_000))]);
        let pause = self.stage.between(SECOND / 10..8 * SECOND);
        self.fetch(device, (server, 443), &sizes, pause);
    }

    fn upload(&mut self, device: Device) {
        let (server, sizes) = (self.resolve(device), [(self.size(90_000, 1_500_000), 300)]);
        self.fetch(device, (server, 443), &sizes, SECOND);
    }

    /// A segment every few seconds, over TCP or in the manner of QUIC.
    fn watch_video(&mut self, device: Device) {
        let (server, quality) = (self.resolve(device), self.stage.between(15_000..70_000));
        let sizes: Vec<_> =
            (0..self.stage.between(2..9)).map(|_| (500, self.stage.between(quality..quality * 3 / 2))).collect();
        if self.stage.chance(0.5) {
            return self.fetch(device, (server, 443), &sizes, 4 * SECOND);
        }
        let talk = self.talk(device, server, 443);
        for (request, response) in sizes {
            self.udp(&talk, Way::Up, &opaque(&[0x40], request));
            self.await_server(&talk);
            for count in 1..response / 1250 {
                self.stage.now += self.stage.exponential(2 * MILLISECOND);
                self.udp(&talk, Way::Down, &opaque(&[0x40], 1250));
                if count % 8 == 0 {
                    self.udp(&talk, Way::Up, &opaque(&[0x40], 35));
                }
            }
            self.stage.wait(2 * SECOND..4 * SECOND);
        }
    }

    /// Datagrams at a steady pace, each delayed a little by the link and some lost on it.
    fn stream(
        &mut self,
        talk: &Talk,
        way: Way,
        (start, end): (u64, u64),
        period: u64,
        header: &[u8],
        len: std::ops::Range<u64>,
    ) {
        for time in (start..end).step_by(period as usize) {
            self.stage.now =
                time + self.stage.exponential(if way == Way::Up { self.stage.path.jitter } else { MILLISECOND });
            let payload = opaque(header, self.stage.between(len.clone()));
            if way == Way::Down || !self.stage.is_lost() {
                self.udp(talk, way, &payload);
            }
        }
    }

    fn span(&mut self, seconds: std::ops::Range<u64>) -> (u64, u64) {
        (self.stage.now, (self.stage.now + self.stage.between(seconds) * SECOND).min(self.stage.end))
    }

    fn call(&mut self, device: Device) {
        let (relay, port) = (other_server(self.stage.between(10..14)), 2 * self.stage.between(8200..8400) as u16);
        let (talk, span) = (self.talk(device, relay, port), self.span(4..25));
        for way in [Way::Up, Way::Down] {
            self.stream(&talk, way, span, 20 * MILLISECOND, &[0x80, 96], 45..75);
        }
    }

    fn fly(&mut self, device: Device) {
        let (talk, span) = (self.talk(device, other_server(20), 14550), self.span(20..70));
        self.stream(&talk, Way::Up, span, 100 * MILLISECOND, &[0xfd], 21..280);
        self.stream(&talk, Way::Down, span, SECOND, &[0xfd], 21..45);
    }

    fn publish(&mut self, device: Device) {
        let sizes = [(self.stage.between(60..400), 26)];
        self.fetch(device, (other_server(30 + u64::from(device.index % 2)), 8883), &sizes, SECOND / 5);
    }

    /// A confirmable CoAP POST, and its acknowledgement.
    fn report_reading(&mut self, device: Device) {
        let (talk, [high, low], len) = (
            self.talk(device, other_server(32), 5683),
            self.stage.rng.random::<[u8; 2]>(),
            self.stage.between(20..120),
        );
        self.ask(&talk, &opaque(&[0x40, 2, high, low, 0xb1, b'r', 0x11, 42, 0xff], len), &[0x60, 0x44, high, low]);
    }

    fn set_clock(&mut self, device: Device) {
        let talk = self.talk(device, other_server(40), 123);
        self.ask(&talk, &opaque(&[0x23], 48), &opaque(&[0x24, 2], 48));
    }

    fn test_reach(&mut self, device: Device) {
        let (talk, len) = (self.talk(device, other_server(50), 0), self.stage.pick(&[32, 56, 56, 1000]));
        for sequence in 0..self.stage.between(1..10) as u16 {
            self.ping(&talk, Way::Up, sequence, len);
            self.await_server(&talk);
            self.ping(&talk, Way::Down, sequence, len);
            self.stage.now += SECOND;
        }
    }

    /// A connection that is refused, or never answered.
    fn try_dead_server(&mut self, device: Device) {
        let server = other_server(self.stage.between(100..200));
        let talk = self.talk(device, server, 443);
        let connection = self.knock(talk);
        if self.stage.chance(0.5) {
            self.await_server(&talk);
            self.reset(&connection, Way::Down);
        }
    }
}
