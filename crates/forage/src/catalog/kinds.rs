//! What items have in common, by their fields.

use forage_policy::click::Kind;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Entry;

/// The most kinds that one item has.
const MOST_KINDS: usize = 32;
/// Longer text is a title or a description, and not the name of a kind.
const LONGEST_NAME: usize = 48;

/// The kind that a text names, in any case and in any field. Kinds are saved, so this hash must never change.
pub(crate) fn kind_named(text: &str) -> Kind {
    // The kinds below 256 are the sequence model's clusters.
    xxh3_64(text.trim().to_lowercase().as_bytes()) as Kind | 1 << 31
}

/// The elements of a list, or else the value itself.
pub(crate) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Entry {
    /// A kind for each short text, whole number and flag in its fields, ascending.
    pub fn kinds(&self) -> Box<[Kind]> {
        let kind = |(name, value): (&str, &Value)| match value {
            Value::String(text) if (1..=LONGEST_NAME).contains(&text.len()) => Some(kind_named(text)),
            Value::Number(number) if !number.is_f64() => Some(kind_named(&format!("{name}={number}"))),
            Value::Bool(flag) => Some(kind_named(&format!("{name}={flag}"))),
            _ => None,
        };
        let values = self.fields.iter().flat_map(|(name, value)| elements(value).iter().map(|one| (&**name, one)));
        let mut kinds: Vec<Kind> = values.filter_map(kind).take(MOST_KINDS).collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds.into()
    }
}
