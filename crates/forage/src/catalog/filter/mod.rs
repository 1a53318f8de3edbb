//! SQL conditions on items' fields, and the cached sets of items that meet them.

mod columns;
mod condition;
mod parse;
mod scalar;

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use crate::api::{Error, Result};
use crate::catalog::item_set::ItemSet;
use crate::catalog::items::{Entry, Items, Revision};
use columns::Columns;
use condition::Condition;
use parse::MAX_VALUES_BYTES;
pub(crate) use scalar::field_values;

const CACHE_BYTES: u64 = 32 << 20;
/// A selection is made afresh once more than one item in this many has changed.
const FEW_CHANGES: usize = 32;

/// The items that meet one condition.
#[derive(Clone)]
pub(crate) struct Selection {
    condition: Arc<Condition>,
    pub items: ItemSet,
    as_of: Revision,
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
    /// The items that meet `sql`. An error names the request's `field`.
    pub fn select(&self, field: &'static str, sql: &str, values: &Value, catalogue: &Items) -> Result<Arc<Selection>> {
        // A constant boost is the same beside any other filter's values.
        let bound = if sql.contains(parse::PLACEHOLDER_MARKS) { values.to_string() } else { String::new() };
        if bound.len() > MAX_VALUES_BYTES {
            let problem = format!("may have {MAX_VALUES_BYTES} bytes, not {}", bound.len());
            return Err(Error::invalid("filter_values", problem));
        }
        let (key, as_of) = ((sql.to_owned(), bound), catalogue.revision());
        let (condition, items) = match self.selections.get(&key) {
            Some(cached) if cached.as_of == as_of => return Ok(cached),
            Some(cached) => (cached.condition.clone(), self.catch_up(&cached, catalogue)),
            None => {
                let parsed = parse::parse(sql, values, catalogue).map_err(|problem| Error::invalid(field, problem))?;
                let items = self.judge_all(&parsed, catalogue);
                (Arc::new(parsed), items)
            }
        };
        let selection = Arc::new(Selection { condition, items, as_of });
        // Fields' names cannot be checked against an empty catalogue.
        if catalogue.len() > 0 {
            self.selections.insert(key, selection.clone());
        }
        Ok(selection)
    }

    /// The items that pass a `test` of `field` alone, unless that would mean testing each.
    pub fn passing(&self, field: &str, catalogue: &Items, test: impl Fn(&Entry) -> bool) -> Option<ItemSet> {
        let mut items = ItemSet::all(catalogue.len());
        self.columns.retain(&mut items, field, catalogue, test).then_some(items)
    }

    /// Judges only what is new or edited, since a feed of stock and prices edits a few items all the time.
    fn catch_up(&self, Selection { condition, items, as_of }: &Selection, catalogue: &Items) -> ItemSet {
        let changed = catalogue.changed_since(*as_of);
        if changed.size_hint().0 > catalogue.len() / FEW_CHANGES {
            return self.judge_all(condition, catalogue);
        }
        let mut items = items.clone();
        changed.for_each(|item| items.set(item, condition.holds_for(catalogue.entry(item))));
        items
    }

    /// The parts that are about ids or one field narrow the catalogue quickly, and the rest judge what is left.
    fn judge_all(&self, condition: &Condition, catalogue: &Items) -> ItemSet {
        let (mut items, mut rest) = (ItemSet::all(catalogue.len()), Vec::new());
        for part in condition.conjuncts() {
            if let Some((ids, are_wanted)) = part.listed_ids() {
                let listed = ids.iter().filter_map(|id| catalogue.find(id));
                if are_wanted {
                    let before = std::mem::take(&mut items);
                    listed.for_each(|item| items.set(item, before.contains(item)));
                } else {
                    listed.for_each(|item| items.set(item, false));
                }
            } else if !(part.sole_field())
                .is_some_and(|field| self.columns.retain(&mut items, field, catalogue, |item| part.holds_for(item)))
            {
                rest.push(part);
            }
        }
        if !rest.is_empty() {
            items.retain(|item| rest.iter().all(|part| part.holds_for(catalogue.entry(item))));
        }
        items
    }
}
