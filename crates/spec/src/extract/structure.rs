//! `include` edges from the ASN.1 and from the tables that define NAS messages.

use std::collections::{BTreeMap, HashSet};

use super::lexicon::element_name;
use super::{Found, Ground, Reading};
use crate::asn1::Type;
use crate::clauses::parent;
use crate::limits::MAX_NAME;
use crate::{Basis, Clause, Message, Protocol, Relation, grouped, plain};

/// A message with no more fields than this, at any depth, is said to hold them all.
const SMALL_MESSAGE: usize = 40;
/// How far below a type the text may point at a field and still mean that the type holds it.
const MAX_REACH: usize = 5;
/// Extensions are chained, each inside the last; real chains are under 30 long.
const MAX_WRAPPERS: usize = 100;

pub fn add(reading: &Reading, messages: &mut [Message], found: &mut Found) {
    let mut tree = Tree { reading, children: BTreeMap::new() };
    for (name, definition) in reading.schema.types.iter().filter(|(name, _)| !name.ends_with("-IEs")) {
        tree.grow(reading.lexicon.spelling(name), &definition.body, definition.clause, 0, found);
    }
    for (holder, children) in &tree.children {
        for (child, &clause) in children {
            let evidence = &format!("{holder} ::= {{ {child} }}");
            found.add(
                holder,
                Relation::Include,
                child,
                Ground { clause, basis: Basis::Asn1, confidence: 1.0, evidence },
            );
        }
    }
    let families =
        grouped(reading.document.clauses.iter().enumerate().map(|(at, clause)| (parent(&clause.number), at)));
    for message in messages.iter_mut() {
        if message.protocol == Some(Protocol::Nas) {
            let has_subclauses = message.clause.ends_with(".1");
            let clauses = if has_subclauses {
                &families[&parent(&message.clause)]
            } else {
                &reading.clause_places[&*message.clause]
            };
            message.fields = add_elements(reading, message, clauses, found);
        } else if let Some(children) = tree.children.get(&*message.name).filter(|children| found.visit(children.len()))
        {
            message.fields = children.keys().map(|&name| name.into()).collect();
        }
    }
    add_deep_fields(reading, found);
}

/// Each name with what it holds directly, and the clause that says so.
struct Tree<'a> {
    reading: &'a Reading<'a>,
    children: BTreeMap<&'a str, BTreeMap<&'a str, usize>>,
}

impl<'a> Tree<'a> {
    fn grow(&mut self, holder: &'a str, body: &'a Type, clause: usize, depth: usize, found: &mut Found) {
        for (name, inner) in members(self.reading, body, found) {
            let is_new = self.children.entry(holder).or_default().insert(name, clause).is_none();
            // A field holds what its type holds, under the field's own name.
            if is_new && depth < MAX_REACH && self.reading.message(name).is_none() {
                match inner {
                    Type::Named(named) if self.reading.lexicon.spelling(named) == name => {}
                    _ => self.grow(name, inner, clause, depth + 1, found),
                }
            }
        }
    }
}

/// The named things directly inside `body`, seen through wrappers, aliases and lists.
fn members<'a>(reading: &'a Reading, body: &'a Type, found: &mut Found) -> Vec<(&'a str, &'a Type)> {
    let (mut members, mut pending, mut opened) = (Vec::new(), vec![body], HashSet::new());
    while let Some(next) = pending.pop().filter(|_| opened.len() < MAX_WRAPPERS) {
        match next {
            Type::Fields(fields) if !found.visit(fields.len()) => break,
            Type::Fields(fields) => {
                for (name, inner) in fields.iter().filter(|(name, _)| !is_padding(name)) {
                    if is_wrapper(name, inner) {
                        pending.push(inner)
                    } else {
                        members.push((reading.lexicon.spelling(name), inner))
                    }
                }
            }
            Type::List(element) => match &**element {
                Type::Named(name) => members.push((reading.lexicon.spelling(name), &**element)),
                inline => pending.push(inline),
            },
            Type::Named(name) if reading.message(name).is_some() => members.push((name, &Type::Simple)),
            Type::Named(name) if opened.insert(name) => {
                pending.extend(reading.schema.types.get(name).map(|definition| &definition.body))
            }
            Type::Named(_) | Type::Simple => {}
        }
    }
    members
}

