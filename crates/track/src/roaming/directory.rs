//! Joins phone numbers to IMSIs, where the traffic shows the link.

use cellwitness_wire::{HOUR, Node, Table};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Claim;
use crate::{Address, IdentityKind, Pseudonyms, Spot, Subscriber, short_text};

const MOST_NUMBERS: usize = 4_000_000;
const LIFETIME: u64 = 30 * 24 * HOUR;

/// The subscriber that a message is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Party {
    pub subscriber: Subscriber,
    pub home: Option<Claim>,
}

impl Party {
    /// From an IMSI in digits or in text, where a realm may follow it.
    pub fn of_imsi(imsi: Node, pseudonyms: &Pseudonyms) -> Option<Self> {
        let text = short_text(imsi);
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        if digits.len() < 6 || !(rest.is_empty() || rest.starts_with('@')) {
            return None;
        }
        let subscriber = pseudonyms.subscriber(IdentityKind::Imsi, digits);
        let spot = Spot::new(imsi, subscriber.shown());
        Some(Self {
            subscriber,
            home: Some(Claim { address: Address::ImsiPrefix(SmolStr::new_inline(&digits[..6])), spot: Some(spot) }),
        })
    }
}

/// What a later message needs of a [`Party`], in little room.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub subscriber: Subscriber,
    home: Option<[u8; 6]>,
}

impl Entry {
    pub fn of(subscriber: &Subscriber, home: Option<&Claim>) -> Self {
        let home = match home.map(|claim| &claim.address) {
            Some(Address::ImsiPrefix(digits)) => digits.as_bytes().try_into().ok(),
            _ => None,
        };
        Self { subscriber: subscriber.clone(), home }
    }

    pub fn party(&self) -> Party {
        let claim =
            |digits| Some(Claim { address: Address::ImsiPrefix(str::from_utf8(digits).ok()?.into()), spot: None });
        Party { subscriber: self.subscriber.clone(), home: self.home.as_ref().and_then(|digits| claim(digits)) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Directory(Table<u64, Entry>);

impl Default for Directory {
    fn default() -> Self {
        Self(Table::new(MOST_NUMBERS))
    }
}

impl Directory {
    pub fn party(&self, number: Node, pseudonyms: &Pseudonyms) -> Party {
        let subscriber = by_number(number, pseudonyms);
        self.0.get(&subscriber.key).map_or(Party { subscriber, home: None }, Entry::party)
    }

    /// Only the subscriber's own register may replace a link: others give stand-in IMSIs, or may lie.
    pub fn link(&mut self, number: &Subscriber, owner: Entry, is_authoritative: bool, now: u64) {
        if number.kind == IdentityKind::Msisdn
            && owner.subscriber.kind == IdentityKind::Imsi
            && let Some(entry) = self.0.admit(number.key, now, 24 * HOUR, || owner.clone())
            && is_authoritative
        {
            *entry = owner;
        }
    }

    pub fn expire(&mut self, now: u64) {
        self.0.prune(now, LIFETIME);
    }

    pub fn overflowed(&self) -> u64 {
        self.0.overflowed
    }
}

/// From the digits themselves, or from the address that holds them.
pub fn by_number(number: Node, pseudonyms: &Pseudonyms) -> Subscriber {
    pseudonyms.subscriber(IdentityKind::Msisdn, &short_text(number.descendants().last().unwrap_or(number)))
}
