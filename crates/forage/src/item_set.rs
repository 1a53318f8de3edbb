//! A set of items, at a bit for each of the catalogue's.

use forage_math::vectorized;

#[derive(Clone, Debug, Default)]
pub(crate) struct ItemSet(Vec<u64>);

impl ItemSet {
    /// Each of the first `items`.
    pub fn all(items: usize) -> Self {
        let mut words = vec![u64::MAX; items / 64];
        words.push((1 << (items % 64)) - 1);
        Self(words)
    }

    pub fn contains(&self, item: usize) -> bool {
        self.0.get(item / 64).is_some_and(|word| word >> (item % 64) & 1 == 1)
    }

    pub fn set(&mut self, item: usize, is_in: bool) {
        if is_in != self.contains(item) {
            self.0.resize(self.0.len().max(item / 64 + 1), 0);
            self.0[item / 64] ^= 1 << (item % 64);
        }
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    pub fn retain(&mut self, keeps: impl Fn(usize) -> bool) {
        for (first, word) in (0..).step_by(64).zip(&mut self.0) {
            let mut left = *word;
            while left != 0 {
                let bit = left.trailing_zeros() as usize;
                left &= left - 1;
                *word ^= u64::from(!keeps(first + bit)) << bit;
            }
        }
    }

    /// Keeps the items whose code is one that `keeps`.
    pub fn retain_codes(&mut self, codes: &[u16], keeps: &[bool]) {
        for (word, codes) in self.0.iter_mut().zip(codes.chunks(64)).filter(|(word, _)| **word != 0) {
            *word &= codes.iter().rev().fold(0, |kept, &code| kept << 1 | u64::from(keeps[usize::from(code)]));
        }
    }

    /// Adds one amount or the other to the offsets of the items from `first` on.
    pub fn add_to(&self, first: usize, offsets: &mut [f32], if_in: f32, if_not: f32) {
        assert!(first.is_multiple_of(32) || offsets.len() == 1, "a run must not straddle two words");
        if self.0.is_empty() && if_not == 0.0 {
            return;
        }
        vectorized!(for (item, offsets) in (first..).step_by(32).zip(offsets.chunks_mut(32)) {
            let word = self.0.get(item / 64).map_or(0, |word| (word >> (item % 64)) as u32);
            for (bit, offset) in offsets.iter_mut().enumerate() {
                *offset += if word >> bit & 1 == 1 { if_in } else { if_not };
            }
        });
    }
}
