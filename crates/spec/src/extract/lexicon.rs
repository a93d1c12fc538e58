//! The identifiers of one document, and where a text mentions them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::asn1::{Schema, Type, without_release};
use crate::limits::{MAX_NAME, MAX_NAMESAKES};
use crate::{Document, Message, plain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Message,
    Key,
    /// A value that proves knowledge of a key, such as `AUTN` or `shortMAC-I`.
    Token,
    Counter,
    Bearer,
    Field,
}

impl Kind {
    pub const COUNT: usize = Self::Field as usize + 1;

    /// Stands for the kind in a sentence's shape.
    pub fn letter(self) -> char {
        b"MKTCBF"[self as usize].into()
    }

    /// The kind that 3GPP's naming conventions (TS 33.501 3.2 and 6.2) give a name, if any.
    pub fn by_convention(name: &str) -> Option<Self> {
        let conventions = regex!([
            r"(?<key>(S-)?K'?([ge]NB|(RRC|UP|NAS)(int|enc)|AUSF|SEAF|AMF|ASME|SN|NG-RAN|[A-Z0-9]{2,4}[FP]|AKMA|IAB|AF|FT|TIPSec)['*]?|K|[CI]K'?|NH|E?MSK)",
            r"(?<token>AUT[NS]|H?X?RES\*?|[a-z]+MAC-I)",
            r"(?<counter>COUNT|NAS COUNT|PDCP SN|HFN|SQN)",
            r"(?<bearer>SRB\d|DRB)",
            r"(?<field>RAND|ABBA|ngKSI|SU[PC]I|5G-GUTI|5G-S-TMSI|IMSI|IMEI(SV)?|PEI|NCC|AK|(NAS-)?MAC(-I)?|[CI]-RNTI|PCI|ARFCN-DL)",
        ]
        .map(|convention| format!("^{convention}$"))
        .join("|"));
        if !conventions.is_match(name) {
            return None;
        }
        let found = conventions.captures(name)?;
        let kinds = [("key", Self::Key), ("token", Self::Token), ("counter", Self::Counter), ("bearer", Self::Bearer)];
        Some(kinds.into_iter().find(|(group, _)| found.name(group).is_some()).map_or(Self::Field, |(_, kind)| kind))
    }
}

#[derive(Clone, Debug)]
pub struct Mention {
    pub name: String,
    pub kind: Kind,
    pub range: Range<usize>,
}

/// Descriptions that the standards use in place of a name.
const DESCRIPTIONS: [(&str, &str); 13] = [
    ("NAS integrity key", "KNASint"),
    ("NAS ciphering key", "KNASenc"),
    ("NAS encryption key", "KNASenc"),
    ("RRC integrity key", "KRRCint"),
    ("RRC ciphering key", "KRRCenc"),
    ("NAS COUNT", "NAS COUNT"),
    ("NAS uplink COUNT", "NAS COUNT"),
    ("NAS downlink COUNT", "NAS COUNT"),
    ("SN Counter", "SN Counter"),
    ("PDCP SN", "PDCP SN"),
    ("serving network name", "serving network name"),
    ("UE security capabilities", "UE security capabilities"),
    ("DRBs", "DRB"),
];

struct Phrase {
    text: String,
    name: String,
    kind: Kind,
    /// Ordinary words, such as `network name`, name an information element only when `IE` follows.
    needs_suffix: bool,
}

#[derive(Default)]
pub struct Lexicon {
    /// By their first word in lower case, longest first.
    phrases: HashMap<String, Vec<Phrase>>,
    /// One spelling for a field and the type named after it.
    spellings: HashMap<String, String>,
    /// Some names were left out, at [`MAX_NAMESAKES`].
    pub is_full: bool,
}

impl Lexicon {
    pub fn new(document: &Document, schema: &Schema, messages: &[Message]) -> Self {
        let mut lexicon = Self::default();
        for message in messages {
            lexicon.insert(&message.name, &message.name, Kind::Message, false);
        }
        for (description, name) in DESCRIPTIONS {
            lexicon.insert(description, name, Kind::by_convention(name).unwrap_or(Kind::Field), false);
        }
        let mut names: Vec<&str> = Vec::new();
        schema.types.values().for_each(|definition| field_names(&definition.body, &mut names));
        names.extend(schema.types.keys().map(|name| without_release(name)));
        for name in messages.iter().map(|message| &*message.name).chain(names.iter().copied()) {
            lexicon.spellings.entry(plain(name)).or_insert_with(|| name.into());
        }
        let message_names: HashSet<&String> = messages.iter().map(|message| &message.name).collect();
        // A name such as `release` or `spare` is an English word too.
        for name in names
            .into_iter()
            .filter(|name| name.contains('-') || name.bytes().skip(1).any(|byte| byte.is_ascii_uppercase()))
        {
            let spelling = lexicon.spelling(name).to_owned();
            if !message_names.contains(&spelling) {
                lexicon.insert(name, &spelling, Kind::by_convention(name).unwrap_or(Kind::Field), false);
            }
        }
        for paragraph in document.clauses.iter().flat_map(|clause| &clause.paragraphs) {
            lexicon.learn_from(&paragraph.text, schema.types.is_empty());
        }
        lexicon.phrases.values_mut().for_each(|phrases| phrases.sort_by_key(|phrase| !phrase.text.len()));
        lexicon
    }

