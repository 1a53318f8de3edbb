//! The items that an operator has hidden, which a feed of the whole catalogue must not show again.

use std::collections::BTreeSet;

use forage_data::ItemId;

use crate::{Result, Store, Transaction};

const KEY: &str = "items.withheld";

/// The set as one transaction sees it. It is read when it is first needed, and written only if it has changed.
#[derive(Default)]
pub struct Withheld {
    items: Option<BTreeSet<ItemId>>,
    has_changed: bool,
}

impl Withheld {
    fn items(&mut self, store: &Store) -> Result<&mut BTreeSet<ItemId>> {
        let items = self.items.take().map_or_else(|| store.json_setting(KEY), |items| Ok(Some(items)))?;
        Ok(self.items.insert(items.unwrap_or_default()))
    }

    /// Whether an operator has hidden the item.
    pub fn contains(&mut self, store: &Store, item: ItemId) -> Result<bool> {
        Ok(self.items(store)?.contains(&item))
    }

    /// Notes that an operator has hidden the item, or shown it again.
    pub fn set(&mut self, store: &Store, item: ItemId, is_withheld: bool) -> Result<()> {
        let items = self.items(store)?;
        let has_changed = if is_withheld { items.insert(item) } else { items.remove(&item) };
        self.has_changed |= has_changed;
        Ok(())
    }

    /// Stores the changes.
    pub fn save(&self, tx: &Transaction) -> Result<()> {
        if self.has_changed { tx.set_json_setting(KEY, &self.items) } else { Ok(()) }
    }
}
