//! From an item's fields to weighted features.

use std::collections::{BTreeMap, HashMap};

use forage_data::Fields;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A feature of one item alone says nothing that the item's own vector cannot.
const MIN_ITEMS: usize = 2;
const MAX_FEATURES: usize = 100_000;
/// The most words or tags read from one field, which bounds what an item costs a training step.
const MAX_TOKENS: usize = 32;
/// Text of more words than this is prose, and not the name of a category.
const CATEGORY_WORDS: usize = 3;
const NUMBER_BUCKETS: usize = 8;
/// A longer vector is folded to this length with random signs, which keeps inner products on average.
const VECTOR_LENGTH: usize = 64;

/// A row of the feature table, and how strongly an item has it.
pub(crate) type Feature = (u32, f32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    /// In sorted order, so that a token's row is its place here.
    tokens: Vec<String>,
    /// The quantiles that cut each numeric field into buckets.
    edges: BTreeMap<String, Vec<f32>>,
}

impl Vocabulary {
    /// The features that recur among these items.
    pub fn new<'a>(items: impl Iterator<Item = &'a Fields> + Clone) -> Self {
        let mut numbers: BTreeMap<&str, Vec<f32>> = BTreeMap::new();
        for (name, value) in items.clone().flatten() {
            if let Some(number) = number(value) {
                numbers.entry(name).or_default().push(number);
            }
        }
        let edges = numbers.into_iter().map(|(name, values)| (name.to_owned(), quantiles(values))).collect();
        let mut vocabulary = Self { tokens: Vec::new(), edges };

        let mut counts: HashMap<String, usize> = HashMap::new();
        for (name, value) in items.flatten() {
            for (token, _) in vocabulary.tokens_of(name, value) {
                *counts.entry(token).or_default() += 1;
            }
        }
        let mut common: Vec<_> = counts.into_iter().filter(|&(_, count)| count >= MIN_ITEMS).collect();
        common.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        vocabulary.tokens = common.into_iter().take(MAX_FEATURES).map(|(token, _)| token).collect();
        vocabulary.tokens.sort_unstable();
        vocabulary
    }

    /// The number of features, counting the one that every item has.
    pub fn len(&self) -> usize {
        self.tokens.len() + 1
    }

    /// The feature that every item has, which [`features`](Self::features) leaves out.
    pub fn intercept(&self) -> usize {
        self.tokens.len()
    }

    pub fn features<'a>(&'a self, fields: &'a Fields) -> impl Iterator<Item = Feature> + 'a {
        let tokens = fields.iter().flat_map(|(name, value)| self.tokens_of(name, value));
        tokens.filter_map(|(token, weight)| Some((self.tokens.binary_search(&token).ok()? as u32, weight)))
    }

    /// One field's tokens, with weights whose squares sum to 1 so that a long field does not drown a short one.
    fn tokens_of(&self, name: &str, value: &Value) -> Vec<(String, f32)> {
        let equally = |texts: &mut dyn Iterator<Item = String>| {
            let mut texts: Vec<String> = texts.filter(|text| !text.is_empty()).take(MAX_TOKENS).collect();
            texts.sort_unstable();
            texts.dedup();
            texts.into_iter().map(|text| (format!("{name}={text}"), 1.0)).collect()
        };
        let mut tokens: Vec<(String, f32)> = match value {
            Value::String(text) if name == "title" || text.split_whitespace().nth(CATEGORY_WORDS).is_some() => {
                equally(&mut text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase))
            }
            Value::Number(_) => {
                let edges = self.edges.get(name).zip(number(value));
                let bucket = edges.map(|(edges, number)| edges.partition_point(|&edge| edge <= number));
                bucket.map(|bucket| (format!("{name}#{bucket}"), 1.0)).into_iter().collect()
            }
            Value::Array(values) if values.iter().all(Value::is_number) => {
                fold(values).into_iter().enumerate().map(|(at, value)| (format!("{name}[{at}]"), value)).collect()
            }
            Value::Array(values) => equally(&mut values.iter().filter_map(category)),
            _ => equally(&mut category(value).into_iter()),
        };
        tokens.retain(|(_, weight)| weight.is_normal());
        let length = tokens.iter().map(|&(_, weight)| f64::from(weight).powi(2)).sum::<f64>().sqrt();
        tokens.iter_mut().for_each(|(_, weight)| *weight = (f64::from(*weight) / length) as f32);
        tokens
    }
}

fn number(value: &Value) -> Option<f32> {
    value.as_f64().map(|number| number as f32).filter(|number| number.is_finite())
}

fn category(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_lowercase()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn quantiles(mut values: Vec<f32>) -> Vec<f32> {
    values.sort_unstable_by(f32::total_cmp);
    let mut edges: Vec<f32> = (1..NUMBER_BUCKETS).map(|at| values[at * values.len() / NUMBER_BUCKETS]).collect();
    // Where nearly all values are the least, such as a discount of 0, the others would share its bucket.
    let next = values.get(values.partition_point(|&value| value <= values[0]));
    edges.iter_mut().filter(|edge| **edge == values[0]).for_each(|edge| *edge = *next.unwrap_or(edge));
    edges.dedup();
    edges
}

fn fold(values: &[Value]) -> Vec<f32> {
    let mut folded = vec![0.0; values.len().min(VECTOR_LENGTH)];
    for (at, value) in values.iter().enumerate() {
        let sign = if (at as u32).wrapping_mul(0x9E37_79B1).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
        folded[at % VECTOR_LENGTH] += sign * number(value).unwrap_or(0.0);
    }
    folded
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rare_value_is_told_from_the_usual_one_on_either_side() {
        let edges = |usual: f32| super::quantiles([vec![usual; 95], vec![5.0; 5]].concat());
        assert_eq!([0.0, 9.0].map(edges), [[5.0], [9.0]]);
    }
}
