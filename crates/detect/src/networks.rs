//! Whose an address is, by the profile and by geography.

use std::cell::RefCell;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use cellwitness_track::Address;
use cellwitness_track::roaming::Operation;
use foldhash::HashMap;
use ipnet::IpNet;
use smol_str::SmolStr;

use crate::categories::{self, Categories};
use crate::geography::Zone;
use crate::profile::{Operator, Profile, plain_name};

const HOME: usize = 0;
const REMEMBERED: usize = 1024;

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Default)]
pub struct Network {
    operator: Option<usize>,
    pub is_hub: bool,
    /// None for a hub, whose addresses say nothing about where a subscriber is.
    pub zone: Option<Zone>,
}

impl Network {
    pub fn is_home(self) -> bool {
        self.operator == Some(HOME)
    }

    pub fn is_listed(self) -> bool {
        self.operator.is_some()
    }

    /// The same operator, or the same country.
    pub fn is_same_place(self, other: Self) -> bool {
        self.operator.is_some() && self.operator == other.operator
            || self.zone.zip(other.zone).is_some_and(|(a, b)| a.overlaps(b))
    }

    /// Stands for the operator or, failing that, the country. 0 is unknown.
    pub fn code(self) -> u16 {
        self.operator.map(|index| 257 + index as u16).or(self.zone.map(|zone| 1 + u16::from(zone.index()))).unwrap_or(0)
    }

    /// Whether the two are certainly different networks. Unlisted ranges in one country get the benefit of the doubt.
    pub fn differs_from(self, other: Self) -> bool {
        match (self.operator.zip(other.operator), self.zone.zip(other.zone)) {
            _ if self.is_hub || other.is_hub => false,
            (Some((a, b)), _) => a != b,
            (None, zones) => zones.is_some_and(|(a, b)| !a.overlaps(b)),
        }
    }
}

pub struct Networks {
    /// Home, partners, then hubs. Empty with no profile.
    operators: Vec<Operator>,
    /// Tells one profile's remembered answers from another's.
    serial: u64,
    first_hub: usize,
    titles: HashMap<SmolStr, usize>,
    /// The lengths that occur in `titles`, longest first.
    title_lengths: Vec<usize>,
    realms: HashMap<SmolStr, usize>,
    /// MCC and MNC run together.
    plmns: HashMap<SmolStr, usize>,
    /// Narrowest first.
    ranges: Vec<(IpNet, usize)>,
    pub categories: Categories,
}

impl Networks {
    pub fn new(profile: Option<&Profile>) -> Self {
        let operators: Vec<Operator> = profile
            .iter()
            .flat_map(|all| [&all.home].into_iter().chain(&all.partners).chain(&all.hubs))
            .cloned()
            .collect();
        // In reverse, so that the first to list an address keeps it.
        let listed = || operators.iter().enumerate().rev();
        let titles: HashMap<_, _> = listed()
            .flat_map(|(index, owner)| owner.global_titles.iter().map(move |title| (title.0.clone(), index)))
            .collect();
        let mut ranges: Vec<_> =
            listed().flat_map(|(index, owner)| owner.addresses.iter().map(move |range| (range.0, index))).collect();
        ranges.sort_by_key(|(range, index)| (std::cmp::Reverse(range.prefix_len()), *index));
        Self {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            first_hub: operators.len() - profile.map_or(0, |profile| profile.hubs.len()),
            title_lengths: (1..=15).rev().filter(|&len| titles.keys().any(|title| title.len() == len)).collect(),
            titles,
            realms: listed()
                .flat_map(|(index, owner)| owner.realms.iter().map(move |realm| (realm.0.clone(), index)))
                .collect(),
            plmns: listed()
                .flat_map(|(index, owner)| owner.plmns.iter().map(move |plmn| (plain_name(&plmn.0), index)))
                .collect(),
            ranges,
            categories: Categories::new(&profile.map(|profile| profile.categories.clone()).unwrap_or_default()),
            operators,
        }
    }

    /// Whether the profile can tell the home network's addresses of this kind from others'.
    pub fn knows_home(&self, address: &Address) -> bool {
        self.operators.first().is_some_and(|home| lists_kind(home, address))
    }

    /// The same few addresses come again and again, and every check asks about them.
    pub fn of(&self, address: &Address) -> Network {
        thread_local! {
            static RECENT: RefCell<Vec<Option<(u64, Address, Network)>>> = RefCell::new(vec![None; REMEMBERED]);
        }
        RECENT.with_borrow_mut(|recent| match &mut recent[address.key() as usize % REMEMBERED] {
            Some((serial, known, network)) if *serial == self.serial && known == address => *network,
            slot => slot.insert((self.serial, address.clone(), self.look_up(address))).2,
        })
    }

