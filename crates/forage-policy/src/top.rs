//! The best few of many scores.

use forage_math::vectorized;

/// The indices of the `n` highest scores above -inf, best first. Ties go to the lower index.
pub fn top(scores: &[f32], n: usize) -> Vec<u32> {
    const BLOCK: usize = 16;
    let Some(last) = n.min(scores.len()).checked_sub(1) else { return Vec::new() };
    let best_first = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    let (mut kept, mut bar) = (Vec::with_capacity(2 * last + 2 + BLOCK), f32::NEG_INFINITY);
    vectorized!(for (at, block) in scores.chunks(BLOCK).enumerate() {
        // Nearly every block is below the bar, which one vector comparison shows.
        if block.iter().fold(false, |any, &score| any | (score > bar)) {
            kept.extend(block.iter().copied().zip((at * BLOCK) as u32..).filter(|&(score, _)| score > bar));
            if kept.len() > 2 * last + 1 {
                bar = kept.select_nth_unstable_by(last, best_first).1.0;
                kept.truncate(last + 1);
            }
        }
    });
    kept.sort_unstable_by(best_first);
    kept.into_iter().take(last + 1).map(|(_, index)| index).collect()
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
