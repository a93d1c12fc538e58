//! Clauses cut into passages that fit GPT-2's window. Each starts with its clause's title, which often names the
//! message that the rest is about. Sentences that name no identifier are left out.

use std::ops::Range;

use crate::Selection;
use crate::extract::{Kind, Mention, Reading};

pub const VOCABULARY: usize = 50_257;
pub const MAX_TOKENS: usize = 768;
/// Pairs grow with the square of this.
const MAX_NAMES: usize = 48;
/// Far above a real sentence. With its title it always fits one passage.
const MAX_LINE_TOKENS: usize = MAX_TOKENS / 3;
/// How many numbers say where the two ends of a pair stand.
pub const PLACES: usize = 8;

#[derive(Default)]
pub struct Passage {
    pub document: String,
    pub clause: String,
    pub tokens: Vec<u32>,
    /// Each with the depth of its step. The first is the title.
    pub lines: Vec<(String, u8)>,
    pub names: Vec<Name>,
}

pub struct Name {
    pub text: String,
    pub kind: Kind,
    pub sites: Vec<Site>,
}

#[derive(Clone)]
pub struct Site {
    pub tokens: Range<usize>,
    pub line: usize,
}

/// A source and a destination, as places in [`Passage::names`].
pub type Pair = (usize, usize);

#[derive(Clone)]
struct Line<'a> {
    text: &'a str,
    depth: u8,
    tokens: Vec<u32>,
    mentions: Vec<(&'a Mention, Range<usize>)>,
}

/// GPT-2's tokens, each with its bytes.
pub fn tokenise(text: &str) -> impl Iterator<Item = (u32, Vec<u8>)> {
    tiktoken_rs::r50k_base_singleton().encode_ordinary(text).into_iter().map(|token| (token, spelling(token)))
}

pub fn spelling(token: u32) -> Vec<u8> {
    tiktoken_rs::r50k_base_singleton().decode_bytes(&[token]).unwrap_or_default()
}

/// Clauses that hold ASN.1 are left to the parser.
pub fn split(reading: &Reading, selection: &Selection) -> Vec<Passage> {
    let (document, mut passages) = (reading.document, Vec::new());
    for (clause, sentences) in document.clauses.iter().zip(&reading.sentences) {
        if !clause.asn1.is_empty() || !selection.contains(&document.name, &clause.number) {
            continue;
        }
        let in_title = reading.lexicon.mentions(&clause.title);
        let title = Line::new(&clause.title, 0, &in_title);
        let naming = sentences.iter().filter(|sentence| !sentence.mentions.is_empty());
        let lines: Vec<Line> = naming
            .map(|sentence| Line::new(&sentence.text, clause.paragraphs[sentence.paragraph].depth, &sentence.mentions))
            .collect();
        let (mut left, mut lines) =
            (lines.iter().map(|line| line.tokens.len()).sum::<usize>(), lines.iter().peekable());
        while lines.peek().is_some() {
            // Passages of even length part fewer pairs than full ones and a stub.
            let share = left / left.div_ceil(MAX_TOKENS - title.tokens.len());
            let mut passage =
                Passage { document: document.name.clone(), clause: clause.number.clone(), ..Passage::default() };
            passage.push(&title);
            while let Some(line) =
                lines.next_if(|line| passage.lines.len() == 1 || passage.has_room(line, share + title.tokens.len()))
            {
                passage.push(line);
                left -= line.tokens.len();
            }
            passages.extend((passage.names.len() > 1).then_some(passage));
        }
    }
    passages
}

impl<'a> Line<'a> {
    fn new(text: &'a str, depth: u8, mentions: &'a [Mention]) -> Self {
        let lead = if depth > 0 { format!("\n{depth}> ") } else { "\n".into() };
        let whole = [&lead, &text[..text.floor_char_boundary(8 * MAX_LINE_TOKENS)]].concat();
        let mut end = 0;
        let located = tokenise(&whole).take(MAX_LINE_TOKENS).map(|(token, bytes)| {
            end += bytes.len();
            (token, end)
        });
        let (tokens, ends): (Vec<u32>, Vec<usize>) = located.unzip();
        let token_at = |byte: usize| ends.partition_point(|&end| end <= lead.len() + byte);
        let mentions = mentions
            .iter()
            .map(|mention| (mention, token_at(mention.range.start)..token_at(mention.range.end - 1) + 1));
        let mentions = mentions.filter(|(_, place)| place.end <= tokens.len()).collect();
        Self { text, depth, tokens, mentions }
    }
}

impl Passage {
    fn has_room(&self, line: &Line, share: usize) -> bool {
        self.tokens.len() < share && self.tokens.len() + line.tokens.len() <= MAX_TOKENS && self.names.len() < MAX_NAMES
    }

    fn push(&mut self, line: &Line) {
        for (mention, tokens) in &line.mentions {
            let at = self.place_of(&mention.name).unwrap_or_else(|| {
                self.names.push(Name { text: mention.name.clone(), kind: mention.kind, sites: Vec::new() });
                self.names.len() - 1
            });
            let tokens = self.tokens.len() + tokens.start..self.tokens.len() + tokens.end;
            self.names[at].sites.push(Site { tokens, line: self.lines.len() });
        }
        self.tokens.extend(&line.tokens);
        self.lines.push((line.text.into(), line.depth));
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known.text == name)
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> + use<> {
        let all = 0..self.names.len();
        all.clone()
            .flat_map(move |source| all.clone().map(move |destination| (source, destination)))
            .filter(|(a, b)| a != b)
    }

    pub fn ends(&self, (source, destination): Pair) -> (&str, &str) {
        (&self.names[source].text, &self.names[destination].text)
    }

    /// The two mentions that stand closest, within one sentence if possible.
    pub fn nearest(&self, (source, destination): Pair) -> [&Site; 2] {
        let sites =
            self.names[source].sites.iter().flat_map(|a| self.names[destination].sites.iter().map(move |b| [a, b]));
        let nearest = sites.min_by_key(|[a, b]| (a.line != b.line, a.tokens.start.abs_diff(b.tokens.start)));
        nearest.expect("a name is listed where it is mentioned")
    }

    pub fn places(&self, pair: Pair, [source, destination]: [&Site; 2]) -> [f32; PLACES] {
        let is_under = |upper: &Site, lower: &Site| {
            let mut steps = self.lines.iter().take(lower.line + 1).skip(upper.line + 1);
            upper.line < lower.line && steps.all(|(_, depth)| *depth > self.lines[upper.line].1)
        };
        let in_title = |name: usize| self.names[name].sites[0].line == 0;
        [
            f32::from(source.line == destination.line),
            f32::from(source.tokens.start < destination.tokens.start),
            f32::from(in_title(pair.0)),
            f32::from(in_title(pair.1)),
            f32::from(is_under(source, destination)),
            f32::from(is_under(destination, source)),
            (source.tokens.start.abs_diff(destination.tokens.start) as f32).ln_1p() / 3.0,
            (source.line.abs_diff(destination.line) as f32).ln_1p() / 2.0,
        ]
    }

    /// The sentence or two in which a pair stands closest.
    pub fn evidence(&self, pair: Pair) -> String {
        let mut lines = self.nearest(pair).map(|site| site.line).to_vec();
        lines.sort_unstable();
        lines.dedup();
        crate::extract::excerpt(&lines.iter().map(|&line| &*self.lines[line].0).collect::<Vec<_>>().join(" … "))
    }
}
