//! One row of features for each location update: the SS7 paper's 43, then our own. `features roaming` and `scan` share it.

use std::sync::LazyLock;

use cellwitness_track::roaming::{Action, Operation, Standing};
use cellwitness_wire::SECOND;
use cellwitness_wire::protocols::Protocol::{Diameter, Map};
use serde::{Deserialize, Serialize};

use crate::checks::Request;
use crate::timeline::Timeline;

/// The paper's kinds of operation, each with its name in words.
const KINDS: [(&str, &str); 17] = [
    ("cl", "cancelled locations"),
    ("dsd", "deletions of subscriber data"),
    ("fwsm_mo", "SMS sent"),
    ("fwsm_mt", "SMS delivered"),
    ("fwsm_report", "SMS delivery reports"),
    ("fwsm_submit", "SMS submitted over Diameter"),
    ("isd", "insertions of subscriber data"),
    ("prn", "roaming number requests"),
    ("psi", "subscriber information requests"),
    ("purge_ms", "purges"),
    ("sai", "authentications"),
    ("si", "identification requests"),
    ("sri", "call routing look-ups"),
    ("srism", "SMS look-ups"),
    ("ul", "location updates"),
    ("ulgprs", "packet location updates"),
    ("ussd", "USSD requests"),
];

const FIRST: [(&str, &str); 9] = [
    ("f_c_ossn_others", "the sender's subsystem is not a switch's"),
    ("f_same_cggt_is_gmlc_oc", "the sender also sent a location centre's operations"),
    ("f_same_cggt_is_gmlc_ossn", "the sender also used a location centre's subsystem"),
    ("f_same_cggt_is_hlr_oc", "the sender also sent a register's operations"),
    ("f_same_cggt_is_hlr_ossn", "the sender also used a register's subsystem"),
    ("f_velocity_greater_than_1000", "speed over 1,000 km/h"),
    ("f_count_unloop_country_last_x_hours_ul", "countries in the last day"),
    ("f_count_gap_ok_sai_and_all_lu", "authentications less updates"),
    ("f_one_cggt_multi_cdgt_psi", "the sender asked several nodes for subscriber information"),
];

const OURS: [(&str, &str); 13] = [
    ("x_kilometres", "kilometres from the last believed place"),
    ("x_speed", "km/h since the last believed place"),
    ("x_speed_since_activity", "km/h since the subscriber last used their network"),
    ("x_seconds_since_update", "seconds since the last update"),
    ("x_seconds_since_own_vectors", "seconds since this network fetched vectors"),
    ("x_seconds_since_own_query", "seconds since this network looked the subscriber up"),
    ("x_own_queries_unfollowed", "look-ups by this network with no SMS after them"),
    ("x_stranger_asked_first", "a new network that looked the subscriber up this hour and sent no SMS"),
    ("x_same_network", "the same network as before"),
    ("x_been_there", "a network where the subscriber has been"),
    ("x_sender_listed", "the sender is in the profile"),
    ("x_addresses_disagree", "the addresses in the update disagree"),
    ("x_packet_domain", "an update for packet data"),
];

/// Each column's name, and its meaning in words.
pub static COLUMNS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let fixed =
        |columns: &[(&str, &str)]| columns.iter().map(|&(name, words)| (name.into(), words.into())).collect::<Vec<_>>();
    let counts =
        KINDS.map(|(kind, words)| (format!("f_count_ok_{kind}_between2lu"), format!("{words} since the last update")));
    let rates = KINDS.map(|(kind, words)| {
        (format!("f_frequent_ok_{kind}_between2lu"), format!("{words} a second since the last update"))
    });
    [fixed(&FIRST), counts.into(), rates.into(), fixed(&OURS)].concat()
});

/// What stands for "never" among the times, and their cap: a day.
const LONG_AGO: u32 = 86_400;
/// The paper's cap on the time that its rates are divided by.
const RATE_WINDOW: u32 = 900;

/// What the features need of a subscriber's past. Times are seconds, and networks are [`Network::code`](crate::networks::Network::code).
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    counts: [u8; KINDS.len()],
    authentications_less_updates: i16,
    last_update: u32,
    last_activity: u32,
    countries: [(u8, u32); 4],
    vectors: (u16, u32),
    queries: [(u16, u8, u32); 2],
}

fn seconds(operation: &Operation) -> u32 {
    (operation.cite.time / SECOND) as u32
}

fn kind(operation: &Operation) -> Option<usize> {
    let name = match (operation.protocol, operation.code) {
        (Map, 3) | (Diameter, 317) => "cl",
        (Map, 8) | (Diameter, 320) => "dsd",
        (Map, 46) => "fwsm_mo",
        (Map, 44) | (Diameter, 8_388_646) => "fwsm_mt",
        (Map, 47) | (Diameter, 8_388_649) => "fwsm_report",
        (Diameter, 8_388_645) => "fwsm_submit",
        (Diameter, 319) if operation.action == Action::Locate => "psi",
        (Map, 7) | (Diameter, 319) => "isd",
        (Map, 4) => "prn",
        (Map, 70) => "psi",
        (Map, 67) | (Diameter, 321) => "purge_ms",
        (Map, 56) | (Diameter, 318) => "sai",
        (Map, 55 | 58) => "si",
        (Map, 22) => "sri",
        (Map, 45) | (Diameter, 8_388_647) => "srism",
        (Map, 2) => "ul",
        (Map, 23) | (Diameter, 316) => "ulgprs",
        (Map, 59..=61) => "ussd",
        _ => return None,
    };
    KINDS.iter().position(|(kind, _)| *kind == name)
}

