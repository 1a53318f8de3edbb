//! A set of items, at one bit for each item of the catalogue.

use fixedbitset::{Block, FixedBitSet};
use forage_data::ItemId;
use forage_math::vectorized;

const BLOCK_BITS: usize = Block::BITS as usize;

/// It grows as items are added, and any item beyond its end is not in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ItemSet(FixedBitSet);

impl ItemSet {
    /// Each of the first `items`.
    pub fn all(items: usize) -> Self {
        let mut all = FixedBitSet::with_capacity(items);
        all.insert_range(..);
        Self(all)
    }

    pub fn contains(&self, item: ItemId) -> bool {
        self.0.contains(item.index())
    }

    pub fn set(&mut self, item: ItemId, is_in: bool) {
        if is_in != self.contains(item) {
            self.0.grow(item.index() + 1);
            self.0.set(item.index(), is_in);
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }

    pub fn iter(&self) -> impl Iterator<Item = ItemId> {
        self.0.ones().map(|item| ItemId(item as u32))
    }

    /// Its items that are not in `other`.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.0.difference_with(&other.0);
        rest
    }

    /// Its items that are in `other` too.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.intersect_with(&other.0);
        self
    }

    /// Keeps the items for which `keeps[codes[item]]` is true.
    pub fn retain_codes(&mut self, codes: &[u16], keeps: &[bool]) {
        let blocks = self.0.as_mut_slice().iter_mut().zip(codes.chunks(BLOCK_BITS));
        for (block, codes) in blocks.filter(|(block, _)| **block != 0) {
            *block &= codes.iter().rev().fold(0, |kept, &code| kept << 1 | Block::from(keeps[usize::from(code)]));
        }
    }

    /// Adds `if_in` or `if_not` to each of `offsets`, which are those of the items from `first` on.
    pub fn add_to(&self, first: usize, offsets: &mut [f32], if_in: f32, if_not: f32) {
        assert!(first.is_multiple_of(32), "a run of 32 must not straddle two blocks");
        let blocks = self.0.as_slice();
        if blocks.is_empty() && if_not == 0.0 {
            return;
        }
        vectorized!(for (item, offsets) in (first..).step_by(32).zip(offsets.chunks_mut(32)) {
            let bits = blocks.get(item / BLOCK_BITS).map_or(0, |block| (block >> (item % BLOCK_BITS)) as u32);
            for (bit, offset) in offsets.iter_mut().enumerate() {
                *offset += if bits >> bit & 1 == 1 { if_in } else { if_not };
            }
        });
    }
}
