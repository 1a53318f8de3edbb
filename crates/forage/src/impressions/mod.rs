//! The slates that were served: their ids, the buffer on their way to the store, and paging. It learns nothing.

mod buffer;
mod pages;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use buffer::ImpressionBuffer;
pub(crate) use buffer::Unwritten;
use foldhash::HashSet;
use forage_data::{ItemId, LoggedCandidate, Millis, Outcome, Slate, Slot, UserId};
use forage_policy::click::{Candidate, Choice, Pick};
use forage_store::{Ledger, SlateId, Store, Transaction};
use pages::{Page, RecentPages};
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokens::Tokens;
pub(crate) use tokens::{Draw, first_token};

use crate::api::{Arm, Clock, Error, RecommendationId, Request, Result, UserKey};
use crate::storage::{Change, Storage};
use crate::users::{User, UserCache, store_context};

/// The most items that the pages before a slate may hold.
const MAX_PAGED_ITEMS: usize = 10_000;
/// Another replica's slate is waited for until it is this old, since each writes them several times a second.
const IN_FLIGHT: Millis = 500;
/// An event that names no recommendation answers the latest of this many of its user's slates that had its item.
const SEARCHED_SLATES: usize = 10;
const SHOWN_USERS: usize = 12_500;
const SHOWN_BYTES: u64 = 16 << 20;

#[derive(Clone)]
struct Bytes;

impl Weighter<UserId, Arc<[ItemId]>> for Bytes {
    fn weight(&self, _: &UserId, items: &Arc<[ItemId]>) -> u64 {
        const OVERHEAD: usize = 256;
        (size_of_val(&**items) + OVERHEAD) as u64
    }
}

/// Whom some pages were for, and all their items.
#[derive(Default)]
pub(crate) struct EarlierPages {
    pub user: Option<UserKey>,
    pub items: Vec<ItemId>,
}

/// One lock for all that a request touches here.
#[derive(Default)]
struct Recent {
    tokens: Tokens,
    buffer: ImpressionBuffer,
    pages: RecentPages,
}

pub(crate) struct ImpressionLog {
    storage: Arc<Storage>,
    users: Arc<UserCache>,
    clock: Clock,
    recent: Mutex<Recent>,
    /// The items of each user's latest stored slates, so that an event on any other item need not search those.
    shown: Cache<UserId, Arc<[ItemId]>, Bytes>,
}

impl ImpressionLog {
    pub fn new(storage: Arc<Storage>, users: Arc<UserCache>, clock: Clock) -> Self {
        Self {
            storage,
            users,
            clock,
            recent: Mutex::default(),
            shown: Cache::with_weighter(SHOWN_USERS, SHOWN_BYTES, Bytes),
        }
    }

    /// Sets the number that keeps this replica's tokens apart from the others'.
    pub fn set_replica(&self, number: i64) {
        self.recent.lock().tokens.set_replica(number);
    }

    pub fn next_token(&self) -> i64 {
        self.recent.lock().tokens.next(self.clock.now())
    }

    pub fn next_draw(&self) -> Draw {
        self.recent.lock().tokens.next_draw()
    }

    /// Gives a slate its id and records it as shown, as far as the request wants either.
    pub fn record(
        &self,
        request: &Request,
        user: &User,
        choice: &Choice,
        arm: Option<&Arm>,
    ) -> Option<RecommendationId> {
        let (first_visit, user) = (user.history.likes.is_empty(), request.key());
        let viewer = user.clone().filter(|_| request.track && (arm.is_some() || !choice.picks.is_empty()));
        if viewer.is_none() && !request.pageable {
            return None;
        }
        let (now, after) = (self.clock.now(), request.after.map(|id| id.0));
        let unwritten = viewer.map(|user| {
            let slate = Slate {
                user: self.users.cached_id(&user),
                time: request.time.unwrap_or(now),
                placement: request.placement.clone(),
                arm: arm.map(|arm| arm.name.clone()).unwrap_or_default(),
                after,
                ..logged(choice, first_visit)
            };
            Unwritten { user, slate, context: request.context.clone() }
        });
        let items = choice.picks.iter().map(|pick| ItemId(pick.item)).collect();
        let Recent { tokens, buffer, pages } = &mut *self.recent.lock();
        let token = tokens.next(now);
        pages.push(Page { token, after, user, items });
        if let Some(mut unwritten) = unwritten {
            unwritten.slate.token = Some(token);
            buffer.push(unwritten);
        }
        Some(RecommendationId(token))
    }

