//! What has happened to each item.

use forage_data::{Sequences, Step, UserId};
use serde::{Deserialize, Serialize};

use super::backers::Backers;
use crate::catalog::EventTypes;

/// One item's counts, over all time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ItemStats {
    pub likes: u64,
    /// The likes, each by the weight of its type.
    pub weighted_likes: f64,
    /// How many different users liked it and some other item too.
    pub backers: u64,
    pub impressions: u64,
    /// The impressions that were clicked. Each is among the likes too.
    pub clicks: u64,
    /// The low ratings and other explicit dislikes.
    #[serde(default)]
    pub dislikes: u64,
}

impl ItemStats {
    /// Counts a weighted event.
    pub fn count(&mut self, step: &Step, types: &EventTypes) {
        self.dislikes += u64::from(types.counts_against(step));
        self.likes += u64::from(step.is_like());
        self.weighted_likes += f64::from(step.weight);
    }

    pub fn uncount(&mut self, step: &Step, types: &EventTypes) {
        self.dislikes = self.dislikes.saturating_sub(types.counts_against(step).into());
        self.likes = self.likes.saturating_sub(u64::from(step.is_like()));
        self.weighted_likes = (self.weighted_likes - f64::from(step.weight)).max(0.0);
        self.backers = self.backers.min(self.likes);
    }

    /// The organic likes: those that no recommendation led to.
    pub fn organic_likes(&self) -> u64 {
        self.likes.saturating_sub(self.clicks)
    }

    /// The share of its likes that may count towards its popularity.
    pub fn credence(&self) -> f64 {
        if self.likes == 0 { 1.0 } else { credible(self.likes, self.backers) / self.likes as f64 }
    }

    /// The share of `weighted_likes` that goes with the credible organic likes.
    pub fn organic_weight(&self) -> f64 {
        self.credence() * self.weighted_likes * self.organic_likes() as f64 / self.likes.max(1) as f64
    }

    /// How often it has been put before a user, plus 1. The REN paper calls this n_k.
    pub fn exposure(&self) -> f32 {
        (1 + self.impressions + self.organic_likes()) as f32
    }
}

/// Repeats and one-click visitors can double what an item's backers give it. Beyond that only their logarithm counts,
/// which still ranks a shop that has no others.
pub(super) fn credible(likes: u64, backers: u64) -> f64 {
    let (likes, doubled) = (likes as f64, 2.0 * backers as f64 + 1.0);
    if likes <= doubled { likes } else { doubled + (likes - doubled).ln_1p() }
}

/// The likes of every item, at one moment.
pub(crate) struct LikeCounts {
    events: usize,
    items: Vec<Likes>,
    backers: Backers,
}

/// Smaller than [`ItemStats`], since a recount lands at a random item for every event.
#[derive(Clone, Copy, Default)]
struct Likes {
    likes: u64,
    weighted: f64,
    dislikes: u64,
    backers: u64,
}

impl LikeCounts {
    pub(super) fn of(stats: &[ItemStats], events: usize) -> Self {
        let likes = |item: &ItemStats| Likes {
            likes: item.likes,
            weighted: item.weighted_likes,
            backers: item.backers,
            dislikes: item.dislikes,
        };
        Self { events, items: stats.iter().map(likes).collect(), backers: Backers::of_whole_log() }
    }

    /// The counts of these weighted histories, in a catalogue of this many items.
    pub fn of_log(histories: &Sequences, items: usize, types: &EventTypes) -> Self {
        let mut counts = Self::none(items);
        for (user, history) in (0..).map(UserId).zip(histories.iter()) {
            history.iter().for_each(|step| counts.count(user, step, types));
        }
        counts
    }

    fn none(items: usize) -> Self {
        Self { events: 0, items: vec![Likes::default(); items], backers: Backers::of_whole_log() }
    }

    /// Moves `stats` and `events` by as much as these counts differ from those `before`.
    pub(super) fn correct(&self, before: &Self, stats: &mut [ItemStats], events: &mut usize) {
        for ((stats, before), recounted) in stats.iter_mut().zip(&before.items).zip(&self.items) {
            stats.likes = (recounted.likes + stats.likes).saturating_sub(before.likes);
            stats.dislikes = (recounted.dislikes + stats.dislikes).saturating_sub(before.dislikes);
            stats.backers = (recounted.backers + stats.backers).saturating_sub(before.backers);
            stats.weighted_likes = (recounted.weighted + (stats.weighted_likes - before.weighted)).max(0.0);
        }
        *events = (self.events + *events).saturating_sub(before.events);
    }

    /// Counts of nothing, for the same items.
    pub fn zeroed(&self) -> Self {
        Self::none(self.items.len())
    }

    /// Counts a weighted event.
    pub fn count(&mut self, user: UserId, step: &Step, types: &EventTypes) {
        if step.is_like() {
            self.backers.like(user, step.item).for_each(|item| self.items[item.index()].backers += 1);
        }
        let item = &mut self.items[step.item.index()];
        item.likes += u64::from(step.is_like());
        item.dislikes += u64::from(types.counts_against(step));
        item.weighted += f64::from(step.weight);
        self.events += 1;
    }
}
