//! For `#[serde(with)]` on a field of the learned state that has a row for each item.
//!
//! The learned state names its fields, so that adding one is no new format. Names in each of a million rows would
//! triple its size, so inside such a field structs are written by position. There a new field must come last, and have
//! `#[serde(default)]`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&rmp_serde::to_vec(value).map_err(serde::ser::Error::custom)?)
}

pub(crate) fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    rmp_serde::from_slice(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
