//! The fields that filters have asked about, as a small code for each item.
//!
//! Items share few values of a field such as a category or a price. So a condition on one field is judged once for
//! each value, and the catalogue is then read at two bytes an item.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{RwLock, RwLockWriteGuard};
use serde_json::Value;

use crate::catalog::item_set::ItemSet;
use crate::catalog::items::Revision;
use crate::catalog::{Entry, Items};

/// The columns start afresh beyond this many.
const MOST_COLUMNS: usize = 64;

#[derive(Default)]
struct Column {
    codes: Vec<u16>,
    /// For each code, an item that has nothing but its value.
    examples: Vec<Entry>,
    numbering: HashMap<Option<Arc<Value>>, u16>,
    as_of: Revision,
}

impl Column {
    /// `None` if there are more values than codes, or they are vectors.
    fn caught_up(mut self, field: &str, catalogue: &Items) -> Option<Self> {
        self.codes.resize(catalogue.len(), 0);
        for item in catalogue.changed_since(self.as_of) {
            let entry = catalogue.entry(item);
            if entry.vector(field).is_some() {
                return None;
            }
            let value = entry.shared(field).cloned();
            self.codes[item.index()] = match self.numbering.get(&value) {
                Some(&code) => code,
                None => {
                    let code = self.examples.len().try_into().ok()?;
                    self.examples.push(entry.with_only(field));
                    *self.numbering.entry(value).or_insert(code)
                }
            };
        }
        self.as_of = catalogue.revision();
        Some(self)
    }
}

/// A field with too many values has `None`.
#[derive(Default)]
pub(super) struct Columns(RwLock<HashMap<String, Option<Column>>>);

impl Columns {
    /// Keeps the `items` that pass a `test` of `field` alone, if it has no more than `most_values`, and says whether it did.
    pub fn retain(
        &self,
        items: &mut ItemSet,
        field: &str,
        catalogue: &Items,
        most_values: usize,
        test: impl Fn(&Entry) -> bool,
    ) -> bool {
        if field == "item" {
            return false;
        }
        let mut columns = self.0.read();
        let is_stale = |column: &Option<Column>| column.as_ref().is_some_and(|some| some.as_of != catalogue.revision());
        if columns.get(field).is_none_or(is_stale) {
            drop(columns);
            let mut all = self.0.write();
            let earlier = all.remove(field).flatten().and_then(|column| column.caught_up(field, catalogue));
            // Values that no item has any more may have used up the codes.
            let column = earlier.or_else(|| Column::default().caught_up(field, catalogue));
            if all.len() == MOST_COLUMNS {
                all.clear();
            }
            all.insert(field.to_owned(), column);
            columns = RwLockWriteGuard::downgrade(all);
        }
        let Some(Column { codes, examples, .. }) = &columns[field] else { return false };
        if examples.len() > most_values {
            return false;
        }
        items.retain_codes(codes, &examples.iter().map(test).collect::<Vec<_>>());
        true
    }
}
