//! What is ordered together with each item, counted from a log's latest orders.
//!
//! A state is too narrow to hold every pair of items, and counts are noisy and slow to follow a season. A blend of the
//! two finds more of an order's other lines than either does.

mod counts;
mod likeness;
mod orders;
mod scorer;

use forage_data::{Item, ItemId, Step};
use forage_math::log_sum_exp;
use rand::SeedableRng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Model, Random};
use counts::Counts;
use likeness::Likeness;
use orders::Orders;
use scorer::Scorer;

/// This many complements are kept for each of this many best sellers, which is 5 MB at most.
const KEPT: usize = 32;
const MOST_ANCHORS: usize = 20_000;
const ANCHORS_PER_TASK: usize = 512;
/// How many of a basket's last items are looked up.
const BASKET: usize = 16;
/// The counts' share of the blend for an item with many orders, and the number of orders that earns half of it.
const COUNTED_SHARE: f32 = 0.8;
const HALF_TRUSTED: f32 = 4.0;
/// The log of how much the model overrates an item that is not among the complements.
const UNLISTED: f32 = 1.5;

/// Each item's likeliest companions in an order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Complements {
    /// By ascending anchor.
    rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Row {
    anchor: u32,
    /// How many orders had it.
    orders: u32,
    /// Ascending, each with its share of the other lines.
    items: Vec<(u32, f32)>,
}

impl Complements {
    /// Counts on the current rayon pool. `model` has been trained on the same `histories` and `items`.
    ///
    /// An order is the purchases of one visit, or its likes in a log that has sets and few purchases. Any other log
    /// has no complements.
    pub fn fit(
        model: &Model,
        histories: &[&[Step]],
        items: &[Item],
        is_purchase: &dyn Fn(&Step) -> bool,
        seed: u64,
    ) -> Self {
        let Some(orders) = Orders::of(histories, items.len(), is_purchase) else { return Self::default() };
        let likeness = Likeness::new(&model.metadata.vocabulary, items, &orders);
        let scorer = Scorer::fit(&orders, &likeness, &mut Random::seed_from_u64(seed));
        let counts = Counts::new(&orders, &likeness, orders.len());
        let mut anchors = Vec::from_iter((0..items.len() as u32).filter(|&item| !orders.with(item).is_empty()));
        anchors.sort_by_key(|&item| std::cmp::Reverse(orders.with(item).len()));
        anchors.truncate(MOST_ANCHORS);
        anchors.sort_unstable();
        let rows = anchors.par_chunks(ANCHORS_PER_TASK).flat_map_iter(|anchors| {
            counts.candidates(anchors).into_iter().zip(anchors).map(|(candidates, &anchor)| {
                let mut items = Vec::from_iter(candidates.items.iter().copied().zip(scorer.shares(&candidates)));
                items.sort_by(|a, b| b.1.total_cmp(&a.1));
                items.truncate(KEPT);
                items.sort_unstable_by_key(|&(item, _)| item);
                items.shrink_to_fit();
                Row { anchor, orders: orders.with(anchor).len() as u32, items }
            })
        });
        Self { rows: rows.filter(|row| !row.items.is_empty()).collect() }
    }

    /// What to add to the logits of a few items, by ascending item, to blend in what was counted for this basket.
    ///
    /// `modelled` gives an item's logit after the basket alone, if the model has the item. Only that part of a logit
    /// gives way to the counts, so all that the model knows of the user stays.
    pub fn logit_offsets(&self, basket: &[ItemId], modelled: impl Fn(u32) -> Option<f32>) -> Vec<(u32, f32)> {
        let basket = &basket[basket.len().saturating_sub(BASKET)..];
        let find = |item: &ItemId| Some(&self.rows[self.rows.binary_search_by_key(&item.0, |row| row.anchor).ok()?]);
        let (mut shares, mut floor, mut trust) = (Vec::new(), 0.0, 0.0);
        for Row { orders, items, .. } in basket.iter().filter_map(find) {
            // An item that a row lacks is taken to have half of its least share.
            let least = 0.5 * items.iter().fold(1.0, |least, &(_, share)| share.min(least));
            shares.extend(items.iter().map(|&(item, share)| (item, share - least)));
            floor += least;
            trust += *orders as f32 / (*orders as f32 + HALF_TRUSTED) / basket.len() as f32;
        }
        shares.sort_by_key(|&(item, _)| item);
        let logs = shares.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let (item, share) = (same[0].0, floor + same.iter().map(|(_, share)| share).sum::<f32>());
            let logit = modelled(item).filter(|_| !basket.contains(&ItemId(item)))?;
            Some((item, share.max(f32::MIN_POSITIVE).ln(), logit))
        });
        let (items, counted, modelled): (Vec<u32>, Vec<f32>, Vec<f32>) = logs.collect();
        let level = log_sum_exp(&modelled) - log_sum_exp(&counted) + UNLISTED;
        let offset = |(counted, modelled): (f32, f32)| COUNTED_SHARE * trust * (counted + level - modelled);
        items.into_iter().zip(counted.into_iter().zip(modelled).map(offset)).collect()
    }
}
