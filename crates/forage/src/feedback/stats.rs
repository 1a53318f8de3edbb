//! What has happened to each item.

use forage_data::Step;
use serde::{Deserialize, Serialize};

/// One item's counts, over all time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ItemStats {
    pub likes: u64,
    /// The likes, each by the weight of its type.
    pub weighted_likes: f64,
    pub impressions: u64,
    /// The impressions that were clicked. Each is among the likes too.
    pub clicks: u64,
}

impl ItemStats {
    /// Counts a weighted event.
    pub fn count(&mut self, step: &Step) {
        self.likes += u64::from(step.is_like());
        self.weighted_likes += f64::from(step.weight);
    }

    pub fn uncount(&mut self, step: &Step) {
        self.likes = self.likes.saturating_sub(u64::from(step.is_like()));
        self.weighted_likes = (self.weighted_likes - f64::from(step.weight)).max(0.0);
    }

    /// The organic likes: those that no recommendation led to.
    pub fn organic_likes(&self) -> u64 {
        self.likes.saturating_sub(self.clicks)
    }

    /// The share of `weighted_likes` that goes with the organic likes.
    pub fn organic_weight(&self) -> f64 {
        self.weighted_likes * self.organic_likes() as f64 / self.likes.max(1) as f64
    }

    /// How often it has been put before a user, plus 1. The REN paper calls this n_k.
    pub fn exposure(&self) -> f32 {
        (1 + self.impressions + self.organic_likes()) as f32
    }
}

/// The likes of every item, at one moment.
pub(crate) struct LikeCounts {
    events: usize,
    items: Vec<Likes>,
}

/// Half the size of [`ItemStats`], since a recount lands at a random item for every event.
#[derive(Clone, Copy, Default)]
struct Likes {
    likes: u64,
    weighted: f64,
}

impl LikeCounts {
    pub(super) fn of(stats: &[ItemStats], events: usize) -> Self {
        Self {
            events,
            items: stats.iter().map(|item| Likes { likes: item.likes, weighted: item.weighted_likes }).collect(),
        }
    }

    /// Moves `stats` and `events` by as much as these counts differ from those `before`.
    pub(super) fn correct(&self, before: &Self, stats: &mut [ItemStats], events: &mut usize) {
        for ((stats, before), recounted) in stats.iter_mut().zip(&before.items).zip(&self.items) {
            stats.likes = (recounted.likes + stats.likes).saturating_sub(before.likes);
            stats.weighted_likes = (recounted.weighted + (stats.weighted_likes - before.weighted)).max(0.0);
        }
        *events = (self.events + *events).saturating_sub(before.events);
    }

    /// Counts of nothing, for the same items.
    pub fn zeroed(&self) -> Self {
        Self { events: 0, items: vec![Likes::default(); self.items.len()] }
    }

    /// Counts a weighted event.
    pub fn count(&mut self, step: &Step) {
        let item = &mut self.items[step.item.index()];
        item.likes += u64::from(step.is_like());
        item.weighted += f64::from(step.weight);
        self.events += 1;
    }
}
