//! One transaction of live events in progress.

use foldhash::HashMap;
use forage_data::{DEFAULT_KIND, Event, EventRules, Fields, ItemId, KindId, Slate, Step, UserId};
use forage_store::{Ledger, Stored, Transaction};

use crate::api::{Result, UserKey};
use crate::replica::Replica;
use crate::storage::{Activity, Change, Login};
use crate::users::store_context;

pub(super) struct Batch<'a> {
    pub replica: &'a Replica,
    pub tx: &'a Transaction<'a>,
    /// What it has changed so far.
    pub activity: Activity,
    pub ledger: Ledger<'a>,
    /// The events that have yet to be handed to the store, which is quicker with many at once.
    waiting: Vec<Stored>,
    types: HashMap<String, EventType>,
    /// The latest run of impressions that the application showed without asking for a slate.
    external: Option<Slate>,
    /// The context that was stored last, and whose it is. A user's events come in runs that share one.
    context: Option<(UserId, Fields)>,
}

#[derive(Clone, Copy)]
pub(super) struct EventType {
    pub id: KindId,
    pub weight: f32,
}

/// Runs `work` as one transaction, applies its change, and learns from the slates that it has answered in full.
pub(super) fn commit<T>(replica: &Replica, work: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
    let mut writer = replica.writer();
    // Events may answer the buffered slates, and taking those along also saves a wait for the disk.
    let mut slates = replica.impressions.take();
    let mut reached_commit = false;
    let committed = writer.commit(|tx| {
        let activity = Activity { shown: replica.impressions.write(tx, &mut slates)?, ..Activity::default() };
        let mut batch = Batch {
            replica,
            tx,
            activity,
            ledger: Ledger::new(tx),
            waiting: Vec::new(),
            types: HashMap::default(),
            external: None,
            context: None,
        };
        let result = work(&mut batch)?;
        batch.hand_over()?;
        batch.activity.answered.dedup();
        reached_commit = true;
        Ok((result, Change::Activity(batch.activity)))
    });
    let result = committed.inspect_err(|error| {
        if reached_commit {
            // After a failed commit they may be stored or not, so they must not be written again.
            replica.impressions.count_lost(slates.len());
        } else if error.is_passing() {
            replica.impressions.put_back(slates);
        } else {
            // The slates are not at fault. Their own failure is counted, and the sender needs to hear the batch's.
            let _ = replica.write_slates(&mut writer, slates);
        }
    })?;
    if !replica.storage.is_shared() {
        // The events are stored, so the caller must not hear of a failure. The next closing of slates repeats this.
        let _ = replica.close_answered_slates(&mut writer);
    }
    drop(writer);
    if replica.storage.is_guest() {
        let _ = replica.storage.prune_feed_if_due(replica);
    }
    Ok(result)
}

impl Batch<'_> {
    pub fn add_event(&mut self, user: UserId, step: Step, value: Option<f32>, amount: Option<f64>) {
        self.waiting.push(Stored { user, step, value, amount });
        self.activity.events.push((user, step));
    }

    /// Hands the store all that has been held back.
    fn hand_over(&mut self) -> Result<()> {
        self.end_external_slate()?;
        self.ledger.write()?;
        Ok(self.tx.append(&std::mem::take(&mut self.waiting))?)
    }

    /// A key's id as far as memory knows it. It is `Some(None)` if the key is known not to be in the store.
    fn known_id(&self, key: &UserKey) -> Option<Option<UserId>> {
        self.activity.keys.get(key).copied().or_else(|| self.replica.users.cached_id(key).map(Some))
    }

    /// Asks the store, in a few statements, what each of these events would otherwise ask it for itself: its owner's
    /// number, whether its session has anything to log in with, and what its owner was lately shown.
    pub fn look_up(&mut self, events: &[&Event]) -> Result<()> {
        let owners = Vec::from_iter(events.iter().filter_map(|event| UserKey::of(&event.user, &event.session)));
        let unknown = Vec::from_iter(owners.iter().filter(|key| self.known_id(key).is_none()));
        let ids = self.tx.intern_owners(&Vec::from_iter(unknown.iter().map(|key| key.owner())))?;
        self.activity.keys.extend(unknown.into_iter().cloned().zip(ids.into_iter().map(Some)));

        let logins = events.iter().filter(|event| event.user.is_some()).filter_map(|event| event.session.clone());
        let unknown = Vec::from_iter(logins.map(UserKey::Session).filter(|key| self.known_id(key).is_none()));
        let ids = self.tx.find_owners(&Vec::from_iter(unknown.iter().map(UserKey::owner)))?;
        self.activity.keys.extend(unknown.into_iter().zip(ids));

        let searchers = owners.iter().zip(events).filter(|(_, event)| event.recommendation.is_none());
        let searchers = searchers.filter_map(|(key, _)| self.known_id(key)?);
        self.replica.impressions.look_up(self.tx, searchers.filter(|user| !self.activity.shown.contains(user)))
    }

    /// The number of a user or session, which is new if they are.
    pub fn user(&mut self, key: UserKey) -> Result<UserId> {
        if let Some(Some(id)) = self.known_id(&key) {
            return Ok(id);
        }
        let id = key.intern(self.tx)?;
        self.activity.keys.insert(key, Some(id));
        Ok(id)
    }

    /// Stores a user's latest context.
    pub fn set_context(&mut self, key: UserKey, context: &Fields) -> Result<()> {
        let user = self.user(key)?;
        if self.context.as_ref().is_none_or(|last| (last.0, &last.1) != (user, context)) {
            store_context(self.tx, user, context)?;
            self.activity.answered.push(user);
            self.context = Some((user, context.clone()));
        }
        Ok(())
    }

    /// The number of an item, which is new if the item is.
    pub fn item(&self, name: &str) -> Result<ItemId> {
        Ok(self.replica.catalog.find(name).map_or_else(|| self.tx.intern_item(name), Ok)?)
    }

    pub fn event_type(&mut self, name: &str, rules: &EventRules) -> Result<EventType> {
        if let Some(&known) = self.types.get(name) {
            return Ok(known);
        }
        let id = if name == DEFAULT_KIND { KindId(0) } else { self.tx.intern_kind(name)? };
        let found = EventType { id, weight: self.replica.catalog.types().recipe().weight_under(rules, name) };
        self.types.insert(name.to_owned(), found);
        Ok(found)
    }

    /// Gives `user` all that a session did anonymously.
    pub fn log_in(&mut self, name: &str, user: UserId) -> Result<()> {
        let key = UserKey::Session(name.to_owned());
        if let Some(session) = self.known_id(&key).map_or_else(|| key.find(self.tx), Ok)? {
            self.hand_over()?;
            let events = self.tx.merge_session(session, user)?;
            self.activity.shown.insert(user);
            self.activity.logins.push(Login { name: Some(name.to_owned()), session, user, events });
        }
        self.activity.keys.insert(key, None);
        Ok(())
    }

    /// The slate in which the application's own impressions are being gathered.
    pub fn external_slate(&mut self) -> &mut Option<Slate> {
        &mut self.external
    }

    /// Stores those impressions as one slate. As a slate each, a page of them would push its first ones out of the
    /// few latest slates in which a click looks for its impression.
    pub fn end_external_slate(&mut self) -> Result<()> {
        let Some(slate @ Slate { user: Some(user), .. }) = self.external.take() else { return Ok(()) };
        let slate = Slate { token: Some(self.replica.impressions.next_token()), ..slate };
        self.tx.add_slates([&slate])?;
        self.ledger.add_slate(&slate)?;
        self.activity.shown.insert(user);
        self.activity.answered.push(user);
        Ok(())
    }
}
