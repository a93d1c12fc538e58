//! Names and values as messages and explanations show them.

use crate::table::Cell;

/// The first few names, quoted and escaped.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    shown.join(", ") + &rest
}

/// As in "high Flow Packets/s (900, normally 12)".
pub fn contrast(feature: &str, value: &str, normal: &str) -> String {
    match (value.parse::<f64>(), normal.parse::<f64>()) {
        (Ok(ours), Ok(usual)) if ours != usual => {
            format!("{} {feature} ({value}, normally {normal})", if ours > usual { "high" } else { "low" })
        }
        _ => format!("{feature} is {value} (normally {normal})"),
    }
}

pub fn describe_cell(cell: Cell) -> String {
    match cell {
        Cell::Number(number) if !number.is_nan() => format!("{number:.3e}").parse().unwrap_or(number).to_string(),
        Cell::Text(text) => text.into(),
        _ => "missing".into(),
    }
}