    /// Whether so many slates wait that they should be written now.
    pub fn is_full(&self) -> bool {
        self.recent.lock().buffer.is_full()
    }

    pub fn has_unwritten(&self) -> bool {
        !self.recent.lock().buffer.is_empty()
    }

    /// Empties the buffer. The slates must be written, put back or counted as lost.
    pub fn take(&self) -> Vec<Unwritten> {
        self.recent.lock().buffer.take()
    }

    pub fn put_back(&self, slates: Vec<Unwritten>) {
        self.recent.lock().buffer.put_back(slates);
    }

    pub fn count_lost(&self, slates: usize) {
        self.recent.lock().buffer.lost += slates as u64;
    }

    pub fn tracked_count(&self) -> u64 {
        self.recent.lock().buffer.tracked
    }

    pub fn lost_count(&self) -> u64 {
        self.recent.lock().buffer.lost
    }

    /// Stores slates that were taken from the buffer, and returns their users.
    pub fn write(&self, tx: &Transaction, slates: &mut [Unwritten]) -> Result<HashSet<UserId>> {
        for Unwritten { user, slate, context } in &mut *slates {
            slate.user = match self.users.cached_id(user) {
                None if slate.user.is_none() => Some(user.intern(tx)?),
                // Another replica may have erased them since, and their slate must not bring them back.
                None => user.find(tx)?,
                known => known,
            };
            slate.user.map_or(Ok(()), |user| store_context(tx, user, context))?;
        }
        let users: HashSet<UserId> = slates.iter().filter_map(|unwritten| unwritten.slate.user).collect();
        if !users.is_empty() {
            let slates = slates.iter().map(|unwritten| &unwritten.slate).filter(|slate| slate.user.is_some());
            // One without items only enrols its user in an experiment.
            tx.add_slates(slates.clone().filter(|slate| !slate.slots.is_empty()))?;
            let mut ledger = Ledger::new(tx);
            slates.into_iter().try_for_each(|slate| ledger.add_slate(slate))?;
            ledger.write()?;
        }
        Ok(users)
    }

    /// A user's latest slates, oldest first, or none if it is known that `item` is not in them. Only a write may ask.
    /// `has_new_slates` says that its transaction has given the user slates, which the cache must not hear of yet.
    pub fn latest_with(
        &self,
        store: &Store,
        user: UserId,
        item: ItemId,
        has_new_slates: bool,
    ) -> Result<Vec<(SlateId, Slate)>> {
        let cached = self.shown.get(&user).filter(|_| !has_new_slates);
        if cached.as_ref().is_some_and(|items| !items.contains(&item)) {
            return Ok(Vec::new());
        }
        let slates = store.slates_of(user, SEARCHED_SLATES)?;
        if cached.is_none() && !has_new_slates {
            self.shown.insert(user, slates.iter().flat_map(|(_, slate)| &slate.slots).map(|slot| slot.item).collect());
        }
        Ok(slates)
    }

    /// Reads at once what these users were shown, so that [`latest_with`](Self::latest_with) need not ask for each.
    /// Only a write may call it, and only for users whom its transaction has given no slates.
    pub fn look_up(&self, store: &Store, users: impl Iterator<Item = UserId>) -> Result<()> {
        let unknown = Vec::from_iter(HashSet::from_iter(users.filter(|user| !self.shown.contains_key(user))));
        if unknown.len() > 1 {
            let mut shown = store.items_shown_to(&unknown, SEARCHED_SLATES)?;
            unknown
                .into_iter()
                .for_each(|user| self.shown.insert(user, shown.remove(&user).unwrap_or_default().into()));
        }
        Ok(())
    }

