//! Keeping the catalogue.

use std::fmt::Display;

use foldhash::HashMap;
use forage_data::{Fields, Item, ItemId, MAX_ID_BYTES, MAX_ROW_BYTES};
use serde_json::Value;

use crate::catalogue::HIDDEN;
use crate::updates::Update;
use crate::{Engine, Error, Result};

/// An item's limits. They leave room for the widest row of a spreadsheet, once it is JSON.
const MAX_FIELDS: usize = 16_384;
const MAX_BYTES: usize = 2 * MAX_ROW_BYTES;
const MAX_DEPTH: usize = 16;

impl Engine {
    /// Adds items, or replaces their fields. A new item can be recommended at once, unless its field `hidden` is true.
    /// The fields of a nested object are stored as `outer.inner`.
    pub fn put_items(&self, items: &[Item]) -> Result<()> {
        self.edit_items(items, false)
    }

    /// Changes only the fields given, and removes those that are null. If any item is unknown, none is changed.
    pub fn patch_items(&self, patches: &[Item]) -> Result<()> {
        self.edit_items(patches, true)
    }

    /// Erases an item's fields and hides it, until it is put again. Histories keep it, since it says what users like.
    pub fn delete_item(&self, id: &str) -> Result<()> {
        let tombstone = Item { id: id.to_owned(), fields: Fields::from_iter([(HIDDEN.to_owned(), true.into())]) };
        self.sync()?;
        if self.item(id).is_some() { self.put_items(&[tombstone]) } else { Ok(()) }
    }

    /// Lays each of `edits` over its item's fields if it `patches`, and otherwise over nothing.
    fn edit_items(&self, edits: &[Item], patches: bool) -> Result<()> {
        self.write(&mut self.store.lock(), |store| {
            let (mut items, mut places) = (Vec::new(), HashMap::default());
            for edit in edits {
                let at = *places.entry(&edit.id).or_insert(items.len());
                if at == items.len() {
                    let fields = if patches { store.fields(self.item_id(&edit.id)?)? } else { Fields::new() };
                    items.push(Item { id: edit.id.clone(), fields });
                } else if !patches {
                    items[at].fields.clear();
                }
                overlay(&mut items[at].fields, edit)?;
            }
            items.iter().try_for_each(check_size)?;
            store.keep_former_fields(items.iter().flat_map(|item| self.fields_lost_by(item)).collect())?;
            let stored = items.into_iter().map(|item| Ok((store.put_item(&item)?, item)));
            Ok(((), Update::Items(stored.collect::<Result<_>>()?)))
        })
    }

    fn fields_lost_by(&self, item: &Item) -> Vec<String> {
        let catalogue = &self.state.read().catalogue;
        let names = catalogue.find(&item.id).into_iter().flat_map(|id| catalogue.entry(id.0).names());
        names.filter(|name| !item.fields.contains_key(*name)).map(String::from).collect()
    }

    /// Made a little at a time, so that no write waits long for it.
    pub(crate) fn copy_of_items(&self) -> Vec<Item> {
        (0..self.item_count() as u32).map(|item| self.state.read().catalogue.entry(item).to_item()).collect()
    }

    pub fn item(&self, id: &str) -> Option<Item> {
        let state = self.state.read();
        state.catalogue.find(id).map(|id| state.catalogue.entry(id.0).to_item())
    }

    pub fn item_count(&self) -> usize {
        self.state.read().catalogue.len()
    }

    pub(crate) fn item_id(&self, name: &str) -> Result<ItemId> {
        let id = self.state.read().catalogue.find(name);
        id.ok_or_else(|| Error::Unknown { field: "item", what: "item", id: name.to_owned() })
    }
}

fn refusal(item: &str, problem: impl Display) -> Error {
    Error::invalid("item", format!("{:?} {problem}", item.chars().take(60).collect::<String>()))
}

/// Lays an `edit` over `fields`. A null removes a field, or all those of the object that had its name.
fn overlay(fields: &mut Fields, edit: &Item) -> Result<()> {
    let mut changes = Vec::new();
    flatten("", &edit.fields, &mut changes).map_err(|problem| refusal(&edit.id, problem))?;
    for (name, value) in changes {
        if value.is_null() {
            fields.retain(|field, _| {
                !field.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            });
        } else {
            fields.insert(name, value.clone());
        }
    }
    Ok(())
}

fn flatten<'a>(prefix: &str, fields: &'a Fields, leaves: &mut Vec<(String, &'a Value)>) -> Result<(), String> {
    for (name, value) in fields {
        let name = format!("{prefix}{name}");
        match value {
            _ if name.len() > MAX_ID_BYTES => {
                return Err(format!("has a field whose name is over {MAX_ID_BYTES} bytes"));
            }
            _ if name == "item" => return Err("has a field called item, which is the name of its id".to_owned()),
            Value::Object(inner) => flatten(&format!("{name}."), inner, leaves)?,
            _ if leaves.len() == MAX_FIELDS => return Err(format!("has more than {MAX_FIELDS} fields")),
            _ if nests_beyond(value, MAX_DEPTH) => return Err(format!("has lists more than {MAX_DEPTH} deep")),
            _ => leaves.push((name, value)),
        }
    }
    Ok(())
}

fn nests_beyond(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(list) => depth == 0 || list.iter().any(|inner| nests_beyond(inner, depth - 1)),
        Value::Object(object) => depth == 0 || object.values().any(|inner| nests_beyond(inner, depth - 1)),
        _ => false,
    }
}

fn check_size(Item { id, fields }: &Item) -> Result<()> {
    let bytes = serde_json::to_vec(fields).expect("fields are JSON already").len();
    match fields.len() {
        count if count > MAX_FIELDS => Err(refusal(id, format_args!("may have {MAX_FIELDS} fields, not {count}"))),
        _ if bytes > MAX_BYTES => Err(refusal(id, format_args!("may have {MAX_BYTES} bytes, not {bytes}"))),
        _ => Ok(()),
    }
}
