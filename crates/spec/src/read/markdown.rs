//! Markdown as converters write it from Word. A CommonMark parser would lose what matters here: it joins one-line
//! paragraphs, reads `2>` steps and ASN.1 comments as markup, and takes the star of `RES*` for emphasis.

use super::Line;

/// Pandoc wraps at 72 columns; an unwrapped specification has paragraphs of many hundreds.
const WRAP_WIDTH: usize = 120;

pub fn lines(text: &str) -> Vec<Line> {
    let wrapped = is_wrapped(text);
    let (mut lines, mut verbatim, mut continues) = (Vec::new(), false, false);
    for line in text.lines() {
        let line = line.trim().trim_start_matches(['>', ' ']);
        let continued = std::mem::take(&mut continues);
        verbatim |= line.starts_with("-- ASN1START");
        if line.is_empty() || line.starts_with("```") || is_table_rule(line) {
            continue;
        }
        if verbatim {
            verbatim = !line.contains("ASN1STOP");
            lines.push(Line::Text(line.into()));
        } else if line.starts_with('#') {
            let title = line.trim_start_matches('#');
            lines.push(Line::Heading(title.split_once(" {#").map_or(title, |(title, _)| title).into()));
        } else if let Some(row) = line.strip_prefix('|') {
            lines.extend(row.split('|').map(|cell| Line::Text(cell.into())));
        } else if let Some(Line::Text(start)) = lines.last_mut().filter(|_| continued && !starts_item(line)) {
            start.extend([" ", line]);
            continues = true;
        } else {
            lines.push(Line::Text(line.into()));
            continues = wrapped;
        }
    }
    for Line::Heading(text) | Line::Text(text) in &mut lines {
        if text.contains(['*', '\\', '<', '~', '`']) {
            *text = without_markup(text);
        }
    }
    lines
}

fn is_wrapped(text: &str) -> bool {
    let prose = || text.lines().filter(|line| !line.starts_with(['|', '+', '#']));
    let broken_sentences = regex!(r"(?m)^.{55,}[a-z,]\n[a-z]+ ").find_iter(text).count();
    broken_sentences > prose().filter(|line| line.len() > WRAP_WIDTH).count()
}

fn is_table_rule(line: &str) -> bool {
    regex!(r"^[+|][-+|=: ]*[-=]{3}[-+|=: ]*$").is_match(line)
}

fn starts_item(line: &str) -> bool {
    regex!(r"^(\d\\?>|\\?- |[a-z]\\?\)\s)").is_match(line)
}

fn without_markup(text: &str) -> String {
    let text = regex!(r"</?(sub|sup|i|b|em|strong|u|p|span|br)\b[^<>]*>|`").replace_all(text, "");
    let text = regex!(r"~([^~\s]+)~").replace_all(&text, "$1");
    // Emphasis opens only at the start of a word, so `RES*` keeps its star.
    let text = regex!(r#"(^|[\s(\[/"'>-])\*{1,3}([^\s*](?:[^*\\]|\\.)*)\*{1,3}"#).replace_all(&text, "$1$2");
    regex!(r"\\([[:punct:]])").replace_all(&text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_goes_and_the_star_of_a_name_stays() {
        let text = r"1\> the *RRCSetup* uses K~gNB~, K<sub>AMF</sub>, RES* and XRES\* \[5\]";
        assert_eq!(without_markup(text), "1> the RRCSetup uses KgNB, KAMF, RES* and XRES* [5]");
    }
}
