//! Reads a `.layout` table. The tables are part of the program, so a mistake in one is a panic that any test meets.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::{Condition, Entry, Framing, Item, Layout, Leaf, Length, NO_VARIABLE, Part, Set, Table};
use crate::protocols::reader::WORD;
use crate::{Format, Privacy, Spec};

type Labels = &'static [(u32, &'static str)];
type Words<'w> = dyn Iterator<Item = &'static str> + 'w;

#[derive(Default)]
struct Parser {
    layouts: HashMap<&'static str, Layout>,
    labels: HashMap<&'static str, Labels>,
    sets: HashMap<&'static str, &'static OnceLock<Set>>,
    variables: Vec<&'static str>,
}

pub fn table(text: &'static str) -> Table {
    let mut parser = Parser::default();
    for word in text.split_ascii_whitespace() {
        if let Some(("if" | "unless" | "times" | "while", rest)) = word.split_once('=') {
            parser.variables.extend(rest.split(['=', '+', '(']).take(1).flat_map(|names| names.split('|')));
        }
    }
    parser.variables.sort_unstable();
    parser.variables.dedup();
    let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    while let Some(first) = lines.next() {
        let more = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' ')));
        parser.statement(&mut std::iter::once(first).chain(more).flat_map(str::split_ascii_whitespace));
    }
    Table(parser.layouts)
}

fn number<T: TryFrom<u64>>(text: &str) -> T {
    let parsed = text.strip_prefix('x').map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.ok().and_then(|number| number.try_into().ok()).unwrap_or_else(|| panic!("`{text}` is not a number"))
}

