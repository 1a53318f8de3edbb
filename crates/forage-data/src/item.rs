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
