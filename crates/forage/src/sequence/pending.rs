//! Whose events the model has yet to be fine-tuned on.

use std::collections::BTreeMap;

use forage_data::UserId;
use parking_lot::Mutex;

/// Beyond this many users, new events wait for the next full training.
const MOST_USERS: usize = 50_000;

/// For each user, how many of their latest events are new to a model.
pub(crate) type NewEvents = BTreeMap<UserId, usize>;

#[derive(Default)]
pub(crate) struct PendingEvents(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    /// New to the model in service.
    users: NewEvents,
    events: usize,
    /// New to the candidate that is being trained, if one is.
    since_candidate: Option<NewEvents>,
}

impl Pending {
    fn add(&mut self, user: UserId, events: usize) {
        self.events += events;
        for new in std::iter::once(&mut self.users).chain(&mut self.since_candidate) {
            if new.len() < MOST_USERS {
                *new.entry(user).or_default() += events;
            }
        }
    }

    fn replace(&mut self, new: NewEvents) -> NewEvents {
        self.events = new.values().sum();
        std::mem::replace(&mut self.users, new)
    }
}

impl PendingEvents {
    /// Notes that each of these users has this many more events.
    pub fn add(&self, events: impl IntoIterator<Item = (UserId, usize)>) {
        let mut pending = self.0.lock();
        events.into_iter().for_each(|(user, events)| pending.add(user, events));
    }

    pub fn take(&self) -> NewEvents {
        self.0.lock().replace(NewEvents::new())
    }

    pub fn event_count(&self) -> usize {
        self.0.lock().events
    }

    pub fn user_count(&self) -> usize {
        self.0.lock().users.len()
    }

    /// Starts to note the events that a candidate's training will miss. Returns those that the model in service lacks.
    pub fn begin_candidate(&self) -> NewEvents {
        let mut pending = self.0.lock();
        pending.since_candidate = Some(NewEvents::new());
        pending.users.clone()
    }

    /// The candidate now serves. It lacks the events that were `held_out` from it, and those that came since it began.
    pub fn promote_candidate(&self, held_out: NewEvents) {
        let mut pending = self.0.lock();
        let missed = pending.since_candidate.take().unwrap_or_default();
        pending.replace(held_out);
        missed.into_iter().for_each(|(user, events)| pending.add(user, events));
    }

    pub fn drop_candidate(&self) {
        self.0.lock().since_candidate = None;
    }
}