pub fn is_update(operation: &Operation) -> bool {
    matches!(operation.action, Action::Update { .. } | Action::OpenSession)
}

impl History {
    pub fn has_update(&self) -> bool {
        self.last_update != 0
    }

    /// After an update's row has been made.
    pub fn note_update(&mut self, request: &Request) {
        let now = seconds(request.operation);
        (self.counts, self.last_update) = (Default::default(), now);
        if request.operation.action != Action::OpenSession {
            self.authentications_less_updates = self.authentications_less_updates.saturating_sub(1);
        }
        if let Some(country) = request.place.zone.map(|zone| zone.index())
            && let Some(slot) = self.countries.iter_mut().min_by_key(|(known, time)| (*known != country, *time))
        {
            *slot = (country, now);
        }
    }

    pub fn note_accepted(&mut self, request: &Request) {
        let (operation, sender) = (request.operation, request.sender.code());
        let now = seconds(operation);
        kind(operation).into_iter().for_each(|kind| self.counts[kind] = self.counts[kind].saturating_add(1));
        match operation.action {
            Action::FetchVectors => {
                (self.vectors, self.authentications_less_updates) =
                    ((sender, now), self.authentications_less_updates.saturating_add(1));
            }
            Action::Locate | Action::SmsLookup if !request.sender.is_home() => {
                if let Some(slot) = self.queries.iter_mut().min_by_key(|(known, _, time)| (*known != sender, *time)) {
                    *slot = (sender, if slot.0 == sender { slot.1.saturating_add(1) } else { 1 }, now);
                }
            }
            Action::SmsDelivery => {
                self.queries.iter_mut().filter(|query| query.0 == sender).for_each(|query| *query = Default::default())
            }
            Action::Other if request.category == crate::categories::Category::FromServingNetwork => {
                self.last_activity = now
            }
            _ => {}
        }
    }
}

/// The values of [`COLUMNS`] for an update, from the timeline as it was before it.
pub fn row(request: &Request, timeline: &Timeline, row: &mut Vec<f64>) {
    let (operation, history, roles) = (request.operation, &timeline.history, request.operation.roles);
    let (now, journey) = (seconds(operation), timeline.journey(request));
    let since = |time: u32| now.saturating_sub(time).min(LONG_AGO);
    let flag = |is: bool| f64::from(u8::from(is));
    let here = request.place.zone.map(|zone| zone.index());
    let countries =
        history.countries.iter().filter(|&&(country, time)| since(time) < LONG_AGO && Some(country) != here).count();
    let (kilometres, speed) =
        journey.as_ref().map_or((0.0, 0.0), |journey| (journey.kilometres.into(), journey.speed()));

    row.clear();
    let is_switch = operation.subsystem.is_none_or(|subsystem| matches!(subsystem, 7 | 149));
    let flags = [
        !is_switch,
        roles.locator_by_operation,
        roles.locator_by_subsystem,
        roles.register_by_operation,
        roles.register_by_subsystem,
    ];
    row.extend(flags.map(flag));
    let is_too_fast = journey.as_ref().is_some_and(|journey| journey.is_impossible());
    row.extend([
        flag(is_too_fast),
        countries as f64 + 1.0,
        history.authentications_less_updates.into(),
        flag(roles.asked_several),
    ]);
    row.extend(history.counts.map(f64::from));
    row.extend(
        history.counts.map(|count| f64::from(count) / f64::from(since(history.last_update).min(RATE_WINDOW) + 1)),
    );

    let sender = request.sender.code();
    let query = history.queries.iter().find(|query| query.0 == sender).copied().unwrap_or_default();
    let is_at =
        |fix: &crate::timeline::Fix| !fix.suspect && request.networks.of(&fix.place).code() == request.place.code();
    row.extend([
        kilometres,
        speed.round(),
        speed.max(kilometres * 3600.0 / f64::from(now.saturating_sub(history.last_activity).max(1))).round(),
        since(history.last_update).into(),
        since(if history.vectors.0 == sender { history.vectors.1 } else { 0 }).into(),
        since(query.2).into(),
        query.1.into(),
        flag(query.1 > 0 && since(query.2) <= 3600 && !timeline.fixes.iter().any(is_at)),
        flag(timeline.fixes.iter().rfind(|fix| !fix.suspect).is_some_and(is_at)),
        flag(timeline.fixes.iter().any(is_at)),
        flag(request.sender.is_listed()),
        flag(operation.standing == Standing::Suspect),
        flag(operation.action != Action::Update { packet: false }),
    ]);
}
