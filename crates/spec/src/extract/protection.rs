//! Protection edges from sentences.

use std::collections::BTreeSet;

use super::sentence::is_denied;
use super::{Found, Ground, Kind, Reading, Sentence};
use crate::{Protocol, Relation};

impl Protocol {
    /// The key that gives this protocol's messages a protection, as TS 33.501 6.2.1 names it.
    pub fn key(self, relation: Relation) -> &'static str {
        match (self, relation) {
            (Self::Rrc, Relation::Confidentiality) => "KRRCenc",
            (Self::Rrc, _) => "KRRCint",
            (Self::Nas, Relation::Confidentiality) => "KNASenc",
            (Self::Nas, _) => "KNASint",
        }
    }

    pub fn counter(self) -> &'static str {
        if self == Self::Rrc { "COUNT" } else { "NAS COUNT" }
    }
}

pub fn add(reading: &Reading, clause: usize, sentences: &[Sentence], found: &mut Found) {
    let mut topic = None;
    for sentence in sentences {
        let ground = Ground::sentence(clause, sentence, 0.95);
        for relation in [Relation::Integrity, Relation::Confidentiality] {
            for name in protected_messages(sentence, relation, topic) {
                let protocol = reading.message(name).and_then(|message| message.protocol);
                let ending = if relation == Relation::Integrity { "int" } else { "enc" };
                let named =
                    sentence.all(&[Kind::Key]).into_iter().find(|key| key.ends_with(ending) && !key.contains("UP"));
                if let Some(key) = named.or(protocol.map(|protocol| protocol.key(relation))) {
                    found.add(key, relation, name, ground);
                }
            }
        }
        if regex!(r"verify (the )?authenticity|to authenticate the").is_match(&sentence.shape)
            && let [message] = sentence.all(&[Kind::Message])[..]
        {
            found.add_all(&sentence.all(&[Kind::Token]), Relation::Authentication, &[message], ground);
        }
        topic = sentence.all(&[Kind::Message]).last().copied().or(topic);
    }
    add_bearers(clause, sentences, found);
}

/// The messages that a sentence requires, rather than supposes, to have a protection.
fn protected_messages<'a>(sentence: &'a Sentence, relation: Relation, topic: Option<&'a str>) -> Vec<&'a str> {
    let patterns = if relation == Relation::Integrity {
        [
            shape!(r"(?:verify|check) the integrity(?: protection)? (?:of|on) the (?<message><M\d+>|message)"),
            shape!(
                r"(?:shall|to|and) integrity protect(?: and (?:en)?cipher)? the (?:initial )?(?<message><M\d+>|message)"
            ),
            shape!(
                r"(?:sends?|submits?) (?:the |an? )(?<message><M\d+>)(?: message)?(?: to the \w+)?,? (?:ciphered and )?integrity protected"
            ),
            shape!(
                r"(?<message><M\d+>|^This)(?: message)? (?:shall be|is always) (?:both )?(?:ciphered and )?integrity[ -]protected"
            ),
            shape!(r"integrity protection shall be applied to [^<;]*including the (?<message><M\d+>)"),
        ]
    } else {
        [
            shape!(r"shall de-?cipher (?:and check the integrity protection on )?the (?<message><M\d+>)"),
            shape!(r"(?:shall|and) (?:en)?(?:cipher|crypt)(?: and integrity protect)? the (?<message><M\d+>|message)"),
            shape!(
                r"(?:sends?|submits?) (?:the |an? )(?<message><M\d+>)(?: message)?(?: to the \w+)?,? (?:integrity protected and )?(?:ciphered|encrypted)"
            ),
            shape!(
                r"(?<message><M\d+>|^This)(?: message)? (?:shall be|is always) (?:both )?(?:integrity protected and )?(?:ciphered|encrypted)"
            ),
            shape!(r"ciphering shall be applied to [^<;]*including the (?<message><M\d+>)"),
        ]
    };
    if !regex!("ntegrity|ipher|crypt").is_match(&sentence.shape) {
        return Vec::new();
    }
    let stated = patterns.iter().flat_map(|pattern| pattern.captures_iter(&sentence.shape));
    let message = |stated: regex::Captures| {
        let before = &sentence.shape[..stated.get_match().start()];
        let named = sentence.within(&stated["message"], &[Kind::Message]).pop();
        let meant = || sentence.within(before, &[Kind::Message]).pop().or(topic);
        named.or_else(meant).filter(|_| !is_denied(before) && !regex!(r"\b[Ii]f [^,]*$").is_match(before))
    };
    stated.filter_map(message).collect()
}

/// "one for the ciphering of user data (KUPenc)" covers the bearers of that plane that the clause does not exempt.
fn add_bearers(clause: usize, sentences: &[Sentence], found: &mut Found) {
    let purpose = shape!(r"(integrity protection|ciphering) of (?:the )?(RRC signalling|user data) \((<K\d+>)\)");
    let (denying, stating): (Vec<_>, Vec<_>) = sentences
        .iter()
        .partition(|sentence| regex!(r"^Neither integrity protection nor ciphering").is_match(&sentence.shape));
    let bearers = |sentences: &[&'_ Sentence]| -> BTreeSet<String> {
        sentences.iter().flat_map(|sentence| sentence.all(&[Kind::Bearer])).map(String::from).collect()
    };
    let protected = &bearers(&stating) - &bearers(&denying);
    let of_plane =
        |prefix: &str| protected.iter().filter(|name| name.starts_with(prefix)).map(String::as_str).collect::<Vec<_>>();
    for sentence in stating {
        let ground = Ground::sentence(clause, sentence, 0.9);
        for stated in purpose.captures_iter(&sentence.shape) {
            let relation = if &stated[1] == "ciphering" { Relation::Confidentiality } else { Relation::Integrity };
            let plane = of_plane(if &stated[2] == "user data" { "DRB" } else { "SRB" });
            found.add_all(&sentence.within(&stated[3], &[Kind::Key]), relation, &plane, ground);
        }
        if let Some(stated) = shape!(r"each radio bearer.*(<C\d+>) is used as (?:an )?input").captures(&sentence.shape)
        {
            found.add_all(&sentence.within(&stated[1], &[Kind::Counter]), Relation::Accounting, &of_plane(""), ground);
        }
    }
}
