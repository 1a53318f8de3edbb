//! All that has been learned outside the sequence model.

use forage_data::ItemId;
use forage_policy::click::{ClickModel, ItemFactors};
use serde::{Deserialize, Serialize};

use super::cursor::FeedbackCursor;
use super::priors::Priors;
use super::stats::ItemStats;
use crate::storage::compact;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Beliefs {
    /// How many of the store's events `stats` includes.
    pub events: usize,
    #[serde(with = "compact")]
    pub stats: Vec<ItemStats>,
    #[serde(with = "compact")]
    pub clicks: ClickModel,
    pub item_factors: ItemFactors,
    pub cursor: FeedbackCursor,
    /// Goes up when `item_factors` change, which puts every user's posterior out of date.
    #[serde(skip)]
    pub factors_epoch: u64,
    #[serde(skip)]
    pub priors: Priors,
}

impl Beliefs {
    /// An item's share of all likes.
    pub fn share_of_likes(&self, item: ItemId) -> f32 {
        self.stats[item.index()].likes as f32 / self.priors.total_likes().max(1) as f32
    }
}
