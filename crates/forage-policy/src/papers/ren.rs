//! REN's score, and the slate that takes the best score again and again.
//!
//! ```text
//! score_k = relevance_k + λ_d · sqrt(μ_kᵀ A⁻¹ μ_k) + λ_u / sqrt(n_k),    A = I + DᵀD
//! ```
//!
//! `D` holds the vectors of the history and of the picks so far. As it grows scores only fall, so an old score is an
//! upper bound, and so is the score with `A = I`. Only items whose bound may win a pick are scored for it.

use forage_math::{inline, vectorized};
use serde::{Deserialize, Serialize};

use super::covariance::{Covariance, row};
use super::score_queue::ScoreQueue;
use crate::top;

/// Items scored before the queue is asked again whether the rest can still win.
const BATCH: usize = 36;

/// The weights of the two bonuses. Neither may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RenWeights {
    /// λ_d, for items unlike those that this user has met.
    pub diversity: f32,
    /// λ_u, for items that few users have met.
    pub uncertainty: f32,
}

impl RenWeights {
    /// Relevance alone.
    pub const ZERO: Self = Self { diversity: 0.0, uncertainty: 0.0 };

    /// The paper's pairing, `λ_u = √10 · λ_d`.
    pub fn paper(diversity: f32) -> Self {
        Self { diversity, uncertainty: 10_f32.sqrt() * diversity }
    }
}

impl Default for RenWeights {
    fn default() -> Self {
        Self::paper(0.01)
    }
}

/// One user's request, over a table of items.
#[derive(Clone, Copy, Debug)]
pub struct RenRequest<'a> {
    /// The items' embeddings μ.
    pub vectors: &'a [f32],
    /// The length of each.
    pub width: usize,
    /// The [`row_norms`] of `vectors`, which all requests share.
    pub norms: &'a [f32],
    /// Each item's softmax probability, or -inf if it may not be shown.
    pub relevance: &'a [f32],
    /// n_k, at least 1.
    pub shown: &'a [f32],
    /// The items that the encoder read.
    pub history: &'a [u32],
    /// The weights of the two bonuses.
    pub weights: RenWeights,
    /// The size of the slate.
    pub n: usize,
}

/// An item, and the weighted parts of its score when it was picked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RenPick {
    /// The item.
    pub item: u32,
    /// Its softmax probability.
    pub relevance: f32,
    /// The bonus for being unlike the history and the earlier picks.
    pub diversity: f32,
    /// The bonus for having been shown seldom.
    pub uncertainty: f32,
}

impl RenPick {
    /// The sum of its parts.
    pub fn score(&self) -> f32 {
        self.relevance + self.uncertainty + self.diversity
    }
}

/// The length of each row.
pub fn row_norms(vectors: &[f32], width: usize) -> Vec<f32> {
    let mut norms = vec![0.0; vectors.len().checked_div(width).unwrap_or(0)];
    vectorized!(for (index, norm) in norms.iter_mut().enumerate() {
        let vector = row(vectors, width, index);
        *norm = inline::dot(vector, vector).sqrt();
    });
    norms
}

/// The exact greedy slate: `n` items, or all that are eligible. Ties go to the lower index.
pub fn ren_slate(request: &RenRequest) -> Vec<RenPick> {
    let RenRequest { relevance, shown, weights, n, .. } = *request;
    assert_eq!(relevance.len(), shown.len());
    let mut fixed = vec![0.0; relevance.len()];
    vectorized!(for ((fixed, relevance), &shown) in fixed.iter_mut().zip(relevance).zip(shown) {
        *fixed = relevance + uncertainty(weights, shown);
    });
    let leaders = top(&fixed, n);
    let picks = match leaders.last() {
        Some(&last) if weights.diversity > 0.0 => diverse_picks(request, &fixed, leaders.len(), fixed[last as usize]),
        _ => leaders.into_iter().map(|item| (item, 0.0)).collect(),
    };
    let explain = |(item, diversity): (u32, f32)| RenPick {
        item,
        relevance: relevance[item as usize],
        diversity,
        uncertainty: uncertainty(weights, shown[item as usize]),
    };
    picks.into_iter().map(explain).collect()
}

#[inline(always)]
fn uncertainty(weights: RenWeights, shown: f32) -> f32 {
    weights.uncertainty / shown.sqrt()
}

/// `n` picks with their diversity bonuses. `floor` is the nth best of the `fixed` scores, which every pick must reach.
fn diverse_picks(request: &RenRequest, fixed: &[f32], n: usize, floor: f32) -> Vec<(u32, f32)> {
    let RenRequest { vectors, width, norms, history, weights, .. } = *request;
    assert_eq!(norms.len(), fixed.len());
    let mut queue =
        ScoreQueue::new(fixed.len(), floor, forage_math::max(fixed) + weights.diversity * forage_math::max(norms));
    for (item, (fixed, norm)) in (0..).zip(fixed.iter().zip(norms)) {
        queue.push(item, fixed + weights.diversity * norm);
    }
    let mut covariance = Covariance::isotropic(width, 1.0);
    for &item in history {
        covariance.observe(row(vectors, width, item as usize), 1.0);
    }

    let mut picks = Vec::with_capacity(n);
    let mut scored = Vec::new();
    let (mut batch, mut deviations) = ([0; BATCH], [0.0; BATCH]);
    while picks.len() < n {
        let gauge = covariance.gauge();
        let (mut best, mut best_score) = ((u32::MAX, 0.0), floor);
        while let count @ 1.. = queue.pop_rivals(best_score, &mut batch) {
            gauge.deviations(&mut deviations[..count], vectors, &batch[..count]);
            for (&item, deviation) in batch[..count].iter().zip(deviations) {
                let bonus = weights.diversity * deviation;
                let score = fixed[item as usize] + bonus;
                if score >= best_score && (score > best_score || item < best.0) {
                    (best, best_score) = ((item, bonus), score);
                }
                scored.push((item, score));
            }
        }
        // Only vectors that are not finite leave a pick without a winner.
        if best.0 == u32::MAX {
            break;
        }
        for (item, score) in scored.drain(..).filter(|&(item, _)| item != best.0) {
            queue.push(item, score);
        }
        covariance.observe(row(vectors, width, best.0 as usize), 1.0);
        picks.push(best);
    }
    picks
}
