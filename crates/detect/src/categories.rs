//! Who may send each roaming request: the defaults in `data/categories.toml`, and a profile's changes to them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cellwitness_track::roaming::Operation;
use cellwitness_wire::protocols::Protocol;
use foldhash::HashMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

use crate::profile::plain_name;

pub const DEFAULT_TABLE: &str = include_str!("../data/categories.toml");

/// Each request's code and default category, by protocol and plain name.
static DEFAULTS: LazyLock<BTreeMap<(Protocol, SmolStr), (u32, Category)>> = LazyLock::new(|| {
    type Table = BTreeMap<Protocol, BTreeMap<Category, BTreeMap<String, u32>>>;
    let mut defaults = BTreeMap::new();
    for (protocol, categories) in toml::from_str::<Table>(DEFAULT_TABLE).expect("the built-in table is valid") {
        for (category, requests) in categories {
            defaults.extend(requests.iter().map(|(name, &code)| ((protocol, plain_name(name)), (code, category))));
        }
    }
    defaults
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    NeverFromOutside,
    FromVisitorsHome,
    FromServingNetwork,
    PlausibleMove,
    Sms,
    Session,
    Open,
}

impl<'de> Deserialize<'de> for Category {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Ok(match toml::Value::deserialize(source)?.to_string().trim_matches(['"', '\'']) {
            "1" => Self::NeverFromOutside,
            "2" => Self::FromVisitorsHome,
            "3.1" => Self::FromServingNetwork,
            "3.2" => Self::PlausibleMove,
            "3.3" => Self::Sms,
            "session" => Self::Session,
            "open" => Self::Open,
            other => return Err(D::Error::custom(format!("{other:?} is not 1, 2, 3.1, 3.2, 3.3, session or open"))),
        })
    }
}

pub fn knows(plain: &str) -> bool {
    DEFAULTS.keys().any(|(_, name)| name == plain)
}

pub fn code_of(protocol: Protocol, plain: &SmolStr) -> Option<u32> {
    DEFAULTS.get(&(protocol, plain.clone())).map(|(code, _)| *code)
}

/// A request's name or code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Request(SmolStr);

impl TryFrom<String> for Request {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = plain_name(&text);
        if plain.parse::<u32>().is_ok() || knows(&plain) {
            return Ok(Self(plain));
        }
        Err(format!("{text:?} is not a code, nor a name that `cellwitness checks --categories` lists"))
    }
}

pub type Overrides = BTreeMap<Protocol, BTreeMap<Request, Category>>;

pub struct Categories(HashMap<(Protocol, u32), Category>);

impl Categories {
    pub fn new(overrides: &Overrides) -> Self {
        let mut table: HashMap<_, _> =
            DEFAULTS.iter().map(|((protocol, _), &(code, category))| ((*protocol, code), category)).collect();
        for (&protocol, requests) in overrides {
            for (Request(name), &category) in requests {
                table.extend(
                    name.parse().ok().or_else(|| code_of(protocol, name)).map(|code| ((protocol, code), category)),
                );
            }
        }
        Self(table)
    }

    pub fn of(&self, operation: &Operation) -> Category {
        let unlisted = if operation.protocol == Protocol::Map { Category::NeverFromOutside } else { Category::Open };
        self.0.get(&(operation.protocol, operation.code)).copied().unwrap_or(unlisted)
    }
}
