//! The blamed message as three pictures: as seen, as expected, and their XOR. A field is a column, and a bit a row.

use std::fmt::Write;

use cellwitness_detect::Finding;
use serde_json::{Value, json};

use super::exhibit::Exhibit;
use crate::Evidence;

const MOST_FIELDS: usize = 120;
/// A wider field goes on in the next column.
const HEIGHT: u32 = 16;

/// Each picture is the SVG path of its ones.
pub fn of(finding: &Finding, evidence: &Evidence, exhibit: &Exhibit) -> Option<Value> {
    let frame = evidence.frame(finding.blamed.frame)?;
    let wrong: Vec<u32> = finding
        .fields
        .iter()
        .filter(|blame| blame.spot.place.frame == frame.id)
        .flat_map(|blame| blame.wrong_bits.iter().copied())
        .collect();
    let is_shown = |bit: u32| exhibit.shown.get(&(frame.id, bit as usize / 8)) == Some(&true);
    let ranges = exhibit.fields.iter().map(|place| place.bit_offset..place.bit_offset + place.bit_len);
    let columns: Vec<_> = ranges
        .flat_map(|field| {
            field.clone().step_by(HEIGHT as usize).take(4).map(move |start| start..field.end.min(start + HEIGHT))
        })
        .collect();
    let first = columns.iter().position(|column| wrong.iter().any(|&bit| column.contains(&bit) && is_shown(bit)))?;

    let (mut ground, mut seen, mut expected, mut xor) = (String::new(), String::new(), String::new(), String::new());
    let columns = &columns[first.saturating_sub(MOST_FIELDS / 2).min(columns.len().saturating_sub(MOST_FIELDS))..];
    for (x, column) in columns.iter().take(MOST_FIELDS).enumerate() {
        _ = write!(ground, "M{x} 0v{}", column.len());
        for (y, bit) in column.clone().enumerate().filter(|&(_, bit)| is_shown(bit)) {
            let (is_set, is_wrong) =
                (frame.bytes.get(bit as usize / 8)? >> (7 - bit % 8) & 1 == 1, wrong.contains(&bit));
            for (path, _) in [(&mut seen, is_set), (&mut expected, is_set != is_wrong), (&mut xor, is_wrong)]
                .into_iter()
                .filter(|(_, is_one)| *is_one)
            {
                _ = write!(path, "M{x} {y}v1");
            }
        }
    }
    let width = columns.len().clamp(MOST_FIELDS / 2, MOST_FIELDS);
    Some(
        json!({"width": width, "height": HEIGHT, "ground": ground, "pictures": [["seen", seen], ["expected", expected], ["xor", xor]]}),
    )
}
