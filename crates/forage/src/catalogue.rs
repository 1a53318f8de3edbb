//! The items by name, and what has happened to each.

use std::collections::BTreeSet;

use foldhash::HashMap;
use forage_data::{Item, ItemId, Sequences, Step};
use serde::{Deserialize, Serialize};

/// An item in which this field is true is never recommended.
pub(crate) const HIDDEN: &str = "hidden";
/// How many edits are remembered. A filter that has missed more is judged afresh.
const REMEMBERED_EDITS: usize = 1 << 14;

/// Every item, in the order of its [`ItemId`].
#[derive(Clone, Default)]
pub(crate) struct Catalogue {
    items: Vec<Item>,
    ids: HashMap<String, ItemId>,
    hidden: BTreeSet<ItemId>,
    /// The name of every field that an item has had.
    fields: BTreeSet<String>,
    edited: Vec<ItemId>,
    forgotten_edits: usize,
}

impl Catalogue {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn find(&self, name: &str) -> Option<ItemId> {
        self.ids.get(name).copied()
    }

    pub fn hidden(&self) -> impl Iterator<Item = ItemId> {
        self.hidden.iter().copied()
    }

    /// The field of this name, in any case. A misspelt one is refused, as it would silently match nothing.
    pub fn field(&self, name: &str) -> Result<String, String> {
        if name == "item" || self.fields.contains(name) || self.items.is_empty() {
            return Ok(name.to_owned());
        }
        self.fields.iter().find(|field| field.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
            let known: Vec<&str> =
                ["item"].into_iter().chain(self.fields.iter().map(|field| &**field)).take(30).collect();
            format!("names the field {name:?}, which no item has; there are: {}", known.join(", "))
        })
    }

    pub fn push(&mut self, item: Item) {
        let id = ItemId(self.items.len() as u32);
        self.index(id, &item);
        self.ids.insert(item.id.clone(), id);
        self.items.push(item);
    }

    pub fn replace(&mut self, id: ItemId, item: Item) {
        if self.items[id.index()] == item {
            return;
        }
        self.index(id, &item);
        self.items[id.index()] = item;
        if self.edited.len() == REMEMBERED_EDITS {
            self.forgotten_edits += self.edited.drain(..REMEMBERED_EDITS / 2).len();
        }
        self.edited.push(id);
    }

    /// How many times an item has been replaced.
    pub fn edits(&self) -> usize {
        self.forgotten_edits + self.edited.len()
    }

    /// The items replaced after the first `edits`, unless that was too long ago.
    pub fn edited_since(&self, edits: usize) -> Option<&[ItemId]> {
        self.edited.get(edits.checked_sub(self.forgotten_edits)?..)
    }

    fn index(&mut self, id: ItemId, item: &Item) {
        for name in item.fields.keys() {
            if !self.fields.contains(name) {
                self.fields.insert(name.clone());
            }
        }
        // A file may give a column of flags as 0 and 1.
        if item.fields.get(HIDDEN).is_some_and(|flag| *flag == true || *flag == 1) {
            self.hidden.insert(id);
        } else {
            self.hidden.remove(&id);
        }
    }
}

/// What has happened to one item.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub likes: u64,
    /// The likes, each by the weight of its type.
    pub worth: f64,
    pub shown: u64,
    /// The impressions that were clicked.
    pub clicked: u64,
}

impl Tally {
    pub fn count(&mut self, step: &Step) {
        self.likes += u64::from(step.is_like());
        self.worth += f64::from(step.weight);
    }

    pub fn uncount(&mut self, step: &Step) {
        self.likes = self.likes.saturating_sub(u64::from(step.is_like()));
        self.worth = (self.worth - f64::from(step.weight)).max(0.0);
    }

    /// The likes that belong to no impression.
    pub fn unprompted(&self) -> u64 {
        self.likes.saturating_sub(self.clicked)
    }

    /// The share of `worth` that goes with those.
    pub fn unprompted_worth(&self) -> f64 {
        self.worth * self.unprompted() as f64 / self.likes.max(1) as f64
    }

    /// REN's n_k.
    pub fn exposure(&self) -> f32 {
        (1 + self.shown + self.unprompted()) as f32
    }
}

/// Counts the likes afresh. Impressions are kept, since their log does not last for ever.
pub(crate) fn recount(tallies: &mut [Tally], histories: &Sequences) {
    tallies.iter_mut().for_each(|tally| (tally.likes, tally.worth) = (0, 0.0));
    histories.steps().iter().for_each(|step| tallies[step.item.index()].count(step));
}
