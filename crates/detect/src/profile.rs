//! The profile: which addresses are the home network's, a partner's or a hub's, and what each may do.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::{SmolStr, format_smolstr};

use crate::categories::{self, Overrides};

#[derive(Debug, thiserror::Error)]
#[error("line {line}, `{key}`: {cause}")]
pub struct ProfileError {
    line: usize,
    key: String,
    cause: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(deserialize_with = "home")]
    pub home: Operator,
    #[serde(default, rename = "partner", alias = "partners", skip_serializing_if = "Vec::is_empty")]
    pub partners: Vec<Operator>,
    #[serde(default, rename = "hub", alias = "hubs", skip_serializing_if = "Vec::is_empty")]
    pub hubs: Vec<Operator>,
    #[serde(default, skip_serializing)]
    pub categories: Overrides,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Operator {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub plmns: Vec<Plmn>,
    pub global_titles: Vec<TitlePrefix>,
    pub realms: Vec<Realm>,
    pub addresses: Vec<Range>,
    #[serde(skip_serializing)]
    pub allow: Vec<Allowance>,
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self, ProfileError> {
        toml::from_str(text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let lines: Vec<&str> =
                text.lines().take(text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1).collect();
            // A value can be several lines below its key.
            let keyed =
                lines.iter().rev().find(|line| line.contains('=') || line.trim().starts_with('[')).or(lines.last());
            let key = keyed.and_then(|line| line.split('=').next()).unwrap_or("home").trim();
            ProfileError {
                line: lines.len().max(1),
                key: key.chars().take(40).collect(),
                cause: error.message().into(),
            }
        })
    }

    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }
}

fn home<'de, D: Deserializer<'de>>(source: D) -> Result<Operator, D::Error> {
    let home = Operator::deserialize(source)?;
    if home.plmns.is_empty() {
        return Err(D::Error::custom("the home network needs `plmns`, such as [\"270-98\"]"));
    }
    Ok(home)
}

/// Defines a value that is written as text and checked as it is read, so that the error has its line.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident($inner:ty), $form:literal, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                let text = match toml::Value::deserialize(source)? {
                    toml::Value::String(text) => text,
                    other => other.to_string(),
                };
                $parse(text.trim()).map(Self).ok_or_else(|| D::Error::custom(format!("{text:?} is not {}", $form)))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, sink: S) -> Result<S::Ok, S::Error> {
                sink.collect_str(&self.0)
            }
        }
    };
}

spelled!(
    /// `MCC-MNC`. The MNC keeps its length: 02 is not 002.
    Plmn(SmolStr), "an MCC and MNC such as \"270-98\"", plmn
);
spelled!(TitlePrefix(SmolStr), "the start of a number, such as \"35269\"", title_prefix);
spelled!(Realm(SmolStr), "a realm such as \"epc.mnc098.mcc270.3gppnetwork.org\"", realm);
spelled!(Range(IpNet), "an address or a range such as \"192.0.2.0/24\"", range);
spelled!(
    /// A check's id or an operation's name, without case or punctuation.
    Allowance(SmolStr), "a check that `cellwitness checks` lists, or an operation's name", allowance
);

fn digits(text: &str) -> Option<SmolStr> {
    let digits: SmolStr = text.chars().filter(|&c| !c.is_whitespace() && !"-+/().".contains(c)).collect();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

fn plmn(text: &str) -> Option<SmolStr> {
    let digits = digits(text).filter(|digits| matches!(digits.len(), 5 | 6))?;
    let mcc_len = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(3);
    (mcc_len == 3).then(|| format_smolstr!("{}-{}", &digits[..3], &digits[3..]))
}

fn title_prefix(text: &str) -> Option<SmolStr> {
    let digits = digits(text.trim_end_matches('*'))?;
    Some(digits.strip_prefix("00").unwrap_or(&digits).into())
        .filter(|digits: &SmolStr| (1..=15).contains(&digits.len()))
}

fn realm(text: &str) -> Option<SmolStr> {
    let realm = text.trim_start_matches("*.").trim_end_matches('.').to_ascii_lowercase();
    (!realm.is_empty() && realm.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)))
        .then(|| realm.into())
}

fn range(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

fn allowance(text: &str) -> Option<SmolStr> {
    let name = plain_name(text);
    (crate::checks::all().any(|check| plain_name(check.id) == name) || categories::knows(&name)).then_some(name)
}

/// Names match without regard to case or punctuation.
pub fn plain_name(name: &str) -> SmolStr {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_type_them() {
        let typed = "\u{feff}[home]\r\nplmns = [27098, '310 997']\r\nglobal_titles = ['+352 69', 35268]\r\nrealms = ['EPC.Example.']\r\n";
        let clean =
            "[home]\nplmns = ['270-98', '310-997']\nglobal_titles = ['35269', '35268']\nrealms = ['epc.example']\n";
        assert_eq!(
            Profile::parse(typed).unwrap().to_toml().unwrap(),
            Profile::parse(clean).unwrap().to_toml().unwrap()
        );
    }

    #[test]
    fn an_error_names_the_line_and_the_key() {
        for (rest, start) in [
            ("addresses = [\n'192.0.2.1',\n'192.0.2.300']", "line 3, `addresses`: \"192.0.2.300\" is not"),
            ("global_title = ['1']", "line 3, `global_title`: unknown field"),
            ("[[partner]]\nallow = ['everything']", "line 4, `allow`"),
        ] {
            let error = Profile::parse(&format!("[home]\nplmns = ['270-98']\n{rest}")).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