    fn look_up(&self, address: &Address) -> Network {
        let (operator, zone) = match address {
            Address::Title(digits) => (
                self.title_lengths.iter().find_map(|&len| self.titles.get(digits.get(..len)?)),
                Zone::of_number(digits),
            ),
            Address::Realm(realm) => {
                let mut suffixes = std::iter::successors(Some(realm.as_str()), |name| Some(name.split_once('.')?.1));
                let codes = realm_codes(realm);
                let by_code = || codes.and_then(|(mcc, mnc)| self.by_padded_plmn(mcc, mnc));
                (
                    suffixes.find_map(|suffix| self.realms.get(suffix)).or_else(by_code),
                    codes.and_then(|(mcc, _)| Zone::of_mobile_code(mcc)),
                )
            }
            Address::Plmn(plmn) => (self.plmns.get(&plain_name(plmn)), Zone::of_mobile_code(plmn)),
            Address::ImsiPrefix(digits) => {
                (self.plmns.get(digits).or_else(|| self.plmns.get(digits.get(..5)?)), Zone::of_mobile_code(digits))
            }
            Address::Ip(ip) => (self.by_ip(*ip), None),
            Address::PointCode(_) => (None, None),
        };
        let operator = operator.copied();
        let is_hub = operator.is_some_and(|index| index >= self.first_hub);
        // An address that names no country is in its operator's, if the operator has only one.
        let operators_zone = || {
            let mut zones = self.operators[operator?].plmns.iter().map(|plmn| Zone::of_mobile_code(&plmn.0));
            zones.next()?.filter(|&first| zones.all(|other| other == Some(first)))
        };
        let zone =
            if matches!(address, Address::Ip(_) | Address::Realm(_)) { zone.or_else(operators_zone) } else { zone };
        Network { operator, is_hub, zone: zone.filter(|_| !is_hub) }
    }

    /// Whether `address` can be `network`'s. Where the profile lists such addresses for it, it must be one of them.
    pub fn may_belong(&self, address: &Address, network: Network) -> bool {
        let found = self.of(address);
        match network.operator {
            _ if found.is_hub || network.is_hub => true,
            Some(index) if lists_kind(&self.operators[index], address) => found.operator == Some(index),
            _ => !found.differs_from(network),
        }
    }

    /// Whether the profile lets this sender do what the check would report.
    pub fn allows(&self, sender: Network, check: &str, operation: Option<&Operation>) -> bool {
        let is_operation = |name| operation.is_some_and(|it| categories::code_of(it.protocol, name) == Some(it.code));
        sender.operator.is_some_and(|index| {
            self.operators[index].allow.iter().any(|allowed| allowed.0 == plain_name(check) || is_operation(&allowed.0))
        })
    }

    /// For a title: `france`, `an unlisted network in Brazil`.
    pub fn describe(&self, network: Network) -> String {
        match (network.operator.map(|index| &self.operators[index].name), network.zone) {
            _ if network.is_home() => "the home network".into(),
            (Some(name), _) if !name.is_empty() => name.clone(),
            (_, Some(zone)) => format!("a network in {zone}"),
            _ => "an unknown network".into(),
        }
    }

    fn by_ip(&self, ip: IpAddr) -> Option<&usize> {
        self.ranges.iter().find(|(range, _)| range.contains(&ip)).map(|(_, index)| index)
    }

    fn by_padded_plmn(&self, mcc: &str, mnc: &str) -> Option<&usize> {
        let find = |mnc: &str| self.plmns.get(&smol_str::format_smolstr!("{mcc}{mnc}"));
        find(mnc).or_else(|| find(mnc.strip_prefix('0')?))
    }
}

fn lists_kind(operator: &Operator, address: &Address) -> bool {
    match address {
        Address::Title(_) => !operator.global_titles.is_empty(),
        // A 3GPP realm spells out its PLMN.
        Address::Realm(realm) => {
            !operator.realms.is_empty() || !operator.plmns.is_empty() && realm_codes(realm).is_some()
        }
        Address::Plmn(_) | Address::ImsiPrefix(_) => !operator.plmns.is_empty(),
        Address::Ip(_) => !operator.addresses.is_empty(),
        Address::PointCode(_) => false,
    }
}

/// The MCC and the padded MNC in a name such as `epc.mnc098.mcc270.3gppnetwork.org`.
pub fn realm_codes(realm: &str) -> Option<(&str, &str)> {
    let mut labels = realm.strip_suffix(".3gppnetwork.org")?.rsplit('.');
    Some((labels.next()?.strip_prefix("mcc")?, labels.next()?.strip_prefix("mnc")?))
}
