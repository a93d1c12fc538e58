//! The part of ASN.1 that 3GPP's modules use.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::lexer::{Cursor, split};

#[derive(Clone)]
pub struct Type<'a> {
    pub tag: Option<Tag>,
    pub kind: Kind<'a>,
    /// The tokens of its value or size constraint.
    pub constraint: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Tag {
    /// The class in the top two bits, then the number.
    pub code: u32,
    pub explicit: bool,
}

#[derive(Clone)]
pub enum Kind<'a> {
    Null,
    Boolean,
    Integer,
    /// Names with their numbers, if they have any; `...` stands among them.
    Enumerated(Vec<(&'a str, Option<&'a str>)>),
    Bits,
    Octets,
    /// With its universal tag.
    Text(u32),
    Oid,
    Any,
    Sequence(Vec<Component<'a>>),
    Choice(Vec<Component<'a>>),
    List(Box<Type<'a>>),
    Reference(&'a str, Vec<Vec<&'a str>>),
}

#[derive(Clone)]
pub enum Component<'a> {
    Named { name: &'a str, ty: Type<'a>, optional: bool },
    Group(Vec<Component<'a>>),
    Of(&'a str),
    Ellipsis,
}

/// The assignments of a set of modules, as tokens. A later assignment replaces an earlier one.
#[derive(Default)]
pub struct Modules<'a> {
    /// Each type's parameters and body.
    pub types: BTreeMap<&'a str, (Vec<&'a str>, Vec<&'a str>)>,
    /// Each value's, object's or object set's governor and body.
    pub values: BTreeMap<&'a str, (&'a str, Vec<&'a str>)>,
}

impl<'a> Modules<'a> {
    pub fn add(&mut self, tokens: &[&'a str]) -> Result<()> {
        let mut cursor = Cursor(tokens);
        cursor.seek("BEGIN");
        while cursor.eat("EXPORTS") || cursor.eat("IMPORTS") {
            cursor.seek(";");
        }
        while !cursor.eat("END") {
            let name = cursor.take()?;
            self.assignment(name, &mut cursor).with_context(|| format!("in {name}"))?;
        }
        Ok(())
    }

    fn assignment(&mut self, name: &'a str, cursor: &mut Cursor<'_, 'a>) -> Result<()> {
        let parameters = if cursor.peek() == "{" { cursor.bracketed()? } else { &[] };
        let governor = cursor.peek();
        cursor.seek("::=");
        let start = cursor.0;
        if governor != "::=" {
            let body = match cursor.take()? {
                "{" => {
                    cursor.0 = start;
                    cursor.bracketed()?.to_vec()
                }
                "'" => {
                    cursor.seek("'");
                    vec![cursor.take()?]
                }
                value => vec![value],
            };
            self.values.insert(name, (governor, body));
        } else if cursor.eat("CLASS") {
            cursor.bracketed()?;
            if cursor.eat("WITH") && cursor.eat("SYNTAX") {
                cursor.bracketed()?;
            }
        } else {
            parse_type(cursor)?;
            let parameters = split(parameters).filter_map(|parameter| parameter.last().copied()).collect();
            self.types.insert(name, (parameters, start[..start.len() - cursor.0.len()].to_vec()));
        }
        Ok(())
    }

    pub fn instantiate(&self, name: &str, arguments: &[Vec<&'a str>]) -> Result<Type<'a>> {
        let (parameters, body) = self.types.get(name).with_context(|| format!("no type {name}"))?;
        let argument = |token| arguments.get(parameters.iter().position(|parameter| *parameter == token)?).cloned();
        let body: Vec<_> = body.iter().flat_map(|&token| argument(token).unwrap_or_else(|| vec![token])).collect();
        parse_type(&mut Cursor(&body))
    }

    pub fn number(&self, token: &str) -> Option<i128> {
        token.parse().ok().or_else(|| self.number(self.values.get(token)?.1.first()?))
    }
}

pub fn parse_type<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<Type<'a>> {
    let tag = if cursor.eat("[") { Some(parse_tag(cursor)?) } else { None };
    let mut constraint = Vec::new();
    let word = cursor.take()?;
    let list = if cursor.peek() == "{" { cursor.bracketed()? } else { &[] };
    let kind = match word {
        "NULL" => Kind::Null,
        "BOOLEAN" => Kind::Boolean,
        "INTEGER" => Kind::Integer,
        "ANY" => Kind::Any,
        "ENUMERATED" => Kind::Enumerated(split(list).map(|item| (item[0], item.get(2).copied())).collect()),
        "BIT" | "OCTET" | "OBJECT" => {
            cursor.take()?;
            if cursor.peek() == "{" {
                cursor.bracketed()?;
            }
            match word {
                "BIT" => Kind::Bits,
                "OCTET" => Kind::Octets,
                _ => Kind::Oid,
            }
        }
        "UTF8String" => Kind::Text(12),
        "NumericString" => Kind::Text(18),
        "PrintableString" => Kind::Text(19),
        "IA5String" => Kind::Text(22),
        "VisibleString" => Kind::Text(26),
        "CHOICE" => Kind::Choice(parse_components(list)?),
        "SEQUENCE" if list.is_empty() && matches!(cursor.peek(), "(" | "SIZE" | "OF") => {
            cursor.eat("SIZE");
            if cursor.peek() == "(" {
                constraint = cursor.bracketed()?.to_vec();
            }
            cursor.expect("OF")?;
            Kind::List(Box::new(parse_type(cursor)?))
        }
        "SEQUENCE" => Kind::Sequence(parse_components(list)?),
        // A field of a class: an identifier, or an open type.
        _ if cursor.eat(".") && cursor.eat("&") => {
            let is_value = cursor.take()?.starts_with(char::is_lowercase);
            if is_value { Kind::Oid } else { Kind::Any }
        }
        _ => Kind::Reference(word, split(list).map(<[_]>::to_vec).collect()),
    };
    while cursor.peek() == "(" {
        constraint = cursor.bracketed()?.to_vec();
    }
    Ok(Type { tag, kind, constraint })
}

fn parse_tag(cursor: &mut Cursor) -> Result<Tag> {
    let class = ["UNIVERSAL", "APPLICATION"].iter().position(|class| cursor.eat(class)).unwrap_or(2) as u32;
    let number: u32 = cursor.take()?.parse()?;
    cursor.expect("]")?;
    cursor.eat("IMPLICIT");
    Ok(Tag { code: class << 30 | number, explicit: cursor.eat("EXPLICIT") })
}

fn parse_components<'a>(tokens: &[&'a str]) -> Result<Vec<Component<'a>>> {
    let component = |tokens: &[&'a str]| match *tokens {
        ["..."] => Ok(Component::Ellipsis),
        ["COMPONENTS", "OF", name] => Ok(Component::Of(name)),
        ["[[", ref inside @ .., "]]"] => parse_components(inside).map(Component::Group),
        _ => {
            let mut cursor = Cursor(tokens);
            let (name, ty) = (cursor.take()?, parse_type(&mut cursor)?);
            Ok(Component::Named { name, ty, optional: matches!(cursor.peek(), "OPTIONAL" | "DEFAULT") })
        }
    };
    split(tokens).map(component).collect()
}
