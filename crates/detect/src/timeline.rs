//! One subscriber across MAP, Diameter and GTP: where they were accepted to be, and who has asked about them.

use cellwitness_track::roaming::{Action, Operation};
use cellwitness_track::{Address, Cite, Name};
use cellwitness_wire::protocols::Protocol;
use cellwitness_wire::{HOUR, MINUTE, SECOND};
use serde::{Deserialize, Serialize};

use crate::Stop;
use crate::checks::Request;
use crate::features::History;
use crate::networks::Network;

const MOST_FIXES: usize = 5;
const MOST_ASKERS: usize = 4;
const MOST_CITES: usize = 8;
const FASTEST_KILOMETRES_AN_HOUR: f64 = 1000.0;
/// Cells reach across borders and straits, and borders are drawn coarsely.
const NEIGHBOURHOOD_KILOMETRES: u32 = 200;
/// Queries closer together than this are retries of one.
const SHORTEST_INTERVAL: u64 = 5 * SECOND;

#[derive(Default, Serialize, Deserialize)]
pub struct Timeline {
    /// Oldest first.
    pub fixes: Vec<Fix>,
    /// The request that the checks doubted, and that may yet be accepted.
    pub doubted: Option<std::num::NonZeroU64>,
    pub history: History,
    interest: Option<Box<Interest>>,
}

/// An accepted request that put the subscriber somewhere.
#[derive(Serialize, Deserialize)]
pub struct Fix {
    pub time: u64,
    frame: u64,
    pub place: Address,
    protocol: Protocol,
    action: Action,
    /// The network accepted it, but we do not believe it.
    pub suspect: bool,
    /// The same network has said so twice.
    repeated: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Interest {
    askers: Vec<Asker>,
    /// Look-ups and deliveries since the last update for calls and SMS.
    sms: Vec<Cite>,
}

#[derive(Serialize, Deserialize)]
pub struct Asker {
    network: u64,
    pub interval: u64,
    /// How many queries in a row have kept to the interval.
    pub steady: u32,
    pub cites: Vec<Cite>,
}

/// From the last believed place to the one in a request.
pub struct Journey {
    pub fix: usize,
    pub from: Network,
    pub kilometres: u32,
    pub elapsed: u64,
}

impl Journey {
    pub fn speed(&self) -> f64 {
        f64::from(self.kilometres) * HOUR as f64 / self.elapsed.max(SECOND) as f64
    }

    pub fn is_impossible(&self) -> bool {
        self.kilometres > NEIGHBOURHOOD_KILOMETRES && self.speed() > FASTEST_KILOMETRES_AN_HOUR
    }

    pub fn in_words(&self) -> String {
        format!("{} km and {}", self.kilometres, duration(self.elapsed))
    }
}

pub fn duration(time: u64) -> String {
    match time {
        _ if time < 2 * MINUTE => format!("{} s", (time + SECOND / 2) / SECOND),
        _ if time < 2 * HOUR => format!("{} min", (time + MINUTE / 2) / MINUTE),
        _ => format!("{:.1} h", time as f64 / HOUR as f64),
    }
}

impl Fix {
    pub fn is_update(&self) -> bool {
        matches!(self.action, Action::Update { .. })
    }

    pub fn cite(&self) -> Cite {
        let name = match (self.protocol, self.action) {
            (Protocol::Map, Action::Update { packet: true }) => "updateGprsLocation",
            (Protocol::Map, _) => "updateLocation",
            (Protocol::Diameter, _) => "Update-Location-Request",
            (Protocol::Gtpv1, _) => "Create PDP Context Request",
            _ => "Create Session Request",
        };
        Cite { frame: self.frame, time: self.time, digest: 0, name: Name(name) }
    }
}

impl Timeline {
    pub fn journey(&self, request: &Request) -> Option<Journey> {
        let to = request.place.zone?;
        self.fixes.iter().enumerate().rev().filter(|(_, fix)| !fix.suspect).find_map(|(index, fix)| {
            let from = request.networks.of(&fix.place);
            Some(Journey {
                fix: index,
                from,
                kilometres: from.zone?.kilometres_to(to),
                elapsed: request.operation.cite.time.abs_diff(fix.time),
            })
        })
    }

    /// The believed registration for the kind of service that `operation` belongs to.
    pub fn registration(&self, operation: &Operation) -> Option<&Fix> {
        let packet = operation.protocol != Protocol::Map || operation.subsystem == Some(149);
        self.fixes.iter().rfind(|fix| !fix.suspect && fix.action == Action::Update { packet })
    }

    /// The fix that the network routes calls and SMS by, whether we believe it or not.
    pub fn routing(&self) -> Option<usize> {
        self.fixes.iter().rposition(|fix| fix.action == Action::Update { packet: false })
    }

    /// Whether the network of this fix went on to serve the subscriber for a good while.
    pub fn is_confirmed(&self, fix: usize) -> bool {
        self.fixes[fix].repeated
    }

    /// Whether the sender of a purge may be a network that the subscriber left before the timeline's memory begins.
    pub fn may_have_left(&self, request: &Request) -> bool {
        let near = self.journey(request).is_some_and(|journey| journey.kilometres <= NEIGHBOURHOOD_KILOMETRES);
        near && self.fixes.len() >= MOST_FIXES
    }

    /// Marks a fix as false, with those that the same network made just before it.
    pub fn discredit(&mut self, fix: usize) {
        let network = self.fixes[fix].place.network_key();
        self.fixes[..=fix]
            .iter_mut()
            .rev()
            .take_while(|fix| fix.place.network_key() == network)
            .for_each(|fix| fix.suspect = true);
    }

