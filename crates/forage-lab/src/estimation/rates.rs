//! A model of clicks for slates that carry no prediction of their own.

use forage::Store;
use forage_data::{ItemId, Outcome};

use super::{Result, for_each_slate, is_usable};

/// An item's rate is drawn towards the overall one by this many clicks' worth of impressions.
const PRIOR_CLICKS: f64 = 2.0;

/// Each item's click rate. Even slates are predicted from odd ones and odd from even, since a prediction that had seen
/// its own click would cancel it.
pub(super) struct Rates {
    halves: [Vec<f64>; 2],
    /// The items of those slates, ascending, and each half's mean rate over them.
    pub items: Vec<ItemId>,
    means: [f64; 2],
    pub slates: usize,
}

impl Rates {
    pub fn of(store: &Store) -> Result<Self> {
        let (mut counts, mut slates) = ([(); 2].map(|()| Vec::new()), 0);
        let items = store.item_count()?;
        counts.iter_mut().for_each(|half| half.resize(items, (0.0, 0.0)));
        for_each_slate(store, |index, slate| {
            slates += 1;
            for slot in slate.slots.iter().filter(|_| slate.candidates.is_empty() && is_usable(slate)) {
                let (clicks, shown) = &mut counts[index % 2][slot.item.index()];
                (*clicks, *shown) = (*clicks + f64::from(slot.outcome == Outcome::Clicked), *shown + 1.0);
            }
            Ok(())
        })?;
        let is_shown = |item: &ItemId| counts.iter().any(|half| half[item.index()].1 > 0.0);
        let items: Vec<ItemId> = (0..items as u32).map(ItemId).filter(is_shown).collect();
        let halves = counts.map(|half| {
            let (clicks, shown) = half.iter().fold((0.5, 1.0), |sums, item| (sums.0 + item.0, sums.1 + item.1));
            half.iter()
                .map(|item| (item.0 + PRIOR_CLICKS) / (item.1 + PRIOR_CLICKS * shown / clicks))
                .collect::<Vec<_>>()
        });
        let mean =
            |half: &Vec<f64>| items.iter().map(|item| half[item.index()]).sum::<f64>() / items.len().max(1) as f64;
        Ok(Self { means: halves.each_ref().map(mean), halves, items, slates })
    }

    /// For the slate with this index.
    pub fn of_item(&self, index: usize, item: ItemId) -> f64 {
        self.halves[1 - index % 2][item.index()]
    }

    pub fn mean(&self, index: usize) -> f64 {
        self.means[1 - index % 2]
    }
}
