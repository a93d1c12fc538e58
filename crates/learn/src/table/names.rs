//! What a column's name says about it.

use super::{Cell, Column, Table, flow_names};

/// Names that identify or date a row, alone or as the second of two words.
const IDENTIFIERS: &str = "id uid uuid ip addr address port imsi imei msisdn supi suci guti tmsi teid cggt cdgt \
    timestamp date datetime";
/// The same, but only as whole names: "response time" is a measurement.
const WHOLE_NAMES: &str = "time ts frame frames subscriber peer tunnel index row rowid rownumber framenumber flowid \
    srcip dstip srcport dstport sport dport starttime endtime eventtime createdat firstseen lastseen unnamed0 \
    note notes remark remarks comment comments description";
/// Text that a table made from a capture, which has a `frame` column, puts beside the features.
const CAPTURE_NAMES: &str = "protocol source capture file node device direction";
/// First words that make a measurement of an identifier, as in "new IMSI".
const MEASURES: &str = "new same per distinct unique is has known unknown count";

/// The same for all spellings of one name.
pub fn key(name: &str) -> String {
    let name = flow_names::standard(name).unwrap_or(name);
    name.chars().filter(|&letter| !letter.is_whitespace() && letter != '_').flat_map(char::to_lowercase).collect()
}

pub fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

impl Table {
    pub(crate) fn is_from_capture(&self) -> bool {
        self.find("frame").is_some()
    }

    pub(crate) fn is_identifier(&self, column: &Column) -> bool {
        let among = |list: &str, word: &str| list.split(' ').any(|entry| entry == word);
        let words: Vec<_> = words(&column.name).collect();
        let by_words = match &words[..] {
            // The nameless index that pandas writes.
            [] => column.name.is_empty() || column.name == "#",
            [only] => among(IDENTIFIERS, only),
            [first, last] => among(IDENTIFIERS, last) && !among(MEASURES, first),
            _ => false,
        };
        let beside_features = || self.is_from_capture() && column.cells().any(|cell| matches!(cell, Cell::Text(_)));
        by_words || among(WHOLE_NAMES, &words.concat()) || (among(CAPTURE_NAMES, &words.concat()) && beside_features())
    }
}
