//! How long a shop's clicks take to come, counted in slates.

use serde::{Deserialize, Serialize};

/// One click in this many may come after its slate has been closed, and must then reverse a skip.
const LATE: f32 = 32.0;
/// The counts cover about this many of the latest clicks.
const MEMORY: f32 = 2000.0;

/// A histogram of how many later slates had been clicked past a slate when its own click came, by powers of two.
///
/// A pipeline that delays all clicks alike therefore has no lag, and one that has stopped closes no slate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClickLags([f32; 24]);

impl ClickLags {
    pub fn count(&mut self, lag: u64) {
        self.0.iter_mut().for_each(|count| *count -= *count / MEMORY);
        let bits = (u64::BITS - lag.leading_zeros()) as usize;
        self.0[bits.min(self.0.len() - 1)] += 1.0;
    }

    /// A lag that nearly all clicks stay under, or `None` before the first.
    pub fn bound(&self) -> Option<u64> {
        // One click is presumed to be later than any that has come yet, so the first few all count.
        let mut allowed = (self.0.iter().sum::<f32>() / LATE - 1.0).max(0.0);
        let needed = self.0.iter().rposition(|count| {
            allowed -= count;
            allowed < 0.0
        });
        needed.map(|bits| 1 << bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_waits_for_a_click_and_covers_all_but_the_latest_few() {
        let bound = |lags: &[(u64, usize)]| {
            let mut counted = ClickLags::default();
            lags.iter().for_each(|&(lag, times)| (0..times).for_each(|_| counted.count(lag)));
            counted.bound()
        };
        assert_eq!([bound(&[]), bound(&[(0, 1)]), bound(&[(100, 1), (0, 20)])], [None, Some(1), Some(128)]);
        assert_eq!([bound(&[(900, 5), (5, 500)]), bound(&[(900, 50), (5, 500)])], [Some(8), Some(1024)]);
    }
}
