//! A catalogue entry.

use serde::{Deserialize, Serialize};

/// An item's metadata: text, numbers, booleans, and lists of text (tags) or of numbers (a vector).
pub type Fields = serde_json::Map<String, serde_json::Value>;

/// An item as users name and describe it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The id that events and recommendations use.
    #[serde(rename = "item")]
    pub id: String,
    /// The readable name, if there is one, is the field `title`.
    #[serde(flatten)]
    pub fields: Fields,
}

/// A field as a table's cell: text as it is, and any other value as JSON. The name `*` stands for all of them.
pub fn field_text(fields: &Fields, name: &str) -> Option<String> {
    match name {
        "*" => Some(serde_json::Value::from(fields.clone()).to_string()),
        _ => fields.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)),
    }
}
