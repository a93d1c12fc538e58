//! `cargo xtask tables FOLDER` compiles 3GPP's ASN.1 into the tables that `wire` decodes and encodes with.
//!
//! FOLDER holds the modules in `ngap/`, `s1ap/`, `f1ap/`, `nr-rrc/` and `map/`.

mod bench;
mod lexer;
mod names;
mod syntax;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::lexer::Cursor;
use crate::syntax::{Kind, Modules, Type, parse_type};
use crate::table::{Member, Table};

const PROTOCOLS: [&str; 5] = ["ngap", "s1ap", "f1ap", "nr-rrc", "map"];
/// Modules that no message on our links refers to.
const UNUSED: &[&str] = &["Sidelink", "PC5", "Variables", "SonTransfer", "Frame", "Remote-Operations", "MobileDomain"];
const RRC_ROOTS: &[&str] = &[
    "UL-CCCH-Message",
    "UL-CCCH1-Message",
    "DL-CCCH-Message",
    "UL-DCCH-Message",
    "DL-DCCH-Message",
    "UERadioAccessCapabilityInformation",
    "UE-CapabilityRAT-ContainerList",
    "UE-NR-Capability",
    "UE-MRDC-Capability",
    "CellGroupConfig",
];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let folder = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["tables", folder] => folder,
        ["bench", ref names @ ..] => return bench::run(names),
        _ => bail!("usage: cargo xtask (tables FOLDER | bench [NAME...])"),
    };
    for protocol in PROTOCOLS {
        fs::write(table_path(protocol), generate(Path::new(folder), protocol).context(protocol)?)?;
    }
    Ok(())
}

fn table_path(protocol: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../crates/wire/src/protocols/tables/{protocol}.table"))
}

fn generate(folder: &Path, protocol: &str) -> Result<String> {
    let folder = folder.join(protocol);
    let entries = fs::read_dir(&folder).with_context(|| folder.display().to_string())?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        !UNUSED.iter().any(|part| path.file_name().is_some_and(|name| name.to_string_lossy().contains(part)))
    });
    paths.sort();
    let texts = paths.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let mut modules = Modules::default();
    for (path, text) in paths.iter().zip(&texts) {
        modules.add(&lexer::tokens(text)).with_context(|| path.display().to_string())?;
    }
    if protocol == "map" {
        modules.add(&lexer::tokens(include_str!("../schemas/tcap.asn")))?;
        modules.add(&lexer::tokens(include_str!("../schemas/map-older.asn")))?;
    }
    let mut table = Table::new(&modules, styles(protocol), protocol == "map");
    let roots = match protocol {
        "nr-rrc" => RRC_ROOTS.iter().map(|name| named(&mut table, name)).collect::<Result<_>>()?,
        "map" => map_roots(&mut table)?,
        _ => procedures(&mut table)?,
    };
    table.add("keyed", &roots);
    Ok(table.text())
}

/// The style of each type and component that has one in this protocol.
fn styles(protocol: &str) -> HashMap<&'static str, &'static str> {
    let (mut styles, mut applies) = (HashMap::new(), false);
    for line in include_str!("../schemas/styles.txt").lines().filter(|line| !line.starts_with('#')) {
        match line.split_once(": ") {
            Some((style, names)) if applies => styles.extend(names.split(' ').map(|name| (name, style))),
            Some(_) => {}
            None => applies = line.contains(protocol),
        }
    }
    styles
}

fn named<'a>(table: &mut Table<'_, 'a>, name: &'a str) -> Result<Member<'a>> {
    table.member(name, &parse_type(&mut Cursor(&[name]))?)
}

fn keyed<'a>(table: &mut Table<'_, 'a>, name: &str, members: &[Member]) -> Member<'a> {
    Member { name: name.to_owned(), ty: table.add("keyed", members), ..Member::default() }
}

/// The messages of NGAP, S1AP or F1AP, keyed by procedure code.
fn procedures<'a>(table: &mut Table<'_, 'a>) -> Result<Vec<Member<'a>>> {
    let modules = table.modules;
    let mut roots = Vec::new();
    for kind in ["INITIATING", "SUCCESSFUL", "UNSUCCESSFUL"] {
        let mut messages = Vec::new();
        for (_, body) in modules.values.values().filter(|(governor, _)| governor.ends_with("ELEMENTARY-PROCEDURE")) {
            let after = |word, skip| body.iter().position(|token| *token == word).map(|at| body[at + skip]);
            let (Some(title), Some(code)) = (after(kind, 2), after("CODE", 1)) else { continue };
            let criticality = after("CRITICALITY", 1).unwrap_or("ignore");
            messages.push(Member { id: modules.number(code), criticality, title, ..named(table, title)? });
        }
        messages.sort_by_key(|message| message.id);
        roots.push(keyed(table, &kind.to_lowercase(), &messages));
    }
    Ok(roots)
}

/// TCAP, then MAP's arguments, results and errors keyed by their codes. Older forms follow the current one.
fn map_roots<'a>(table: &mut Table<'_, 'a>) -> Result<Vec<Member<'a>>> {
    let modules = table.modules;
    let mut roots = vec![named(table, "TCMessage")?];
    for (root, class, part, suffix) in [
        ("arguments", "OPERATION", "ARGUMENT", ""),
        ("results", "OPERATION", "RESULT", "-result"),
        ("errors", "ERROR", "PARAMETER", ""),
    ] {
        let mut members = Vec::new();
        for (name, (_, body)) in modules.values.iter().filter(|(_, (governor, _))| *governor == class) {
            let [.., "CODE", "local", ":", code] = body[..] else { continue };
            let title = name.strip_suffix("-older").unwrap_or(name);
            let mut cursor = Cursor(body);
            let is_given = cursor.seek(part) && !matches!(cursor.peek(), "TRUE" | "FALSE");
            if !is_given && title != *name {
                continue;
            }
            let ty = parse_type(&mut if is_given { cursor } else { Cursor(&["SEQUENCE", "{", "...", "}"]) })?;
            let member = parameter(table, title, &ty)?;
            members.push(Member { name: member.name.clone() + suffix, id: modules.number(code), title, ..member });
        }
        members.sort_by_key(|member| member.id);
        roots.push(keyed(table, root, &members));
    }
    Ok(roots)
}

/// A parameter is always a group named for its operation, so a bare value is put inside one.
fn parameter<'a>(table: &mut Table<'_, 'a>, operation: &'a str, ty: &Type<'a>) -> Result<Member<'a>> {
    let (Kind::Reference(name, _), false) =
        (&ty.kind, matches!(table.resolve(ty)?, Kind::Sequence(_) | Kind::Choice(_)))
    else {
        return table.member(operation, ty);
    };
    let value = table.member(name, ty)?;
    Ok(Member { name: names::path_segment(operation), ty: table.add("choice", &[value]), ..Member::default() })
}

#[test]
#[ignore = "needs the standards' ASN.1 in ../shared"]
fn the_committed_tables_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/standards/asn1");
    for protocol in PROTOCOLS {
        let committed = fs::read_to_string(table_path(protocol)).unwrap();
        assert!(generate(&folder, protocol).unwrap() == committed, "{protocol}: run `cargo xtask tables`");
    }
}
