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
    printed(&cell[1..cell.len() - 1])
}

pub(super) fn split_at(text: &str, separator: char) -> Vec<Cow<'_, str>> {
    text.split(separator).map(str::trim).filter(|value| !value.is_empty()).map(Cow::from).collect()
}

/// The inside of a list as Python prints it, with commas, or as NumPy does, with spaces. Text may be in either quote.
fn printed(mut rest: &str) -> Vec<Cow<'_, str>> {
    let (mut values, separator) = (Vec::new(), if rest.contains(',') { ',' } else { ' ' });
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        let (end, from) = match rest.chars().next() {
            None => return values,
            Some(quote @ ('\'' | '"')) => (quote, &rest[1..]),
            Some(_) => (separator, rest),
        };
        let value;
        (value, rest) = from.split_once(end).unwrap_or((from, ""));
        values.extend(Some(value.trim()).filter(|value| !value.is_empty()).map(Cow::from));
    }
}
