//! Items that many users have taken up since the last training.
//!
//! Fine-tuning moves an item by small steps, and would take thousands of them to lift one from obscurity. Until the
//! next training, an item's share of the latest likes is therefore a floor under its popularity. Only backers count,
//! less the clicks that recommendations caused, so neither a bot nor the slates themselves can start a surge.

use foldhash::HashMap;
use forage_data::ItemId;

use super::stats::ItemStats;

/// Counts are halved whenever there are this many backers in all.
const WINDOW: f32 = 4096.0;
/// An item's share is taken as if there had been this many more backers of other items.
const PRIOR_BACKERS: f32 = 500.0;
/// The floor is this part of a lower bound on the share, so that a model that is roughly right is left alone.
const MARGIN: f32 = 0.5;

#[derive(Clone, Default)]
pub(crate) struct Surges {
    items: HashMap<ItemId, Recent>,
    total: f32,
}

#[derive(Clone, Copy)]
struct Recent {
    backers: f32,
    /// How many of the item's clicks came before those backers.
    earlier_clicks: u64,
}

impl Recent {
    fn organic(self, stats: &ItemStats) -> f32 {
        (self.backers - stats.clicks.saturating_sub(self.earlier_clicks) as f32).max(0.0)
    }
}

impl Surges {
    /// Counts a new backer of an item, and returns the other items whose floors have fallen.
    pub(super) fn back(&mut self, item: ItemId, stats: &[ItemStats]) -> Vec<ItemId> {
        let first = Recent { backers: 0.0, earlier_clicks: stats[item.index()].clicks };
        self.items.entry(item).or_insert(first).backers += 1.0;
        self.total += 1.0;
        if self.total < WINDOW {
            return Vec::new();
        }
        let fallen = self.items.keys().copied().filter(|&item| self.floor(item, stats).is_some()).collect();
        self.total /= 2.0;
        self.items.retain(|item, recent| {
            let stats = &stats[item.index()];
            *recent = Recent { backers: recent.organic(stats) / 2.0, earlier_clicks: stats.clicks };
            recent.backers >= 1.0
        });
        fallen
    }

    /// The log of the least share of all likes that an item is to be given, if it has enough recent backers.
    pub(super) fn floor(&self, item: ItemId, stats: &[ItemStats]) -> Option<f32> {
        let backers = self.items.get(&item)?.organic(&stats[item.index()]);
        // Three standard deviations down, since every item of the catalogue gets a chance to be lucky.
        let least = backers - 3.0 * backers.sqrt();
        (least > 0.0).then(|| (MARGIN * least / (self.total + PRIOR_BACKERS)).ln())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floor_needs_many_organic_backers_and_fades() {
        let (mut surges, mut stats) = (Surges::default(), vec![ItemStats::default(); 3]);
        for (item, backers) in [(0, 100), (1, 100), (2, 9)] {
            (0..backers).for_each(|_| _ = surges.back(ItemId(item), &stats));
        }
        stats[1].clicks = 95;
        assert_eq!([0, 1, 2].map(|item| surges.floor(ItemId(item), &stats).is_some()), [true, false, false]);
        let fallen: Vec<_> = (0..12_000).flat_map(|_| surges.back(ItemId(2), &stats)).collect();
        assert!(fallen.contains(&ItemId(0)) && surges.floor(ItemId(0), &stats).is_none());
    }
}
