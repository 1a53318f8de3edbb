//! The prior of each item's base CTR, from its likes and dislikes in the log and from the sequence model.

use std::ops::Range;

use forage_data::ItemId;
use forage_policy::click::{ClickModel, ItemPrior};

use super::stats::ItemStats;
use super::surges::Surges;
use crate::sequence::Snapshot;

/// How many items' priors are set at a time, since requests wait meanwhile.
const SLICE: usize = 1 << 14;
/// Every prior is set again when the likes or the items have grown by one part in this many.
const GROWTH: u64 = 50;
/// An item's share of likes among its answers is shrunk as if it had this many more, at the catalogue's share.
const APPROVAL_ANSWERS: f32 = 10.0;
/// The least share of the average item's demand that an item without likes starts with. It may just have arrived.
const LEAST_NEW_DEMAND: f64 = 0.5;
/// The sequence model's space is cut into regions by this many planes.
const CLUSTER_PLANES: usize = 5;

/// The catalogue-wide totals that put one item's counts in proportion, and how up to date the priors are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Priors {
    likes: u64,
    organic_share: f32,
    /// The share of likes among all likes and dislikes.
    approval: f32,
    /// The log of the demand for an item without likes, over that for the average item.
    new_demand: f32,
    /// The log of those items' mean probability under the sequence model, if there were any.
    new_log_probability: Option<f32>,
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
    pub surges: &'a Surges,
    pub snapshot: Option<&'a Snapshot>,
    /// How far the log's items were their users' own choice.
    pub choice: f32,
    pub clicks: &'a mut ClickModel,
}

impl Priors {
    pub fn total_likes(&self) -> u64 {
        self.likes + self.recent_likes
    }

    /// The share of the likes that no recommendation led to.
    pub fn organic_share(&self) -> f32 {
        self.organic_share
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
        let dislikes: u64 = stats.iter().map(|item| item.dislikes).sum();
        *self.priors = Priors {
            likes,
            approval: (likes + 1) as f32 / (likes + dislikes + 1) as f32,
            new_demand: new_demand(stats).ln() as f32,
            new_log_probability: self.new_log_probability(),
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

    fn new_log_probability(&self) -> Option<f32> {
        let all = self.stats.iter().zip(&self.snapshot?.marginal.log_probabilities);
        let new: Vec<f32> = all.filter(|(stats, _)| stats.organic_likes() == 0).map(|(_, &log)| log).collect();
        (!new.is_empty()).then(|| forage_math::log_sum_exp(&new) - (new.len() as f32).ln())
    }

    /// The sequence model also learns from the clicks that its own slates caused, and so comes to favour what it has
    /// shown. Its marginal is therefore trusted in proportion to the share of likes that are organic, and the plain
    /// count of organic likes makes up the rest.
    fn prior(&self, item: usize) -> ItemPrior {
        let (stats, totals) = (&self.stats[item], &*self.priors);
        let log_probability = self.snapshot.map(|snapshot| snapshot.marginal.log_probabilities[item]);
        let (counted, modelled) = if stats.organic_likes() == 0 {
            // The model has seen no demand for such items, but their fields tell it how they compare with each other.
            let among_new = log_probability.zip(totals.new_log_probability).map(|(own, mean)| own - mean);
            (totals.organic_share * totals.new_demand, among_new.map(|ratio| totals.new_demand + ratio))
        } else {
            let counted = stats.organic_weight().ln_1p() as f32 - totals.log_mean_weight;
            (counted, log_probability.map(|own| own + totals.log_items))
        };
        let (likes, dislikes) = (stats.likes as f32 * stats.credence() as f32, stats.dislikes as f32);
        let approval = (likes / totals.approval + APPROVAL_ANSWERS) / (likes + dislikes + APPROVAL_ANSWERS);
        let modelled = totals.organic_share * (modelled.unwrap_or(counted) - counted);
        let floor = self.surges.floor(ItemId(item as u32), self.stats);
        ItemPrior {
            popularity: self.choice * floor.map_or(counted, |floor| counted.max(floor + totals.log_items - modelled)),
            modelled: self.choice * modelled,
            likes: stats.organic_likes() as f32 * stats.credence() as f32,
            approval: approval.ln(),
            cluster: self.snapshot.filter(|_| totals.organic_share > 0.5).map(|snapshot| cluster(snapshot, item)),
        }
    }
}

/// The demand for an item without likes, as a share of that for the average item.
///
/// Such an item is either new, and then as good as any, or one that nobody happens to have wanted. A log that has many
/// of the second sort also has many items with one like, so their number is Chao's estimate of unseen species.
fn new_demand(stats: &[ItemStats]) -> f64 {
    let [none, once, twice] = [0, 1, 2].map(|likes| stats.iter().filter(|item| item.likes == likes).count() as f64);
    let unwanted = once * (once - 1.0).max(0.0) / (2.0 * (twice + 1.0));
    (1.0 - unwanted / none.max(1.0)).max(LEAST_NEW_DEMAND)
}

/// A locality-sensitive hash of an item's vector.
fn cluster(Snapshot { model, .. }: &Snapshot, item: usize) -> u8 {
    let vector = &model.item_vectors()[item * model.width()..][..model.width()];
    let is_above = |plane| vector.iter().skip(plane).step_by(CLUSTER_PLANES).sum::<f32>() > 0.0;
    (0..CLUSTER_PLANES).map(|plane| u8::from(is_above(plane)) << plane).sum()
}
