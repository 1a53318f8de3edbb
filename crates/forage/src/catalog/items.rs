//! Every item and its fields, by id and by number.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use forage_data::{Item, ItemId};
use serde_json::Value;

use super::item_set::ItemSet;

/// An item in which this field is true is never recommended.
pub(crate) const HIDDEN: &str = "hidden";
/// How many edits are remembered. A filter that has missed more is judged afresh.
const REMEMBERED_EDITS: usize = 1 << 14;
/// How many recent values are remembered, so that the items that have the same can share it.
const SHARED_VALUES: usize = 1 << 15;

/// An item in about a third of the memory of an [`Item`], since fields' names and common values are shared.
#[derive(Clone, PartialEq)]
pub(crate) struct Entry {
    pub id: Arc<str>,
    fields: Box<[(Arc<str>, Arc<Value>)]>,
}

impl Entry {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.shared(name).map(|value| &**value)
    }

    pub fn shared(&self, name: &str) -> Option<&Arc<Value>> {
        self.fields.iter().find(|(field, _)| **field == *name).map(|(_, value)| value)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| &**name)
    }

    /// A copy that has only the field of this name.
    pub fn with_only(&self, name: &str) -> Self {
        Self {
            id: self.id.clone(),
            fields: self.fields.iter().filter(|(field, _)| **field == *name).cloned().collect(),
        }
    }

    pub fn to_item(&self) -> Item {
        let fields = self.fields.iter().map(|(name, value)| (name.to_string(), Value::clone(value)));
        Item { id: self.id.to_string(), fields: fields.collect() }
    }
}

/// A moment in the catalogue's life: its length, and how many times an item has been replaced.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Revision {
    items: usize,
    edits: usize,
}

/// Every item, in the order of its [`ItemId`].
#[derive(Clone, Default)]
pub(crate) struct Items {
    items: Vec<Entry>,
    ids: HashMap<Arc<str>, ItemId>,
    hidden: ItemSet,
    /// The name of every field that an item has had.
    fields: BTreeSet<Arc<str>>,
    /// A direct-mapped cache of recent field values with their hashes, through which items share equal values.
    values: Vec<Option<(u64, Arc<Value>)>>,
    /// The items whose fields were lately replaced, oldest first, so that cached filters judge only those again.
    edited: Vec<ItemId>,
    /// How many edits have been dropped from the front of `edited`.
    forgotten_edits: usize,
}

impl Items {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn entry(&self, item: ItemId) -> &Entry {
        &self.items[item.index()]
    }

    pub fn name(&self, item: ItemId) -> String {
        self.entry(item).id.to_string()
    }

    /// A copy of the items from `first` on.
    pub fn items_from(&self, first: usize) -> Vec<Item> {
        self.items.iter().skip(first).map(Entry::to_item).collect()
    }

    pub fn find(&self, name: &str) -> Option<ItemId> {
        self.ids.get(name).copied()
    }

    pub fn hidden(&self) -> &ItemSet {
        &self.hidden
    }

    /// Notes the names of fields that items once had.
    pub fn add_field_names(&mut self, names: impl IntoIterator<Item = String>) {
        self.fields.extend(names.into_iter().map(Arc::from));
    }

    /// Makes room for this many items in all, and some more.
    pub fn reserve(&mut self, items: usize) {
        let more = (items + items / 4).saturating_sub(self.len());
        self.items.reserve(more);
        self.ids.reserve(more);
    }

    /// The field of this name, in any case. A misspelt one is refused, as it would silently match nothing.
    pub fn field(&self, name: &str) -> Result<String, String> {
        if name == "item" || self.fields.contains(name) || self.items.is_empty() {
            return Ok(name.to_owned());
        }
        self.fields.iter().find(|field| field.eq_ignore_ascii_case(name)).map(ToString::to_string).ok_or_else(|| {
            let known: Vec<&str> =
                ["item"].into_iter().chain(self.fields.iter().map(|field| &**field)).take(30).collect();
            format!("names the field {name:?}, which no item has; there are: {}", known.join(", "))
        })
    }

    pub fn push(&mut self, item: Item) {
        let id = ItemId(self.items.len() as u32);
        let entry = self.compact(id, item);
        self.ids.insert(entry.id.clone(), id);
        self.items.push(entry);
    }

    pub fn replace(&mut self, id: ItemId, item: Item) {
        let Entry { fields, .. } = self.compact(id, item);
        if self.items[id.index()].fields == fields {
            return;
        }
        self.items[id.index()].fields = fields;
        if self.edited.len() == REMEMBERED_EDITS {
            self.forgotten_edits += self.edited.drain(..REMEMBERED_EDITS / 2).len();
        }
        self.edited.push(id);
    }

    pub fn revision(&self) -> Revision {
        Revision { items: self.len(), edits: self.forgotten_edits + self.edited.len() }
    }

    /// The items added or replaced since `then`, or all if that was too long ago.
    pub fn changed_since(&self, then: Revision) -> impl Iterator<Item = ItemId> {
        let (edited, first) = match then.edits.checked_sub(self.forgotten_edits) {
            Some(known) if then.items > 0 => (&self.edited[known..], then.items),
            _ => (&[][..], 0),
        };
        edited.iter().copied().chain((first as u32..self.len() as u32).map(ItemId))
    }

    fn compact(&mut self, id: ItemId, item: Item) -> Entry {
        // A file may give a column of flags as 0 and 1.
        self.hidden.set(id, item.fields.get(HIDDEN).is_some_and(|flag| *flag == true || *flag == 1));
        let places = (4 * self.len()).next_power_of_two().clamp(64, SHARED_VALUES);
        self.values.resize(places, None);
        let share = |(name, value): (String, Value)| {
            let name = self.fields.get(&*name).cloned().unwrap_or_else(|| {
                let name = Arc::from(name);
                self.fields.insert(Arc::clone(&name));
                name
            });
            let hash = FixedState::default().hash_one(&value);
            match &mut self.values[hash as usize % places] {
                Some((its_hash, known)) if *its_hash == hash && **known == value => (name, known.clone()),
                place => (name, place.insert((hash, Arc::new(value))).1.clone()),
            }
        };
        // Collecting would reuse the far larger allocation of the map.
        let mut fields = Vec::with_capacity(item.fields.len());
        fields.extend(item.fields.into_iter().map(share));
        Entry { id: item.id.into(), fields: fields.into() }
    }
}
