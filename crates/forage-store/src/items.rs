//! The catalogue.

use std::collections::{BTreeMap, BTreeSet};

use forage_data::{Fields, Item, ItemId};
use serde::{Deserialize, Serialize};

use crate::db::{ToCell, sql_limit};
use crate::names::Names;
use crate::{Error, Result, Store, Transaction};

const FORMER_FIELDS: &str = "items.former_fields";
const MOST_FORMER_FIELDS: usize = 10_000;

/// An item as it is stored, with its fields still as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemRecord {
    /// The application's id.
    pub id: String,
    /// Its fields, or `None` if it is known only from events.
    pub json: Option<String>,
}

impl ItemRecord {
    /// The record of an item that the application has listed.
    pub fn of(Item { id, fields }: &Item) -> Self {
        Self { id: id.clone(), json: Some(to_json(fields)) }
    }

    /// Its fields, parsed.
    pub fn fields(&self) -> Result<Fields> {
        parse_fields(self.json.as_deref())
    }
}

impl Store {
    /// The items from `first` on, in id order. One that is known only from events has no fields.
    pub fn items_from(&self, first: ItemId) -> Result<Vec<Item>> {
        self.items(first, usize::MAX)
    }

    /// Up to `limit` of the items from `first` on, in id order.
    pub fn items(&self, first: ItemId, limit: usize) -> Result<Vec<Item>> {
        let parse = |record: ItemRecord| Ok(Item { fields: record.fields()?, id: record.id });
        self.item_records(first, limit)?.into_iter().map(parse).collect()
    }

    /// The same, unparsed.
    pub fn item_records(&self, first: ItemId, limit: usize) -> Result<Vec<ItemRecord>> {
        let sql = "SELECT name, fields FROM items WHERE id >= ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (first.0, sql_limit(limit)), |row| Ok(ItemRecord { id: row.get(0)?, json: row.get(1)? }))
    }

    /// How many item ids have been given out.
    pub fn item_count(&self) -> Result<usize> {
        self.next_number(Names::Items).map(|count| count as usize)
    }

    /// An item's fields.
    pub fn fields(&self, item: ItemId) -> Result<Fields> {
        parse_fields(
            self.value::<Option<String>>("SELECT fields FROM items WHERE id = ?1", [item.0])?.flatten().as_deref(),
        )
    }

    /// The names of fields that were taken from an item. A filter on one must still work when no item has it.
    pub fn former_fields(&self) -> Result<BTreeSet<String>> {
        Ok(self.json_setting(FORMER_FIELDS)?.unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Adds an item, or replaces its fields.
    pub fn put_item_record(&self, record: &ItemRecord) -> Result<ItemId> {
        let id = ItemId(self.intern(Names::Items, &record.id)?);
        self.send("UPDATE items SET fields = ?2 WHERE id = ?1", (id.0, record.json.as_deref())).map(|()| id)
    }

    /// Adds to [`Store::former_fields`].
    pub fn keep_former_fields(&self, removed: BTreeSet<String>) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let mut names = self.former_fields()?;
        if !removed.is_subset(&names) && names.len() < MOST_FORMER_FIELDS {
            names.extend(removed);
            self.set_json_setting(FORMER_FIELDS, &names)?;
        }
        Ok(())
    }

    /// The fields of each of these items.
    pub(crate) fn fields_of(&self, items: &[ItemId]) -> Result<BTreeMap<ItemId, Fields>> {
        let (cells, mut found) = (Vec::from_iter(items.iter().map(|item| item.0.cell())), BTreeMap::new());
        self.for_each_row_in("SELECT id, fields FROM items WHERE id IN (", &cells, |row| {
            found.insert(ItemId(row.get(0)?), parse_fields(row.get::<Option<String>>(1)?.as_deref())?);
            Ok(())
        })?;
        Ok(found)
    }

    pub(crate) fn set_fields(&self, items: &BTreeMap<ItemId, Fields>) -> Result<()> {
        let texts = Vec::from_iter(items.iter().map(|(item, fields)| (item.0, to_json(fields))));
        self.update("items", "fields", &Vec::from_iter(texts.iter().map(|(item, json)| [item.cell(), json.cell()])))
    }
}

fn to_json(fields: &Fields) -> String {
    serde_json::to_string(fields).expect("fields are JSON already")
}

fn parse_fields(json: Option<&str>) -> Result<Fields> {
    json.map_or(Ok(Fields::new()), |json| serde_json::from_str(json).map_err(|_| Error::Damaged("an item")))
}
