//! The best few of many scores.

use forage_math::vectorized;

const BLOCK: usize = 16;

/// The indices of the `n` highest scores above -inf, best first. Ties go to the lower index.
pub fn top(scores: &[f32], n: usize) -> Vec<u32> {
    let mut top = Top::new(n.min(scores.len()));
    top.offer(0, scores, |_| true);
    top.finish()
}

/// [`top`] of scores that come a run at a time.
pub(crate) struct Top {
    n: usize,
    kept: Vec<(f32, u32)>,
    bar: f32,
}

fn best_first(a: &(f32, u32), b: &(f32, u32)) -> std::cmp::Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

impl Top {
    pub fn new(n: usize) -> Self {
        Self { n, kept: Vec::with_capacity(2 * n + BLOCK), bar: if n == 0 { f32::INFINITY } else { f32::NEG_INFINITY } }
    }

    /// Takes the scores from index `first` on. `allows` is asked only of the few that are high enough.
    pub fn offer(&mut self, first: usize, scores: &[f32], allows: impl Fn(u32) -> bool) {
        let (blocks, rest) = scores.as_chunks::<BLOCK>();
        vectorized!(for (at, block) in blocks.iter().enumerate() {
            // Nearly every block is below the bar, which one vector comparison shows.
            if block.iter().fold(false, |any, &score| any | (score > self.bar)) {
                self.admit(first + at * BLOCK, block, &allows);
            }
        });
        self.admit(first + blocks.len() * BLOCK, rest, &allows);
    }

    /// The same for `scores` plus `scale` times `bonuses`. No bonus is over `most`, so few of them need be read.
    pub fn offer_with(
        &mut self,
        first: usize,
        scores: &[f32],
        (scale, bonuses, most): (f32, &[f32], f32),
        allows: impl Fn(u32) -> bool,
    ) {
        vectorized!(for (at, (block, bonuses)) in scores.chunks(BLOCK).zip(bonuses.chunks(BLOCK)).enumerate() {
            let bar = self.bar - scale * most;
            if block
                .first_chunk::<BLOCK>()
                .is_none_or(|block| block.iter().fold(false, |any, &score| any | (score > bar)))
            {
                let mut sums = [f32::NEG_INFINITY; BLOCK];
                for ((sum, score), bonus) in sums.iter_mut().zip(block).zip(bonuses) {
                    *sum = bonus.mul_add(scale, *score);
                }
                if sums.iter().fold(false, |any, &sum| any | (sum > self.bar)) {
                    self.admit(first + at * BLOCK, &sums, &allows);
                }
            }
        });
    }

    #[inline(always)]
    fn admit(&mut self, first: usize, scores: &[f32], allows: impl Fn(u32) -> bool) {
        self.kept
            .extend(scores.iter().copied().zip(first as u32..).filter(|&(score, at)| score > self.bar && allows(at)));
        if self.kept.len() >= (2 * self.n).max(1) {
            self.bar = self.kept.select_nth_unstable_by(self.n - 1, best_first).1.0;
            self.kept.truncate(self.n);
        }
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.kept.sort_unstable_by(best_first);
        self.kept.into_iter().take(self.n).map(|(_, index)| index).collect()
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
                (0..rng.random_range(0..200)).map(|_| (rng.random_range(0..20) as f32).ln()).collect();
            let n = rng.random_range(0..60);
            let mut sorted: Vec<u32> = (0..scores.len() as u32).filter(|&at| scores[at as usize].is_finite()).collect();
            sorted.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
            sorted.truncate(n);
            assert_eq!(super::top(&scores, n), sorted);
        }
    }
}