    /// Waits a moment for a slate that another replica has served and may not yet have written, on behalf of a request
    /// that was `asked` at that time.
    pub fn await_slate(&self, token: i64, asked: Millis) -> Result<()> {
        let is_theirs = self.storage.is_shared() && !self.recent.lock().tokens.is_ours(token);
        // Their clock may be ahead of ours.
        let is_recent = || self.clock.now() - asked.min(tokens::time_of(token)) < IN_FLIGHT;
        while is_theirs && is_recent() && self.storage.read(|store| Ok(store.find_slate(token)?))?.is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// A slate and the pages before it.
    pub fn pages_up_to(&self, last: RecommendationId) -> Result<EarlierPages> {
        let (mut pages, mut next, asked) = (EarlierPages::default(), Some(last.0), self.clock.now());
        for _ in 0..MAX_PAGED_ITEMS {
            let Some(token) = next else { return Ok(pages) };
            self.await_slate(token, asked)?;
            let remembered = self.recent.lock().pages.get(token);
            let page = remembered.map_or_else(|| self.storage.read(|store| Page::read(store, token)), Ok)?;
            pages.items.extend(page.items);
            (pages.user, next) = (pages.user.or(page.user), page.after);
            if pages.items.len() > MAX_PAGED_ITEMS {
                break;
            }
        }
        Err(Error::invalid("after", format!("goes past the {MAX_PAGED_ITEMS} items that can be paged through")))
    }

    /// Takes a name off the remembered pages. A user who has only had untracked slates is in no store to be erased from.
    pub fn anonymise(&self, key: &UserKey) {
        self.recent.lock().pages.anonymise(|other| other == key);
    }

    /// Drops whatever a committed change has made out of date. It must hear of an erasure before the users' cache
    /// does, which then no longer knows the name.
    pub fn apply(&self, change: &Change) {
        match change {
            Change::Activity(activity) => {
                let merged = activity.logins.iter().flat_map(|login| [&login.session, &login.user]);
                activity.shown.iter().chain(merged).for_each(|user| drop(self.shown.remove(user)));
            }
            Change::Erased(erasure) => {
                let Some(user) = erasure.user else { return };
                self.shown.remove(&user);
                self.recent.lock().pages.anonymise(|key| self.users.cached_id(key) == Some(user));
            }
            Change::Everything | Change::Retracted(_) => self.shown.clear(),
            Change::Experiments
            | Change::Items(_)
            | Change::Scenarios
            | Change::Friends(_)
            | Change::Attributes(_)
            | Change::TimedOut(_) => {}
        }
    }
}

/// A policy's choice as the log keeps it, with what is needed to learn from it and to replay it.
fn logged(Choice { picks, cost, candidates }: &Choice, first_visit: bool) -> Slate {
    let slot = |(position, pick): (u16, &Pick)| Slot {
        item: ItemId(pick.item),
        position,
        outcome: Outcome::Pending,
        propensity: pick.propensity,
        features: pick.features.into(),
        position_bias: candidates.position_bias.get(usize::from(position)).copied().unwrap_or(0.0),
        explored: pick.explored,
        first_visit,
        ..Slot::default()
    };
    let candidate = |&Candidate { item, logit, user_sd, ucb_bonus }: &Candidate| LoggedCandidate {
        item: ItemId(item),
        logit,
        user_sd,
        ucb_bonus,
    };
    Slate {
        cost: *cost,
        slots: (0..=u16::MAX).zip(picks).map(slot).collect(),
        candidates: candidates.items.iter().map(candidate).collect(),
        ..Slate::default()
    }
}
