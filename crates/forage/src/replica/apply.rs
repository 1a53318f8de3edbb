//! Applying a committed change to memory. This is the one place where a write touches several owners.

use forage_data::{ItemId, Step};
use forage_store::{Error as StoreError, Store};

use super::Replica;
use crate::api::Result;
use crate::catalog::NewEntry;
use crate::storage::{Activity, Change, Subscriber};

impl Subscriber for Replica {
    fn apply(&self, store: &Store, mut change: Change) -> Result<()> {
        let counted = match &mut change {
            Change::Activity(activity) => {
                let steps = activity.events.iter().map(|(_, step)| step);
                self.require(store, steps, activity.conversions.iter().map(|like| like.slot.item))?;
                self.count_activity(store, activity)
            }
            Change::Items(edits) => {
                let edited: Vec<_> = edits.iter().map(|&(item, _)| item).collect();
                self.require(store, [].iter(), edited.iter().copied())?;
                let entries = edits.drain(..).map(|(item, record)| Ok((item, NewEntry::parse(record)?)));
                self.catalog.replace(entries.collect::<Result<Vec<_>>>()?);
                self.learner.describe(&self.catalog.read());
                self.model.describe(&self.catalog.read(), edited);
                Ok(())
            }
            Change::Erased(erasure) => {
                self.require(store, erasure.events.iter(), erasure.impressions.iter().map(|shown| shown.item))?;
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
    /// Gives every owner a row for the items and types that something read from the store names. If the store lacks
    /// one, it has been set back since that was read, and memory must be read afresh.
    pub(super) fn require<'a>(
        &self,
        store: &Store,
        steps: impl Iterator<Item = &'a Step> + Clone,
        items: impl Iterator<Item = ItemId>,
    ) -> Result<()> {
        let last = items.max();
        let has_all = || last.is_none_or(|item| item.index() < self.catalog.len()) && self.catalog.knows(steps.clone());
        if has_all() {
            return Ok(());
        }
        self.extend_catalog(store)?;
        if has_all() { Ok(()) } else { Err(StoreError::OutOfStep.into()) }
    }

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
