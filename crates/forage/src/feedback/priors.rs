//! The prior of each item's base CTR, from its likes in the log and from the sequence model.

use std::ops::Range;

use forage_data::ItemId;
use forage_policy::click::{ClickModel, ItemPrior};

use super::stats::ItemStats;
use crate::sequence::Marginal;

/// How many items' priors are set at a time, since requests wait meanwhile.
const SLICE: usize = 1 << 14;
/// Every prior is set again when the likes or the items have grown by one part in this many.
const GROWTH: u64 = 50;

/// The catalogue-wide totals that put one item's counts in proportion, and how up to date the priors are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Priors {
    likes: u64,
    organic_share: f32,
    /// The log of the mean item's organic weight.
    log_mean_weight: f32,
    items: usize,
    log_items: f32,
    /// The likes since the totals were taken.
    recent_likes: u64,
    /// While a pass over the catalogue is under way, the first item whose prior is still of earlier totals.
    next_stale: Option<usize>,
}

/// The priors together with what they are made from, and the click model that they are given to.
pub(super) struct PriorUpdate<'a> {
    pub priors: &'a mut Priors,
    pub stats: &'a [ItemStats],
    pub marginal: Option<&'a Marginal>,
    pub clicks: &'a mut ClickModel,
}

impl Priors {
    pub fn total_likes(&self) -> u64 {
        self.likes + self.recent_likes
    }

    pub(super) fn is_in_a_pass(&self) -> bool {
        self.next_stale.is_some()
    }
}

impl PriorUpdate<'_> {
    /// Takes the totals afresh, and sets no prior.
    pub fn take_totals(&mut self) {
        let (stats, items) = (self.stats, self.stats.len().max(1) as f64);
        let likes: u64 = stats.iter().map(|item| item.likes).sum();
        *self.priors = Priors {
            likes,
            organic_share: stats.iter().map(ItemStats::organic_likes).sum::<u64>() as f32 / likes.max(1) as f32,
            log_mean_weight: (stats.iter().map(ItemStats::organic_weight).sum::<f64>() / items).ln_1p() as f32,
            items: stats.len(),
            log_items: items.ln() as f32,
            recent_likes: 0,
            next_stale: self.priors.next_stale,
        };
    }

    /// Takes the totals afresh, and starts a pass that sets every prior. A small catalogue's is done at once.
    pub fn start_pass(&mut self) {
        self.take_totals();
        self.priors.next_stale = Some(0);
        self.continue_pass();
    }

    pub fn continue_pass(&mut self) {
        let Some(first) = self.priors.next_stale else { return };
        let end = self.stats.len().min(first + SLICE);
        self.set(first..end);
        self.priors.next_stale = Some(end).filter(|&end| end < self.stats.len());
    }

    /// For an event that has just been counted.
    pub fn after_event(&mut self, item: ItemId, is_like: bool) {
        self.priors.recent_likes += u64::from(is_like);
        if self.priors.recent_likes > self.priors.likes.max(self.stats.len() as u64) / GROWTH {
            self.start_pass();
        } else {
            self.set_one(item);
        }
    }

    pub fn after_new_items(&mut self) {
        if self.stats.len() > self.priors.items + self.priors.items / GROWTH as usize {
            self.start_pass();
        }
    }

    pub fn set_one(&mut self, item: ItemId) {
        self.set(item.index()..item.index() + 1);
    }

    pub fn set(&mut self, items: Range<usize>) {
        let priors: Vec<ItemPrior> = items.clone().map(|item| self.prior(item)).collect();
        self.clicks.set_priors(items.start, &priors);
    }

    /// The sequence model also learns from the clicks that its own slates caused, and so comes to favour what it has
    /// shown. Its marginal is therefore trusted in proportion to the share of likes that are organic, and the plain
    /// count of organic likes makes up the rest.
    fn prior(&self, item: usize) -> ItemPrior {
        let (stats, totals) = (&self.stats[item], &*self.priors);
        if stats.organic_likes() == 0 {
            return ItemPrior::default();
        }
        let counted = stats.organic_weight().ln_1p() as f32 - totals.log_mean_weight;
        let modelled = self.marginal.map_or(counted, |marginal| marginal.log_probabilities[item] + totals.log_items);
        ItemPrior {
            popularity: counted + totals.organic_share * (modelled - counted),
            likes: stats.organic_likes() as f32 * stats.credence() as f32,
        }
    }
}
