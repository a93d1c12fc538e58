//! The operators, where they are, and their nodes' addresses. None of them exists.

use std::net::Ipv4Addr;
use std::ops::Range;

use cellwitness_wire::{HOUR, MINUTE};

pub const HOME: usize = 0;
/// These border the home country and each other.
pub const NEIGHBOURS: Range<usize> = 1..4;
pub const PARTNERS: Range<usize> = 1..14;
/// Attackers' networks, with no roaming agreement.
pub const STRANGERS: Range<usize> = 14..16;

pub const HUB_PREFIX: &str = "88239";
pub const HUB_REALM: &str = "hub.ipxnetwork.example";
pub const HUB_SUBNET: [u8; 3] = [198, 19, 0];

const AIRCRAFT_KILOMETRES_AN_HOUR: f64 = 800.0;

pub struct Network {
    pub name: &'static str,
    pub mcc: &'static str,
    pub mnc: &'static str,
    /// The country code and the operator's code, which start its global titles and its subscribers' numbers.
    pub prefix: &'static str,
    /// Of its main city, in degrees.
    position: (f64, f64),
    subnet: u8,
    /// It is reached through the hub, which also stands in for its global titles.
    pub is_behind_hub: bool,
}

const fn network(subnet: u8, name: &'static str, codes: [&'static str; 3], position: (f64, f64)) -> Network {
    Network { name, mcc: codes[0], mnc: codes[1], prefix: codes[2], position, subnet, is_behind_hub: false }
}

pub static NETWORKS: [Network; 16] = [
    network(0, "luxembourg", ["270", "98", "35269"], (49.6, 6.1)),
    network(1, "france", ["208", "97", "33699"], (48.9, 2.4)),
    network(2, "belgium", ["206", "97", "32499"], (50.8, 4.4)),
    network(3, "germany", ["262", "97", "49199"], (50.1, 8.7)),
    network(4, "spain", ["214", "97", "34699"], (40.4, -3.7)),
    network(5, "italy", ["222", "97", "39399"], (41.9, 12.5)),
    network(6, "britain", ["234", "97", "447700"], (51.5, -0.1)),
    network(7, "usa", ["310", "997", "1212555"], (40.7, -74.0)),
    network(8, "australia", ["505", "97", "61499"], (-33.9, 151.2)),
    network(9, "japan", ["440", "97", "81909"], (35.7, 139.7)),
    network(10, "brazil", ["724", "97", "55119"], (-23.6, -46.6)),
    network(11, "south-africa", ["655", "97", "27899"], (-26.2, 28.0)),
    Network { is_behind_hub: true, ..network(12, "thailand", ["520", "97", "66899"], (13.8, 100.5)) },
    Network { is_behind_hub: true, ..network(13, "kenya", ["639", "97", "25479"], (-1.3, 36.8)) },
    network(14, "new-zealand", ["530", "97", "64299"], (-36.8, 174.8)),
    network(15, "chile", ["730", "97", "56999"], (-33.4, -70.7)),
];

impl Network {
    pub fn plmn(&self) -> String {
        [self.mcc, "-", self.mnc].concat()
    }

    pub fn realm(&self) -> String {
        format!("epc.mnc{:0>3}.mcc{}.3gppnetwork.org", self.mnc, self.mcc)
    }

    pub fn address(&self, host: u8) -> Ipv4Addr {
        Ipv4Addr::new(198, 18, self.subnet, host)
    }

    /// The address that its signalling reaches the tap from.
    pub fn edge(&self, host: u8) -> Ipv4Addr {
        let [a, b, c] = HUB_SUBNET;
        if self.is_behind_hub { Ipv4Addr::new(a, b, c, host) } else { self.address(host) }
    }

    pub fn point_code(&self) -> u32 {
        if self.is_behind_hub { 9000 } else { 4100 + 8 * u32::from(self.subnet) }
    }

    pub fn imsi(&self, index: u32) -> String {
        format!("{}{}{:0>3$}", self.mcc, self.mnc, index + 1, 12 - self.mnc.len())
    }

    pub fn msisdn(&self, index: u32) -> String {
        format!("{}1{index:06}", self.prefix)
    }

    /// The E.214 title that routes to a subscriber's HLR.
    pub fn mobile_title(&self, imsi: &str) -> String {
        let (msin, room) = (&imsi[3 + self.mnc.len()..], 15 - self.prefix.len());
        [self.prefix, &msin[..msin.len().min(room)]].concat()
    }

    /// As TS 24.008 packs it.
    pub fn packed_plmn(&self) -> [u8; 3] {
        let digit = |code: &str, at: usize| code.as_bytes().get(at).map_or(15, |digit| digit - b'0');
        let (mcc, mnc) = (|at| digit(self.mcc, at), |at| digit(self.mnc, at));
        [mcc(1) << 4 | mcc(0), mnc(2) << 4 | mcc(2), mnc(1) << 4 | mnc(0)]
    }
}

pub fn kilometres(from: usize, to: usize) -> f64 {
    let [(north_a, east_a), (north_b, east_b)] =
        [from, to].map(|index| NETWORKS[index].position).map(|(north, east)| (north.to_radians(), east.to_radians()));
    let cosine = north_a.sin() * north_b.sin() + north_a.cos() * north_b.cos() * (east_a - east_b).cos();
    6371.0 * cosine.clamp(-1.0, 1.0).acos()
}

/// The least time without coverage: none across a shared border, and otherwise a flight between the main cities.
pub fn journey(from: usize, to: usize) -> u64 {
    if from.max(to) < NEIGHBOURS.end {
        return 0;
    }
    40 * MINUTE + (kilometres(from, to) / AIRCRAFT_KILOMETRES_AN_HOUR * HOUR as f64) as u64
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Also the HSS and the packet gateway.
    Hlr = 1,
    /// Also the MME and the serving gateway.
    Vlr,
    Msc,
    Sgsn,
    Smsc,
    ServiceControl,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node {
    pub network: usize,
    pub role: Role,
    pub unit: u8,
    /// The attacker speaks under its address.
    pub is_hostile: bool,
}

impl Node {
    pub fn new(network: usize, role: Role, unit: u8) -> Self {
        Self { network, role, unit, is_hostile: false }
    }

    pub fn hostile(self) -> Self {
        Self { is_hostile: true, ..self }
    }

    pub fn acting_as(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn operator(self) -> &'static Network {
        &NETWORKS[self.network]
    }

    pub fn title(self) -> String {
        // Some operators give an MSC and its VLR one title.
        let role = if self.role == Role::Msc && self.network % 2 == 1 { Role::Vlr } else { self.role } as u8;
        if self.operator().is_behind_hub {
            return format!("{HUB_PREFIX}{}0{role}{:02}", self.network, self.unit);
        }
        format!("{}000{role}{:02}", self.operator().prefix, self.unit)
    }

    pub fn subsystem(self) -> u8 {
        match self.role {
            Role::Hlr => 6,
            Role::Vlr => 7,
            Role::Msc | Role::Smsc => 8,
            Role::Sgsn => 149,
            Role::ServiceControl => 147,
        }
    }

    pub fn host(self) -> String {
        format!("{}{:02}.{}", if self.role == Role::Hlr { "hss" } else { "mme" }, self.unit, self.operator().realm())
    }

    pub fn gateway(self) -> Ipv4Addr {
        self.operator().address(if self.role == Role::Hlr { 20 } else { 100 } + self.unit)
    }
}
