//! Users and their friends: listing what is kept of them, and erasing it.

use std::time::Duration;

use forage_data::{Friendship, ItemId, Millis, Outcome, Slate, Step, UserId};
use forage_store::{Erased, SlateId};
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};

use crate::updates::Update;
use crate::{Engine, Error, Name, Result, StoreError};

/// The write-ahead log cannot be emptied during a long read. That is waited out for half a minute, with writes going on.
const LOG_ATTEMPTS: usize = 60;
const LOG_PAUSE: Duration = Duration::from_millis(400);

/// One page of a user's events, oldest first.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub events: Vec<PastEvent>,
    /// How many events there are on all pages.
    pub total: usize,
    /// What to pass for the next page. `None` on the last.
    pub cursor: Option<usize>,
}

/// An event as it is kept.
#[derive(Clone, Debug, PartialEq)]
pub struct PastEvent {
    pub item: String,
    pub kind: String,
    pub value: Option<f32>,
    /// 0 if it came from a log without times.
    pub time: Millis,
    pub liked: bool,
}

/// What must be taken out of the counts when a user is erased. It has neither their name nor any time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Erasure {
    user: Option<UserId>,
    steps: Vec<Step>,
    /// Each with whether it was clicked.
    impressions: Vec<(SlateId, ItemId, bool)>,
    followers: Vec<UserId>,
}

impl Erasure {
    fn new(user: UserId, Erased { events, slates, followers }: Erased) -> Self {
        let mut steps: Vec<Step> = events.iter().map(|event| Step { time: 0, session: 0, ..event.step }).collect();
        steps.sort_by_key(|step| step.item);
        let impressions = |(id, slate): (SlateId, Slate)| {
            slate.slots.into_iter().map(move |slot| (id, slot.item, slot.outcome == Outcome::Clicked))
        };
        Self { user: Some(user), steps, impressions: slates.into_iter().flat_map(impressions).collect(), followers }
    }
}

impl Engine {
    /// Every user and anonymous session, in the order in which they were first met.
    pub fn users(&self) -> Result<Vec<Name>> {
        self.read(|store| Ok(store.identities()?.into_iter().map(Name::from).collect()))
    }

    /// The last `limit` of those, newest first.
    pub fn latest_users(&self, limit: usize) -> Result<Vec<Name>> {
        self.read(|store| {
            let newest = (0..store.user_count()? as u32).rev().take(limit);
            newest.filter_map(|user| store.identity(UserId(user)).transpose()).map(|name| Ok(name?.into())).collect()
        })
    }

    /// The user of this name, or else the session, since a log may have only those.
    pub fn identify(&self, name: &str) -> Result<Option<Name>> {
        for name in [Name::User, Name::Session].map(|sort| sort(name.to_owned())) {
            if self.user_id(&name)?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Up to `limit` of the events of a user or session, from where `cursor` left off.
    pub fn events_of(&self, name: &Name, cursor: Option<usize>, limit: usize) -> Result<History> {
        let unknown = || Error::Unknown { field: name.field(), what: name.field(), id: name.text().to_owned() };
        self.sync()?;
        let id = self.user_id(name)?.ok_or_else(unknown)?;
        let (events, kinds) = self.read(|store| {
            let events = store.events_of(id)?;
            self.adopt_names(store)?;
            Ok((events, store.kinds()?))
        })?;
        // A cursor names an event and not an offset, which a late event would shift.
        let find = |cursor| events.iter().position(|&(arrival, _)| arrival == cursor).map(|at| at + 1);
        let no_such = || Error::Unknown { field: "cursor", what: "cursor", id: cursor.unwrap_or(0).to_string() };
        let rest = &events[cursor.map_or(Some(0), find).ok_or_else(no_such)?..];
        let page = &rest[..limit.min(rest.len())];
        let state = self.state.read();
        let named = page.iter().map(|(_, event)| PastEvent {
            item: state.catalogue.name(event.step.item.0),
            kind: kinds[event.step.kind.index()].clone(),
            value: event.value,
            time: event.step.time,
            liked: event.step.is_like(),
        });
        let cursor = page.last().filter(|_| page.len() < rest.len()).map(|&(arrival, _)| arrival);
        Ok(History { events: named.collect(), total: events.len(), cursor })
    }

    /// Erases the events, impressions and edges of a user or session from the store and its files. They leave the
    /// weights with the next training, which also removes every earlier model.
    pub fn delete_user(&self, name: &Name) -> Result<()> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        self.outbox.lock().forget(|other| other == name);
        self.write(&mut store, |store| {
            let erasure = name.find(store)?.map(|user| store.erase_user(user).map(|erased| Erasure::new(user, erased)));
            Ok(((), Update::Erased(erasure.transpose()?.unwrap_or_default())))
        })?;
        // Also for a name that is gone, so that a call that failed here can be repeated.
        for _ in 0..LOG_ATTEMPTS {
            match store.empty_log() {
                Err(StoreError::Busy) => MutexGuard::unlocked(&mut store, || std::thread::sleep(LOG_PAUSE)),
                emptied => return Ok(emptied?),
            }
        }
        Err(StoreError::Busy.into())
    }

    pub(crate) fn apply_erasure(&self, Erasure { user, steps, impressions, followers }: Erasure) {
        let Some(user) = user else { return };
        if self.is_shared() {
            self.outbox.lock().forget(|name| self.people.id(name) == Some(user));
        }
        let state = &mut *self.state.write();
        let known = &mut state.known;
        known.events = known.events.saturating_sub(steps.len());
        for step in &steps {
            known.tallies[step.item.index()]
                .uncount(&Step { weight: step.weight * state.weights[step.kind.index()], ..*step });
        }
        for &(id, item, clicked) in impressions.iter().filter(|(id, ..)| Some(*id) <= known.ledger.counted) {
            let tally = &mut known.tallies[item.index()];
            tally.shown = tally.shown.saturating_sub(1);
            tally.clicked = tally.clicked.saturating_sub(clicked.into());
            known.clicks.wait(item.0, -i32::from(Some(id) > known.ledger.settled));
        }
        steps.iter().for_each(|step| state.set_priors(step.item.index()..step.item.index() + 1));
        self.people.forget_names();
        self.people.forget(user);
        self.people.carries.remove(&user);
        followers.into_iter().for_each(|follower| self.people.forget_answers(follower));
    }

    /// Adds directed edges, or replaces their weights.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<()> {
        self.write(&mut self.store.lock(), |store| Ok(((), Update::Friends(store.put_friends(friendships)?))))
    }

    /// Removes the edge from `user` to `friend`, if there is one.
    pub fn remove_friend(&self, user: &str, friend: &str) -> Result<()> {
        self.write(&mut self.store.lock(), |store| {
            let edge = store.find_user(user)?.zip(store.find_user(friend)?);
            edge.map(|(user, friend)| store.remove_friend(user, friend)).transpose()?;
            Ok(((), Update::Friends(Vec::from_iter(edge.map(|(user, _)| user)))))
        })
    }
}
