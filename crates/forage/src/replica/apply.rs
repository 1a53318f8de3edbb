//! Applying a committed change to memory. This is the one place where a write touches several owners.

use forage_store::Store;

use super::Replica;
use crate::api::Result;
use crate::catalog::NewEntry;
use crate::storage::{Activity, Change, Subscriber};

impl Subscriber for Replica {
    fn apply(&self, store: &Store, mut change: Change) -> Result<()> {
        let counted = match &mut change {
            Change::Activity(activity) => {
                let items = self.catalog.len();
                let names_new_item = activity.conversions.iter().any(|like| like.slot.item.index() >= items);
                if names_new_item || !self.catalog.knows(activity.events.iter().map(|(_, step)| step)) {
                    self.extend_catalog(store)?;
                }
                self.count_activity(store, activity)
            }
            Change::Items(edits) => {
                self.extend_catalog(store)?;
                let edited: Vec<_> = edits.iter().map(|&(item, _)| item).collect();
                let entries = edits.drain(..).map(|(item, record)| Ok((item, NewEntry::parse(record)?)));
                self.catalog.replace(entries.collect::<Result<Vec<_>>>()?);
                self.learner.describe(&self.catalog.read());
                self.model.describe(&self.catalog.read(), edited);
                Ok(())
            }
            Change::Erased(erasure) => {
                self.extend_catalog(store)?;
                self.learner.erase(erasure, &self.catalog.types());
                erasure.user.inspect(|&user| self.model.erase(user));
                Ok(())
            }
            Change::Attributes(users) => {
                self.learner.count_attributes(users.len());
                Ok(())
            }
            Change::Retracted(retraction) => {
                self.learner.end_surges();
                self.learner.retract(retraction);
                self.model.forget_states();
                Ok(())
            }
            Change::Scenarios => self.catalog.set_scenarios(store.scenarios()?),
            Change::Experiments => self.arms.reload(store, &self.settings),
            Change::Friends(_) | Change::TimedOut(_) | Change::Everything => Ok(()),
        };
        self.impressions.apply(&change);
        self.users.apply(&change);
        counted
    }
}

impl Replica {
    fn count_activity(&self, store: &Store, activity: &Activity) -> Result<()> {
        if !activity.conversions.is_empty() {
            self.metrics.count_conversions(&activity.conversions, self.learner.read().cursor.counted);
        }
        self.learner.count_conversions(activity);
        // Slates are counted before events, or the likes that answer them would for a moment be taken for organic ones.
        // A change from the feed cannot do that, since the store may already hold slates of later changes.
        let counted = if activity.is_latest { self.count_slates(store) } else { Ok(()) };
        self.learner.count_events(&activity.events, &self.catalog.types());
        let moved = activity.logins.iter().map(|login| (login.user, login.events));
        self.pending.add(activity.events.iter().map(|&(user, _)| (user, 1)).chain(moved));
        counted
    }
}
