//! A message's name, which is copied into every citation.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use smol_str::SmolStr;

/// The tables have about 1,500 names, so only a damaged checkpoint or broker record can reach these.
const MOST_NAMES: usize = 20_000;
const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Name(pub &'static str);

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.0)
    }
}

/// A name that is read back is kept once, for good.
impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let (text, mut kept) = (SmolStr::deserialize(source)?, KEPT.lock().unwrap_or_else(PoisonError::into_inner));
        if !kept.contains(&*text) && kept.len() < MOST_NAMES && text.len() <= LONGEST_NAME {
            kept.insert(text.to_string().leak());
        }
        kept.get(&*text).map(|name| Self(name)).ok_or_else(|| D::Error::custom("no message has this name"))
    }
}
