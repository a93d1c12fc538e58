//! Which messages may travel unprotected: the table of TS 38.331 B.1 and the lists of TS 24.501 4.4.4, wherever
//! they stand. They give each message's [`Rule`] and its protection edges, and overrule a sentence that disagrees.

use std::collections::HashSet;

use super::{Found, Ground, Kind, Reading, Sentence};
use crate::clauses::parent;
use crate::{Basis, Direction, Message, Protocol, Relation, Rule};

pub fn add(reading: &Reading, found: &mut Found) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (index, clause) in reading.document.clauses.iter().enumerate() {
        let cells: Vec<&str> = clause.paragraphs.iter().map(|cell| cell.text.as_str()).collect();
        if let Some(header) =
            cells.windows(4).position(|row| row.concat().replace([' ', '–', '-'], "") == "MessagePAIAC")
        {
            rules.extend(table(reading, index, &cells[header + 4..], found));
        }
    }
    rules.extend(lists(reading, found));
    rules
}

fn table(reading: &Reading, clause: usize, cells: &[&str], found: &mut Found) -> Vec<Rule> {
    let is_mark = |cell: &&str| matches!(*cell, "+" | "-" | "–" | "NA" | "N/A");
    let is_name = |cell: &str| regex!(r"^[A-Z][\w-]+$").is_match(cell);
    let mut rules = Vec::new();
    for (at, row) in cells.windows(4).enumerate().filter(|(_, row)| row[1..].iter().all(is_mark) && !is_mark(&row[0])) {
        let (name, comment) = (row[0], cells.get(at + 4).filter(|next| !is_name(next)).unwrap_or(&""));
        let evidence = &format!("{name}: P {}, A-I {}, A-C {}. {comment}", row[1], row[2], row[3]);
        // Such a message travels on SRB0 and carries a MAC of its own.
        let outside_pdcp = comment.contains("not protected by PDCP");
        let denials = [
            (Relation::Integrity, row[2], regex!(r"(?i)(neither|no) integrity").is_match(comment)),
            (Relation::Confidentiality, row[3], regex!(r"(?i)(neither|nor?) ciphering").is_match(comment)),
        ];
        for (relation, mark, denied) in denials {
            let key = Protocol::Rrc.key(relation);
            if mark == "+" || denied || outside_pdcp {
                found.edges.retain(|edge| edge.key() != (key, name, relation));
            } else if matches!(mark, "-" | "–") {
                found.add(
                    key,
                    relation,
                    name,
                    Ground { clause, basis: Basis::Table, confidence: 0.99, evidence: evidence.trim() },
                );
            }
        }
        rules.push(Rule {
            protocol: Protocol::Rrc,
            message: name.into(),
            direction: reading.message(name).and_then(|message| message.direction),
            before_security: row[1] == "+" || outside_pdcp,
            unprotected_after_security: row[2] == "+" || outside_pdcp,
            unciphered_after_security: row[3] == "+" || outside_pdcp,
            reference: format!("{} {}", reading.document.name, reading.document.clauses[clause].number),
        });
    }
    rules
}

fn lists(reading: &Reading, found: &mut Found) -> Vec<Rule> {
    let sentences = || reading.sentences.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |one| (at, one)));
    let ciphering = |direction| {
        let sender = if direction == Direction::Uplink { "UE" } else { "AMF|MME" };
        let pattern = regex!(r"the (\w+) shall send all NAS messages ciphered");
        sentences()
            .find(|(_, sentence)| pattern.captures(&sentence.shape).is_some_and(|stated| sender.contains(&stated[1])))
    };
    let initial =
        sentences().filter(|(_, sentence)| sentence.shape.contains("protection of initial NAS messages applies to"));
    let initial: Vec<&str> = initial.flat_map(|(_, sentence)| sentence.all(&[Kind::Message])).collect();

    let (mut rules, mut demanded) = (Vec::new(), Vec::new());
    for (clause, opening) in sentences() {
        let pattern = regex!(
            r"^Except the messages listed below, no NAS signalling messages shall be processed .*? in the (\w+)"
        );
        let Some(receiver) = pattern.captures(&opening.shape) else { continue };
        let direction = if &receiver[1] == "UE" { Direction::Downlink } else { Direction::Uplink };
        let exempt = listed_after(reading, clause, opening);
        let always_checked = reading.sentences[clause].iter().find(|sentence| {
            regex!(
                r"shall not process any NAS signalling messages unless they have been successfully integrity checked"
            )
            .is_match(&sentence.shape)
        });
        let ciphering = ciphering(direction);
        let is_sent = |message: &&Message| message.direction.is_none_or(|only| only == direction);
        for message in
            reading.messages.iter().filter(is_sent).filter(|message| is_mobility_management(reading, message))
        {
            let name = message.name.as_str();
            let is_initial = direction == Direction::Uplink && initial.contains(&name);
            let ciphering =
                ciphering.filter(|(_, sentence)| !is_initial && !sentence.names().any(|excepted| excepted == name));
            if exempt.contains(name) {
                found.edges.retain(|edge| edge.destination != name || !edge.source.starts_with("KNAS"));
            } else {
                let demands = [
                    (Relation::Integrity, always_checked.map(|stated| (clause, stated))),
                    (Relation::Confidentiality, ciphering),
                ];
                for (relation, (clause, sentence)) in
                    demands.into_iter().filter_map(|(relation, stated)| Some((relation, stated?)))
                {
                    demanded.push((relation, name, Ground::sentence(clause, sentence, 0.95)));
                }
            }
            rules.push(Rule {
                protocol: Protocol::Nas,
                message: name.into(),
                direction: Some(direction),
                before_security: exempt.contains(name),
                unprotected_after_security: always_checked.is_none(),
                unciphered_after_security: ciphering.is_none(),
                reference: format!("{} {}", reading.document.name, reading.document.clauses[clause].number),
            });
        }
    }
    // Added last, since one name may be exempt in one direction and not in the other.
    for (relation, name, ground) in demanded {
        found.add(Protocol::Nas.key(relation), relation, name, ground);
    }
    rules
}

/// The messages that begin the items below `opening`.
fn listed_after<'a>(reading: &'a Reading, clause: usize, opening: &Sentence) -> HashSet<&'a str> {
    let below = reading.sentences[clause].iter().filter(|sentence| sentence.paragraph > opening.paragraph);
    let items = below.take_while(|sentence| sentence.shape.starts_with("<M") || sentence.shape.starts_with("void"));
    items.filter_map(|item| item.names().next()).collect()
}

/// Session management messages are protected only through the message that carries them.
pub fn is_mobility_management(reading: &Reading, message: &Message) -> bool {
    // The heading above is asked too, since the standard has misnumbered a definition.
    let above = reading.document.clauses.windows(2).find(|pair| pair[1].number == message.clause);
    let starts = std::iter::once(&message.clause)
        .chain(above.filter(|pair| pair[0].paragraphs.is_empty()).map(|pair| &pair[0].number));
    let mut ancestors = starts.flat_map(|start| std::iter::successors(Some(start.as_str()), |clause| parent(clause)));
    !message.name.starts_with("SECURITY PROTECTED")
        && ancestors
            .any(|clause| reading.document.title_of(clause).is_some_and(|title| title.contains("mobility management")))
}
