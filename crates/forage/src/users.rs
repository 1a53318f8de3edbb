//! Users and their friends: listing what is kept of them, and erasing it.

use std::time::Duration;

use forage_data::{Friendship, Millis, Outcome};
use forage_store::Erased;
use parking_lot::MutexGuard;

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

impl Engine {
    /// Every user and anonymous session, in the order in which they were first met.
    pub fn users(&self) -> Result<Vec<Name>> {
        self.read(|store| Ok(store.identities()?.into_iter().map(Name::from).collect()))
    }

    /// Up to `limit` of the events of a user or session, from where `cursor` left off.
    pub fn events_of(&self, name: &Name, cursor: Option<usize>, limit: usize) -> Result<History> {
        let unknown = || Error::Unknown { field: name.field(), what: name.field(), id: name.text().to_owned() };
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
            item: state.catalogue.items()[event.step.item.index()].id.clone(),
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
        self.outbox.lock().forget(name);
        if let Some(user) = name.find(&store)? {
            let Erased { events, slates, followers } = store.erase_user(user)?;
            self.adopt_names(&store)?;
            let state = &mut *self.state.write();
            for mut step in events.iter().map(|event| event.step) {
                step.weight *= state.weights[step.kind.index()];
                state.known.tallies[step.item.index()].uncount(&step);
            }
            let known = &mut state.known;
            known.events = known.events.saturating_sub(events.len());
            for (id, slate) in slates.iter().filter(|(id, _)| Some(*id) <= known.ledger.counted) {
                for slot in &slate.slots {
                    let tally = &mut known.tallies[slot.item.index()];
                    tally.shown = tally.shown.saturating_sub(1);
                    tally.clicked = tally.clicked.saturating_sub(u64::from(slot.outcome == Outcome::Clicked));
                    known.clicks.wait(slot.item.0, -i32::from(Some(*id) > known.ledger.settled));
                }
            }
            state.refresh_priors();
            self.people.forget_name(name);
            self.people.forget(user);
            followers.into_iter().for_each(|follower| self.people.forget_answers(follower));
        }
        // Also for a name that is gone, so that a call that failed here can be repeated.
        for _ in 0..LOG_ATTEMPTS {
            match store.empty_log() {
                Err(StoreError::Busy) => MutexGuard::unlocked(&mut store, || std::thread::sleep(LOG_PAUSE)),
                emptied => return Ok(emptied?),
            }
        }
        Err(StoreError::Busy.into())
    }

    /// Adds directed edges, or replaces their weights.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<()> {
        let mut store = self.store.lock();
        store.put_friends(friendships)?;
        for friendship in friendships {
            store.find_user(&friendship.user)?.inspect(|&user| self.people.forget_answers(user));
        }
        Ok(())
    }

    /// Removes the edge from `user` to `friend`, if there is one.
    pub fn remove_friend(&self, user: &str, friend: &str) -> Result<()> {
        let mut store = self.store.lock();
        if let (Some(user), Some(friend)) = (store.find_user(user)?, store.find_user(friend)?) {
            store.remove_friend(user, friend)?;
            self.people.forget_answers(user);
        }
        Ok(())
    }
}
