//! How times, numbers and untrusted text are spelled.

use std::borrow::Cow;

/// RFC 3339 in UTC, to the microsecond.
pub fn timestamp(time: u64) -> String {
    format!("{:.6}", jiff::Timestamp::from_nanosecond(time.into()).unwrap_or(jiff::Timestamp::MAX))
}

/// Text from a capture, with anything that a terminal would act on written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
