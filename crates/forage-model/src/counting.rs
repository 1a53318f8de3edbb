//! Recommending by counting, which a model has to beat on validation, and which it falls back on where it does not.
//!
//! A user's own items come first if repeats are allowed, by the number of visits in which they liked them. Ties, and
//! the places that are left, go to the recent best sellers.

use serde::{Deserialize, Serialize};

use crate::repeat::Evidence;
use crate::{Model, VisitQuery};

/// Beyond this many best sellers, the order is that of the model's item biases.
const BEST_SELLERS: usize = 256;

/// The queries that a model answers by counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fallback {
    pub new_visit: bool,
    pub same_visit: bool,
    /// The least [`sales`](crate::profile::Profile::sales) among the best sellers.
    least_sales: f32,
}

impl Fallback {
    pub fn new(new_visit: bool, same_visit: bool, mut sales: Vec<f32>) -> Self {
        sales.retain(|&sales| sales > 0.0);
        sales.sort_unstable_by(|a, b| b.total_cmp(a));
        sales.truncate(BEST_SELLERS);
        Self { new_visit, same_visit, least_sales: sales.last().copied().unwrap_or(1.0) }
    }
}

/// An item's logit by counting, where `share` is its sales over the best seller's.
pub(crate) fn logit(purchases: f32, share: f32) -> f32 {
    // The sales of a user's own items only break ties: they add less than one more purchase would.
    if purchases > 0.0 { (purchases + 0.5 + 0.5 * share).ln() } else { share.ln() }
}

impl Model {
    /// Whether this query is answered by counting, which did better than the network on held-out events.
    pub fn serves_by_counting(&self, query: VisitQuery) -> bool {
        if query.is_new_visit() { self.fallback.new_visit } else { self.fallback.same_visit }
    }

    /// What gives the user's items and the best sellers their [`logit`] above all other items, given a state of zeros.
    pub(crate) fn counting_biases(&self, evidence: &Evidence) -> Vec<(u32, f32)> {
        let (least_sales, biases) = (self.fallback.least_sales, self.item_biases());
        let best_sellers = (0..).zip(&self.profiles).filter(|(_, profile)| profile.sales >= least_sales);
        let own = evidence.items().iter().filter(|item| item.purchases > 0.0).map(|item| (item.id.0, item.purchases));
        let mut items: Vec<(u32, f32)> = own.chain(best_sellers.map(|(item, _)| (item, 0.0))).collect();
        items.sort_by_key(|&(item, _)| item);
        items.dedup_by_key(|&mut (item, _)| item);
        let most = items.iter().map(|&(item, _)| self.profiles[item as usize].sales).fold(least_sales, f32::max);
        let level = forage_math::max(biases) + 1.0 + (most / least_sales).ln();
        let bias = |item: usize, purchases| level + logit(purchases, self.profiles[item].sales / most) - biases[item];
        items.into_iter().map(|(item, purchases)| (item, bias(item as usize, purchases))).collect()
    }
}
