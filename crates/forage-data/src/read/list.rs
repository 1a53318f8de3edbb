//! Cells that hold several values.

use std::borrow::Cow;

use serde_json::Value;

const QUOTES: [char; 2] = ['\'', '"'];

/// Whether the cell is a list as JSON, Python or NumPy print one.
pub(super) fn is_bracketed(cell: &str) -> bool {
    cell.starts_with('[') && cell.ends_with(']')
}

/// The values of a bracketed list, or of one with `|` between its values. A null is an empty value.
pub(super) fn split(cell: &str) -> Vec<Cow<'_, str>> {
    if !is_bracketed(cell) {
        return split_at(cell, '|');
    }
    if let Ok(values) = serde_json::from_str::<Vec<Value>>(cell) {
        let text = |value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        return values.into_iter().map(text).map(Cow::from).collect();
    }
    match cell[1..cell.len() - 1].trim() {
        inside if inside.starts_with(QUOTES) => quoted(inside),
        inside => split_at(inside, if inside.contains(',') { ',' } else { ' ' }),
    }
}

pub(super) fn split_at(text: &str, separator: char) -> Vec<Cow<'_, str>> {
    text.split(separator).map(str::trim).filter(|value| !value.is_empty()).map(Cow::from).collect()
}

/// Python puts text that has one kind of quote between the other kind.
fn quoted(mut rest: &str) -> Vec<Cow<'_, str>> {
    let mut values = Vec::new();
    while let Some(open) = rest.find(QUOTES) {
        let (quote, after) = rest[open..].split_at(1);
        let value;
        (value, rest) = after.split_once(quote).unwrap_or((after, ""));
        values.push(value.into());
    }
    values
}
