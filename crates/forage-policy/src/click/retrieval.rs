//! Finding the few items of a large catalogue that are worth scoring exactly.

use forage_math::{Aligned, log_sum_exp, vectorized};

use super::distribution::exploration_scale;
use super::item_bias::unpack_bias;
use super::{ClickModel, ClickRequest};
use crate::top::Top;

/// How many items are scanned at a time, so that their scores stay in a near cache.
const STRIDE: usize = 2048;
/// A pool has this many of the likeliest items and of those with the highest UCB, and four more of each for every position.
const POOL: usize = 256;

/// The items of a large catalogue that are worth scoring exactly.
#[derive(Debug)]
pub struct Pool {
    /// Ascending.
    pub items: Vec<u32>,
    /// The log of the sum of all items' odds, before factors and friends.
    pub(super) normaliser: f32,
    /// What the scan's `sequence` features were too high by. It is known only once they have all been seen.
    pub excess: f32,
}

impl ClickModel {
    /// Finds the items that may win a place, in one pass over rough features. It ranks by UCB as well as by the mean,
    /// so an uncertain or new item is found however low its relevance.
    ///
    /// `fill` is given the first item of a run, and writes the run's `sequence` and `offsets`, as for
    /// [`slate`](Self::slate). `allows` is a further test, too slow to make of every item.
    pub fn retrieve(
        &self,
        request: &ClickRequest,
        allows: impl Fn(u32) -> bool,
        mut fill: impl FnMut(usize, &mut [f32], &mut [f32]),
    ) -> Pool {
        let &ClickRequest { item_factors, user, n, explore, .. } = request;
        let (weights, exploration_scale) = (self.weights(), exploration_scale(explore));
        let sequence_weight = weights.sequence * item_factors.choice();
        let [mut likeliest, mut optimistic] = [(); 2].map(|()| Top::new(POOL + 4 * n.min(self.items())));
        let (mut logits, mut offsets, mut normalisers) = (Aligned::zeros(STRIDE), Aligned::zeros(STRIDE), Vec::new());
        let mut logit_offsets = item_factors
            .items()
            .iter()
            .zip(item_factors.rough_logit_offsets(&user.factors, weights.factors))
            .peekable();
        let mut segments = request.segments.iter().peekable();
        for (first, packed_biases) in (0..).step_by(STRIDE).zip(self.item_biases.packed_biases.chunks(STRIDE)) {
            let (logits, scores) = (&mut logits[..packed_biases.len()], &mut offsets[..packed_biases.len()]);
            fill(first, logits, scores);
            vectorized!(for ((logit, score), &pack_bias) in logits.iter_mut().zip(&mut *scores).zip(packed_biases) {
                *logit = logit.mul_add(sequence_weight, unpack_bias(pack_bias).0);
                *score += *logit;
            });
            if user.social.favourites().len() > 0 {
                normalisers.push(log_sum_exp(logits));
            }
            while let Some((&item, logit_offset)) =
                logit_offsets.next_if(|&(&item, _)| (item as usize) < first + scores.len())
            {
                scores[item as usize - first] += logit_offset;
            }
            while let Some((item, ratio)) = segments.next_if(|(item, _)| (*item as usize) < first + scores.len()) {
                scores[*item as usize - first] += weights.friends * ratio;
            }
            likeliest.offer(first, scores, &allows);
            if explore > 0.0 {
                vectorized!(for (score, &pack_bias) in scores.iter_mut().zip(packed_biases) {
                    *score = exploration_scale.mul_add(unpack_bias(pack_bias).1, *score);
                });
                optimistic.offer(first, scores, &allows);
            }
        }
        let own = user.streaks.iter().map(|streak| streak.0).chain(user.social.favourites());
        let mut items = [likeliest.finish(), optimistic.finish()].concat();
        items.extend(own.filter(|&item| (item as usize) < self.items()));
        items.sort_unstable();
        items.dedup();
        Pool { items, normaliser: log_sum_exp(&normalisers), excess: 0.0 }
    }

    /// A pool of these items, which are ascending, with these `sequence` features. They stand for the whole catalogue.
    pub fn pool(&self, items: Vec<u32>, sequence: &[f32]) -> Pool {
        let weight = self.weights().sequence;
        let logit = |(&item, sequence): (&u32, &f32)| self.item_biases.means[item as usize] + weight * sequence;
        let normaliser = log_sum_exp(&Vec::from_iter(items.iter().zip(sequence).map(logit)));
        Pool { items, normaliser, excess: 0.0 }
    }

    /// A word for each item, which [`retrieve`](Self::retrieve) reads right after each `fill`.
    pub fn packed_biases(&self) -> &[u32] {
        &self.item_biases.packed_biases
    }
}
