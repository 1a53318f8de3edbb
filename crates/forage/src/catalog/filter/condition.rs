//! A parsed filter, and its verdict on one item. As in SQL, a verdict may be unknown (`None`).

use std::cmp::Ordering;

use foldhash::HashSet;
use regex::Regex;
use serde_json::Value;

use super::scalar::{Scalar, Set, field_values, scalars};
use crate::catalog::Entry;

/// What a `LIKE` is reckoned to cost, in comparisons. It may have a long text to read.
const LIKE_COST: usize = 256;

#[derive(Clone)]
pub(super) enum Operand {
    Field(String),
    Constant(Value),
}

impl Operand {
    pub fn field(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }

    fn is_null(&self, item: &Entry) -> bool {
        match self {
            Self::Field(name) => {
                name != "item" && item.get(name).is_none_or(Value::is_null) && item.vector(name).is_none()
            }
            Self::Constant(value) => value.is_null(),
        }
    }

    /// Whether any of its values passes `test`.
    fn any(&self, item: &Entry, test: impl FnMut(Scalar) -> Option<bool>) -> Option<bool> {
        let verdict = match self {
            Self::Field(name) => any(field_values(item, name).map(test)),
            Self::Constant(value) => any(scalars(value).map(test)),
        };
        verdict.filter(|&passes| passes || !self.is_null(item))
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
    /// Whether the item's id is one of these.
    Named(HashSet<String>),
    Like(Operand, Regex),
}

impl Condition {
    pub fn holds_for(&self, item: &Entry) -> bool {
        self.judge(item) == Some(true)
    }

    /// About how many comparisons it takes to judge one item.
    pub fn cost(&self) -> usize {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::cost).sum(),
            Self::Not(inner) | Self::Is(inner, _) => inner.cost(),
            Self::Like(..) => LIKE_COST,
            _ => 1,
        }
    }

    /// The parts that must all hold.
    pub fn conjuncts(&self) -> Vec<&Self> {
        if let Self::All(parts) = self { parts.iter().flat_map(Self::conjuncts).collect() } else { vec![self] }
    }

    /// If it only lists ids: those, and whether they are the ones that it holds for.
    pub fn listed_ids(&self) -> Option<(&HashSet<String>, bool)> {
        match self {
            Self::Named(ids) => Some((ids, true)),
            Self::Not(inner) => inner.listed_ids().map(|(ids, holds)| (ids, !holds)),
            _ => None,
        }
    }

    /// The field that it reads, if there is just one.
    pub fn sole_field(&self) -> Option<&str> {
        let fields = self.fields();
        fields.first().copied().filter(|first| fields.iter().all(|field| field == first))
    }

    fn fields(&self) -> Vec<&str> {
        let operands = match self {
            Self::All(parts) | Self::Any(parts) => return parts.iter().flat_map(Self::fields).collect(),
            Self::Not(inner) | Self::Is(inner, _) => return inner.fields(),
            Self::Named(_) => return vec!["item"],
            Self::IsNull(operand) | Self::In(operand, _) | Self::Like(operand, _) => vec![operand],
            Self::Compare(left, _, right) => vec![left, right],
            Self::Between(operand, [low, high]) => vec![operand, low, high],
        };
        operands.into_iter().filter_map(Operand::field).collect()
    }

    fn judge(&self, item: &Entry) -> Option<bool> {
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
            Self::In(operand, set) => operand.any(item, |value| set.contains(value)),
            Self::Named(ids) => Some(ids.contains(&*item.id)),
            Self::Like(operand, pattern) => operand.any(item, |value| Some(pattern.is_match(&value.text()))),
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
