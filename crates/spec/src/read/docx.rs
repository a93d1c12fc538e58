//! The paragraphs of a Word document, streamed from its XML.

use std::io::{BufReader, Read, Seek};
use std::path::Path;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::{Line, damaged, too_many_bytes, too_many_lines, too_much_text};
use crate::limits::{MAX_BYTES, MAX_LINES, MAX_TEXT};
use crate::{Error, Result};

pub const BODY: &str = "word/document.xml";
/// Real documents nest about 20 elements deep.
const MAX_DEPTH: usize = 256;

/// Reads the parts of one specification against one allowance of unpacked bytes.
pub struct Reader<'a> {
    path: &'a Path,
    bytes_left: u64,
    text_read: usize,
    pub lines: Vec<Line>,
}

#[derive(Default)]
struct Paragraph {
    text: String,
    style: String,
    in_run: bool,
    in_text: bool,
}

impl<'a> Reader<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, bytes_left: MAX_BYTES, text_read: 0, lines: Vec::new() }
    }

    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| too_many_bytes(self.path))?;
        Ok(())
    }

    pub fn read(&mut self, archive: &mut ZipArchive<impl Read + Seek>) -> Result<()> {
        let path = self.path;
        let body = archive.by_name(BODY).map_err(|_| damaged(path, "a .docx in it has no document body"))?;
        let declared = body.size();
        self.spend(declared)?;
        let mut xml = quick_xml::Reader::from_reader(BufReader::with_capacity(1 << 16, body.take(declared + 1)));
        let (mut buffer, mut paragraph, mut depth) = (Vec::new(), Paragraph::default(), 0_usize);
        loop {
            buffer.clear();
            match xml.read_event_into(&mut buffer).map_err(|error| damaged(path, error))? {
                Event::Start(_) if depth == MAX_DEPTH => {
                    return Err(Error::TooLarge(path.into(), format!("its XML nests more than {MAX_DEPTH} deep")));
                }
                Event::Start(element) => {
                    depth += 1;
                    paragraph.in_run |= element.name().as_ref() == b"w:r";
                    paragraph.in_text = matches!(element.name().as_ref(), b"w:t" | b"m:t");
                    paragraph.mark(&element);
                }
                Event::Empty(element) => paragraph.mark(&element),
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    paragraph.in_text = false;
                    match element.name().as_ref() {
                        b"w:r" => paragraph.in_run = false,
                        b"w:p" => self.finish(std::mem::take(&mut paragraph))?,
                        _ => {}
                    }
                }
                Event::Text(text) if self.text_read + paragraph.text.len() + text.len() > MAX_TEXT => {
                    return Err(too_much_text(path));
                }
                Event::Text(text) if paragraph.in_text => paragraph.text.push_str(&String::from_utf8_lossy(&text)),
                Event::GeneralRef(entity) if paragraph.in_text => {
                    paragraph.text.extend(entity.resolve_char_ref().ok().flatten());
                    paragraph.text.extend(resolve_predefined_entity(&String::from_utf8_lossy(&entity)));
                }
                Event::Eof if depth > 0 => return Err(damaged(path, "its XML is cut short")),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn finish(&mut self, Paragraph { text, style, .. }: Paragraph) -> Result<()> {
        self.text_read += text.len() + 1;
        if self.text_read > MAX_TEXT {
            return Err(too_much_text(self.path));
        }
        if style.starts_with("Heading") || style == "H6" {
            self.lines.push(Line::Heading(text));
        } else if !style.starts_with("TOC") {
            self.lines.extend(text.lines().take(MAX_LINES + 1).map(|line| Line::Text(line.into())));
        }
        if self.lines.len() > MAX_LINES { Err(too_many_lines(self.path)) } else { Ok(()) }
    }
}

impl Paragraph {
    fn mark(&mut self, element: &BytesStart) {
        match element.name().as_ref() {
            // Outside a run, the same element sets a tab stop.
            b"w:tab" if self.in_run => self.text.push('\t'),
            b"w:br" => self.text.push('\n'),
            b"w:noBreakHyphen" => self.text.push('-'),
            b"w:pStyle" => {
                if let Ok(Some(style)) = element.try_get_attribute("w:val") {
                    self.style = String::from_utf8_lossy(&style.value).into();
                }
            }
            _ => {}
        }
    }
}
