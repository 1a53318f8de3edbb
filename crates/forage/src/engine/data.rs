//! Storing and reading events, items and users.

use forage_data::{Event, Fields, Friendship, Item};
use forage_store::{ImportReport, Selection};

use super::Engine;
use crate::api::{EventBatch, Forgotten, History, Import, Receipt, RecommendationId, Result, UserKey};
use crate::ingest::{self, Edit};
use crate::serving;

/// Events, items and users.
impl Engine {
    /// Stores files as `forage import` does. No event is stored twice, and nothing if a file is refused.
    pub fn import(&self, files: &Import) -> Result<ImportReport> {
        let report = ingest::import(&self.parts().replica, files)?;
        self.current.with(|parts| parts.replica.take_in_imports()).map(|_| report)
    }

    /// Stores all of the events or none, and returns how many were not there already.
    ///
    /// Once it returns they are on disk and shape their users' next slates. One without a time happens now. The
    /// types `impression` (the item was displayed) and `skip` (it was passed over) join no history. An event with
    /// both a user and a session gives the user all that the session did anonymously.
    pub fn observe(&self, events: &[Event]) -> Result<usize> {
        Ok(self.observe_together(&[&EventBatch::new(events.iter().cloned())?])?[0].stored)
    }

    /// Observes several callers' events with one wait for the disk, and returns the receipt of each, which also
    /// says what was odd about them.
    pub fn observe_together(&self, batches: &[&EventBatch]) -> Result<Vec<Receipt>> {
        self.scheduler.note_batch(batches.iter().map(|events| events.len()).sum());
        self.current.with(|parts| ingest::observe(&parts.replica, batches))
    }

    /// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
    pub fn feedback(&self, id: RecommendationId, clicked: &[impl AsRef<str>]) -> Result<()> {
        self.current
            .with(|parts| ingest::feedback(&parts.replica, id, &Vec::from_iter(clicked.iter().map(AsRef::as_ref))))
    }

    /// Adds items, or replaces their fields. A new item can be recommended at once, unless its field `hidden` is true.
    /// The fields of a nested object are stored as `outer.inner`.
    pub fn put_items(&self, items: &[Item]) -> Result<()> {
        self.edit_items(items.iter().cloned().map(Ok), Edit::Replace).map(drop)
    }

    /// Puts or patches items that are made one at a time, so that a large batch is never in memory whole. If any is an
    /// error, none is changed. Returns the ids of the patches whose item is not known.
    pub fn edit_items(&self, items: impl Iterator<Item = Result<Item>> + Clone, edit: Edit) -> Result<Vec<String>> {
        self.current.with(|parts| ingest::edit_items(&parts.replica, items.clone(), edit))
    }

    /// Changes only the fields given, and removes those that are null. Returns the ids that are not known.
    pub fn patch_items(&self, patches: &[Item]) -> Result<Vec<String>> {
        self.edit_items(patches.iter().cloned().map(Ok), Edit::Patch)
    }

    /// Erases an item's fields and hides it, until it is put again. Histories keep it, since it says what users like.
    pub fn delete_item(&self, id: &str) -> Result<()> {
        self.current.with(|parts| ingest::delete_item(&parts.replica, id))
    }

    /// An item and its fields.
    pub fn item(&self, id: &str) -> Option<Item> {
        self.parts().replica.catalog.get(id)
    }

    /// Up to `limit` items from where `cursor` left off, which is 0 for the first page. Hidden ones are included.
    pub fn items(&self, cursor: usize, limit: usize) -> Result<serving::ItemPage> {
        self.current.with(|parts| serving::items(&parts.replica, cursor, limit))
    }

    /// How many items there are, hidden ones included.
    pub fn item_count(&self) -> usize {
        self.parts().replica.catalog.len()
    }

    /// Sets the given attributes of each user, removes those that are null, and keeps the rest.
    ///
    /// Until a user has a history, they get what the users who share their attributes like, and the items whose fields
    /// have one of their values.
    pub fn put_users(&self, users: &[(String, Fields)]) -> Result<()> {
        self.current.with(|parts| ingest::put_users(&parts.replica, users))
    }

    /// Adds directed edges between users, or replaces their weights.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<()> {
        self.current.with(|parts| ingest::put_friends(&parts.replica, friendships))
    }

    /// Removes the edge from `user` to `friend`, if there is one.
    pub fn remove_friend(&self, user: &str, friend: &str) -> Result<()> {
        self.current.with(|parts| ingest::remove_friend(&parts.replica, user, friend))
    }

    /// The weight that each of a user's friends has earned, under `isr` if that is the engine's policy and otherwise
    /// under the default. It tells what the user has in common with each, so it is for the operator's eyes only.
    pub fn trust(&self, user: &str) -> Result<Vec<(String, f32)>> {
        self.current.with(|parts| parts.recommender.trust(user))
    }

    /// Every user and anonymous session, in the order in which they were first met.
    pub fn users(&self) -> Result<Vec<UserKey>> {
        self.current.with(|parts| serving::users(&parts.replica))
    }

    /// Whom a mailing is for: the users, and the sessions too if they are asked for or the log has nobody else.
    pub fn recipients(&self, with_sessions: bool) -> Result<Vec<UserKey>> {
        let (mut all, is_user) = (self.users()?, |key: &UserKey| matches!(key, UserKey::User(_)));
        if !with_sessions && all.iter().any(is_user) {
            all.retain(is_user);
        }
        Ok(all)
    }

    /// The last `limit` of those, newest first.
    pub fn latest_users(&self, limit: usize) -> Result<Vec<UserKey>> {
        self.current.with(|parts| serving::latest_users(&parts.replica, limit))
    }

    /// The user with this id, or else the session, since a log may have only those.
    pub fn identify(&self, id: &str) -> Result<Option<UserKey>> {
        self.current.with(|parts| serving::identify(&parts.replica, id))
    }

    /// Up to `limit` of the events of a user or session, from where `cursor` left off.
    pub fn events_of(&self, user: &UserKey, cursor: Option<usize>, limit: usize) -> Result<History> {
        self.current.with(|parts| serving::events_of(&parts.replica, user, cursor, limit))
    }

    /// Erases the events, impressions, attributes and edges of a user or session from the store and its files. They leave the
    /// weights with the next training, which also removes every earlier model.
    pub fn delete_user(&self, user: &UserKey) -> Result<()> {
        self.current.with(|parts| ingest::delete_user(&parts.replica, user))
    }

    /// Takes back events that should never have been sent, such as a bot's or a test's, with the recommendations and
    /// clicks that go with them. The selection needs at least one condition.
    ///
    /// By the time that it returns they have left the histories, the counts and the click rates. They leave the sequence
    /// model with the next training, which background learning starts at once.
    pub fn forget(&self, selection: &Selection) -> Result<Forgotten> {
        let forgotten = self.current.with(|parts| ingest::forget(&parts.replica, selection))?;
        self.current.with(|parts| parts.replica.take_in_imports())?;
        if forgotten != Forgotten::default() {
            self.request_training()?;
        }
        Ok(forgotten)
    }

    /// What [`forget`](Self::forget) would take out. It changes nothing.
    pub fn preview_forget(&self, selection: &Selection) -> Result<Forgotten> {
        self.current.with(|parts| ingest::preview_forget(&parts.replica, selection))
    }
}
