//! Lines to numbered clauses, steps and ASN.1.

use std::path::Path;

use super::{Clause, Document, Line, Paragraph};
use crate::limits::{MAX_CLAUSES, MAX_NAME, MAX_SENTENCE};
use crate::names::is_printable;

pub fn assemble(lines: Vec<Line>, path: &Path) -> Document {
    let mut outline = Outline::default();
    for line in lines {
        // The caller refuses a document this large.
        if outline.clauses.len() > MAX_CLAUSES {
            return Document { name: String::new(), clauses: outline.clauses };
        }
        let (is_heading, text) = match line {
            Line::Heading(text) => (true, text),
            Line::Text(text) => (false, text),
        };
        let contents_entry = regex!(r"\t\d+$").is_match(text.trim_end());
        let text = tidy(&text);
        if text.is_empty() {
            continue;
        }
        if outline.clauses.is_empty() && outline.name.is_none() {
            outline.name = regex!(r"^3GPP (T[SR] \d\d\.\d{3})").captures(&text).map(|found| found[1].into());
        }
        if contents_entry || !outline.heading(&text, is_heading) {
            outline.text(text);
        }
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let from_file = regex!(r"(?:^|\D)(\d\d)[._]?(\d{3})(?:\D|$)").captures(&stem);
    let name = outline.name.or(from_file.map(|number| format!("TS {}.{}", &number[1], &number[2])));
    let mut clauses = outline.clauses;
    // The history quotes titles of change requests, which state nothing.
    clauses.retain(|clause| !clause.title.eq_ignore_ascii_case("change history"));
    Document { name: name.unwrap_or_else(|| tidy(&stem)), clauses }
}

#[derive(Default)]
struct Outline {
    name: Option<String>,
    clauses: Vec<Clause>,
    annex: Option<String>,
    in_asn1: bool,
}

impl Outline {
    /// Starts a clause if `text` heads one. Some conversions leave the headings of annexes unmarked.
    fn heading(&mut self, text: &str, is_marked: bool) -> bool {
        let (current, text) = (self.clauses.last().map(|clause| &clause.number), as_title(text));
        let numbered = regex!(r"^(\d{1,2}[A-Za-z]?|[A-Z])((?:\.\d+[A-Za-z]?\b)+|(?:\.\d+)*)\.? ?(\D.*|\d.*)$");
        let (number, title) = if let Some(annex) =
            regex!(r"^Annex ([A-Z]+) ?\((?i:informative|normative)\):? ?(.*)$").captures(text)
            && (is_marked || current.is_some())
            && annex[1].len() <= MAX_NAME
        {
            self.annex = Some(annex[1].into());
            (annex[1].into(), annex[2].into())
        } else if (is_marked || self.annex.as_ref().is_some_and(|annex| text.starts_with(annex)))
            && let Some(parts) = numbered.captures(text).filter(|parts| {
                let in_annex = self.annex.as_deref() == Some(&parts[1]) && !parts[2].is_empty() && text.len() < 120;
                let is_number = !parts[2].is_empty()
                    || text.starts_with(char::is_numeric) && text[parts[1].len()..].starts_with([' ', '.']);
                (in_annex || is_marked && is_number) && parts[2].len() <= MAX_NAME
            })
        {
            (format!("{}{}", &parts[1], &parts[2]), parts[3].into())
        } else if let Some(number) = current
            && (is_marked || !self.in_asn1 && regex!(r"^– ?[A-Z][\w-]*$").is_match(text))
        {
            (number.clone(), text.trim_start_matches(['–', '-', ' ']).into())
        } else {
            return false;
        };
        self.in_asn1 = false;
        self.clauses.push(Clause { number, title, ..Clause::default() });
        true
    }

    fn text(&mut self, text: String) {
        let Some(clause) = self.clauses.last_mut() else { return };
        if text.starts_with("--") && (text.contains("ASN1START") || text.contains("ASN1STOP")) {
            self.in_asn1 = text.contains("ASN1START");
        } else if self.in_asn1 {
            clause.asn1.extend([&text, "\n"]);
        } else if clause.title.is_empty() {
            clause.title = as_title(&text).into();
        } else if let [level @ b'1'..=b'9', b'>', ..] = text.as_bytes() {
            clause.paragraphs.push(Paragraph { text: text[2..].trim_start().into(), depth: level - b'0' });
        } else {
            clause.paragraphs.push(Paragraph { text, depth: 0 });
        }
    }
}

fn as_title(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_SENTENCE)]
}

/// One space between words, plain hyphens and quotes, and no control characters to reach a terminal.
fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        tidied.extend((!tidied.is_empty()).then_some(' '));
        tidied.extend(word.chars().filter_map(|character| match character {
            '\u{1e}' | '\u{2010}' | '\u{2011}' => Some('-'),
            '’' | '′' => Some('\''),
            _ => Some(character).filter(|&character| is_printable(character)),
        }));
    }
    tidied
}
