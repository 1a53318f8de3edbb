//! An id as programs send it: a string, or a number that is taken as its text.

use std::fmt;

use forage_data::MAX_ID_BYTES;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

/// An id of a user, a session or an item, of 1 to [`MAX_ID_BYTES`] bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id(pub String);

/// The same, but it may be empty. A request judges that by the field, once it is whole.
pub(super) struct Text(pub String);

impl Visitor<'_> for Text {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string or a number")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        if text.len() > MAX_ID_BYTES { Err(wrong_length(text)) } else { Ok(Self(text.to_owned())) }
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(number.to_string()))
    }

    /// `42.0` keeps its point, as the first release stored it. A lookup that misses then tries `42`.
    fn visit_f64<E: Error>(self, number: f64) -> Result<Self, E> {
        let is_exact = number.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
        is_exact
            .then(|| Self(format!("{number:?}")))
            .ok_or_else(|| E::custom("so large a number loses digits; send a string"))
    }
}

fn wrong_length<E: Error>(text: &str) -> E {
    E::custom(format_args!("it must have 1 to {MAX_ID_BYTES} bytes, not {}", text.len()))
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(String::new()))
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        if text.is_empty() { Err(wrong_length(&text)) } else { Ok(Self(text)) }
    }
}

impl From<Id> for String {
    fn from(Id(text): Id) -> Self {
        text
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Id {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
        ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::String, Type::Number]))
            .min_length(Some(1))
            .max_length(Some(MAX_ID_BYTES))
            .description(Some("An id of 1 to 512 bytes. A number is taken as its text."))
            .into()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Id {}
