//! The best few of many scores.

use forage_math::inline::{axpy, prefetch};
use forage_math::vectorized;

const BLOCK: usize = 32;

/// The indices of the `n` highest scores above -inf, best first. Ties go to the lower index.
pub fn top(scores: &[f32], n: usize) -> Vec<u32> {
    let mut top = Top::new(n.min(scores.len()));
    top.offer(0, scores, |_| true);
    top.finish()
}

/// [`top`] of scores that come a run at a time.
pub(crate) struct Top {
    n: usize,
    kept: Vec<Rank>,
    bar: f32,
}

/// A score and its index as one integer, which is least for the best. Sorting these is several times faster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u64);

impl Rank {
    /// Between a float's bits and an integer that falls as it rises, in either direction.
    #[inline(always)]
    fn flip(bits: u32) -> u32 {
        if bits >> 31 == 0 { bits ^ (u32::MAX >> 1) } else { bits }
    }

    #[inline(always)]
    fn new(score: f32, index: u32) -> Self {
        Self(u64::from(Self::flip(score.to_bits())) << 32 | u64::from(index))
    }

    fn score(self) -> f32 {
        f32::from_bits(Self::flip((self.0 >> 32) as u32))
    }
}

/// Nearly every block is below the bar, which one vector comparison shows.
#[inline(always)]
fn any_above(block: &[f32; BLOCK], bar: f32) -> bool {
    block.iter().fold(false, |any, &score| any | (score > bar))
}

/// The last few values as a block.
fn padded(values: &[f32], padding: f32) -> [f32; BLOCK] {
    std::array::from_fn(|at| values.get(at).copied().unwrap_or(padding))
}

impl Top {
    pub fn new(n: usize) -> Self {
        Self { n, kept: Vec::with_capacity(2 * n + BLOCK), bar: if n == 0 { f32::INFINITY } else { f32::NEG_INFINITY } }
    }

    /// Takes the scores from index `first` on. `allows` is asked only of the few that are high enough.
    pub fn offer(&mut self, first: usize, scores: &[f32], allows: impl Fn(u32) -> bool) {
        let (blocks, rest) = scores.as_chunks::<BLOCK>();
        vectorized!(for (at, block) in blocks.iter().enumerate() {
            if any_above(block, self.bar) {
                self.admit(first + at * BLOCK, block, &allows);
            }
        });
        if !rest.is_empty() {
            self.admit(first + blocks.len() * BLOCK, &padded(rest, f32::NEG_INFINITY), &allows);
        }
    }

    /// The same for `scores` plus `scale` times `bonuses`. No bonus is over `most`, so few of them need be read.
    pub fn offer_with(
        &mut self,
        first: usize,
        scores: &[f32],
        (scale, bonuses, most): (f32, &[f32], f32),
        allows: impl Fn(u32) -> bool,
    ) {
        let ((blocks, rest), (bonuses, last_bonuses)) = (scores.as_chunks::<BLOCK>(), bonuses.as_chunks::<BLOCK>());
        let last = (padded(rest, f32::NEG_INFINITY), padded(last_bonuses, 0.0));
        let pair = |at: usize| blocks.get(at).zip(bonuses.get(at)).unwrap_or((&last.0, &last.1));
        let (mut hopeful, least) = (Vec::with_capacity(blocks.len() + 1), self.bar - scale * most);
        vectorized!({
            // Bonuses are asked for in a pass of their own, so that the waits for them overlap.
            for at in 0..scores.len().div_ceil(BLOCK) {
                if any_above(pair(at).0, least) {
                    prefetch(pair(at).1.as_ptr(), BLOCK + 1);
                    hopeful.push(at);
                }
            }
            for at in hopeful {
                let mut sums = *pair(at).0;
                axpy(&mut sums, scale, pair(at).1);
                if any_above(&sums, self.bar) {
                    self.admit(first + at * BLOCK, &sums, &allows);
                }
            }
        });
    }

    #[inline(always)]
    fn admit(&mut self, first: usize, block: &[f32; BLOCK], allows: impl Fn(u32) -> bool) {
        let mut above = (0..BLOCK).fold(0_u32, |above, at| above | u32::from(block[at] > self.bar) << at);
        while above != 0 {
            let at = above.trailing_zeros() as usize;
            above &= above - 1;
            if allows((first + at) as u32) {
                self.kept.push(Rank::new(block[at], (first + at) as u32));
            }
        }
        if self.kept.len() >= (2 * self.n).max(1) {
            self.bar = self.kept.select_nth_unstable(self.n - 1).1.score();
            self.kept.truncate(self.n);
        }
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.kept.sort_unstable();
        self.kept.into_iter().take(self.n).map(|rank| rank.0 as u32).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn agrees_with_a_stable_sort() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..300 {
            let scores: Vec<f32> =
                (0..rng.random_range(0..200)).map(|_| (rng.random_range(0..20) as f32 / 8.5).ln()).collect();
            let n = rng.random_range(0..60);
            let mut sorted: Vec<u32> = (0..scores.len() as u32).filter(|&at| scores[at as usize].is_finite()).collect();
            sorted.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
            sorted.truncate(n);
            assert_eq!(super::top(&scores, n), sorted);

            let bonuses: Vec<f32> = scores.iter().map(|_| rng.random_range(0.0..1.0)).collect();
            let sums: Vec<f32> = scores.iter().zip(&bonuses).map(|(score, bonus)| score + 2.0 * bonus).collect();
            let mut hoped = super::Top::new(n);
            for (first, (scores, bonuses)) in (0..).step_by(70).zip(scores.chunks(70).zip(bonuses.chunks(70))) {
                hoped.offer_with(first, scores, (2.0, bonuses, 1.0), |_| true);
            }
            assert_eq!(hoped.finish(), super::top(&sums, n));
        }
    }
}
