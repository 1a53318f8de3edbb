//! The items by name, and what has happened to each.

use foldhash::HashMap;
use forage_data::{Item, ItemId, Sequences, Step};
use serde::{Deserialize, Serialize};

/// Every item, in the order of its [`ItemId`].
#[derive(Clone, Default)]
pub(crate) struct Catalogue {
    items: Vec<Item>,
    ids: HashMap<String, ItemId>,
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

    pub fn push(&mut self, item: Item) {
        self.ids.insert(item.id.clone(), ItemId(self.items.len() as u32));
        self.items.push(item);
    }

    pub fn replace(&mut self, id: ItemId, item: Item) {
        self.items[id.index()] = item;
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
