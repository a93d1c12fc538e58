//! Types to the lines of a table. The format is described where it is read, in `wire`'s `asn1` module.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use crate::lexer::Cursor;
use crate::names::path_segment;
use crate::syntax::{Component, Kind, Modules, Tag, Type, parse_type};

/// Components that only wrap others, and get no segment in a path.
const WRAPPERS: &[&str] =
    &["message", "c1", "c2", "messageClassExtension", "criticalExtensions", "nonCriticalExtension"];

/// One member of a sequence, choice or keyed set.
#[derive(Default)]
pub struct Member<'a> {
    pub name: String,
    pub ty: usize,
    pub optional: bool,
    pub tag: Option<Tag>,
    /// An IE's id or an operation's code.
    pub id: Option<i128>,
    pub criticality: &'a str,
    pub title: &'a str,
}

impl Member<'_> {
    fn text(&self) -> String {
        let flags = [(self.optional, "?"), (self.tag.is_some_and(|tag| tag.explicit), "x")];
        let mut flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        flags.extend(self.criticality.chars().next());
        let tag = self.tag.map(|tag| format!("{}{}", ["u", "a", "c"][tag.code as usize >> 30], tag.code & 0xffff));
        let id = self.id.map(|id| id.to_string()).unwrap_or_default();
        let columns = [&self.name, &self.ty.to_string(), &flags, &tag.unwrap_or_default(), &id, self.title];
        columns.join(",").trim_end_matches(',').to_owned()
    }
}

pub struct Table<'m, 'a> {
    pub modules: &'m Modules<'a>,
    styles: HashMap<&'a str, &'a str>,
    /// BER needs tags, and PER does not.
    tagged: bool,
    lines: Vec<String>,
    by_text: HashMap<String, usize>,
    /// `None` while a type is being compiled, unless it refers to itself and so has a line set aside.
    by_name: HashMap<(&'a str, &'a str), Option<usize>>,
}

impl<'m, 'a> Table<'m, 'a> {
    pub fn new(modules: &'m Modules<'a>, styles: HashMap<&'a str, &'a str>, tagged: bool) -> Self {
        Self { modules, styles, tagged, lines: Vec::new(), by_text: HashMap::new(), by_name: HashMap::new() }
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    pub fn add(&mut self, kind: &str, members: &[Member]) -> usize {
        self.line(members.iter().fold(kind.to_owned(), |line, member| line + " " + &member.text()))
    }

    /// The member for a component called `name`.
    pub fn member(&mut self, name: &'a str, ty: &Type<'a>) -> Result<Member<'a>> {
        let is_container = matches!(ty.kind, Kind::Reference(name, _) if name.starts_with("Protocol"));
        let style = self.style(name, "");
        let index = self.compile(ty, style)?;
        let holds_members = ["sequence", "choice"].iter().any(|kind| self.lines[index].starts_with(kind));
        let is_wrapper = (is_container
            && (name.ends_with("Extensions") || name.ends_with("xtension") || name.ends_with("IEs")))
            || (holds_members && WRAPPERS.contains(&name))
            || name.starts_with("inline");
        let name = if is_wrapper { String::new() } else { path_segment(name) };
        Ok(Member { name, ty: index, tag: self.tag(ty)?, ..Member::default() })
    }

