//! Sentences, with a shape in which each identifier is a marker such as `<K0>`: its kind and its index.

use std::fmt::Write;

use super::lexicon::{Kind, Lexicon, Mention};
use crate::Clause;
use crate::limits::{MAX_SENTENCE, MAX_STEPS};

/// Identifiers with nothing between them but the words of an enumeration.
pub const LIST: &str = r"(?:(?:<[A-Z]\d+>|[ ,/|()]|\b(?:[Tt]he|[Aa]n?|and|or|both|either|also|its|keys?|new|newly|current|fresh|same|received|stored|previous|previously|configured|selected|mapped|derived|corresponding|anchor|long-term|\d+-bit|5GS?|[Uu]plink|[Dd]ownlink|values?|parameters?|IEs?|information element|message|NAS)\b)+)";
/// A sentence that names more is a table run together, and relates nothing. This also bounds the pairs it can give.
const MAX_MENTIONS: usize = 48;

#[derive(Debug)]
pub struct Sentence {
    pub paragraph: usize,
    pub text: String,
    pub shape: String,
    pub mentions: Vec<Mention>,
}

/// Each sentence is paid for out of `room`, in bytes. None is added once that is spent.
pub fn split(clause: &Clause, lexicon: &Lexicon, room: &mut usize) -> Vec<Sentence> {
    let (mut sentences, mut stem) = (Vec::new(), ("", 0));
    for (index, paragraph) in clause.paragraphs.iter().enumerate() {
        let mut rest = paragraph.text.as_str();
        let item = regex!(r"^(-|[a-z]\)|\d\)) ?").find(rest);
        // "KAUSF is a key derived" or "shall include:" goes on in each item below it.
        let (opening, opened_at) = stem;
        let mut lead = if item.is_some() && index - opened_at <= MAX_STEPS { opening } else { "" };
        rest = &rest[item.map_or(0, |bullet| bullet.end())..];
        while !rest.is_empty() && *room > 0 {
            let text;
            (text, rest) = rest.split_at(sentence_end(&rest[..rest.floor_char_boundary(MAX_SENTENCE)]));
            let sentence = Sentence::new(index, format!("{lead} {text}").trim().into(), lexicon);
            *room = room.saturating_sub(sentence.size());
            sentences.push(sentence);
            if lead.is_empty() {
                let goes_on = regex!(r"(derived|includes?|contains?):?$").is_match(text);
                stem = (if goes_on { text.trim_end_matches(':') } else { "" }, index);
            }
            lead = "";
        }
    }
    sentences
}

fn sentence_end(text: &str) -> usize {
    let abbreviated = |before: &str| ["i.e", "e.g", "cf", "etc"].iter().any(|short| before.ends_with(short));
    let stops = regex!(r"\. [A-Z]").find_iter(text).map(|stop| stop.start());
    stops.into_iter().find(|&stop| stop > 3 && !abbreviated(&text[..stop])).map_or(text.len(), |stop| stop + 1)
}

impl Sentence {
    fn new(paragraph: usize, text: String, lexicon: &Lexicon) -> Self {
        let mut mentions = lexicon.mentions(&text);
        mentions.truncate(MAX_MENTIONS);
        mentions.shrink_to_fit();
        let (mut shape, mut copied) = (String::with_capacity(text.len()), 0);
        let copy = |shape: &mut String, words: &str| shape.extend(words.chars().filter(|&c| c.is_ascii() && c != '<'));
        for (index, mention) in mentions.iter().enumerate() {
            copy(&mut shape, &text[copied..mention.range.start]);
            _ = write!(shape, "<{}{index}>", mention.kind.letter());
            copied = mention.range.end;
        }
        copy(&mut shape, &text[copied..]);
        Self { paragraph, text, shape, mentions }
    }

    fn size(&self) -> usize {
        let mentions: usize = self.names().map(|name| size_of::<Mention>() + name.len()).sum();
        size_of::<Self>() + self.text.len() + self.shape.len() + mentions
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(|mention| mention.name.as_str())
    }

    /// The identifiers of these kinds whose markers lie in `part` of the shape.
    pub fn within(&self, part: &str, kinds: &[Kind]) -> Vec<&str> {
        let index = |marker: &str| marker.get(1..marker.find('>')?)?.parse::<usize>().ok();
        let mentions = part.split('<').skip(1).filter_map(|marker| self.mentions.get(index(marker)?));
        mentions.filter(|mention| kinds.contains(&mention.kind)).map(|mention| mention.name.as_str()).collect()
    }

    pub fn all(&self, kinds: &[Kind]) -> Vec<&str> {
        self.within(&self.shape, kinds)
    }
}

/// Whether the words that lead up to a verb deny it.
pub fn is_denied(before: &str) -> bool {
    regex!(r"\b([Nn]ot|[Nn]ever|[Nn]either|nor|[Nn]o|without|cannot)\b[^,;.]{0,24}$").is_match(before)
}
