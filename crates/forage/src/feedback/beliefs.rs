//! All that has been learned outside the sequence model.

use forage_data::ItemId;
use forage_policy::click::{ClickModel, ItemFactors, Segments};
use serde::{Deserialize, Serialize};

use super::admission::Admission;
use super::backers::Backers;
use super::cursor::FeedbackCursor;
use super::priors::Priors;
use super::stats::ItemStats;
use super::surges::Surges;
use crate::catalog::{ItemSet, Revision};
use crate::storage::compact;

/// How many backers show that an id is a real item, and not a typing slip or one visitor's URL.
const PROOF: u64 = 3;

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
    #[serde(with = "compact")]
    pub segments: Segments,
    /// How many times a user's attributes have been set, and the `segment_evidence` when `segments` were fitted.
    pub attribute_edits: u64,
    pub segments_at: u64,
    pub cursor: FeedbackCursor,
    /// How many times answers were forgotten that `clicks` still holds.
    pub retractions: u64,
    pub admission: Admission,
    #[serde(skip)]
    pub backers: Backers,
    #[serde(skip)]
    pub surges: Surges,
    /// The items that enough users have backed to be shown though a catalogue does not list them.
    #[serde(skip)]
    pub proven: ItemSet,
    /// Goes up when `item_factors` change, which puts every user's posterior out of date.
    #[serde(skip)]
    pub factors_epoch: u64,
    #[serde(skip)]
    pub priors: Priors,
    /// The catalogue as it was when the click model was last told the items' kinds.
    #[serde(skip)]
    pub described: Revision,
}

impl Beliefs {
    /// Brings an item's place in `proven` up to date with its counts.
    pub(super) fn judge(&mut self, item: ItemId) {
        self.proven.set(item, self.stats[item.index()].backers >= PROOF);
    }

    pub(super) fn judge_all(&mut self) {
        (0..self.stats.len() as u32).for_each(|item| self.judge(ItemId(item)));
    }

    /// A measure of all that segments are fitted to. Setting a user's attributes brings in all of their events.
    pub fn segment_evidence(&self) -> u64 {
        const EVENTS_A_USER: u64 = 20;
        self.events as u64 + EVENTS_A_USER * self.attribute_edits
    }

    /// An item's share of all likes.
    pub fn share_of_likes(&self, item: ItemId) -> f32 {
        self.stats[item.index()].likes as f32 / self.priors.total_likes().max(1) as f32
    }
}
