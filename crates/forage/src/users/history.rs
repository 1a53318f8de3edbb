//! What one user has done, in the forms that ranking reads.

use forage_data::{ItemId, Step};
use forage_model::Model;

/// How many of a user's latest likes speak for them as a friend.
const RECENT_LIKES: usize = 500;

/// Every list of items is ascending, and has each item once.
#[derive(Clone, Default)]
pub(crate) struct UserHistory {
    /// As many of the latest events as a model may read, oldest first, weighted by their types.
    pub recent: Vec<Step>,
    /// Every item that they have had an event with.
    pub seen: Vec<ItemId>,
    /// Those of them whose last event was not a like.
    pub disliked: Vec<ItemId>,
    /// Their latest likes.
    pub likes: Vec<ItemId>,
}

fn sorted_set(items: impl Iterator<Item = ItemId>) -> Vec<ItemId> {
    let mut items: Vec<ItemId> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

impl UserHistory {
    /// From all of a user's weighted events, oldest first.
    pub fn new(steps: &[Step]) -> Self {
        let newest_first = || steps.iter().rev();
        let mut last_events: Vec<(ItemId, bool)> = newest_first().map(|step| (step.item, step.is_like())).collect();
        // The sort is stable, so the newest event of each item is the one that stays.
        last_events.sort_by_key(|&(item, _)| item);
        last_events.dedup_by_key(|&mut (item, _)| item);
        Self {
            recent: steps[steps.len().saturating_sub(Model::HISTORY_STEPS)..].to_vec(),
            seen: last_events.iter().map(|&(item, _)| item).collect(),
            disliked: last_events.iter().filter(|(_, is_like)| !is_like).map(|&(item, _)| item).collect(),
            likes: sorted_set(newest_first().filter(|step| step.is_like()).take(RECENT_LIKES).map(|step| step.item)),
        }
    }

    /// The same user after some more steps, without reading their whole history again.
    pub fn followed_by(&self, steps: &[Step]) -> Self {
        let Self { recent, seen, disliked, likes } = Self::new(&[&self.recent, steps].concat());
        let still_disliked = self.disliked.iter().filter(|item| seen.binary_search(item).is_err());
        Self {
            disliked: sorted_set(disliked.iter().chain(still_disliked).copied()),
            seen: sorted_set(seen.iter().chain(&self.seen).copied()),
            likes: sorted_set(likes.iter().chain(&self.likes).copied()),
            recent,
        }
    }

    pub fn having_seen(mut self, items: Vec<ItemId>) -> Self {
        if !items.is_empty() {
            self.seen = sorted_set(self.seen.into_iter().chain(items));
        }
        self
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.recent) + size_of::<ItemId>() * (self.seen.len() + self.disliked.len() + self.likes.len())
    }
}
