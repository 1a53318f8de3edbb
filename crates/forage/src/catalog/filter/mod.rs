//! SQL conditions on items' fields, and the cached sets of items that meet them.

mod columns;
mod condition;
mod like;
mod pace;
mod parse;
mod references;
mod scalar;

use std::sync::Arc;

use forage_data::Fields;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use crate::api::{Error, Result};
use crate::catalog::item_set::ItemSet;
use crate::catalog::items::Revision;
use crate::catalog::{Entry, Items};
use columns::Columns;
use condition::Condition;
pub(crate) use pace::Paced;
use parse::MAX_VALUES_BYTES;
pub(crate) use parse::check_filter;
pub(crate) use references::{Reference, Subject, may_refer, references};
pub(crate) use scalar::field_values;

const CACHE_BYTES: u64 = 32 << 20;
/// A selection is made afresh once more than one item in this many has changed.
const FEW_CHANGES: usize = 32;
/// Judging this many items takes less than a slate does.
const NO_WORK: usize = 64;
/// The most comparisons that are made under one hold of the catalogue's lock: a few milliseconds' worth.
const UNPACED_COST: usize = 1 << 18;

/// The items that meet one condition.
#[derive(Clone)]
pub(crate) struct Selection {
    condition: Arc<Condition>,
    pub items: ItemSet,
    as_of: Revision,
}

/// The values of a filter's placeholders.
#[derive(Clone, Copy)]
pub(crate) struct Bindings<'a> {
    /// The request's `filter_values`.
    pub values: &'a Value,
    /// By each [`Reference::key`].
    pub named: &'a Fields,
}

/// A filter's text, and its values as JSON.
type Key = (String, String);

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Arc<Selection>> for Bytes {
    fn weight(&self, (sql, values): &Key, selection: &Arc<Selection>) -> u64 {
        // A condition takes several times the room of its text.
        (256 + 16 * (sql.len() + values.len()) + selection.items.bytes()) as u64
    }
}

pub(crate) struct Filters {
    selections: Cache<Key, Arc<Selection>, Bytes>,
    columns: Columns,
}

impl Default for Filters {
    fn default() -> Self {
        Self { selections: Cache::with_weighter(1024, CACHE_BYTES, Bytes), columns: Columns::default() }
    }
}

impl Filters {
    /// The items that met `sql` at some moment during the call. An error names the request's `field`.
    pub fn select(&self, field: &'static str, sql: &str, bound: Bindings, paced: &mut Paced) -> Result<Arc<Selection>> {
        let mut key = key(sql, bound.values);
        if !bound.named.is_empty() {
            key.1 += &serde_json::to_string(bound.named).expect("they are JSON already");
        }
        if key.1.len() > MAX_VALUES_BYTES {
            let problem = format!("may have {MAX_VALUES_BYTES} bytes, not {}", key.1.len());
            return Err(Error::invalid("filter_values", problem));
        }
        let (as_of, invalid) = (paced.items().revision(), |problem| Error::invalid(field, problem));
        let (condition, items) = match self.selections.get(&key) {
            Some(cached) if cached.as_of == as_of => return Ok(cached),
            // A feed of stock and prices edits a few items all the time, and only those are judged again.
            Some(cached) if cached.changes(paced.items()) <= paced.items().len() / FEW_CHANGES => {
                let mut items = cached.items.clone();
                for item in Vec::from_iter(paced.items().changed_since(cached.as_of)) {
                    items.set(item, cached.condition.holds_for(paced.entry(item).map_err(invalid)?));
                }
                (cached.condition.clone(), items)
            }
            cached => {
                let parse = || parse::parse(sql, bound, paced.items()).map(Arc::new).map_err(invalid);
                let condition = cached.map_or_else(parse, |cached| Ok(cached.condition.clone()))?;
                (condition.clone(), self.judge_all(&condition, paced).map_err(invalid)?)
            }
        };
        let selection = Arc::new(Selection { condition, items, as_of });
        // Fields' names cannot be checked against an empty catalogue.
        if as_of != Revision::default() {
            self.selections.insert(key, selection.clone());
        }
        Ok(selection)
    }

    /// Whether [`select`](Self::select) would have next to nothing to judge.
    pub fn is_ready(&self, sql: &str, values: &Value, catalogue: &Items) -> bool {
        self.selections.peek(&key(sql, values)).is_some_and(|cached| cached.changes(catalogue) <= NO_WORK)
    }

    /// The items that pass a `test` of `field` alone, unless that would mean testing each.
    pub fn passing(&self, field: &str, catalogue: &Items, test: impl Fn(&Entry) -> bool) -> Option<ItemSet> {
        let mut items = ItemSet::all(catalogue.len());
        self.columns.retain(&mut items, field, catalogue, usize::MAX, test).then_some(items)
    }

    /// The parts that are about ids or one field narrow the catalogue quickly, and the rest judge what is left.
    fn judge_all(&self, condition: &Condition, paced: &mut Paced) -> Result<ItemSet, String> {
        let (catalogue, parts) = (paced.items(), condition.conjuncts());
        let (mut items, mut rest) = (ItemSet::all(catalogue.len()), Vec::new());
        let most_values = UNPACED_COST / condition.cost();
        for part in parts {
            if let Some((ids, are_wanted)) = part.listed_ids() {
                let listed = ids.iter().filter_map(|id| catalogue.find(id));
                if are_wanted {
                    let before = std::mem::take(&mut items);
                    listed.for_each(|item| items.set(item, before.contains(item)));
                } else {
                    listed.for_each(|item| items.set(item, false));
                }
            } else if !part.sole_field().is_some_and(|field| {
                self.columns.retain(&mut items, field, catalogue, most_values, |item| part.holds_for(item))
            }) {
                rest.push(part);
            }
        }
        if !rest.is_empty() {
            for item in items.clone().iter() {
                let entry = paced.entry(item)?;
                items.set(item, rest.iter().all(|part| part.holds_for(entry)));
            }
        }
        Ok(items)
    }
}

/// A constant boost is the same beside any other filter's values.
fn key(sql: &str, values: &Value) -> Key {
    (sql.to_owned(), if sql.contains(parse::PLACEHOLDER_MARKS) { values.to_string() } else { String::new() })
}

impl Selection {
    fn changes(&self, catalogue: &Items) -> usize {
        catalogue.changed_since(self.as_of).size_hint().0
    }

    /// The same as of now, for a catalogue that has been edited in the instant since it was made.
    pub fn caught_up(mut self: Arc<Self>, catalogue: &Items) -> Arc<Self> {
        if self.as_of != catalogue.revision() {
            let Self { condition, items, as_of } = Arc::make_mut(&mut self);
            let changed = catalogue.changed_since(*as_of);
            changed.for_each(|item| items.set(item, condition.holds_for(catalogue.entry(item))));
        }
        self
    }
}
