//! Loading a user's answers and friends.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use forage_data::{Fields, Slate, UserId};
use forage_store::{SlateId, Store};

use super::user::{PlacedTrial, Tie};
use super::{User, UserCache, UserFeedback, stored_traits};
use crate::api::Result;
use crate::feedback::own_trials;

/// How many of a user's latest slates, and of the trials in those, shape their posterior.
const RECENT_SLATES: usize = 100;
const RECENT_TRIALS: usize = 1000;
/// How many of a user's friends count, by falling weight.
const MOST_FRIENDS: usize = 200;
/// A user with fewer friends than this is given friends of friends up to this number...
const ENOUGH_TIES: usize = 48;
/// ...who together count for at most this many friends.
const ACQUAINTANCES_WEIGHT: f32 = 8.0;

/// What the store has of one user, beside their events.
pub(super) struct StoredFeedback {
    slates: Vec<(SlateId, Slate)>,
    edges: Vec<(UserId, Option<f32>)>,
    attributes: Fields,
}

impl StoredFeedback {
    pub fn read(store: &Store, id: UserId) -> Result<Self> {
        let (slates, edges) = (store.slates_of(id, RECENT_SLATES)?, store.friends_of(id, MOST_FRIENDS)?);
        Ok(Self { slates, edges, attributes: store.user_attributes(id)? })
    }
}

impl UserCache {
    /// The user's latest answered impressions and their friends, without friends of friends.
    pub fn feedback(&self, user: &User) -> Result<UserFeedback> {
        let Some(id) = user.id else { return Ok(UserFeedback::default()) };
        self.feedback_from(user, self.storage.read(|store| StoredFeedback::read(store, id))?)
    }

    pub(super) fn feedback_from(&self, user: &User, stored: StoredFeedback) -> Result<UserFeedback> {
        let StoredFeedback { slates, edges, attributes } = stored;
        let (mut trials, items, mut placement) = (Vec::new(), self.catalog.len(), Arc::from(""));
        for (trial, slate) in own_trials(&slates).filter(|(trial, _)| (trial.item as usize) < items) {
            if *placement != *slate.placement {
                placement = slate.placement.as_str().into();
            }
            trials.push(PlacedTrial { trial, placement: Arc::clone(&placement) });
        }
        trials.drain(..trials.len().saturating_sub(RECENT_TRIALS));
        user.slack.store(trials.len() / 8, Relaxed);
        let friends = edges.into_iter().map(|(id, weight)| self.tie(id, weight.unwrap_or(1.0)));
        Ok(UserFeedback {
            trials,
            friends: friends.collect::<Result<_>>()?,
            acquaintances: Vec::new(),
            traits: stored_traits(&attributes),
        })
    }

    /// The same with friends of friends.
    pub fn feedback_with_acquaintances(&self, user: &User) -> Result<UserFeedback> {
        self.with_acquaintances(user, self.feedback(user)?)
    }

    /// Those whom more friends know come first, and a friend who knows everybody says less about each.
    pub(super) fn with_acquaintances(&self, user: &User, feedback: UserFeedback) -> Result<UserFeedback> {
        let room = ENOUGH_TIES.saturating_sub(feedback.friends.len());
        let mut strengths: BTreeMap<UserId, f32> = BTreeMap::new();
        for friend in feedback.friends.iter().filter(|friend| room > 0 && friend.weight > 0.0) {
            let Some(id) = friend.id else { continue };
            let edges = self.storage.read(|store| Ok(store.friends_of(id, ENOUGH_TIES)?))?;
            for &(other, _) in edges.iter().filter(|(other, _)| Some(*other) != user.id) {
                *strengths.entry(other).or_default() += friend.weight / (edges.len() as f32).sqrt();
            }
        }
        let mut strongest: Vec<(UserId, f32)> = strengths.into_iter().collect();
        strongest.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        strongest.truncate(room);
        let total: f32 = strongest.iter().map(|(_, strength)| strength).sum();
        let scale = ACQUAINTANCES_WEIGHT.min(strongest.len() as f32 / 2.0) / total;
        let acquaintances = strongest.into_iter().map(|(id, strength)| self.tie(id, scale * strength));
        Ok(UserFeedback { acquaintances: acquaintances.collect::<Result<_>>()?, ..feedback })
    }

    fn tie(&self, id: UserId, weight: f32) -> Result<Tie> {
        Ok(Tie { id: Some(id), history: self.get(id)?.history.clone(), weight })
    }
}
