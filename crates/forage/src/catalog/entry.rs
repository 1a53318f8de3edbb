//! One item as memory holds it.

use std::sync::Arc;

use forage_data::{Fields, Item, is_hidden};
use forage_store::ItemRecord;
use serde_json::Value;

use crate::api::Result;

/// A list of this many numbers is held as floats, at a ninth of the size of JSON values.
const SHORTEST_VECTOR: usize = 8;
/// A float cannot hold every whole number from here on.
const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

type Named<T> = Box<[(Arc<str>, Arc<T>)]>;

/// An item in about a third of the memory of an [`Item`], since fields' names and common values are shared.
#[derive(Clone, PartialEq)]
pub(crate) struct Entry {
    pub id: Arc<str>,
    pub(super) fields: Named<Value>,
    pub(super) vectors: Named<[f64]>,
}

/// An item on its way into the catalogue. Making one takes no lock.
pub(crate) struct NewEntry {
    pub(super) id: String,
    pub(super) fields: Vec<(String, Value)>,
    pub(super) vectors: Vec<(String, Arc<[f64]>)>,
    pub(super) is_hidden: bool,
    /// False for an id that is known only from events.
    pub(super) is_listed: bool,
}

impl Entry {
    /// A field's value, unless it is a [`vector`](Self::vector).
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.shared(name).map(|value| &**value)
    }

    pub fn shared(&self, name: &str) -> Option<&Arc<Value>> {
        self.fields.iter().find(|(field, _)| **field == *name).map(|(_, value)| value)
    }

    /// A field that is a long list of numbers.
    pub fn vector(&self, name: &str) -> Option<&[f64]> {
        self.vectors.iter().find(|(field, _)| **field == *name).map(|(_, numbers)| &**numbers)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| &**name).chain(self.vectors.iter().map(|(name, _)| &**name))
    }

    /// A copy that has only the field of this name, which is no vector.
    pub fn with_only(&self, name: &str) -> Self {
        let fields = self.fields.iter().filter(|(field, _)| **field == *name).cloned().collect();
        Self { id: self.id.clone(), fields, vectors: Box::default() }
    }

    pub fn to_item(&self) -> Item {
        Item { id: self.id.to_string(), fields: self.fields_where(|_| true) }
    }

    pub fn fields_where(&self, is_wanted: impl Fn(&str) -> bool) -> Fields {
        let number = |&number: &f64| if number.fract() == 0.0 { Value::from(number as i64) } else { number.into() };
        let vectors = self.vectors.iter().filter(|(name, _)| is_wanted(name));
        let vectors = vectors.map(|(name, list)| (name.to_string(), list.iter().map(number).collect()));
        let fields = self.fields.iter().filter(|(name, _)| is_wanted(name));
        fields.map(|(name, value)| (name.to_string(), Value::clone(value))).chain(vectors).collect()
    }
}

impl NewEntry {
    pub fn new(id: String, given: Fields, is_listed: bool) -> Self {
        let (is_hidden, mut fields, mut vectors) = (is_hidden(&given), Vec::new(), Vec::new());
        for (name, value) in given {
            match as_vector(&value) {
                Some(numbers) => vectors.push((name, numbers)),
                None => fields.push((name, value)),
            }
        }
        Self { id, fields, vectors, is_hidden, is_listed }
    }

    pub fn parse(record: ItemRecord) -> Result<Self> {
        let (fields, is_listed) = (record.fields()?, record.json.is_some());
        Ok(Self::new(record.id, fields, is_listed))
    }

    /// Parses a page from the store, an item at a time.
    pub fn parse_all(records: Vec<ItemRecord>) -> Result<Vec<Self>> {
        records.into_iter().map(Self::parse).collect()
    }
}

fn as_vector(value: &Value) -> Option<Arc<[f64]>> {
    let list = value.as_array().filter(|list| list.len() >= SHORTEST_VECTOR)?;
    list.iter().map(|number| number.as_f64().filter(|number| number.abs() < EXACT_FLOATS)).collect()
}
