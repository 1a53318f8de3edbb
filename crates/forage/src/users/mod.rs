//! What is known of each user, as a bounded cache over the store.

mod attributes;
mod bulk;
mod deeds;
mod feedback;
mod history;
mod user;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use attributes::{overlaid, store_context, stored_traits};
use deeds::Deeds;
use foldhash::HashSet;
use forage_data::{Step, UserId};
pub(crate) use history::UserHistory;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
pub(crate) use user::{LinearUser, PlacedTrial, Tie, User, UserFeedback};

use crate::api::{Clock, Request, Result, UserKey};
use crate::catalog::Catalog;
use crate::feedback::ClickLearner;
use crate::storage::{Activity, Change, Storage};

const CACHE_BYTES: u64 = 128 << 20;
const CACHED_KEYS: usize = 50_000;
/// Users share this many [`WriteCount`]s.
const STRIPES: usize = 1024;

#[derive(Clone)]
struct Bytes;

impl Weighter<UserId, Arc<User>> for Bytes {
    fn weight(&self, _: &UserId, user: &Arc<User>) -> u64 {
        // Memos are filled after the user is cached, so each user is charged their usual size in advance.
        const MEMOS: usize = 6 << 10;
        (user.history.bytes() + MEMOS) as u64
    }
}

/// Guards a cache against stale fills. A read does not lock the store, so a write may commit and invalidate an entry
/// while the old value is still being read. That value must then not be cached.
#[derive(Default)]
struct WriteCount(Mutex<u64>);

impl WriteCount {
    /// Runs `read`, and `keep`s its result unless there was an invalidation meanwhile.
    fn load<T>(&self, read: impl FnOnce() -> Result<T>, keep: impl FnOnce(&T)) -> Result<T> {
        let before = *self.0.lock();
        let value = read()?;
        if let Some(_unchanged) = Some(self.0.lock()).filter(|now| **now == before) {
            keep(&value);
        }
        Ok(value)
    }

    fn invalidate(&self, remove: impl FnOnce()) {
        let mut count = self.0.lock();
        *count += 1;
        remove();
    }
}

/// Reads users from the store on demand. Only [`apply`](Self::apply) invalidates what it has read.
pub(crate) struct UserCache {
    storage: Arc<Storage>,
    catalog: Arc<Catalog>,
    learner: Arc<ClickLearner>,
    clock: Clock,
    ids: Cache<UserKey, UserId>,
    id_writes: WriteCount,
    users: Cache<UserId, Arc<User>, Bytes>,
    user_writes: Vec<WriteCount>,
}

impl UserCache {
    pub fn new(storage: Arc<Storage>, catalog: Arc<Catalog>, learner: Arc<ClickLearner>, clock: Clock) -> Self {
        Self {
            storage,
            catalog,
            learner,
            clock,
            ids: Cache::new(CACHED_KEYS),
            id_writes: WriteCount::default(),
            users: Cache::with_weighter(CACHED_KEYS / 4, CACHE_BYTES, Bytes),
            user_writes: std::iter::repeat_with(WriteCount::default).take(STRIPES).collect(),
        }
    }

    /// A key's id if it is cached. Unlike the other methods this reads nothing, so a write may call it.
    pub fn cached_id(&self, key: &UserKey) -> Option<UserId> {
        self.ids.get(key)
    }

    pub fn id(&self, key: &UserKey) -> Result<Option<UserId>> {
        if let Some(id) = self.cached_id(key) {
            return Ok(Some(id));
        }
        let keep = |id: &Option<UserId>| id.iter().for_each(|&id| self.ids.insert(key.clone(), id));
        self.id_writes.load(|| self.storage.read(|store| key.find(store)), keep)
    }

    pub fn get(&self, id: UserId) -> Result<Arc<User>> {
        if let Some(user) = self.users.get(&id) {
            return Ok(user);
        }
        let read = || Ok(self.read_deeds(id)?.into_user(id));
        self.writes_of(id).load(read, |user| self.users.insert(id, user.clone()))
    }

    /// Whom a request is for: its user and its session together, followed by its own history.
    pub fn context(&self, request: &Request) -> Result<Arc<User>> {
        let keys = [request.user.clone().map(UserKey::User), request.session.clone().map(UserKey::Session)];
        self.joined(keys.iter().flatten(), &request.history)
    }

