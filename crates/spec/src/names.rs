//! The spellings of one name, and the characters that may stand in text.

/// A name without its case and punctuation. The marks of `RES*` and `CK'` are part of the name.
pub fn plain(name: &str) -> String {
    name.chars().filter(|&c| c.is_alphanumeric() || c == '*' || c == '\'').flat_map(char::to_lowercase).collect()
}

/// The same for any spelling of one name: TS 33.501 writes `NAS Security Mode Command`.
pub fn identity(name: &str) -> String {
    plain(name.strip_prefix("NAS ").filter(|rest| rest.contains(' ')).unwrap_or(name))
}

/// False for what would steer a terminal, hide or reorder the text around it, or make a picture's XML invalid.
pub fn is_printable(character: char) -> bool {
    let is_invisible = matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    );
    !character.is_control() && !is_invisible
}
