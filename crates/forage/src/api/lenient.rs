//! Reading a request's fields as programs really send them: ids as numbers, and `null` for "not given".

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::id::Text;

/// The most ids in a list. It bounds the memory that a request can take before anything has checked it.
const MAX_IDS: usize = 1 << 20;

struct Ids(Vec<String>);

impl<'de> Visitor<'de> for Ids {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of ids")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(Text(id)) = entries.next_element()? {
            if self.0.len() == MAX_IDS {
                return Err(A::Error::custom("the list is far too long"));
            }
            self.0.push(id);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

pub(super) fn optional_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Text>::deserialize(deserializer)?.map(|id| id.0))
}

pub(super) fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    optional_id(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn optional_ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::<Ids>::deserialize(deserializer)?.map(|ids| ids.0))
}

pub(super) fn ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    optional_ids(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn or_true<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(true))
}

/// Names of fields, where `true` stands for all.
pub(super) fn field_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(all) => Ok(all.then(|| vec!["*".to_owned()])),
        names => Option::deserialize(names).map_err(D::Error::custom),
    }
}

/// A number of items.
pub(super) fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let Some(given) = Option::<i64>::deserialize(deserializer)? else { return Ok(None) };
    let count = usize::try_from(given).ok().filter(|&count| count > 0);
    count.map(Some).ok_or_else(|| D::Error::custom(format_args!("must be 1 or more, not {given}")))
}

pub(super) fn context<'de, D: Deserializer<'de>>(deserializer: D) -> Result<forage_data::Fields, D::Error> {
    forage_data::context_from_json(&Deserialize::deserialize(deserializer)?)
        .map_err(|problem| Error::custom(format!("it {problem}")))
}
