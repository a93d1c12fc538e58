//! Drafts a profile from clean roaming traffic, for a person to correct.

use std::collections::{BTreeMap, BTreeSet};

use cellwitness_track::Address;
use cellwitness_track::roaming::{Action, Operation};
use smol_str::{SmolStr, format_smolstr};

use crate::geography::Zone;
use crate::networks::realm_codes;
use crate::profile::{Operator, Plmn, Profile, Range, Realm, TitlePrefix};

const MOST_ADDRESSES: usize = 10_000;
/// A country code and the start of an operator's range.
const TITLE_DIGITS: usize = 5;

/// The home network is the one whose subscribers are most often registered from the most countries.
#[derive(Default)]
pub struct Draft {
    countries: BTreeMap<SmolStr, Country>,
    /// For each IMSI prefix, the countries that its subscribers were registered from, and how often.
    owners: BTreeMap<SmolStr, (BTreeSet<u8>, u64)>,
    size: usize,
}

#[derive(Default)]
struct Country {
    plmns: BTreeSet<Plmn>,
    titles: BTreeSet<TitlePrefix>,
    realms: BTreeSet<Realm>,
    addresses: BTreeSet<Range>,
}

impl Draft {
    /// Takes a request that was accepted.
    pub fn note(&mut self, operation: &Operation) {
        if self.size >= MOST_ADDRESSES {
            return;
        }
        let place = zone(&operation.whereabouts().address);
        if let (Some(Address::ImsiPrefix(digits)), Action::Update { .. } | Action::OpenSession) =
            (operation.home.as_ref().map(|home| &home.address), operation.action)
        {
            let owner = self.owners.entry(digits[..if has_long_mnc(digits) { 6 } else { 5 }].into()).or_default();
            self.size += usize::from(owner.1 == 0);
            owner.0.extend(place.map(Zone::index));
            owner.1 += 1;
        }
        for address in operation.claims.iter().chain([&operation.sender]).map(|claim| &claim.address) {
            let Some(zone) = zone(address).or(place.filter(|_| matches!(address, Address::Ip(_)))) else { continue };
            let country = self.countries.entry(zone.name().into()).or_default();
            self.size += usize::from(match address {
                Address::Title(digits) => {
                    country.titles.insert(TitlePrefix(digits.chars().take(TITLE_DIGITS).collect()))
                }
                Address::Realm(realm) => country.realms.insert(Realm(realm.clone())),
                Address::Plmn(plmn) => country.plmns.insert(Plmn(plmn.clone())),
                Address::Ip(ip) => country.addresses.insert(Range((*ip).into())),
                Address::ImsiPrefix(_) | Address::PointCode(_) => false,
            });
        }
    }

    pub fn finish(mut self) -> Option<Profile> {
        let (home, _) = self.owners.iter().max_by_key(|(_, (countries, updates))| (countries.len(), *updates))?;
        for digits in self.owners.keys() {
            let name = Zone::of_mobile_code(digits).map_or("", Zone::name);
            self.countries.entry(name.into()).or_default().plmns.insert(Plmn(format_smolstr!(
                "{}-{}",
                &digits[..3],
                &digits[3..]
            )));
        }
        let operator = |(name, country): (SmolStr, Country)| Operator {
            name: name.into(),
            plmns: country.plmns.into_iter().collect(),
            global_titles: country.titles.into_iter().collect(),
            realms: country.realms.into_iter().collect(),
            addresses: country.addresses.into_iter().collect(),
            allow: Vec::new(),
        };
        let home = self.countries.remove_entry(Zone::of_mobile_code(home).map_or("", Zone::name)).map(operator)?;
        Some(Profile { home, partners: self.countries.into_iter().map(operator).collect(), ..Profile::default() })
    }
}

fn zone(address: &Address) -> Option<Zone> {
    match address {
        Address::Title(digits) => Zone::of_number(digits),
        Address::Realm(realm) => Zone::of_mobile_code(realm_codes(realm)?.0),
        Address::Plmn(digits) | Address::ImsiPrefix(digits) => Zone::of_mobile_code(digits),
        Address::Ip(_) | Address::PointCode(_) => None,
    }
}

/// The countries whose network codes have three digits (ITU-T E.212).
fn has_long_mnc(imsi: &str) -> bool {
    const CODES: &str =
        "302 310 311 312 313 314 315 316 334 338 342 344 346 348 354 356 358 360 365 366 376 708 722 732 750";
    CODES.split(' ').any(|code| imsi.starts_with(code))
}