fn spaced(word: &'static str) -> &'static str {
    if word.contains('_') { word.replace('_', " ").leak() } else { word }
}

fn defined<T: Copy>(definitions: &HashMap<&str, T>, name: &str) -> T {
    *definitions.get(name).unwrap_or_else(|| panic!("`{name}` is not defined"))
}

fn spec(marked_name: &'static str, format: Format) -> Spec {
    let (privacy, mut name) = match marked_name.split_at(1) {
        ("?", name) => (Privacy::Identity, name),
        ("!", name) => (Privacy::Secret, name),
        _ => (Privacy::Public, marked_name),
    };
    if name.bytes().any(|letter| letter.is_ascii_uppercase()) {
        name = name.replace('_', "-").to_ascii_lowercase().leak();
    }
    Spec::new(name, format).privacy(privacy)
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(value.into())
}

/// Puts an [`Item::Word`] before each run of short fields.
fn with_words(mut items: &[Item]) -> Vec<Item> {
    let mut marked = Vec::new();
    while !items.is_empty() {
        let (mut bits, mut parts) = (0, Vec::new());
        while let Some(&Item::Field(Leaf { spec, len: Some(len), variable, .. })) = items.get(parts.len())
            && !matches!(spec.format, Format::Signed | Format::Digits)
            && bits + len <= WORD
        {
            parts.push(Part { spec, offset: bits, len, variable: variable.unwrap_or(NO_VARIABLE) });
            bits += len;
        }
        let run;
        (run, items) = items.split_at(parts.len().max(1));
        marked.extend((parts.len() > 1).then(|| Item::Word(bits, parts.leak())));
        marked.extend(run);
    }
    marked
}

impl Parser {
    fn statement(&mut self, words: &mut Words) {
        match (words.next(), words.next()) {
            (Some("labels"), Some(name)) => {
                let labels =
                    words.filter_map(|word| word.split_once('=')).map(|(code, text)| (number(code), spaced(text)));
                self.labels.insert(name, labels.collect::<Vec<_>>().leak());
            }
            (Some("layout"), Some(name)) => {
                let items = self.items(words);
                self.layouts.insert(name, items);
            }
            (Some("set"), Some(name)) => {
                let framing = match words.next() {
                    Some("gtpv1") => Framing::Gtpv1,
                    Some("gtpv2") => Framing::Gtpv2,
                    Some("pfcp") => Framing::Pfcp,
                    Some("diameter") => Framing::Diameter,
                    Some("sigtran") => Framing::Sigtran,
                    Some("sccp") => Framing::Sccp,
                    _ => Framing::Nas,
                };
                let cell = leak(OnceLock::new());
                self.sets.insert(name, cell);
                cell.get_or_init(|| self.set(framing, words));
            }
            statement => panic!("{statement:?} does not start a statement"),
        }
        assert_eq!(words.next(), None, "a bracket closes too soon");
    }

    fn items(&self, words: &mut Words) -> Layout {
        let mut items = Vec::new();
        while let Some(word) = words.next().filter(|word| *word != ")") {
            let may_end = |items: &[Item]| items.iter().any(|item| matches!(item, Item::MayEnd));
            match self.item(word, words) {
                Item::Inline(body) if !may_end(&items) && !may_end(body) => {
                    items.extend(body.iter().filter(|item| !matches!(item, Item::Word(..))));
                }
                item => items.push(item),
            }
        }
        with_words(&items).leak()
    }

    fn set(&self, framing: Framing, words: &mut Words) -> Set {
        let (mut entries, mut names) = (Vec::new(), Vec::new());
        while let Some(word) = words.next().filter(|word| *word != ")") {
            let (marked_id, word) = word.split_once('=').unwrap_or_else(|| panic!("`{word}` has no id"));
            let id =
                marked_id.trim_end_matches(['*', 'm']).split('.').fold(0, |id, part| id << 32 | number::<u64>(part));
            let is_half_octet = framing == Framing::Nas && id < 16;
            let item = if word.contains([':', '(', '@']) {
                self.item(word, words)
            } else if word.starts_with(char::is_uppercase) {
                Item::Group(leak(spec(word, Format::Group)), self.layouts.get("message").copied().unwrap_or_default())
            } else if is_half_octet {
                Item::Field(self.leaf(word, "4"))
            } else {
                let spec = leak(spec(word, Format::Hex).privacy(Privacy::Identity));
                Item::Field(Leaf { spec, len: None, preset: 0, variable: None })
            };
            let (Item::Field(Leaf { spec, .. }) | Item::Group(spec, _)) = item else { panic!("`{word}` has no name") };
            names.push(spec.name);
            let title = spaced(word.split([':', '(']).next().unwrap_or(word));
            entries.push(Entry {
                id,
                item,
                title,
                is_fixed: marked_id.ends_with('*'),
                is_mandatory: marked_id.ends_with('m'),
            });
        }
        let entries = &*entries.leak();
        let by_name: HashMap<_, _> = names.iter().copied().zip(entries).collect();
        assert_eq!(by_name.len(), entries.len(), "one of {names:?} is repeated");
        Set { framing, entries, by_id: entries.iter().map(|entry| (entry.id, entry)).collect(), by_name }
    }

    fn item(&self, word: &'static str, words: &mut Words) -> Item {
        if word == "ies(" {
            return Item::Elements(leak(self.set(Framing::Nas, words).into()));
        }
        if let Some(head) = word.strip_suffix('(') {
            return self.block(head, self.items(words));
        }
        match (word, word.split_once(':')) {
            ("~", _) => Item::MayEnd,
            ("body", _) => Item::Body,
            ("nas", _) => Item::Nas,
            ("payload", _) => Item::Payload,
            (_, Some(("_", len))) => Item::Skip(number(len)),
            (_, Some((name, form))) if form.starts_with('@') => self.named(name, defined(&self.layouts, &form[1..])),
            (_, Some((name, form))) => match form.split_once('>') {
                Some((len, set)) => self.message_type(name, len, defined(&self.sets, set)),
                None => Item::Field(self.leaf(name, form)),
            },
            _ if word.starts_with('@') => self.named(&word[1..], defined(&self.layouts, &word[1..])),
            _ if word.starts_with('+') => Item::Inline(defined(&self.layouts, &word[1..])),
            _ if word.starts_with("ies=") => Item::Elements(defined(&self.sets, &word[4..])),
            _ => Item::Field(self.leaf(word, "1")),
        }
    }

    fn block(&self, head: &'static str, body: Layout) -> Item {
        match head.split_once('=').unwrap_or((head, "")) {
            ("each", _) => Item::Each(body),
            ("peek", _) => Item::Peek(body),
            ("more", octets) => Item::More(number::<u32>(octets) * 8, body),
            ("while", name) => Item::While(self.variable(name), body),
            ("times", count) => {
                let (name, plus) = count.split_once('+').unwrap_or((count, "0"));
                Item::Times { variable: self.variable(name), plus: number(plus), body }
            }
            (keyword @ ("if" | "unless"), test) => {
                let (names, values) = test.split_once('=').unwrap_or((test, "1"));
                let variables = names.split('|').map(|name| self.variable(name) as u8).collect::<Vec<_>>().leak();
                let mut bits = [0; 4];
                values
                    .split(',')
                    .map(number::<u8>)
                    .for_each(|value| bits[usize::from(value / 64)] |= 1 << (value % 64));
                Item::If(
                    Condition {
                        variable: variables[0],
                        others: &variables[1..],
                        values: leak(bits),
                        is_negated: keyword == "unless",
                    },
                    body,
                )
            }
            _ => match head.strip_prefix("len").filter(|rest| rest.starts_with(char::is_numeric)) {
                Some(rest) => {
                    let (rest, outside) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
                    let (bits, unit) = rest.split_once('*').unwrap_or((rest, "1"));
                    Item::Sized(
                        Length { bits: number(bits), unit: number(unit), outside: outside.parse().unwrap_or(0) },
                        body,
                    )
                }
                None => Item::Group(leak(spec(head, Format::Group)), body),
            },
        }
    }

    fn named(&self, name: &'static str, layout: Layout) -> Item {
        match layout {
            [Item::Field(leaf)] if leaf.spec.name == "value" => {
                let own = spec(name, leaf.spec.format).labels(leaf.spec.labels);
                let privacy = if own.privacy == Privacy::Public { leaf.spec.privacy } else { own.privacy };
                Item::Field(Leaf { variable: self.slot(own.name), spec: leak(own.privacy(privacy)), ..*leaf })
            }
            _ => Item::Group(leak(spec(name, Format::Group)), layout),
        }
    }

    fn message_type(&self, name: &'static str, len: &'static str, set: &'static OnceLock<Set>) -> Item {
        let labels = Set::of(set).entries.iter().map(|entry| (entry.id as u32, entry.title)).collect::<Vec<_>>();
        Item::MessageType(
            Leaf { spec: leak(spec(name, Format::Number).labels(labels.leak())), ..self.leaf(name, len) },
            set,
        )
    }

    fn leaf(&self, name: &'static str, form: &'static str) -> Leaf {
        let (form, default) = form.split_once('=').unwrap_or((form, "0"));
        let (form, labels) =
            form.split_once('/').map_or((form, &[][..]), |(form, name)| (form, defined(&self.labels, name)));
        let (kind, size) = form.split_at(form.find(char::is_numeric).unwrap_or(form.len()));
        let len = (!size.is_empty()).then(|| number::<u32>(size) * if kind.is_empty() { 1 } else { 8 });
        let (format, len, preset) = match kind {
            "" | "uint" => (Format::Number, len, number(default)),
            "int" => (Format::Signed, len, 0),
            "hex" => (Format::Hex, len, number(default)),
            "text" => (Format::Text, len, 0),
            "apn" => (Format::Labels, len, 0),
            "ip" => (Format::Ip, len, 0),
            "plmn" => (Format::Plmn, Some(24), 0),
            "digits" => (Format::Digits, len, 0),
            "digits-after-nibble" => (Format::Digits, len, 1),
            "odd-digits" => (Format::Digits, len, 256),
            _ => panic!("`{form}` is not a form of field"),
        };
        let spec = leak(spec(name, format).labels(labels));
        Leaf { spec, len, preset, variable: self.slot(spec.name) }
    }

    fn slot(&self, name: &str) -> Option<u8> {
        self.variables.binary_search(&name).ok().map(|slot| slot as u8)
    }

    fn variable(&self, name: &str) -> usize {
        let slot = usize::from(self.slot(name).expect("every variable was collected"));
        assert!(slot < NO_VARIABLE.into(), "a table has too many variables");
        slot
    }
}
