//! Counting the log for the rows and goals that need it.

use forage_data::{ItemId, Meaning, parse_time};

use super::Replica;
use crate::api::Result;
use crate::catalog::field_values;
use crate::feedback::Tallying;

/// The first of these that the catalogue has, in any case, says when an item was added.
const DATE_FIELDS: [&str; 7] =
    ["created_at", "created", "date_added", "added", "published_at", "release_date", "released"];

impl Replica {
    /// The numbers of events and items in memory.
    pub fn size(&self) -> (usize, usize) {
        let events = self.learner.read().events;
        (events, self.catalog.len())
    }

    pub fn refresh_tallies(&self) -> Result<()> {
        self.learner.tallies.refresh(self.size(), || {
            let (types, mut tallying) =
                (self.catalog.types(), Tallying::new(self.catalog.len(), self.settings.clock.now()));
            self.storage.read(|store| {
                Ok(store.for_each_event(|user, step, value| {
                    if let Some(meaning) = types.meaning(step.kind).filter(|&meaning| meaning != Meaning::Nothing) {
                        tallying.count(user, &types.weigh(step), meaning, value);
                    }
                })?)
            })?;
            let field = DATE_FIELDS.iter().find_map(|name| self.catalog.read().field(name).ok());
            let date = |item: ItemId| {
                let (field, items) = (field.as_ref()?, self.catalog.read());
                parse_time(&field_values(items.entry(item), field).next()?.text())
            };
            Ok(tallying.finish(date))
        })
    }
}
