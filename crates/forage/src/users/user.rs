//! One user as a request sees them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use forage_data::{ItemId, UserId};
use forage_policy::click::{Trait, Trial, UserPosterior};
use forage_policy::papers::LinUcb;
use parking_lot::Mutex;

use super::UserHistory;
use crate::sequence::UserEmbedding;

/// A cached value that holds for one epoch of whatever it was worked out from.
pub(crate) struct Memo<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Clone for Memo<T> {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl<T> Memo<T> {
    pub fn get(&self, epoch: u64) -> Option<Arc<T>> {
        self.0.lock().as_ref().filter(|(made, _)| *made == epoch).map(|(_, value)| value.clone())
    }

    pub fn set(&self, epoch: u64, value: T) -> Arc<T> {
        self.0.lock().insert((epoch, Arc::new(value))).1.clone()
    }
}

/// A user's history, and what ranking has worked out from it so far. A change to the user replaces the whole value.
#[derive(Default)]
pub(crate) struct User {
    /// `None` for one who is not in the store.
    pub id: Option<UserId>,
    pub history: Arc<UserHistory>,
    pub embedding: Memo<UserEmbedding>,
    pub posterior: Memo<UserPosterior>,
    pub linucb: Memo<LinearUser>,
    pub isr: Memo<LinearUser>,
    /// How many more of their impressions may time out before the posterior is worth fitting again.
    pub(super) slack: AtomicUsize,
}

impl User {
    pub fn new(id: Option<UserId>, history: UserHistory) -> Self {
        Self { id, history: history.into(), ..Self::default() }
    }
}

/// A user's LinUCB posterior, and how many answers it was fitted to.
pub(crate) struct LinearUser {
    pub posterior: LinUcb,
    pub answers: usize,
}

/// One answered impression, and where it was shown.
#[derive(Clone)]
pub(crate) struct PlacedTrial {
    pub trial: Trial,
    pub placement: Arc<str>,
}

/// A friend, or a friend of a friend.
#[derive(Clone)]
pub(crate) struct Tie {
    /// `None` in a profile that was exported.
    pub id: Option<UserId>,
    pub history: Arc<UserHistory>,
    /// How much they count before the user has answered anything.
    pub weight: f32,
}

/// A user's answers to slates, their friends and their traits. It takes further reads of the store, so it is loaded only when a
/// policy has no posterior cached.
#[derive(Clone, Default)]
pub(crate) struct UserFeedback {
    /// Oldest first.
    pub trials: Vec<PlacedTrial>,
    pub friends: Vec<Tie>,
    /// The friends of friends who make up for having few friends.
    pub acquaintances: Vec<Tie>,
    pub traits: Vec<Trait>,
}

impl UserFeedback {
    /// Each item that the user liked (`true`) or passed over, in or outside a slate, in the form that policies take.
    pub fn answers(&self, history: &UserHistory) -> Vec<(u32, bool)> {
        let skips = self.trials.iter().filter(|placed| !placed.trial.clicked).map(|placed| (placed.trial.item, false));
        let mut answers: Vec<_> = history.likes.iter().map(|&ItemId(item)| (item, true)).chain(skips).collect();
        answers.sort_by_key(|&(item, _)| item);
        answers.dedup_by_key(|&mut (item, _)| item);
        answers
    }
}
