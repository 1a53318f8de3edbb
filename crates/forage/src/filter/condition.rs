//! A parsed filter, and its verdict on one item. As in SQL, a verdict may be unknown (`None`).

use std::cmp::Ordering;

use foldhash::HashSet;
use serde_json::Value;

use crate::catalogue::Entry;

/// One value, borrowed from an item or a filter.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Text(&'a str),
    /// A boolean is 0 or 1.
    Number(f64),
}

impl<'a> Scalar<'a> {
    fn of(value: &'a Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text)),
            Value::Number(number) => number.as_f64().map(Self::Number),
            Value::Bool(flag) => Some(Self::Number(f64::from(*flag))),
            _ => None,
        }
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Text(text) => text.parse().ok(),
            Self::Number(number) => Some(number),
        }
    }

    pub fn text(self) -> std::borrow::Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => number.to_string().into(),
        }
    }

    /// Text beside a number is read as a number, since ids and values from a URL are text.
    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => self.number()?.partial_cmp(&other.number()?),
        }
    }
}

/// The elements of a list, or else the value alone.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// What an item has under `name`: nothing, one value, or a list's. The name `item` gives its id.
pub(crate) fn field_values<'a>(item: &'a Entry, name: &str) -> impl Iterator<Item = Scalar<'a>> + use<'a> {
    let id = (name == "item").then_some(Scalar::Text(&item.id));
    id.into_iter().chain(item.get(name).map_or(&[][..], elements).iter().filter_map(Scalar::of))
}

#[derive(Clone)]
pub(super) enum Operand {
    Field(String),
    Constant(Value),
}

impl Operand {
    fn is_null(&self, item: &Entry) -> bool {
        match self {
            Self::Field(name) => name != "item" && item.get(name).is_none_or(Value::is_null),
            Self::Constant(value) => value.is_null(),
        }
    }

    /// Whether any of its values passes `test`.
    fn any(&self, item: &Entry, test: impl FnMut(Scalar) -> Option<bool>) -> Option<bool> {
        let verdict = match self {
            Self::Field(name) => any(field_values(item, name).map(test)),
            Self::Constant(value) => any(elements(value).iter().filter_map(Scalar::of).map(test)),
        };
        verdict.filter(|&passes| passes || !self.is_null(item))
    }
}

/// The values of an `IN` list, hashed so that a long list costs an item no more than a short one.
#[derive(Default)]
pub(super) struct Set {
    texts: HashSet<String>,
    numbers: HashSet<u64>,
    numeric_texts: HashSet<u64>,
}

impl Set {
    pub fn add(&mut self, value: &Value) {
        for scalar in elements(value).iter().filter_map(Scalar::of) {
            match scalar {
                Scalar::Number(_) => self.numbers.extend(Self::key(scalar)),
                Scalar::Text(text) => {
                    self.texts.insert(text.to_owned());
                    self.numeric_texts.extend(Self::key(scalar));
                }
            }
        }
    }

    fn key(scalar: Scalar) -> Option<u64> {
        // Adding zero makes -0 into 0.
        scalar.number().map(|number| (number + 0.0).to_bits())
    }

    fn contains(&self, scalar: Scalar) -> bool {
        let is_in = |numbers: &HashSet<u64>| Self::key(scalar).is_some_and(|key| numbers.contains(&key));
        match scalar {
            Scalar::Text(text) => self.texts.contains(text) || is_in(&self.numbers),
            Scalar::Number(_) => is_in(&self.numbers) || is_in(&self.numeric_texts),
        }
    }
}

pub(super) enum Condition {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// Whether the verdict is known and is this one.
    Is(Box<Self>, bool),
    IsNull(Operand),
    Compare(Operand, fn(Ordering) -> bool, Operand),
    Between(Operand, [Operand; 2]),
    In(Operand, Set),
    /// The pattern is in lower case if case is to be ignored.
    Like {
        operand: Operand,
        pattern: String,
        ignores_case: bool,
    },
}

impl Condition {
    pub fn judge(&self, item: &Entry) -> Option<bool> {
        let not = |verdict: Option<bool>| verdict.map(|is_met| !is_met);
        let compare = |value: Scalar, test: fn(Ordering) -> bool, other: &Operand| {
            other.any(item, |other| value.compare(other).map(test))
        };
        match self {
            Self::All(parts) => not(any(parts.iter().map(|part| not(part.judge(item))))),
            Self::Any(parts) => any(parts.iter().map(|part| part.judge(item))),
            Self::Not(inner) => not(inner.judge(item)),
            Self::Is(inner, verdict) => Some(inner.judge(item) == Some(*verdict)),
            Self::IsNull(operand) => Some(operand.is_null(item)),
            Self::Compare(left, test, right) => left.any(item, |value| compare(value, *test, right)),
            Self::Between(operand, [low, high]) => operand.any(item, |value| {
                not(any([compare(value, Ordering::is_lt, low), compare(value, Ordering::is_gt, high)]))
            }),
            Self::In(operand, set) => operand.any(item, |value| Some(set.contains(value))),
            Self::Like { operand, pattern, ignores_case } => operand.any(item, |value| {
                let text = if *ignores_case { value.text().to_lowercase().into() } else { value.text() };
                Some(is_like(&text, pattern))
            }),
        }
    }
}

/// SQL's `OR`.
fn any(verdicts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(false);
    for verdict in verdicts {
        match verdict {
            Some(true) => return verdict,
            Some(false) => {}
            None => so_far = None,
        }
    }
    so_far
}

/// Matches `%` to any run of characters and `_` to any one. A backslash makes the next character plain.
fn is_like(text: &str, pattern: &str) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // Only the latest `%` ever needs to take more, so there is one place to go back to.
    let mut retry = None;
    loop {
        let fits = match pattern.next() {
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            Some('\\') => text.next() == pattern.next().or(Some('\\')),
            None if text.as_str().is_empty() => return true,
            None => false,
            plain => text.next() == plain,
        };
        if !fits {
            let Some((taken, after)) = &mut retry else { return false };
            if taken.next().is_none() {
                return false;
            }
            (text, pattern) = (taken.clone(), after.clone());
        }
    }
}
