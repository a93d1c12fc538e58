//! Specification files to clauses. Every format is first reduced to the same [`Line`]s.

mod docx;
mod markdown;
mod outline;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;

use crate::limits::{MAX_BYTES, MAX_CLAUSES, MAX_LINES, MAX_TEXT};
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Document {
    /// Such as `TS 38.331`; the file's name if neither the text nor the name gives a number.
    pub name: String,
    pub clauses: Vec<Clause>,
}

#[derive(Debug, Default)]
pub struct Clause {
    /// An unnumbered heading, such as a message's definition, has the number of the clause around it.
    pub number: String,
    pub title: String,
    /// Prose, steps and table cells, in reading order. Text exports keep no more of a table than its cells.
    pub paragraphs: Vec<Paragraph>,
    pub asn1: String,
}

#[derive(Debug)]
pub struct Paragraph {
    pub text: String,
    /// The `2` of a step written `2>`; 0 for anything else.
    pub depth: u8,
}

enum Line {
    Heading(String),
    Text(String),
}

impl Document {
    /// `path` is used in errors, and names a specification whose text does not.
    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Self> {
        let lines = match bytes {
            [b'%', b'P', b'D', b'F', ..] => return Err(Error::Unsupported(path.into(), "a PDF")),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => return Err(Error::Unsupported(path.into(), "an old Word .doc")),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => package(bytes, path)?,
            _ if bytes.len() > MAX_TEXT => return Err(too_much_text(path)),
            _ if bytes.iter().filter(|byte| matches!(byte, b'\n' | b'\r' | b'|')).count() > MAX_LINES => {
                return Err(too_many_lines(path));
            }
            _ => {
                // Word exports text in UTF-16 or the Windows code page unless told otherwise.
                let assumed =
                    if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
                text_lines(&assumed.decode(bytes).0)
            }
        };
        let document = outline::assemble(lines, path);
        match document.clauses.len() {
            0 => Err(Error::NoClauses(path.into())),
            1..=MAX_CLAUSES => Ok(document),
            _ => Err(Error::TooLarge(path.into(), format!("it has more than {MAX_CLAUSES} clauses"))),
        }
    }
}

impl Clause {
    /// Its paragraphs' text, in which a table is a run of cells.
    pub(crate) fn cells(&self) -> Vec<&str> {
        self.paragraphs.iter().map(|cell| cell.text.as_str()).collect()
    }

    /// The steps nested under paragraph `index`.
    pub(crate) fn substeps(&self, index: usize) -> impl Iterator<Item = &Paragraph> {
        let depth = self.paragraphs[index].depth;
        self.paragraphs[index + 1..].iter().take_while(move |step| step.depth > depth)
    }
}

/// A whole file, or standard input for `-`, refused past the size limit.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| Error::Read(path.into(), error);
    if path == Path::new("-") {
        return read_limited(std::io::stdin(), path, unreadable);
    }
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        return Err(too_many_bytes(path));
    }
    read_limited(file, path, unreadable)
}

fn read_limited(source: impl Read, path: &Path, failed: impl Fn(std::io::Error) -> Error) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > MAX_BYTES { Err(too_many_bytes(path)) } else { Ok(bytes) }
}

fn too_many_bytes(path: &Path) -> Error {
    Error::TooLarge(path.into(), format!("it holds more than {} MB", MAX_BYTES >> 20))
}

fn too_much_text(path: &Path) -> Error {
    Error::TooLarge(path.into(), format!("it holds more than {} MB of text", MAX_TEXT >> 20))
}

fn too_many_lines(path: &Path) -> Error {
    Error::TooLarge(path.into(), format!("it has more than {MAX_LINES} lines and table cells"))
}

fn damaged(path: &Path, cause: impl ToString) -> Error {
    Error::Damaged(path.into(), cause.to_string())
}

/// A `.docx`, or a `.zip` of them: 3GPP splits a long specification into parts whose names sort in order.
fn package(bytes: &[u8], path: &Path) -> Result<Vec<Line>> {
    let mut archive = unzip(bytes, path)?;
    let mut reader = docx::Reader::new(path);
    if archive.index_for_name(docx::BODY).is_some() {
        reader.read(&mut archive)?;
        return Ok(reader.lines);
    }
    let named = |extension: &str| {
        // macOS and an open Word leave small files of their own beside a document.
        let wanted =
            |name: &&str| name.to_lowercase().ends_with(extension) && !regex!(r"^__MACOSX|(^|/)~\$").is_match(name);
        archive.file_names().filter(wanted).map(String::from).collect::<Vec<_>>()
    };
    let mut parts = named(".docx");
    if parts.is_empty() {
        let held = if named(".doc").is_empty() { "a .zip with no .docx in it" } else { "a .zip of an old Word .doc" };
        return Err(Error::Unsupported(path.into(), held));
    }
    parts.sort();
    for name in parts {
        let part = archive.by_name(&name).map_err(|error| damaged(path, error))?;
        let declared = part.size();
        reader.spend(declared.max(part.compressed_size()))?;
        let docx = read_limited(part.take(declared), path, |error| damaged(path, error))?;
        reader.read(&mut unzip(&docx, path)?)?;
    }
    Ok(reader.lines)
}

fn unzip<'a>(bytes: &'a [u8], path: &Path) -> Result<ZipArchive<Cursor<&'a [u8]>>> {
    ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(path, error))
}

fn text_lines(text: &str) -> Vec<Line> {
    if regex!(r"(?mR)^#{1,9}[ \t]+\S").is_match(text) {
        return markdown::lines(&regex!(r"\r\n?").replace_all(text, "\n"));
    }
    // Word ends a table cell with a bare carriage return, and a heading's number with a tab.
    let heading = regex!(r"^(\d{1,2}|[A-Z]\.\d+|–)(\.\d+)*[A-Za-z]?(\.\d+[A-Za-z]?)*\t[^\t]+$");
    let line = |line: &str| if heading.is_match(line) { Line::Heading(line.into()) } else { Line::Text(line.into()) };
    text.split(['\n', '\r']).map(line).collect()
}