    fn learn_from(&mut self, text: &str, has_named_elements: bool) {
        for found in regex!(r"((?:master|secondary) key) \((?:\S+ or )?((?:S-)?KgNB)\)").captures_iter(text) {
            self.insert(&found[1], &found[2], Kind::Key, false);
        }
        if !has_named_elements {
            return;
        }
        for found in regex!(r"\b(?:[Tt]he|[Aa]n?) ([A-Z0-9][\w-]*(?: [\w-]+){0,6}?) (?:IE|information element)\b")
            .captures_iter(text)
        {
            let is_prose = regex!(r"\b(the|an?|in|of|is|to|and|or|shall|may|with|if|has|bit|(include|provide|receive|set|send|contain|indicate)s?) |[A-Z]{4} message").is_match(&found[1]);
            if !is_prose && Kind::by_convention(&found[1]).is_none() {
                let name = element_name(&found[1]);
                let is_distinctive = found[1].contains(' ') && regex!("[A-Z]{2}").is_match(&found[1]);
                self.insert(&found[1], name, Kind::by_convention(name).unwrap_or(Kind::Field), !is_distinctive);
            }
        }
    }

    fn insert(&mut self, text: &str, name: &str, kind: Kind, needs_suffix: bool) {
        let phrases = self.phrases.entry(text.split(' ').next().unwrap_or(text).to_ascii_lowercase()).or_default();
        let repeats = |phrase: &Phrase| {
            phrase.text == text || text.contains(' ') && phrase.kind == kind && phrase.text.eq_ignore_ascii_case(text)
        };
        if text.len() > MAX_NAME || phrases.iter().any(repeats) {
            return;
        }
        self.is_full |= phrases.len() == MAX_NAMESAKES;
        if !self.is_full {
            phrases.push(Phrase { text: text.into(), name: name.into(), kind, needs_suffix });
        }
    }

    /// The name under which an ASN.1 field or type appears in the graph.
    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let name = without_release(name);
        self.spellings.get(&plain(name)).map_or(name, String::as_str)
    }

    pub fn mentions(&self, text: &str) -> Vec<Mention> {
        let mut mentions: Vec<Mention> = Vec::new();
        for word in regex!(r"[A-Za-z0-9](?:[\w-]|'[A-Z])*(?:\*|'\B)?").find_iter(text) {
            let start = word.start();
            if mentions.last().is_some_and(|last| start < last.range.end) {
                continue;
            }
            let bare = word.as_str().trim_end_matches('\'');
            let candidates = self.phrases.get(&without_release(bare).to_ascii_lowercase()).into_iter().flatten();
            let known = candidates.into_iter().find(|phrase| phrase.matches(&text[start..], bare));
            let conventional = || Some((word.as_str(), Kind::by_convention(word.as_str())?, word.len()));
            let found = known
                .map(|phrase| (&*phrase.name, phrase.kind, phrase.text.len().max(bare.len())))
                .or_else(conventional);
            mentions.extend(found.map(|(name, kind, len)| Mention {
                name: name.into(),
                kind,
                range: start..start + len,
            }));
        }
        mentions
    }
}

impl Phrase {
    fn matches(&self, text: &str, first_word: &str) -> bool {
        let Some((start, rest)) = text.split_at_checked(self.text.len()) else { return false };
        let same = match self.text.contains(' ') {
            false => without_release(first_word) == self.text,
            // Capitals are what tell a message from the procedure of the same name.
            true if self.kind == Kind::Message => {
                start == self.text || rest.starts_with(" message") && start.eq_ignore_ascii_case(&self.text)
            }
            true => start.eq_ignore_ascii_case(&self.text) && !rest.starts_with(char::is_alphanumeric),
        };
        same && (!self.needs_suffix || rest.starts_with(" IE") || rest.starts_with(" information element"))
    }
}

/// The name by which procedures know a NAS information element.
pub fn element_name(title: &str) -> &str {
    let name = title.split_once(" (").map_or(title, |(name, _)| name);
    name.strip_prefix("Authentication parameter ").unwrap_or(name)
}

fn field_names<'a>(body: &'a Type, names: &mut Vec<&'a str>) {
    match body {
        Type::Fields(fields) => {
            for (name, inner) in fields {
                names.push(without_release(name));
                field_names(inner, names);
            }
        }
        Type::List(element) => field_names(element, names),
        Type::Named(_) | Type::Simple => {}
    }
}
