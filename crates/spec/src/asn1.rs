//! What contains what, read from ASN.1. Constraints and values are skipped, and a definition that does not parse
//! costs only itself: conversions from Word often damage a line.

use std::collections::BTreeMap;

use crate::limits::MAX_NAME;

/// Real definitions nest up to about 8 deep.
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub enum Type {
    /// A `SEQUENCE`, `SET` or `CHOICE`.
    Fields(Vec<(String, Type)>),
    List(Box<Type>),
    /// Also stands for a container of the type, and for a parameterised wrapper such as `SetupRelease`.
    Named(String),
    Simple,
}

#[derive(Debug)]
pub struct Definition {
    pub clause: usize,
    pub body: Type,
}

#[derive(Debug, Default)]
pub struct Schema {
    pub types: BTreeMap<String, Definition>,
    pub unparsed: usize,
}

impl Schema {
    pub fn add(&mut self, text: &str, clause: usize) {
        let words = regex!(r"--.*|::=|[A-Za-z](?:-?[A-Za-z0-9])*|[{}(),]");
        let tokens: Vec<&str> =
            words.find_iter(text).map(|word| word.as_str()).filter(|word| !word.starts_with("--")).collect();
        let starts: Vec<usize> = (1..tokens.len()).filter(|&at| tokens[at] == "::=").collect();
        for (index, &at) in starts.iter().enumerate() {
            let name = tokens[at - 1];
            if !is_type_name(name) || matches!(name, "INTEGER" | "TAGS" | "DEFINITIONS") {
                continue;
            }
            let end = starts.get(index + 1).map_or(tokens.len(), |&next| next);
            let has_only_names = tokens[at - 1..end].iter().all(|token| token.len() <= MAX_NAME);
            match (Parser { rest: &tokens[at + 1..end] }).parse_type(0).filter(|_| has_only_names) {
                Some(body) => _ = self.types.entry(name.into()).or_insert(Definition { clause, body }),
                None => self.unparsed += 1,
            }
        }
    }
}

/// A name as the procedures write it, without `-r16` or `-v1610`.
pub fn without_release(name: &str) -> &str {
    regex!(r"-(r\d\d[a-z]?|v\d[0-9a-z]{2,3})(-IEs)?$").find(name).map_or(name, |suffix| &name[..suffix.start()])
}

fn is_type_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_uppercase())
}

struct Parser<'a> {
    rest: &'a [&'a str],
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.first() == Some(&token);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn parse_type(&mut self, depth: usize) -> Option<Type> {
        match self.next().filter(|word| is_type_name(word) && depth < MAX_DEPTH)? {
            "SEQUENCE" | "SET" | "CHOICE" if self.eat("{") => self.fields(depth),
            "SEQUENCE" | "SET" => {
                while self.next()? != "OF" {}
                Some(Type::List(Box::new(self.parse_type(depth + 1)?)))
            }
            "OCTET" | "BIT" => match self.rest {
                ["STRING", "(", "CONTAINING", name, ..] => Some(Type::Named((*name).into())),
                _ => Some(Type::Simple),
            },
            "INTEGER" | "ENUMERATED" | "BOOLEAN" | "NULL" => Some(Type::Simple),
            name => match self.rest {
                ["{", argument, "}", ..] if is_type_name(argument) => Some(Type::Named((*argument).into())),
                _ => Some(Type::Named(name.into())),
            },
        }
    }

    fn fields(&mut self, depth: usize) -> Option<Type> {
        let mut fields = Vec::new();
        loop {
            match self.next()? {
                "}" => return Some(Type::Fields(fields)),
                "," => {}
                name => {
                    fields.push((name.into(), self.parse_type(depth + 1)?));
                    self.skip_to_end_of_field()?;
                }
            }
        }
    }

    fn skip_to_end_of_field(&mut self) -> Option<()> {
        let mut open = 0_usize;
        while open > 0 || !matches!(*self.rest.first()?, "," | "}") {
            match self.next()? {
                "{" | "(" => open += 1,
                "}" | ")" => open = open.saturating_sub(1),
                _ => {}
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_bottomless_definition_costs_only_itself() {
        let mut schema = Schema::default();
        let bottomless = "SEQUENCE OF ".repeat(100_000);
        let text = format!(
            "Cut ::= SEQUENCE {{ a INTEGER (0..1\nDeep ::= {bottomless} NULL\nmax INTEGER ::= 4\n\
             Good ::= SEQUENCE {{ a ENUMERATED {{x, y}} OPTIONAL, -- Need M, }}\n ..., [[ b-r16 SetupRelease {{ Cut }} ]] }}"
        );
        schema.add(&text, 0);
        assert_eq!(schema.unparsed, 2);
        let Type::Fields(fields) = &schema.types["Good"].body else { panic!("not a sequence") };
        assert_eq!(format!("{fields:?}"), r#"[("a", Simple), ("b-r16", Named("Cut"))]"#);
    }
}