    /// Follows references to the type that they stand for.
    pub fn resolve(&self, ty: &Type<'a>) -> Result<Kind<'a>> {
        match &ty.kind {
            Kind::Reference(name, arguments) => self.resolve(&self.modules.instantiate(name, arguments)?),
            kind => Ok(kind.clone()),
        }
    }

    fn line(&mut self, text: String) -> usize {
        *self.by_text.entry(text).or_insert_with_key(|text| {
            self.lines.push(text.clone());
            self.lines.len() - 1
        })
    }

    /// The style given further out wins, so that a component's name can refine its type's.
    fn style(&self, name: &str, outer: &'a str) -> &'a str {
        if outer.is_empty() { self.styles.get(name).copied().unwrap_or_default() } else { outer }
    }

    fn tag(&self, ty: &Type<'a>) -> Result<Option<Tag>> {
        if !self.tagged {
            return Ok(None);
        }
        let own = match &ty.kind {
            Kind::Reference(name, arguments) => self.tag(&self.modules.instantiate(name, arguments)?)?,
            kind => universal_tag(kind).map(|code| Tag { code, explicit: false }),
        };
        Ok(ty.tag.map(|tag| Tag { explicit: tag.explicit || own.is_none(), ..tag }).or(own))
    }

    fn compile(&mut self, ty: &Type<'a>, style: &'a str) -> Result<usize> {
        let size = self.bounds(&ty.constraint);
        let line = match &ty.kind {
            Kind::Reference(name, arguments) => return self.reference(name, arguments, ty, self.style(name, style)),
            Kind::Sequence(components) => return self.constructed("sequence", components),
            Kind::Choice(components) => return self.constructed("choice", components),
            Kind::Null => "null".to_owned(),
            Kind::Boolean => "boolean".to_owned(),
            Kind::Oid => "oid".to_owned(),
            Kind::Any => format!("any {}", or(style, "identity")),
            Kind::Integer => format!("integer {size} {}", or(style, "public")),
            Kind::Bits => format!("bits {size} {}", or(style, "public")),
            // PER does not see the size of a UTF8String.
            Kind::Text(12) => format!("octets .. {}", or(style, "text")),
            Kind::Text(_) => format!("octets {size} {}", or(style, "text")),
            Kind::Octets => self.octets(ty, &size, style)?,
            Kind::Enumerated(items) => {
                items.iter().fold("enumerated".to_owned(), |line, (name, number)| match number {
                    Some(number) if self.tagged => format!("{line} {name}={number}"),
                    _ => format!("{line} {name}"),
                })
            }
            Kind::List(item) => {
                let mut member = Member { ty: self.compile(item, style)?, tag: self.tag(item)?, ..Member::default() };
                if self.lines[member.ty].starts_with("list") && !self.tagged {
                    // Items are shown under the list's name, so the items of an inner list need one of their own.
                    member.ty =
                        self.add("sequence", &[Member { name: "item".into(), ty: member.ty, ..Member::default() }]);
                }
                format!("list {size} {}", member.text())
            }
        };
        Ok(self.line(line.trim_end().to_owned()))
    }

    fn octets(&mut self, ty: &Type<'a>, size: &str, style: &'a str) -> Result<String> {
        let guessed = style.strip_prefix("guess=");
        let inner = match (&ty.constraint[..], guessed) {
            (["CONTAINING", inner @ ..], _) => Some(("holds", parse_type(&mut Cursor(inner))?)),
            (_, Some(name)) => Some(("guess", parse_type(&mut Cursor(&[name]))?)),
            _ => None,
        };
        if let Some((how, inner)) = inner {
            return Ok(format!("octets .. {how}={}", self.compile(&inner, "")?));
        }
        // Bytes that we do not look into may identify someone, unless there are too few of them.
        let longest = size.rsplit('.').next().and_then(|longest| longest.parse::<u32>().ok());
        let default = if longest.is_some_and(|longest| longest <= 3) { "public" } else { "identity" };
        Ok(format!("octets {size} {}", or(style, default)))
    }

    fn reference(&mut self, name: &'a str, arguments: &[Vec<&'a str>], ty: &Type<'a>, style: &'a str) -> Result<usize> {
        match name {
            "ProtocolIE-Field" | "ProtocolExtensionField" => return self.information_elements(&arguments[0]),
            "PrivateIE-Container" => return Ok(self.line("any identity".to_owned())),
            _ => {}
        }
        let mut target = self.modules.instantiate(name, arguments)?;
        if !ty.constraint.is_empty() {
            target.constraint.clone_from(&ty.constraint);
        }
        if !arguments.is_empty() || !ty.constraint.is_empty() {
            return self.compile(&target, style);
        }
        if let Some(known) = self.by_name.get_mut(&(name, style)) {
            return Ok(*known.get_or_insert_with(|| {
                self.lines.push("sequence".to_owned());
                self.lines.len() - 1
            }));
        }
        self.by_name.insert((name, style), None);
        let index = self.compile(&target, style).with_context(|| format!("in {name}"))?;
        if let Some(Some(set_aside)) = self.by_name.insert((name, style), Some(index)) {
            self.lines[set_aside] = self.lines[index].clone();
        }
        Ok(index)
    }

    fn information_elements(&mut self, set: &[&'a str]) -> Result<usize> {
        let set = set.iter().find(|token| **token != "{").context("no object set")?;
        let modules = self.modules;
        let mut cursor = Cursor(&modules.values.get(set).with_context(|| format!("no object set {set}"))?.1);
        let mut members = Vec::new();
        while cursor.seek("ID") {
            let name = cursor.take()?;
            cursor.expect("CRITICALITY")?;
            let (criticality, _) = (cursor.take()?, cursor.take()?);
            let id = Some(modules.number(name).with_context(|| format!("no value {name}"))?);
            members.push(Member { id, criticality, ..self.member(name, &parse_type(&mut cursor)?)? });
        }
        Ok(self.add("keyed", &members))
    }

    fn constructed(&mut self, kind: &str, components: &[Component<'a>]) -> Result<usize> {
        let mut line = kind.to_owned();
        self.write_components(&mut line, components, kind == "choice")?;
        Ok(self.line(line))
    }

    fn write_components(&mut self, line: &mut String, components: &[Component<'a>], is_choice: bool) -> Result<()> {
        let is_critical_extension = components
            .iter()
            .any(|component| matches!(component, Component::Named { name, .. } if *name == "criticalExtensionsFuture"));
        for component in components {
            let text = match component {
                Component::Ellipsis => "...".to_owned(),
                Component::Named { name, ty, optional } => {
                    // RRC wraps each message's contents in an alternative that repeats the message's name.
                    let is_repeat =
                        is_critical_extension && matches!(ty.kind, Kind::Reference(name, _) if name.ends_with("-IEs"));
                    let name = if is_repeat && components.len() == 2 { "inline" } else { name };
                    Member { optional: *optional, ..self.member(name, ty)? }.text()
                }
                Component::Group(inside) if is_choice => {
                    self.write_components(line, inside, true)?;
                    continue;
                }
                Component::Group(inside) => {
                    Member { ty: self.constructed("sequence", inside)?, optional: true, ..Member::default() }.text()
                }
                Component::Of(name) => {
                    let Kind::Sequence(mut inside) = self.modules.instantiate(name, &[])?.kind else {
                        bail!("{name} is not a sequence");
                    };
                    inside.retain(|component| !matches!(component, Component::Ellipsis));
                    self.write_components(line, &inside, false)?;
                    continue;
                }
            };
            line.extend([" ", &text]);
        }
        Ok(())
    }

    /// `low..high`, with `+` if it is extensible. PER sees only the outer bounds of the root.
    fn bounds(&self, constraint: &[&str]) -> String {
        let root = constraint.split(|token| *token == "...").next().unwrap_or_default();
        let numbers = || root.iter().filter_map(|token| self.modules.number(token));
        let show = |bound: Option<i128>| bound.map(|bound| bound.to_string()).unwrap_or_default();
        let high = numbers().max().filter(|_| !root.contains(&"MAX"));
        format!("{}..{}{}", show(numbers().min()), show(high), if root.len() < constraint.len() { "+" } else { "" })
    }
}

fn or<'a>(style: &'a str, default: &'a str) -> &'a str {
    if style.is_empty() { default } else { style }
}

fn universal_tag(kind: &Kind) -> Option<u32> {
    Some(match kind {
        Kind::Boolean => 1,
        Kind::Integer => 2,
        Kind::Bits => 3,
        Kind::Octets => 4,
        Kind::Null => 5,
        Kind::Oid => 6,
        Kind::Enumerated(_) => 10,
        Kind::Sequence(_) | Kind::List(_) => 16,
        Kind::Text(tag) => *tag,
        Kind::Any | Kind::Choice(_) | Kind::Reference(..) => return None,
    })
}
