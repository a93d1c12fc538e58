//! The messages that a document defines or, failing that, names.

use std::collections::BTreeSet;

use crate::limits::MAX_NAME;
use crate::{Clause, Direction, Document, Message, Protocol, plain};

pub fn messages(document: &Document) -> Vec<Message> {
    let message = |clause: &Clause, name: &str, protocol, direction| Message {
        name: name.into(),
        protocol,
        direction,
        document: document.name.clone(),
        clause: clause.number.clone(),
        fields: Vec::new(),
    };
    let mut messages = Vec::new();
    for clause in &document.clauses {
        let Some(direction) = labelled(clause, "Direction:").map(direction) else { continue };
        if let Some(name) = labelled(clause, "Message type:") {
            messages.push(message(clause, name, Some(Protocol::Nas), direction));
        } else if !clause.asn1.is_empty() && !clause.title.contains(' ') {
            messages.push(message(clause, &clause.title, Some(Protocol::Rrc), direction));
        }
    }
    if messages.is_empty() {
        let mut seen = BTreeSet::new();
        for clause in &document.clauses {
            for (name, protocol) in clause.paragraphs.iter().flat_map(|paragraph| named_in_prose(&paragraph.text)) {
                if seen.insert(plain(name)) {
                    messages.push(message(clause, name, protocol, None));
                }
            }
        }
    }
    messages.retain(|message| message.name.len() <= MAX_NAME);
    messages
}

fn labelled<'a>(clause: &'a Clause, label: &str) -> Option<&'a str> {
    clause.paragraphs.iter().find_map(|paragraph| Some(paragraph.text.strip_prefix(label)?.trim()))
}

fn direction(text: &str) -> Option<Direction> {
    let (from, to) = text.split_once(" to ")?;
    match [from, to].map(|end| regex!(r"(?i)^(network|AMF|MME|E-UTRAN)").is_match(end)) {
        [false, true] if !from.contains("gNB") => Some(Direction::Uplink),
        [true, false] => Some(Direction::Downlink),
        _ => None,
    }
}

/// Stage 2 documents name messages without defining them.
fn named_in_prose(text: &str) -> impl Iterator<Item = (&str, Option<Protocol>)> {
    let pattern = regex!(
        r"(?x)
          \b(?<service>N[a-z]+_\w+\x20(?:Request|Response))\b
        | \b(?<rrc>RRC[A-Z][a-z]\w+)
        | \b(?<capitals>[A-Z]{4,}(?:\x20[A-Z]{3,})*\x20(?:REQUEST|RESPONSE|COMMAND|COMPLETE|REJECT|ACCEPT|FAILURE))\x20message
        | (?:\b(?<before>message\x20)|\b(?:The|An?)\x20)?
          \b(?<words>N?AS\x20security\x20mode\x20[a-z]+
             | (?:(?:N?AS|RRC)\x20)?(?:[A-Z][a-z]+\x20){1,4}(?:Request|Response|Command|Complete|Reject|Accept|Failure))
          (?<after>\x20message)?"
    );
    pattern.captures_iter(text).filter_map(|found| {
        let name = ["service", "rrc", "capitals", "words"].iter().find_map(|group| found.name(group))?.as_str();
        let is_message = found.name("words").is_none() || found.name("before").or(found.name("after")).is_some();
        let protocol = match name {
            _ if name.starts_with("NAS ") => Some(Protocol::Nas),
            _ if name.starts_with("AS ") || name.starts_with("RRC") => Some(Protocol::Rrc),
            _ => None,
        };
        is_message.then_some((name, protocol))
    })
}