    /// One user from up to two keys, followed by the items of `history`.
    pub fn joined<'a>(&self, keys: impl IntoIterator<Item = &'a UserKey>, history: &[String]) -> Result<Arc<User>> {
        let mut ids = keys.into_iter().filter_map(|key| self.id(key).transpose());
        let first = ids.next().map(|id| self.get(id?)).transpose()?;
        let mut later = ids.next().map(|id| self.read_deeds(id?)).transpose()?;
        if !history.is_empty() {
            let items = self.catalog.read();
            let known = history.iter().filter_map(|name| items.find(name));
            later.get_or_insert_default().steps.extend(known.map(Step::click));
        }
        Ok(match (first, later) {
            (Some(first), None) => first,
            (first, later) => {
                let (first, Deeds { steps, neutral }) = (first.unwrap_or_default(), later.unwrap_or_default());
                Arc::new(User::new(first.id, first.history.followed_by(&steps).having_seen(neutral)))
            }
        })
    }

    /// Whom a request is for, as far as that is cached. It reads nothing, and nothing worked out for it is kept.
    pub fn remembered(&self, request: &Request) -> User {
        let keys = [request.user.clone().map(UserKey::User), request.session.clone().map(UserKey::Session)];
        let cached = keys.iter().flatten().find_map(|key| self.users.get(&self.cached_id(key)?));
        let items = self.catalog.read();
        let later = Vec::from_iter(request.history.iter().filter_map(|name| items.find(name)).map(Step::click));
        User::new(None, cached.map(|user| user.history.clone()).unwrap_or_default().followed_by(&later))
    }

    /// Drops whatever a committed change has made out of date.
    pub fn apply(&self, change: &Change) {
        match change {
            Change::Activity(activity) => self.apply_activity(activity),
            Change::Experiments | Change::Items(_) | Change::Scenarios => {}
            Change::Friends(users) | Change::Attributes(users) => {
                users.iter().for_each(|&user| self.drop_posteriors(user))
            }
            Change::TimedOut(skips) => skips.iter().for_each(|&(user, count)| self.note_skips(user, count)),
            Change::Erased(erasure) => {
                let Some(user) = erasure.user else { return };
                self.id_writes.invalidate(|| self.ids.clear());
                self.drop_user(user);
                erasure.followers.iter().for_each(|&follower| self.drop_posteriors(follower));
            }
            Change::Everything | Change::Retracted(_) => {
                self.user_writes.iter().for_each(|writes| writes.invalidate(|| ()));
                self.id_writes.invalidate(|| self.ids.clear());
                self.users.clear();
            }
        }
    }

    fn apply_activity(&self, Activity { logins, keys, events, answered, .. }: &Activity) {
        let nameless: HashSet<UserId> =
            logins.iter().filter(|login| login.name.is_none()).map(|login| login.session).collect();
        if !nameless.is_empty() {
            self.id_writes.invalidate(|| self.ids.retain(|_, id| !nameless.contains(id)));
        }
        for login in logins {
            if let Some(name) = &login.name {
                self.id_writes.invalidate(|| drop(self.ids.remove(&UserKey::Session(name.clone()))));
            }
            self.drop_user(login.session);
            self.drop_user(login.user);
        }
        for (key, id) in keys {
            id.inspect(|&id| self.ids.insert(key.clone(), id));
        }
        events.iter().for_each(|&(user, _)| self.drop_user(user));
        answered.iter().for_each(|&user| self.drop_posteriors(user));
    }

    fn writes_of(&self, user: UserId) -> &WriteCount {
        &self.user_writes[user.index() % STRIPES]
    }

    fn drop_user(&self, user: UserId) {
        self.writes_of(user).invalidate(|| drop(self.users.remove(&user)));
    }

    /// For a change to a user's answers or friends. Their history and its embedding, which costs the most, are kept.
    fn drop_posteriors(&self, id: UserId) {
        self.writes_of(id).invalidate(|| {
            if let Some(old) = self.users.peek(&id) {
                let (history, embedding) = (old.history.clone(), old.embedding.clone());
                self.users.insert(id, Arc::new(User { id: old.id, history, embedding, ..User::default() }));
            }
        });
    }

    /// Impressions that timed out change a posterior little if it rests on many trials, so it is fitted again only
    /// once they amount to a share of those.
    fn note_skips(&self, id: UserId, skips: usize) {
        let has_slack =
            |user: Arc<User>| user.slack.fetch_update(Relaxed, Relaxed, |slack| slack.checked_sub(skips)).is_ok();
        if !self.users.peek(&id).is_some_and(has_slack) {
            self.drop_posteriors(id);
        }
    }
}
