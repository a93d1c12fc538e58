//! ASN.1 text to tokens.

use anyhow::{Context, Result, ensure};

pub fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        if let Some(comment) = text.strip_prefix("--") {
            let line = comment.lines().next().unwrap_or_default();
            let closed = line.find("--").map(|at| line.len() - line[at..].trim_start_matches('-').len());
            text = &comment[closed.unwrap_or(line.len())..];
            continue;
        }
        let len = if first.is_ascii_alphanumeric() || first == '-' {
            let word = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-').next();
            word.and_then(|word| word.split("--").next()).map_or(1, str::len)
        } else {
            let symbol = ["::=", "...", "..", "[[", "]]"].into_iter().find(|symbol| text.starts_with(symbol));
            symbol.map_or(first.len_utf8(), str::len)
        };
        tokens.push(&text[..len]);
        text = &text[len..];
    }
}

pub struct Cursor<'t, 'a>(pub &'t [&'a str]);

impl<'t, 'a> Cursor<'t, 'a> {
    pub fn peek(&self) -> &'a str {
        self.0.first().copied().unwrap_or_default()
    }

    pub fn take(&mut self) -> Result<&'a str> {
        self.0.split_off_first().copied().context("the text ends too soon")
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take().is_ok()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected {token} at: {}", self.0[..self.0.len().min(8)].join(" "));
        Ok(())
    }

    /// Moves past the next `token`, if there is one.
    pub fn seek(&mut self, token: &str) -> bool {
        self.0.iter().position(|found| *found == token).map(|at| self.0 = &self.0[at + 1..]).is_some()
    }

    /// The tokens inside the bracket that opens here.
    pub fn bracketed(&mut self) -> Result<&'t [&'a str]> {
        let mut depth = 0;
        let close = self.0.iter().position(|token| {
            depth += nesting(token);
            depth == 0
        });
        let close = close.filter(|&close| close > 0).context("a bracket is missing")?;
        let inside = &self.0[1..close];
        self.0 = &self.0[close + 1..];
        Ok(inside)
    }
}

/// Splits at the commas that are not inside brackets.
pub fn split<'t, 'a>(tokens: &'t [&'a str]) -> impl Iterator<Item = &'t [&'a str]> {
    let mut depth = 0;
    let parts = tokens.split(move |token| {
        depth += nesting(token);
        depth == 0 && *token == ","
    });
    parts.filter(|part| !part.is_empty())
}

fn nesting(token: &str) -> i32 {
    match token {
        "{" | "(" | "[[" => 1,
        "}" | ")" | "]]" => -1,
        _ => 0,
    }
}
