//! The catalogue.

use std::collections::BTreeSet;

use forage_data::{Fields, Item, ItemId};

use crate::db::sql_limit;
use crate::names::Names;
use crate::{Error, Result, Store, Transaction};

const FORMER_FIELDS: &str = "items.former_fields";
const MOST_FORMER_FIELDS: usize = 10_000;

impl Store {
    /// The items from `first` on, in id order. One that is known only from events has no fields.
    pub fn items_from(&self, first: ItemId) -> Result<Vec<Item>> {
        self.items(first, usize::MAX)
    }

    /// Up to `limit` of those.
    pub fn items(&self, first: ItemId, limit: usize) -> Result<Vec<Item>> {
        let sql = "SELECT name, fields FROM items WHERE id >= ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (first.0, sql_limit(limit)), |row| {
            Ok(Item { id: row.get(0)?, fields: parse_fields(row.get(1)?)? })
        })
    }

    /// How many item ids have been given out.
    pub fn item_count(&self) -> Result<usize> {
        Ok(self.value::<u32>("SELECT id FROM items ORDER BY id DESC LIMIT 1", ())?.map_or(0, |last| last as usize + 1))
    }

    /// An item's fields.
    pub fn fields(&self, item: ItemId) -> Result<Fields> {
        parse_fields(self.value("SELECT fields FROM items WHERE id = ?1", [item.0])?.flatten())
    }

    /// The names of fields that were taken from an item. A filter on one must still work when no item has it.
    pub fn former_fields(&self) -> Result<BTreeSet<String>> {
        let names = self.setting(FORMER_FIELDS)?.map(|json| serde_json::from_slice(&json));
        Ok(names.transpose().map_err(|_| Error::Damaged("the names of fields"))?.unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Adds an item, or replaces its fields.
    pub fn put_item(&self, item: &Item) -> Result<ItemId> {
        let id = ItemId(self.intern(Names::Items, &item.id)?);
        self.set_fields(id, &item.fields).map(|()| id)
    }

    /// Adds to [`Store::former_fields`].
    pub fn keep_former_fields(&self, removed: BTreeSet<String>) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let mut names = self.former_fields()?;
        if !removed.is_subset(&names) && names.len() < MOST_FORMER_FIELDS {
            names.extend(removed);
            self.set_setting(FORMER_FIELDS, &serde_json::to_vec(&names).expect("it is plain data"))?;
        }
        Ok(())
    }

    pub(crate) fn set_fields(&self, item: ItemId, fields: &Fields) -> Result<()> {
        let json = serde_json::to_string(fields).expect("fields are JSON already");
        self.execute("UPDATE items SET fields = ?2 WHERE id = ?1", (item.0, &*json))?;
        Ok(())
    }
}

fn parse_fields(json: Option<String>) -> Result<Fields> {
    json.map_or(Ok(Fields::new()), |json| serde_json::from_str(&json).map_err(|_| Error::Damaged("an item")))
}
