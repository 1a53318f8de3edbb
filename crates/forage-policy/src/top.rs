//! The best few of many scores.

use forage_math::vectorized;

const BLOCK: usize = 32;

/// The indices of the `n` highest scores above -inf, best first. Ties go to the lower index.
pub fn top(scores: &[f32], n: usize) -> Vec<u32> {
    let mut top = Top::new(n.min(scores.len()));
    top.offer(scores);
    top.finish()
}

/// [`top`] of scores that come one at a time.
pub(crate) struct Top {
    n: usize,
    kept: Vec<Rank>,
    bar: f32,
}

/// A score and its index as one integer, which is least for the best. Sorting these is several times faster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(u64);

impl Rank {
    /// Between a float's bits and an integer that falls as it rises, in either direction.
    #[inline(always)]
    fn flip(bits: u32) -> u32 {
        if bits >> 31 == 0 { bits ^ (u32::MAX >> 1) } else { bits }
    }

    #[inline(always)]
    pub fn new(score: f32, index: u32) -> Self {
        Self(u64::from(Self::flip(score.to_bits())) << 32 | u64::from(index))
    }

    fn score(self) -> f32 {
        f32::from_bits(Self::flip((self.0 >> 32) as u32))
    }
}

impl Top {
    pub fn new(n: usize) -> Self {
        Self { n, kept: Vec::with_capacity(2 * n + BLOCK), bar: if n == 0 { f32::INFINITY } else { f32::NEG_INFINITY } }
    }

    /// No score at or below this can be among the best.
    #[inline(always)]
    pub fn bar(&self) -> f32 {
        self.bar
    }

    #[inline(always)]
    pub fn push(&mut self, score: f32, index: u32) {
        if score > self.bar {
            self.kept.push(Rank::new(score, index));
            if self.kept.len() >= 2 * self.n {
                self.tighten();
            }
        }
    }

    /// Raises the bar as far as the scores so far allow.
    pub fn tighten(&mut self) {
        if self.kept.len() > self.n {
            self.bar = self.kept.select_nth_unstable(self.n - 1).1.score();
            self.kept.truncate(self.n);
        }
    }

    fn offer(&mut self, scores: &[f32]) {
        let (blocks, rest) = scores.as_chunks::<BLOCK>();
        vectorized!(for (at, block) in blocks.iter().enumerate() {
            // Nearly every block is below the bar, which one vector comparison shows.
            if block.iter().fold(false, |any, &score| any | (score > self.bar)) {
                self.admit(at * BLOCK, block);
            }
        });
        if !rest.is_empty() {
            let padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(f32::NEG_INFINITY));
            self.admit(blocks.len() * BLOCK, &padded);
        }
    }

    #[inline(always)]
    fn admit(&mut self, first: usize, block: &[f32; BLOCK]) {
        let mut above = (0..BLOCK).fold(0_u32, |above, at| above | u32::from(block[at] > self.bar) << at);
        while above != 0 {
            let at = above.trailing_zeros() as usize;
            above &= above - 1;
            self.kept.push(Rank::new(block[at], (first + at) as u32));
        }
        if self.kept.len() >= 2 * self.n {
            self.tighten();
        }
    }

    /// The best, in no order.
    pub fn members(mut self) -> Vec<u32> {
        self.tighten();
        self.kept.into_iter().map(|rank| rank.0 as u32).collect()
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.tighten();
        self.kept.sort_unstable();
        self.members()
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
        }
    }
}