fn is_wrapper(name: &str, inner: &Type) -> bool {
    regex!(r"^(c\d|message|(late)?([nN]onC|c)riticalExtensions?(Future)?|messageClassExtension(Future)?)(-[rv]\w+)?$")
        .is_match(name)
        || matches!(inner, Type::Named(named) if named.contains("-IEs"))
}

fn is_padding(name: &str) -> bool {
    regex!(r"^(spare|dummy)\d*(-|$)").is_match(name)
}

/// Every name inside the type `root`, with the path to it. Other messages carried inside are not opened.
fn reach<'a>(reading: &'a Reading, root: &'a Type, found: &mut Found) -> BTreeMap<&'a str, String> {
    let (mut reached, mut level) = (BTreeMap::new(), vec![(String::new(), root)]);
    for _ in 0..MAX_REACH {
        for (path, body) in std::mem::take(&mut level) {
            for (name, inner) in members(reading, body, found) {
                reached.entry(name).or_insert_with(|| {
                    level.push((format!("{path}.{name}"), inner));
                    format!("{path}.{name}")
                });
            }
        }
    }
    reached
}

/// Fields further down, which a reader would still name: all those of a small message, and those that a clause
/// names beside the type.
fn add_deep_fields(reading: &Reading, found: &mut Found) {
    let naming = reading.naming(|clause| clause.asn1.is_empty());
    for (name, definition) in &reading.schema.types {
        let holder = reading.lexicon.spelling(name);
        if !naming.0.contains_key(holder) || name.ends_with("-IEs") {
            continue;
        }
        let reached = reach(reading, &definition.body, found);
        let is_small = reached.len() <= SMALL_MESSAGE && reading.message(holder).is_some();
        for (field, path) in &reached {
            if let Some(clause) = naming.first_with_both(holder, field).or(is_small.then_some(definition.clause)) {
                let ground =
                    Ground { clause, basis: Basis::Asn1, confidence: 0.98, evidence: &format!("{holder}{path}") };
                found.add(holder, Relation::Include, field, ground);
            }
        }
    }
}

/// A NAS message's table lists its elements, and the subclauses after it are named after the optional ones.
fn add_elements(reading: &Reading, message: &Message, clauses: &[usize], found: &mut Found) -> Vec<String> {
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for &index in clauses.iter().take_while(|_| message.direction.is_some()) {
        let clause = &reading.document.clauses[index];
        if !found.visit(1 + clause.paragraphs.len()) {
            break;
        }
        let (elements, evidence) = match clause.number == message.clause {
            true => (table_elements(clause), "a row of the message's table"),
            false if clause.title.eq_ignore_ascii_case("void") => continue,
            false => (vec![&*clause.title], clause.paragraphs.first().map_or("", |paragraph| &paragraph.text)),
        };
        for name in elements.into_iter().map(element_name).filter(|name| name.len() <= MAX_NAME) {
            let name = reading
                .lexicon
                .mentions(&format!("{name} IE"))
                .pop()
                .filter(|known| plain(&known.name) == plain(name))
                .map_or(name.into(), |known| known.name);
            found.add(
                &message.name,
                Relation::Include,
                &name,
                Ground { clause: index, basis: Basis::Table, confidence: 0.99, evidence },
            );
            if seen.insert(name.clone()) {
                names.push(name);
            }
        }
    }
    names
}

/// A row reads: identifier, element, type, reference, presence, format, length.
fn table_elements(clause: &Clause) -> Vec<&str> {
    let cells = clause.cells();
    let element = |at: usize| {
        let is_row =
            matches!(cells[at], "M" | "O" | "C") && regex!(r"^(T|T?L?V(-E\d?)?)$").is_match(cells.get(at + 1)?);
        let reference_apart = regex!(r"^[A-Z\d]+(\.\d+[A-Za-z]*)+$").is_match(cells.get(at.checked_sub(1)?)?);
        cells.get(at.checked_sub(2 + usize::from(reference_apart))?).copied().filter(|_| is_row)
    };
    let is_header = |name: &&str| {
        regex!(r"(?i)^spare|message (identity|type)$|protocol discriminator|security header type").is_match(name)
    };
    (0..cells.len()).filter_map(element).filter(|name| !is_header(name)).collect()
}
