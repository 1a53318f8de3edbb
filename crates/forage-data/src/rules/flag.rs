//! Yes-or-no values, and the one that hides an item.

use serde_json::Value;

use super::vocabulary::bare_kind;
use crate::Fields;

const HIDDEN: &str = "hidden";

/// `true`, `yes`, `false` or `no`, in any case.
pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    (is_any(["true", "yes"]).then_some(true)).or_else(|| is_any(["false", "no"]).then_some(false))
}

/// A boolean word, or its initial as PostgreSQL and many forms write it. Use it only where a flag is expected.
pub fn parse_flag_word(text: &str) -> Option<bool> {
    match text {
        "t" | "T" | "y" | "Y" => Some(true),
        "f" | "F" | "n" | "N" => Some(false),
        _ => parse_boolean(text),
    }
}

/// What [`parse_flag_word`] takes, or the number 0 or 1.
pub fn parse_flag(text: &str) -> Option<bool> {
    let number = text.parse::<f64>().ok().filter(|&number| number == 0.0 || number == 1.0);
    number.map(|number| number == 1.0).or_else(|| parse_flag_word(text))
}

/// Whether an item's fields keep it out of every slate.
///
/// The field is `hidden`, or failing that another spelling such as `Hidden` or `IsHidden`. Its value is `true`, 1, or
/// a text that [`parse_flag`] takes for one of those.
pub fn is_hidden(fields: &Fields) -> bool {
    match fields.get(HIDDEN).or_else(|| other_spelling(fields)) {
        Some(Value::Bool(flag)) => *flag,
        Some(Value::Number(number)) => number.as_f64() == Some(1.0),
        Some(Value::String(text)) => parse_flag(text.trim()) == Some(true),
        _ => false,
    }
}

/// Copies a field such as `IsHidden` to `hidden`. Call it on the fields of an update before merging them into an item,
/// so that the latest word counts however each was spelled.
pub fn mirror_hidden(fields: &mut Fields) {
    if let Some(flag) = other_spelling(fields).cloned() {
        fields.entry(HIDDEN).or_insert(flag);
    }
}

fn other_spelling(fields: &Fields) -> Option<&Value> {
    let ends_rightly =
        |name: &str| name.as_bytes().last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b"hidden"));
    let is_spelling = |name: &str| ends_rightly(name) && matches!(&*bare_kind(name), "hidden" | "ishidden");
    fields.iter().find(|(name, _)| is_spelling(name)).map(|(_, flag)| flag)
}
