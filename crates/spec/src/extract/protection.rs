//! Protection edges from sentences, and those that follow from other edges.

use std::collections::{BTreeSet, HashSet};

use super::sentence::is_denied;
use super::{Found, Ground, Kind, Reading, Sentence};
use crate::{Basis, Direction, Edge, Protocol, Relation};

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

pub fn infer(reading: &Reading, found: &mut Found) {
    let mut seen = HashSet::new();
    let known: Vec<&Edge> = found.edges.iter().filter(|edge| seen.insert(edge.key())).collect();
    let with = |relation| known.iter().copied().filter(move |edge| edge.relation == relation);
    let mut inferred = Vec::new();
    let mut infer = |source: &str, relation, destination: &str, confidence: f64, from: &Edge, evidence: String| {
        let (source, destination) = (source.into(), destination.into());
        let confidence = confidence.min(from.confidence);
        inferred.push(Edge {
            source,
            destination,
            relation,
            confidence,
            basis: Basis::Inferred,
            evidence,
            ..from.clone()
        });
    };
    let algorithms: Vec<&Edge> = with(Relation::Generate).filter(|edge| edge.source.ends_with("Algorithm")).collect();
    for edge in with(Relation::Integrity).chain(with(Relation::Confidentiality)) {
        for algorithm in algorithms.iter().filter(|algorithm| algorithm.destination == edge.source) {
            infer(&algorithm.source, edge.relation, &edge.destination, 0.9, edge, format!("{algorithm} and {edge}"));
        }
    }
    for protocol in [Protocol::Rrc, Protocol::Nas] {
        let Some((clause, sentence)) = counter_is_checked(reading, protocol.counter()) else { continue };
        let keyed = with(Relation::Integrity).filter(|edge| edge.source == protocol.key(Relation::Integrity));
        for edge in keyed.filter(|edge| reading.message(&edge.destination).is_some()) {
            let stated = Edge { clause: reading.document.clauses[clause].number.clone(), ..edge.clone() };
            infer(
                protocol.counter(),
                Relation::Accounting,
                &edge.destination,
                0.9,
                &stated,
                super::excerpt(&sentence.text),
            );
        }
    }
    for edge in with(Relation::Include) {
        let is_token = Kind::by_convention(&edge.destination) == Some(Kind::Token);
        let is_identity = regex!(r"^(ue-|resume)Identity$|S-TMSI-Value$").is_match(&edge.destination);
        let Some(message) = reading.message(&edge.source).filter(|_| is_token || is_identity) else { continue };
        if is_identity && message.direction == Some(Direction::Uplink) {
            infer(
                &edge.destination,
                Relation::Authentication,
                &edge.source,
                0.6,
                edge,
                format!("{edge}, which names the sender"),
            );
        } else if is_token {
            infer(
                &edge.destination,
                Relation::Authentication,
                &edge.source,
                0.85,
                edge,
                format!("{edge}, which only a key's holder can compute"),
            );
            let inside = with(Relation::Include).filter(|inner| inner.source == edge.destination);
            for counter in inside.filter(|inner| Kind::by_convention(&inner.destination) == Some(Kind::Counter)) {
                infer(
                    &counter.destination,
                    Relation::Accounting,
                    &edge.source,
                    0.75,
                    counter,
                    format!("{edge} and {counter}"),
                );
            }
        }
    }
    found.edges.extend(inferred);
}

/// The first sentence that makes `counter` a defence against replay.
fn counter_is_checked<'a>(reading: &'a Reading, counter: &str) -> Option<(usize, &'a Sentence)> {
    let pattern = regex!(r"is used as input for [\w ]*integrity|accepted at most (once|one time)|only accepts? each");
    let mut sentences = reading.sentences.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |one| (at, one)));
    sentences.find(|(_, sentence)| sentence.names().any(|name| name == counter) && pattern.is_match(&sentence.shape))
}
