//! Files of JSON lines: graphs, labels, experiments and evidence.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::names::is_printable;
use crate::{Error, Result};

/// The records of a file of JSON lines, with only printable characters in their text. Errors name the line.
pub fn json_lines<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<Vec<T>> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let record = |(number, line): (usize, &str)| {
        let parsed = if line.chars().all(|character| character != '\\' && is_printable(character)) {
            serde_json::from_str(line)
        } else {
            serde_json::from_str(line).map(printable).and_then(T::deserialize)
        };
        parsed.map_err(|error| {
            Error::Line(path.into(), number, error.to_string().replace("at line 1 column", "at column"))
        })
    };
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(record).collect()
}

fn printable(value: Value) -> Value {
    let clean = |text: String| text.replace(char::is_whitespace, " ").replace(|character| !is_printable(character), "");
    match value {
        Value::String(text) => clean(text).into(),
        Value::Array(items) => items.into_iter().map(printable).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (clean(key), printable(value))).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_gets_through() {
        let read = |line: &str| json_lines::<Vec<String>>(line.as_bytes(), "file".as_ref());
        assert_eq!(read("[\"a\\u001b[2J\\tb\u{202e}\u{9b}\\\\n\"]").unwrap(), [["a[2J b\\n"]]);
        assert!(
            read("\n[\"\\u00\\n1b\"]").unwrap_err().to_string().starts_with("file, line 2: invalid escape at column")
        );
    }
}
