//! Which messages may travel unprotected: the table of TS 38.331 B.1 and the lists of TS 24.501 4.4.4, wherever
//! they stand. They give each message's [`Rule`] and its protection edges, and overrule a sentence that disagrees.

use std::collections::HashSet;

use super::{Found, Ground, Kind, Reading, Sentence};
use crate::clauses::parent;
use crate::{Basis, Direction, Message, Protocol, Relation, Rule};

/// A standard has one list for each direction. Each is set against every message, so few are read.
const MAX_LISTS: usize = 8;

pub fn add(reading: &Reading, found: &mut Found) -> Vec<Rule> {
    let (mut rules, mut denied) = (Vec::new(), HashSet::new());
    let is_header = |row: &[&str]| {
        row.iter().flat_map(|cell| cell.chars()).filter(|c| !matches!(c, ' ' | '–' | '-')).eq("MessagePAIAC".chars())
    };
    let stated = found.edges.len();
    for (index, clause) in reading.document.clauses.iter().enumerate() {
        let cells = clause.cells();
        if let Some(header) = cells.windows(4).position(is_header) {
            rules.extend(table(reading, index, &cells[header + 4..], found, &mut denied));
        }
    }
    let from_tables = found.edges.split_off(stated);
    found.edges.retain(|edge| !denied.contains(&edge.key()));
    found.edges.extend(from_tables);
    rules.extend(lists(reading, found));
    rules
}

/// `denied` gains the protections that a row rules out.
fn table<'a>(
    reading: &Reading,
    clause: usize,
    cells: &[&'a str],
    found: &mut Found,
    denied: &mut HashSet<(&'a str, &'a str, Relation)>,
) -> Vec<Rule> {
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
        for (relation, mark, is_denied) in denials {
            let key = Protocol::Rrc.key(relation);
            if mark == "+" || is_denied || outside_pdcp {
                denied.insert((key, name, relation));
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
    let sentences = || reading.each_sentence();
    let ciphering = |direction| {
        let sender = if direction == Direction::Uplink { "UE" } else { "AMF|MME" };
        let pattern = regex!(r"the (\w+) shall send all NAS messages ciphered");
        sentences()
            .find(|(_, sentence)| pattern.captures(&sentence.shape).is_some_and(|stated| sender.contains(&stated[1])))
    };
    let initial =
        sentences().filter(|(_, sentence)| sentence.shape.contains("protection of initial NAS messages applies to"));
    let initial: HashSet<&str> = initial.flat_map(|(_, sentence)| sentence.all(&[Kind::Message])).collect();

    let pattern =
        regex!(r"^Except the messages listed below, no NAS signalling messages shall be processed .*? in the (\w+)");
    let openings =
        sentences().filter_map(|(clause, opening)| Some((clause, opening, pattern.captures(&opening.shape)?)));
    let (mut rules, mut demanded, mut denied) = (Vec::new(), Vec::new(), HashSet::new());
    for (clause, opening, receiver) in openings.take(MAX_LISTS) {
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
            let is_initial = direction == Direction::Uplink && initial.contains(name);
            let ciphering =
                ciphering.filter(|(_, sentence)| !is_initial && !sentence.names().any(|excepted| excepted == name));
            if exempt.contains(name) {
                denied.insert(name);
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
    found.edges.retain(|edge| !edge.source.starts_with("KNAS") || !denied.contains(&*edge.destination));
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
    let clauses = &reading.document.clauses;
    // The heading above is asked too, since the standard has misnumbered a definition.
    let above = reading.clause_place(&message.clause).and_then(|at| clauses.get(at.checked_sub(1)?));
    let starts = std::iter::once(&message.clause)
        .chain(above.filter(|above| above.paragraphs.is_empty()).map(|above| &above.number));
    let ancestors = starts.flat_map(|start| std::iter::successors(Some(start.as_str()), |clause| parent(clause)));
    !message.name.starts_with("SECURITY PROTECTED")
        && ancestors
            .filter_map(|number| reading.clause_place(number))
            .any(|at| clauses[at].title.contains("mobility management"))
}
