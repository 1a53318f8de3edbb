//! Cells that hold several values.

use std::borrow::Cow;

use serde_json::Value;

/// Whether the cell is a list as JSON, Python or NumPy print one.
pub(super) fn is_bracketed(cell: &str) -> bool {
    cell.starts_with('[') && cell.ends_with(']')
}

/// The values of a bracketed list, or of one with `|` between its values. A null is an empty value.
pub(super) fn split(cell: &str) -> Vec<Cow<'_, str>> {
    if !is_bracketed(cell) {
        return cell.split('|').map(str::trim).filter(|value| !value.is_empty()).map(Cow::from).collect();
    }
    if let Ok(values) = serde_json::from_str::<Vec<Value>>(cell) {
        let text = |value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        return values.into_iter().map(text).map(Cow::from).collect();
    }
    let inside = &cell[1..cell.len() - 1];
    let separator = if inside.contains(',') { ',' } else { ' ' };
    let values = inside.split(separator).map(|value| value.trim().trim_matches(['\'', '"']));
    values.filter(|value| !value.is_empty()).map(Cow::from).collect()
}
