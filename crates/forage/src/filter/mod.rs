//! SQL conditions on items' fields, and the cached sets of items that meet them.

mod condition;
mod parse;

use std::sync::Arc;

use forage_data::ItemId;
use forage_math::vectorized;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use crate::catalogue::Catalogue;
use crate::{Error, Result};
use condition::Condition;
pub(crate) use condition::field_values;
use parse::MAX_VALUES_BYTES;
pub use parse::{MAX_FILTER_BYTES, MAX_FILTER_DEPTH};

const CACHE_BYTES: u64 = 32 << 20;

/// The items that meet one condition.
#[derive(Clone)]
pub(crate) struct Selection {
    condition: Arc<Condition>,
    bits: Vec<u64>,
    /// The catalogue's length and number of edits that `bits` reflect.
    as_of: (usize, usize),
}

impl Selection {
    /// Adds one amount or the other to the offsets of the items from `first` on.
    pub fn add_to(&self, first: usize, offsets: &mut [f32], if_met: f32, if_not: f32) {
        assert!(first.is_multiple_of(32) || offsets.len() == 1, "a run must not straddle two words");
        vectorized!(for (at, offsets) in offsets.chunks_mut(32).enumerate() {
            let item = first + 32 * at;
            let word = (self.bits[item / 64] >> (item % 64)) as u32;
            for (bit, offset) in offsets.iter_mut().enumerate() {
                *offset += if word >> bit & 1 == 1 { if_met } else { if_not };
            }
        });
    }

    /// Judges only what is new or edited, since a feed of stock and prices edits a few items all the time.
    fn catch_up(&mut self, catalogue: &Catalogue) {
        let (known, edits) = self.as_of;
        let (first, edited) = match catalogue.edited_since(edits) {
            Some(edited) if known > 0 => (known, edited),
            _ => (0, &[][..]),
        };
        self.bits.resize(catalogue.len().div_ceil(64), 0);
        for item in edited.iter().copied().map(ItemId::index).chain(first..catalogue.len()) {
            let is_met = self.condition.judge(catalogue.entry(item as u32)) == Some(true);
            let word = &mut self.bits[item / 64];
            *word = *word & !(1 << (item % 64)) | u64::from(is_met) << (item % 64);
        }
        self.as_of = (catalogue.len(), catalogue.edits());
    }
}

/// A filter's text, and its values as JSON.
type Key = (String, String);

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Arc<Selection>> for Bytes {
    fn weight(&self, (sql, values): &Key, selection: &Arc<Selection>) -> u64 {
        // A condition takes several times the room of its text.
        (256 + 16 * (sql.len() + values.len()) + size_of_val(&*selection.bits)) as u64
    }
}

pub(crate) struct Filters(Cache<Key, Arc<Selection>, Bytes>);

impl Default for Filters {
    fn default() -> Self {
        Self(Cache::with_weighter(1024, CACHE_BYTES, Bytes))
    }
}

impl Filters {
    /// The items that meet `sql`. An error names the request's `field`.
    pub fn select(
        &self,
        field: &'static str,
        sql: &str,
        values: &Value,
        catalogue: &Catalogue,
    ) -> Result<Arc<Selection>> {
        let key = (sql.to_owned(), values.to_string());
        if key.1.len() > MAX_VALUES_BYTES {
            return Err(Error::invalid(
                "filter_values",
                format!("may have {MAX_VALUES_BYTES} bytes, not {}", key.1.len()),
            ));
        }
        let mut selection = match self.0.get(&key) {
            Some(cached) if cached.as_of == (catalogue.len(), catalogue.edits()) => return Ok(cached),
            Some(cached) => Arc::unwrap_or_clone(cached),
            None => {
                let condition =
                    parse::parse(sql, values, catalogue).map_err(|problem| Error::invalid(field, problem))?;
                Selection { condition: Arc::new(condition), bits: Vec::new(), as_of: (0, 0) }
            }
        };
        selection.catch_up(catalogue);
        let selection = Arc::new(selection);
        // Fields' names cannot be checked against an empty catalogue.
        if catalogue.len() > 0 {
            self.0.insert(key, selection.clone());
        }
        Ok(selection)
    }
}
