//! Cells that hold several values, or objects.

use std::borrow::Cow;

use serde_json::Value;

use crate::read::names::{rank, simplified};
use crate::read::role::Role;

/// Whether the cell is a list as JSON, Python or NumPy print one.
pub(crate) fn is_bracketed(cell: &str) -> bool {
    cell.starts_with('[') && cell.ends_with(']')
}

/// Whether the cell is an object, or a list of objects.
pub(crate) fn has_objects(cell: &str) -> bool {
    let first = cell.strip_prefix('[').unwrap_or(cell).trim_start();
    first.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '\'']) && rest.contains(':'))
}

/// The ids in a bracketed list, or in one with `|` between its values.
pub(crate) fn split(cell: &str) -> Vec<Cow<'_, str>> {
    ids(cell, '|')
}

/// The ids in a bracketed list, or in one with `separator` between its values. An object stands for its id.
pub(crate) fn ids(cell: &str, separator: char) -> Vec<Cow<'_, str>> {
    values(cell, separator, &[Role::Id])
}

/// As [`ids`], but an object stands for its name if it has one.
pub(crate) fn labels(cell: &str, separator: char) -> Vec<Cow<'_, str>> {
    values(cell, separator, &[Role::Title, Role::Id])
}

fn values<'a>(cell: &'a str, separator: char, roles: &[Role]) -> Vec<Cow<'a, str>> {
    if let Some(array) = cell.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|_| !has_objects(cell)) {
        return printed(array);
    } else if !is_bracketed(cell) && !has_objects(cell) {
        return cell.split(separator).map(str::trim).filter(|value| !value.is_empty()).map(Cow::from).collect();
    }
    let Ok(list) = serde_json::from_str(&as_json(cell)) else {
        return printed(cell.trim_start_matches('[').trim_end_matches(']'));
    };
    let mut values = Vec::new();
    flatten(list, roles, &mut values);
    values
}

/// A null is an empty value.
fn flatten(value: Value, roles: &[Role], values: &mut Vec<Cow<str>>) {
    match value {
        Value::String(text) => values.push(text.into()),
        Value::Null => values.push("".into()),
        Value::Array(inner) => inner.into_iter().for_each(|value| flatten(value, roles, values)),
        Value::Object(members) => {
            let best = |&role| {
                members
                    .iter()
                    .filter_map(|(key, value)| Some((rank(role, &simplified(key))?, value)))
                    .min_by_key(|found| found.0)
            };
            match roles.iter().find_map(best) {
                Some((_, value)) => flatten(value.clone(), roles, values),
                None if roles.contains(&Role::Title) => {
                    let is_text = |value: &Value| value.is_string() || value[0].is_string();
                    members.into_values().filter(is_text).for_each(|value| flatten(value, roles, values))
                }
                None => values.push(Value::Object(members).to_string().into()),
            }
        }
        other => values.push(other.to_string().into()),
    }
}

/// The cell as JSON, if it is a list or a dict as Python prints them. Anything else is left as it is.
pub(crate) fn as_json(cell: &str) -> Cow<'_, str> {
    if !cell.contains('\'') || serde_json::from_str::<serde::de::IgnoredAny>(cell).is_ok() {
        return cell.into();
    }
    let (mut json, mut rest) = (String::new(), cell);
    loop {
        let (between, quoted) = rest.split_at(rest.find(['\'', '"']).unwrap_or(rest.len()));
        json +=
            &between.replace("None", "null").replace("nan", "null").replace("True", "true").replace("False", "false");
        let mut letters = quoted.chars();
        let Some(quote) = letters.next() else { return json.into() };
        let mut text = String::new();
        while let Some(letter) = letters.next().filter(|&letter| letter != quote) {
            text.extend(if letter == '\\' {
                letters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })
            } else {
                Some(letter)
            });
        }
        json += &Value::from(text).to_string();
        rest = letters.as_str();
    }
}

/// The inside of a list that is not JSON: NumPy's has spaces between its values, and PostgreSQL's has bare words.
fn printed(mut rest: &str) -> Vec<Cow<'_, str>> {
    let (mut values, separator) = (Vec::new(), if rest.contains(',') { ',' } else { ' ' });
    loop {
        rest = rest.trim_start_matches([',', ' ', '\n']);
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

/// The character between the ids of a column's lists, if any cell shows one. Spaces count only between words that each
/// have a digit, since `green tea` is one item.
pub(crate) fn separator<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<char> {
    let mark = ['|', ',', ';'].into_iter().find(|&mark| cells.clone().any(|cell| cell.contains(mark)));
    let has_digit = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    let is_spaced =
        cells.clone().any(|cell| cell.contains(' ')) && cells.flat_map(str::split_whitespace).all(has_digit);
    mark.or(is_spaced.then_some(' '))
}

/// An impression as MIND writes it, `N4-1`: the item, and whether it was clicked.
pub(crate) fn labelled(value: &str) -> Option<(&str, bool)> {
    match value.rsplit_once('-')? {
        (item, label @ ("0" | "1")) => Some((item, label == "1")),
        _ => None,
    }
}
