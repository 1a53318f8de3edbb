//! Writing to the store, and bringing memory up to date with what was written.
//!
//! Every write says what it changed. Alone on a store, an engine applies that at once. On a shared store it goes into
//! a feed, in the write's own transaction, and every replica applies the feed in order, its own writes included.

use std::sync::atomic::Ordering::Relaxed;

use forage_data::{Item, ItemId, Millis, UserId};
use forage_store::{Store, Transaction};
use serde::{Deserialize, Serialize};

use crate::effects::Effects;
use crate::users::Erasure;
use crate::{Engine, Error, Result, StoreError, now};

/// Written before each update in the feed. One of another version counts as missed.
const VERSION: u8 = 1;
const PAGE: usize = 256;
/// How long the feed keeps an update. A replica that falls further behind reads the store afresh.
const KEPT_FOR: Millis = 5 * 60 * 1000;
const PROBE_EVERY: Millis = 5000;

#[derive(Serialize, Deserialize)]
pub(crate) enum Update {
    Observed(Effects),
    Items(#[serde(with = "as_json")] Vec<(ItemId, Item)>),
    /// The users whose friends changed.
    Friends(Vec<UserId>),
    Erased(Erasure),
}

/// Items' fields have no fixed types, which the feed's encoding needs.
mod as_json {
    use serde::de::{DeserializeOwned, Error};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(value).expect("fields are JSON already"))
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(Error::custom)
    }
}

/// How far memory has got. It is locked while an update is applied.
#[derive(Default)]
pub(crate) struct Feed {
    pub position: i64,
    /// Whether updates were lost, so that the next [`Engine::refresh`] must count and load everything again.
    pub has_missed: bool,
    /// Whether it must only count.
    pub is_uncounted: bool,
}

impl Engine {
    /// Runs `work` in one transaction, and only if that commits lets the engine see its update.
    pub(crate) fn write<T>(
        &self,
        store: &mut Store,
        work: impl FnOnce(&Transaction) -> Result<(T, Update)>,
    ) -> Result<T> {
        if !store.is_shared() {
            let _in_order = self.feed.lock();
            let (result, update) = store.transaction(work)?;
            return self.apply(store, update).map(|()| result);
        }
        let result = store.transaction(|store| {
            self.catch_up(store)?;
            let (result, update) = work(store)?;
            store.announce(now(), &postcard::to_stdvec(&(VERSION, update)).expect("every length is known"))?;
            Ok::<_, Error>(result)
        })?;
        // The write stands either way, and whatever reads next catches up first.
        let _ = self.catch_up(store);
        Ok(result)
    }

    /// Runs `work` while no other replica writes, and with all that they have written applied.
    pub(crate) fn in_turn<T>(&self, store: &mut Store, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        if store.is_shared() {
            store.transaction(|store| self.catch_up(store).and_then(|()| work(store)))
        } else {
            work(store)
        }
    }

    /// Takes in all that other replicas have acknowledged. While the database is away, memory serves as it is.
    pub(crate) fn sync(&self) -> Result<()> {
        // A machine that has vanished is slow to say so, and only one request in a while waits to hear it.
        let claim = |probe| (probe == 0 || now() >= probe).then(|| if probe == 0 { 0 } else { now() + PROBE_EVERY });
        if !self.is_shared() || self.next_probe.fetch_update(Relaxed, Relaxed, claim).is_err() {
            return Ok(());
        }
        match self.follow() {
            Err(Error::Store(StoreError::Unreachable(_))) => Ok(()),
            // A server's chores do this. Any other program has been idle for longer than the feed lasts.
            Ok(()) if !self.settings.settles_often && self.feed.lock().has_missed => self.refresh().map(drop),
            result => result,
        }
    }

    /// Catches up with a shared store, and notes whether it could be reached.
    pub(crate) fn follow(&self) -> Result<()> {
        let result = if self.is_shared() { self.read(|store| self.catch_up(store)) } else { Ok(()) };
        let is_away = matches!(result, Err(Error::Store(StoreError::Unreachable(_))));
        self.next_probe.store(if is_away { now() + PROBE_EVERY } else { 0 }, Relaxed);
        result
    }

    pub(crate) fn catch_up(&self, store: &Store) -> Result<()> {
        loop {
            // Usually there is nothing new, and requests should not wait for one another to hear that.
            let position = self.feed.lock().position;
            let page = store.changes_after(position, PAGE)?;
            if page.is_empty() || !self.apply_page(store, &mut self.feed.lock(), page)? {
                return Ok(());
            }
        }
    }

    /// The same for a caller who has the feed locked.
    pub(crate) fn catch_up_alone(&self, store: &Store, feed: &mut Feed) -> Result<()> {
        while store.is_shared() && self.apply_page(store, feed, store.changes_after(feed.position, PAGE)?)? {}
        Ok(())
    }

    /// Says whether there may be more.
    fn apply_page(&self, store: &Store, feed: &mut Feed, page: Vec<(i64, Vec<u8>)>) -> Result<bool> {
        for (number, bytes) in &page {
            match postcard::from_bytes(bytes) {
                _ if *number <= feed.position => continue,
                Ok((VERSION, update)) if *number == feed.position + 1 => self.apply(store, update)?,
                _ => {
                    feed.has_missed = true;
                    self.people.forget_all();
                }
            }
            feed.position = *number;
        }
        Ok(page.len() == PAGE)
    }

    fn apply(&self, store: &Store, update: Update) -> Result<()> {
        match update {
            Update::Observed(effects) => return self.apply_effects(store, effects),
            Update::Items(items) => {
                self.adopt_names(store)?;
                let catalogue = &mut self.state.write().catalogue;
                items.into_iter().for_each(|(id, item)| catalogue.replace(id, item));
            }
            Update::Friends(users) => users.into_iter().for_each(|user| self.people.forget_answers(user)),
            Update::Erased(erasure) => self.adopt_names(store).map(|()| self.apply_erasure(erasure))?,
        }
        Ok(())
    }

    /// Whether the store is one that other engines share.
    pub fn is_shared(&self) -> bool {
        matches!(self.location, Some(forage_store::Location::Database(_)))
    }

    /// Whether this is the engine, of those that share a store, that is to tune, train and save. The first to ask
    /// leads until it loses its connection, so each should ask every second or so.
    pub fn leads(&self) -> Result<bool> {
        self.lease.as_ref().map_or(Ok(true), |lease| Ok(lease.lock().leads()?))
    }

    /// Removes what is old from a shared store's feed. The leader does this now and then.
    pub fn prune_feed(&self) -> Result<()> {
        self.lease
            .as_ref()
            .map_or(Ok(()), |lease| Ok(lease.lock().transaction(|store| store.prune_changes(now() - KEPT_FOR))?))
    }
}
