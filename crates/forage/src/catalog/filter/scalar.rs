//! The values that filters compare.

use std::borrow::Cow;
use std::cmp::Ordering;

use foldhash::HashSet;
use forage_data::{parse_flag_word, parse_time};
use serde_json::Value;

use crate::catalog::Entry;

/// The nearest float, and what is left over of a long integer. Ids of 64 bits would otherwise equal their neighbours.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Number(f64, i32);

impl Number {
    fn whole(whole: i128) -> Self {
        Self(whole as f64, (whole - whole as f64 as i128) as i32)
    }

    fn parse(text: &str) -> Option<Self> {
        let whole = text.parse::<i64>().map(i128::from).or_else(|_| text.parse::<u64>().map(i128::from));
        let float = || text.parse().ok().or_else(|| parse_flag_word(text).map(f64::from));
        whole.ok().map(Self::whole).or_else(|| Some(Self(float()?, 0)))
    }

    fn key(self) -> (u64, i32) {
        // Adding zero makes -0 into 0.
        ((self.0 + 0.0).to_bits(), self.1)
    }
}

/// One value, borrowed from an item or a filter.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Text(&'a str),
    /// A boolean is 0 or 1.
    Number(Number),
}

impl<'a> Scalar<'a> {
    fn of(value: &'a Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text)),
            Value::Number(number) => {
                number.as_i128().map(Number::whole).or_else(|| Some(Number(number.as_f64()?, 0))).map(Self::Number)
            }
            Value::Bool(flag) => Some(Self::Number(Number(f64::from(*flag), 0))),
            _ => None,
        }
    }

    fn number(self) -> Option<Number> {
        match self {
            Self::Text(text) => Number::parse(text),
            Self::Number(number) => Some(number),
        }
    }

    pub fn float(self) -> Option<f64> {
        self.number().map(|Number(float, _)| float)
    }

    /// The time that it stands for, if it is written as a date.
    fn date(self) -> Option<i64> {
        let Self::Text(text) = self else { return None };
        let is_year = |digits: &[u8]| {
            matches!(digits, [b'1', b'9', b'0'..=b'9', b'0'..=b'9'] | [b'2', b'0', b'0'..=b'9', b'0'..=b'9'])
        };
        let could_be =
            (8..40).contains(&text.len()) && text.as_bytes().windows(4).any(is_year) && Number::parse(text).is_none();
        could_be.then(|| parse_time(text)).flatten()
    }

    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(Number(float, rest)) if float.fract() == 0.0 && float.abs() < 1e20 => {
                (float as i128 + i128::from(rest)).to_string().into()
            }
            Self::Number(Number(float, _)) => float.to_string().into(),
        }
    }

    /// Text beside a number is read as a number, since values from a URL are text. Dates compare as times, however each
    /// is written, and a number beside a date is read as one.
    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => {
                Some(self.date().and_then(|a| Some(a.cmp(&other.date()?))).unwrap_or_else(|| a.cmp(b)))
            }
            _ => match (self.number(), other.number()) {
                (Some(a), Some(b)) => a.partial_cmp(&b),
                (None, _) => Some(self.date()?.cmp(&parse_time(&other.text())?)),
                (_, None) => Some(parse_time(&self.text())?.cmp(&other.date()?)),
            },
        }
    }
}

/// The elements of a list, or else the value alone.
pub(super) fn scalars(value: &Value) -> impl Iterator<Item = Scalar<'_>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Scalar::of)
}

/// What an item has under `name`: nothing, one value, or a list's. The name `item` gives its id.
pub(crate) fn field_values<'a>(item: &'a Entry, name: &str) -> impl Iterator<Item = Scalar<'a>> + use<'a> {
    let id = (name == "item").then_some(Scalar::Text(&item.id));
    let numbers = item.vector(name).unwrap_or_default().iter().map(|&number| Scalar::Number(Number(number, 0)));
    id.into_iter().chain(scalars(item.get(name).unwrap_or(&Value::Null))).chain(numbers)
}

/// The values of an `IN` list, hashed so that a long list costs an item no more than a short one.
#[derive(Default)]
pub(super) struct Set {
    texts: HashSet<String>,
    numbers: HashSet<(u64, i32)>,
    numeric_texts: HashSet<(u64, i32)>,
    dates: HashSet<i64>,
}

impl<'a> FromIterator<Scalar<'a>> for Set {
    fn from_iter<I: IntoIterator<Item = Scalar<'a>>>(scalars: I) -> Self {
        let mut set = Self::default();
        for scalar in scalars {
            match scalar {
                Scalar::Number(number) => _ = set.numbers.insert(number.key()),
                Scalar::Text(text) => {
                    set.texts.insert(text.to_owned());
                    set.numeric_texts.extend(scalar.number().map(Number::key));
                    set.dates.extend(scalar.date());
                }
            }
        }
        set
    }
}

impl Set {
    /// It is unknown for text that is no number, among nothing but numbers.
    pub fn contains(&self, scalar: Scalar) -> Option<bool> {
        let time = || scalar.date().or_else(|| scalar.number().and_then(|_| parse_time(&scalar.text())));
        match scalar {
            _ if !self.dates.is_empty() && time().is_some_and(|time| self.dates.contains(&time)) => Some(true),
            Scalar::Text(text) if self.texts.contains(text) => Some(true),
            Scalar::Text(_) if self.numbers.is_empty() => Some(false),
            Scalar::Text(_) => {
                let is_in = scalar.number().map(|number| self.numbers.contains(&number.key()));
                is_in.or((!self.texts.is_empty()).then_some(false))
            }
            Scalar::Number(number) => {
                Some(self.numbers.contains(&number.key()) || self.numeric_texts.contains(&number.key()))
            }
        }
    }
}
