//! The items with their fields, the filters on those, the stored scenarios, and the event types.

pub(crate) mod edit;
mod entry;
mod filter;
mod item_set;
mod items;
mod kinds;
mod prices;
mod scenarios;
mod titles;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use entry::{Entry, NewEntry};
pub(crate) use filter::{
    Bindings, Filters, Paced, Reference, Selection, Subject, check_filter, field_values, may_refer, references,
};
use forage_data::{EventRules, Fields, Item, ItemId, Step};
pub(crate) use item_set::ItemSet;
pub(crate) use items::{HIDDEN, Items, Revision};
pub(crate) use kinds::{elements, kind_named};
use parking_lot::{RwLock, RwLockReadGuard};
use prices::Prices;
pub use scenarios::BASE_SCENARIO;
pub(crate) use scenarios::Scenarios;
pub(crate) use titles::TitleIndex;
use titles::Titles;
pub(crate) use types::EventTypes;

use crate::api::{Error, Recipe, Result};

/// The in-memory copy of the store's items and event types. Both only grow, and an id is never reused.
pub(crate) struct Catalog {
    items: RwLock<Items>,
    /// Replaced whole, so that nobody holds this lock while they use it.
    types: RwLock<Arc<EventTypes>>,
    scenarios: RwLock<Arc<Scenarios>>,
    filters: Filters,
    prices: Prices,
    titles: Titles,
}

impl Catalog {
    pub fn new(items: Items, types: EventTypes) -> Self {
        Self {
            items: RwLock::new(items),
            types: RwLock::new(types.into()),
            scenarios: RwLock::default(),
            filters: Filters::default(),
            prices: Prices::default(),
            titles: Titles::default(),
        }
    }

    /// The items. While this is held the catalogue cannot grow, so the model and the click learner are as long as it.
    pub fn read(&self) -> RwLockReadGuard<'_, Items> {
        self.items.read()
    }

    pub fn filters(&self) -> &Filters {
        &self.filters
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    pub fn titles(&self) -> &Titles {
        &self.titles
    }

    pub fn scenarios(&self) -> Arc<Scenarios> {
        self.scenarios.read().clone()
    }

    pub fn set_scenarios(&self, stored: BTreeMap<String, Fields>) -> Result<()> {
        if self.scenarios().stored != stored {
            *self.scenarios.write() = Scenarios::new(stored)?.into();
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.read().len()
    }

    pub fn find(&self, id: &str) -> Option<ItemId> {
        self.read().find(id)
    }

    /// The number of an item that a caller has named, and that must exist.
    pub fn require(&self, id: &str) -> Result<ItemId> {
        self.find(id).ok_or_else(|| Error::Unknown { field: "item", what: "item", id: id.to_owned() })
    }

    pub fn get(&self, id: &str) -> Option<Item> {
        let items = self.read();
        items.find(id).map(|item| items.entry(item).to_item())
    }

    /// A copy of every item. The lock is taken afresh for each, so that no write waits for the whole copy.
    pub fn to_vec(&self) -> Vec<Item> {
        (0..self.len() as u32).map(|item| self.read().entry(ItemId(item)).to_item()).collect()
    }

    /// Appends the items numbered from `first` on, apart from any that another thread has appended meanwhile.
    /// `grow` then extends whatever else has a row for each item, before any request can see the new ones.
    pub fn extend(&self, first: ItemId, new: Vec<NewEntry>, grow: impl FnOnce(&Items)) {
        let mut items = self.items.write();
        let present = items.len() - first.index();
        new.into_iter().skip(present).for_each(|item| items.push(item));
        grow(&items);
    }

    /// Replaces items' fields. Items that have not been appended yet are passed over.
    pub fn replace(&self, edits: impl IntoIterator<Item = (ItemId, NewEntry)>) {
        let mut items = self.items.write();
        let count = items.len();
        edits.into_iter().filter(|(id, _)| id.index() < count).for_each(|(id, item)| items.replace(id, item));
    }

    pub fn types(&self) -> Arc<EventTypes> {
        self.types.read().clone()
    }

    /// Takes the store's event types and their rules, unless a longer and so later list is here already.
    pub fn extend_types(&self, names: Vec<String>, rules: EventRules) {
        let mut types = self.types.write();
        if names.len() > types.names().len() || names.len() == types.names().len() && rules != *types.rules() {
            *types = EventTypes::new(names, rules, types.recipe().clone()).into();
        }
    }

    /// The training configuration. It is kept here because it says how much each event type counts.
    pub fn recipe(&self) -> Recipe {
        self.types().recipe().clone()
    }

    pub fn set_recipe(&self, recipe: Recipe) {
        let mut types = self.types.write();
        *types = EventTypes::new(types.names().to_vec(), types.rules().clone(), recipe).into();
    }

    /// Whether it has all of these steps' items and types. Another process may have written some that it lacks.
    pub fn knows<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> bool {
        let (items, types) = (self.len(), self.types());
        steps.into_iter().all(|step| step.item.index() < items && types.contains(step.kind))
    }
}
