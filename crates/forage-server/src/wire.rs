//! The limits that several routes share.

use std::fmt;
use std::marker::PhantomData;

pub(crate) use forage::Id;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::problem::{Answer, Problem};

/// The most entries in any list of a request.
pub(crate) const MAX_LIST: usize = 10_000;
/// The most items in an answer.
pub(crate) const MAX_N: usize = 1000;

/// Checks how many of something are asked for.
pub(crate) fn check_count(field: &str, count: usize, most: usize) -> Answer<usize> {
    let problem = || Problem::invalid(field, format_args!("must be from 1 to {most}, not {count}"));
    (1..=most).contains(&count).then_some(count).ok_or_else(problem)
}

/// Checks the length of a list that was sent.
pub(crate) fn check_length(field: &str, length: usize, most: usize) -> Answer<()> {
    let problem = || Problem::invalid(field, format_args!("may have {most} entries, not {length}"));
    (length <= most).then_some(()).ok_or_else(problem)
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