    /// Records an accepted update or session.
    pub fn accept(&mut self, request: &Request, suspect: bool) {
        let operation = request.operation;
        let (time, frame, place) = (operation.cite.time, operation.cite.frame, operation.whereabouts().address.clone());
        let mut fix = Fix {
            time,
            frame,
            place,
            protocol: operation.protocol,
            action: operation.action,
            suspect,
            repeated: false,
        };
        if let Some(interest) = self.interest.as_mut().filter(|_| fix.action == Action::Update { packet: false }) {
            interest.sms.clear();
        }
        let is_here =
            |old: &Fix| old.suspect == suspect && request.networks.of(&old.place).code() == request.place.code();
        fix.repeated =
            self.fixes.last().is_some_and(|last| is_here(last) && (last.repeated || time > last.time + HOUR));
        // One fix for each network and kind is enough, and the newest of each kind always stays.
        let is_superseded = |index: &usize| {
            self.fixes[index + 1..]
                .iter()
                .chain([&fix])
                .any(|later| later.action == self.fixes[*index].action && !later.suspect)
        };
        let same = self.fixes.iter().position(|old| old.action == fix.action && is_here(old));
        if let Some(index) = same.or_else(|| {
            (self.fixes.len() >= MOST_FIXES).then(|| (0..self.fixes.len()).find(is_superseded).unwrap_or(0))
        }) {
            self.fixes.remove(index);
        }
        self.fixes.reserve_exact(1);
        self.fixes.push(fix);
    }

    pub fn note_query(&mut self, operation: &Operation) -> &Asker {
        let (askers, network) =
            (&mut self.interest.get_or_insert_default().askers, operation.sender.address.network_key());
        let known = askers.iter().position(|asker| asker.network == network);
        // The asker with least to show gives way, so that ordinary SMS does not hide a tracker.
        let least =
            || (askers.len() >= MOST_ASKERS).then(|| (0..askers.len()).min_by_key(|&index| askers[index].steady))?;
        let old = known.or_else(least).map(|index| askers.remove(index)).filter(|_| known.is_some());
        let mut asker = old.unwrap_or(Asker { network, interval: 0, steady: 0, cites: Vec::new() });
        let interval = asker.cites.last().map(|last| operation.cite.time.saturating_sub(last.time));
        if interval.is_none_or(|interval| interval >= SHORTEST_INTERVAL) {
            let interval = interval.unwrap_or(0);
            if interval > 0 && interval.abs_diff(asker.interval) <= asker.interval / 20 {
                asker.steady += 1;
            } else {
                asker.cites.drain(..asker.cites.len().saturating_sub(1));
                asker.steady = asker.cites.len() as u32 + 1;
            }
            asker.interval = interval;
            asker.cites.drain(..asker.cites.len().saturating_sub(MOST_CITES - 1));
            asker.cites.reserve_exact(1);
            asker.cites.push(operation.cite);
        }
        askers.reserve_exact(1);
        askers.push(asker);
        &askers[askers.len() - 1]
    }

    /// Notes an accepted step in an SMS's delivery, and returns the fix that it was routed by.
    pub fn note_sms(&mut self, request: &Request) -> Option<usize> {
        let operation = request.operation;
        if let Some(interest) = self.interest.as_mut().filter(|_| operation.action == Action::SmsDelivery) {
            interest.askers.retain(|asker| asker.network != operation.sender.address.network_key());
        }
        let routing = self.routing().filter(|_| operation.action.is_sms())?;
        let (fix, networks) = (&self.fixes[routing], request.networks);
        // The hijacker's own look-ups only confirm the hijack.
        let is_for_them = match &operation.receiver {
            Some(receiver) => !networks.of(receiver).differs_from(networks.of(&fix.place)),
            None => operation.sender.address.network_key() != fix.place.network_key(),
        };
        // An old fix that is believed cannot turn out to be false, so its SMS need not be kept.
        if !is_for_them
            || !fix.suspect && (fix.repeated || self.fixes.len() < 2 || operation.cite.time > fix.time + 24 * HOUR)
        {
            return None;
        }
        let sms = &mut self.interest.get_or_insert_default().sms;
        sms.extend((sms.len() < MOST_CITES).then_some(operation.cite));
        Some(routing)
    }

    pub fn sms(&self) -> &[Cite] {
        self.interest.as_ref().map_or(&[], |interest| &interest.sms)
    }

    /// The queries that the network of `fix` made before it.
    pub fn queries_before<'a>(&'a self, fix: &'a Fix) -> impl Iterator<Item = &'a Cite> {
        let askers = self
            .interest
            .iter()
            .flat_map(|interest| &interest.askers)
            .filter(|asker| asker.network == fix.place.network_key());
        askers.flat_map(|asker| &asker.cites).filter(|cite| cite.time <= fix.time)
    }

    /// The places so far, and the one in `request` if it gives one.
    pub fn path(&self, request: &Request, is_suspect: bool) -> Vec<Stop> {
        let place = |network| request.networks.describe(network);
        let stops = self.fixes.iter().map(|fix| Stop {
            time: fix.time,
            place: place(request.networks.of(&fix.place)),
            suspect: fix.suspect,
        });
        let last = Stop { time: request.operation.cite.time, place: place(request.place), suspect: is_suspect };
        let mut path: Vec<_> = stops.chain((!request.operation.action.is_sms()).then_some(last)).collect();
        path.dedup_by(|later, earlier| {
            let is_same = (&later.place, later.suspect) == (&earlier.place, earlier.suspect);
            earlier.time = if is_same { later.time } else { earlier.time };
            is_same
        });
        path
    }
}
