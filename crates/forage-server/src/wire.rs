//! Values that several requests share, each checked as it is read.

use std::fmt;
use std::marker::PhantomData;

use forage_data::MAX_ID_BYTES;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::problem::{Answer, Problem};

/// The most entries in any list of a request.
pub(crate) const MAX_LIST: usize = 10_000;
/// The most items in an answer.
const MAX_N: usize = 1000;

pub(crate) fn check_n(n: usize) -> Answer<usize> {
    let problem = || Problem::invalid("n", format_args!("must be from 1 to {MAX_N}, not {n}"));
    (1..=MAX_N).contains(&n).then_some(n).ok_or_else(problem)
}

/// Reads a string, or a number as its text.
struct Text;

impl Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<String, E> {
        let is_exact = number.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
        is_exact
            .then(|| format!("{number:?}"))
            .ok_or_else(|| E::custom("so large a number loses digits; send a string"))
    }
}

/// An id of a user, session or item.
pub(crate) struct Id(pub String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = deserializer.deserialize_any(Text)?;
        match text.len() {
            1..=MAX_ID_BYTES => Ok(Self(text)),
            bytes => Err(D::Error::custom(format_args!("it must have 1 to {MAX_ID_BYTES} bytes, not {bytes}"))),
        }
    }
}

impl PartialSchema for Id {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::String, Type::Number]))
            .min_length(Some(1))
            .max_length(Some(MAX_ID_BYTES))
            .description(Some("An id of 1 to 512 bytes. A number is taken as its text."))
            .into()
    }
}

impl ToSchema for Id {}

impl From<Id> for String {
    fn from(Id(text): Id) -> Self {
        text
    }
}

/// A list that is refused as soon as it passes [`MAX_LIST`] entries.
pub(crate) struct List<T>(pub Vec<T>);

impl<T> List<T> {
    pub fn convert<U: From<T>>(self) -> Vec<U> {
        self.0.into_iter().map(U::from).collect()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Entries(PhantomData))
    }
}

struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = List<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<List<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            if list.len() == MAX_LIST {
                return Err(A::Error::custom(format_args!("a list may have at most {MAX_LIST} entries")));
            }
            list.push(entry);
        }
        Ok(List(list))
    }
}
