//! Every item and its fields, by id and by number.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use forage_data::{Item, ItemId, parse_id};
use serde_json::Value;

use super::entry::{Entry, NewEntry};
use super::item_set::ItemSet;

/// An item in which this field is true is never recommended.
pub(crate) const HIDDEN: &str = "hidden";
/// How many edits are remembered. A filter that has missed more is judged afresh.
const REMEMBERED_EDITS: usize = 1 << 14;
/// How many recent values are remembered, so that the items that have the same can share it.
const SHARED_VALUES: usize = 1 << 15;

/// A moment in the catalogue's life: its length, and how many times an item has been replaced.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Revision {
    items: usize,
    edits: usize,
}

impl Revision {
    /// How many times an item has been added or replaced since `then`.
    pub(super) fn changes_since(self, then: Self) -> usize {
        self.items - then.items + self.edits - then.edits
    }
}

/// Every item, in the order of its [`ItemId`].
#[derive(Clone, Default)]
pub(crate) struct Items {
    items: Vec<Entry>,
    ids: HashMap<Arc<str>, ItemId>,
    hidden: ItemSet,
    /// The ids that are known only from events.
    unlisted: ItemSet,
    /// How many items are listed and not hidden.
    offered: usize,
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

    /// The item with this id, or else with its usual spelling, as `42` is of `42.0`.
    pub fn find(&self, name: &str) -> Option<ItemId> {
        self.ids.get(name).or_else(|| self.ids.get(&*parse_id(name.trim()).ok()??)).copied()
    }

    pub fn hidden(&self) -> &ItemSet {
        &self.hidden
    }

    pub fn unlisted(&self) -> &ItemSet {
        &self.unlisted
    }

    /// Whether the shop has listed some items, and not this one.
    pub fn is_outside(&self, item: ItemId) -> bool {
        self.offered > 0 && (item.index() >= self.len() || self.unlisted.contains(item))
    }

    /// The ids outside the shop's catalogue that are not among the `proven`, and so may be junk. A shop that has listed
    /// fewer items than its events have proven has no catalogue to speak of, and then there are none.
    pub fn suspects(&self, proven: &ItemSet) -> Option<ItemSet> {
        let suspects = (self.offered > 0 && self.offered < self.len()).then(|| self.unlisted.without(proven))?;
        let count = suspects.count();
        (count > 0 && self.offered > self.unlisted.count() - count).then_some(suspects)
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

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.contains(name)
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

    pub fn push(&mut self, item: NewEntry) {
        let id = ItemId(self.items.len() as u32);
        let entry = self.share(id, item);
        self.ids.insert(entry.id.clone(), id);
        self.items.push(entry);
    }

    pub fn replace(&mut self, id: ItemId, item: NewEntry) {
        let entry = Entry { id: self.entry(id).id.clone(), ..self.share(id, item) };
        if *self.entry(id) == entry {
            return;
        }
        self.items[id.index()] = entry;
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

    fn share(&mut self, id: ItemId, new: NewEntry) -> Entry {
        let is_offered = |items: &Self| usize::from(!items.hidden.contains(id) && !items.unlisted.contains(id));
        self.offered -= if id.index() < self.len() { is_offered(self) } else { 0 };
        self.hidden.set(id, new.is_hidden);
        self.unlisted.set(id, !new.is_listed);
        self.offered += is_offered(self);

        let places = (4 * self.len()).next_power_of_two().clamp(64, SHARED_VALUES);
        self.values.resize(places, None);
        let mut share_name = |name: String| {
            self.fields.get(&*name).cloned().unwrap_or_else(|| {
                let name = Arc::from(name);
                self.fields.insert(Arc::clone(&name));
                name
            })
        };
        let vectors = new.vectors.into_iter().map(|(name, numbers)| (share_name(name), numbers)).collect();
        let share = |(name, value): (String, Value)| {
            let (name, hash) = (share_name(name), FixedState::default().hash_one(&value));
            match &mut self.values[hash as usize % places] {
                Some((its_hash, known)) if *its_hash == hash && **known == value => (name, known.clone()),
                place => (name, place.insert((hash, Arc::new(value))).1.clone()),
            }
        };
        // Collecting would reuse the far larger allocation of the list that it is made from.
        let mut fields = Vec::with_capacity(new.fields.len());
        fields.extend(new.fields.into_iter().map(share));
        Entry { id: new.id.into(), fields: fields.into(), vectors }
    }
}
