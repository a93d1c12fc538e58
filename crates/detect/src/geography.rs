//! Which countries a number or network code stands for, and how far apart their borders are.

use std::fmt;
use std::sync::LazyLock;

static WORLD: LazyLock<World> = LazyLock::new(|| World::parse(include_str!("../data/geography.tsv")));

const LONGEST_CALLING_PREFIX: usize = 4;

#[derive(Default)]
struct World {
    names: Vec<&'static str>,
    /// How many each country has.
    mobile_codes: Vec<usize>,
    /// For each country, tens of kilometres to those listed before it.
    distances: Vec<Vec<u16>>,
    by_mobile_code: Codes,
    by_calling_prefix: Codes,
}

/// The countries for each code, at the code's number. No code starts with a zero.
#[derive(Default)]
struct Codes(Vec<Vec<u8>>);

impl Codes {
    fn add(&mut self, code: &str, country: u8) {
        let Ok(number) = code.parse::<usize>() else { return };
        self.0.resize(self.0.len().max(number + 1), Vec::new());
        self.0[number].push(country);
    }

    fn zone(&'static self, code: &str) -> Option<Zone> {
        let countries = self.0.get(code.parse::<usize>().ok().filter(|_| !code.starts_with(['0', '+']))?)?;
        (!countries.is_empty()).then_some(Zone(countries))
    }
}

impl World {
    fn parse(table: &'static str) -> Self {
        let mut world = Self::default();
        for (country, line) in (0..=u8::MAX).zip(table.lines().skip(1)) {
            let mut columns = line.split('\t').skip(1);
            world.names.extend(columns.next());
            let mut words = || columns.next().unwrap_or_default().split_whitespace();
            let codes: Vec<_> = words().collect();
            world.mobile_codes.push(codes.len());
            codes.into_iter().for_each(|code| world.by_mobile_code.add(code, country));
            words().for_each(|prefix| world.by_calling_prefix.add(prefix, country));
            world.distances.push(words().filter_map(|distance| distance.parse().ok()).collect());
        }
        world
    }
}

/// The countries that a code may stand for. Ships, aircraft, satellites and test networks have no zone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Zone(&'static [u8]);

impl Zone {
    /// From an E.164 number with its country code.
    pub fn of_number(digits: &str) -> Option<Self> {
        let mut prefixes = (1..=LONGEST_CALLING_PREFIX).rev().filter_map(|len| digits.get(..len));
        prefixes.find_map(|prefix| WORLD.by_calling_prefix.zone(prefix))
    }

    /// From anything that starts with a mobile country code.
    pub fn of_mobile_code(digits: &str) -> Option<Self> {
        WORLD.by_mobile_code.zone(digits.get(..3)?)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0.iter().any(|country| other.0.contains(country))
    }

    /// The shortest way from any border of one zone to any border of the other.
    pub fn kilometres_to(self, other: Self) -> u32 {
        let between =
            |a: u8, b: u8| WORLD.distances[usize::from(a.max(b))].get(usize::from(a.min(b))).copied().unwrap_or(0);
        self.0.iter().flat_map(|&a| other.0.iter().map(move |&b| u32::from(between(a, b)) * 10)).min().unwrap_or(0)
    }

    /// Of countries that share a code, the one with most codes to its name is the one that a reader expects.
    pub fn index(self) -> u8 {
        self.0.iter().copied().rev().max_by_key(|&country| WORLD.mobile_codes[usize::from(country)]).unwrap_or(0)
    }

    pub fn name(self) -> &'static str {
        WORLD.names[usize::from(self.index())]
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.name(), if self.0.len() > 1 { " area" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kilometres(a: &str, b: &str) -> u32 {
        Zone::of_number(a).unwrap().kilometres_to(Zone::of_number(b).unwrap())
    }

    #[test]
    fn distances_run_from_border_to_border() {
        assert_eq!(kilometres("33", "34"), 0);
        assert_eq!(kilometres("79", "850"), 0);
        assert!((1700..1850).contains(&kilometres("354", "33")), "Iceland to France");
        assert!(kilometres("33", "55") > 5000, "French Guiana has its own code");
    }

    #[test]
    fn shared_codes_narrow_with_more_digits_and_some_have_no_place() {
        assert_eq!(Zone::of_number("18765550100").unwrap().to_string(), "Jamaica");
        assert_eq!(Zone::of_number("77015550100").unwrap().to_string(), "Kazakhstan");
        assert!(Zone::of_number("12125550100").unwrap().overlaps(Zone::of_mobile_code("310997").unwrap()));
        assert!(Zone::of_number("88216").is_none() && Zone::of_mobile_code("90112").is_none());
    }
}
