//! Fitting the weights of the transition bias to held-out likes, by a softmax over each case's best items.

use std::sync::Arc;

use forage_math::spd_solve;

use super::cases::Cases;
use crate::neighbours::Neighbours;
use crate::transitions::{TransitionWeights, Transitions, for_each_strength};
use crate::{Case, Model};

/// The weights are judged by how they reorder this many of the network's best items, which is where slates come from.
const CANDIDATES: usize = 64;
/// The counts are used if they raise the log-likelihood by this much, which chance does once in a few thousand fits.
const LEAST_GAIN: f64 = 8.0;
const NEWTON_STEPS: usize = 12;
/// No weight moves further in one step, which keeps Newton's method from overshooting.
const LONGEST_STEP: f64 = 0.4;
/// The precision of the prior that the weights change nothing.
const PRIOR: f64 = 4.0;

#[derive(Clone, Copy)]
struct Candidate {
    item: usize,
    logit: f32,
    /// The part of the logit that comes from the state, and then the two strengths.
    features: [f32; 3],
    is_target: bool,
}

/// The weights for the rest of a visit and for a new one. They change nothing where `neighbours` do not clearly help.
pub(super) fn fit(cases: &Cases, model: &mut Model, neighbours: &Neighbours) -> [TransitionWeights; 2] {
    let mut rankings = cases.map(model, |_, case, logits| best_items(case, logits));
    let silent = TransitionWeights { state: 0.0, ..TransitionWeights::default() };
    let silent = Arc::new(Transitions { weights: [silent; 2], ..Transitions::default() });
    let own = std::mem::replace(&mut model.transitions, silent);
    rankings = cases.map(model, |number, case, stateless| {
        let mut ranking = rankings[number].clone();
        ranking.iter_mut().for_each(|candidate| candidate.features[0] = candidate.logit - stateless[candidate.item]);
        for_each_strength(neighbours, &model.network.timeline, &case.history, |item, [after, before]| {
            if let Ok(at) = ranking.binary_search_by_key(&(item as usize), |candidate| candidate.item) {
                ranking[at].features[1] += after;
                ranking[at].features[2] += before;
            }
        });
        ranking
    });
    model.transitions = own;

    [false, true].map(|new_visit| {
        let of_task = (0..cases.len()).filter(|&number| cases.query(number).is_new_visit() == new_visit);
        let rankings = Vec::from_iter(of_task.map(|number| &rankings[number][..]).filter(|best| !best.is_empty()));
        let ((without, _), (with, [state, after, before])) = (maximise::<1>(&rankings), maximise::<3>(&rankings));
        match with - without >= LEAST_GAIN {
            // A network that is half trained may be too modest, but the finished one will not be.
            true => TransitionWeights { state: (1.0 + state).clamp(0.0, 1.0), strengths: [after, before] },
            false => TransitionWeights::default(),
        }
    })
}

/// A case's best items in ascending order, or none if no target is among them.
fn best_items(case: &Case, logits: &[f32]) -> Vec<Candidate> {
    let mut ordered = logits.to_vec();
    let least = *ordered.select_nth_unstable_by(CANDIDATES.min(logits.len()) - 1, |a, b| b.total_cmp(a)).1;
    let best = logits.iter().enumerate().filter(|&(_, &logit)| logit >= least && logit.is_finite()).take(CANDIDATES);
    let is_target = |item: usize| case.targets.iter().any(|target| target.index() == item);
    let best = Vec::from_iter(best.map(|(item, &logit)| Candidate {
        item,
        logit,
        features: [0.0; 3],
        is_target: is_target(item),
    }));
    if best.iter().any(|candidate| candidate.is_target) { best } else { Vec::new() }
}

/// The greatest log-posterior that weights on the first `N` features reach, and those weights. Each case counts once.
fn maximise<const N: usize>(rankings: &[&[Candidate]]) -> (f64, [f32; N]) {
    let (mut weights, mut posterior, mut chances) = ([0.0_f64; N], 0.0, Vec::new());
    for _ in 0..NEWTON_STEPS {
        posterior = -0.5 * PRIOR * weights.iter().map(|weight| weight * weight).sum::<f64>();
        let mut slopes = weights.map(|weight| -PRIOR * weight);
        let mut curvature: [[f64; N]; N] = std::array::from_fn(|i| std::array::from_fn(|j| PRIOR * f64::from(i == j)));
        for &ranking in rankings {
            let logit = |at: &Candidate| at.logit + (0..N).map(|i| weights[i] as f32 * at.features[i]).sum::<f32>();
            chances.clear();
            chances.extend(ranking.iter().map(logit));
            let normaliser = forage_math::softmax(&mut chances);
            let share = (ranking.iter().filter(|at| at.is_target).count() as f64).recip();
            let means: [f32; N] =
                std::array::from_fn(|i| ranking.iter().zip(&chances).map(|(at, chance)| chance * at.features[i]).sum());
            for (candidate, &chance) in ranking.iter().zip(&chances) {
                let centred: [f64; N] = std::array::from_fn(|i| f64::from(candidate.features[i] - means[i]));
                let own = if candidate.is_target { share } else { 0.0 };
                posterior += own * f64::from(logit(candidate) - normaliser);
                for i in 0..N {
                    slopes[i] += own * centred[i];
                    (0..N).for_each(|j| curvature[i][j] += f64::from(chance) * centred[i] * centred[j]);
                }
            }
        }
        let Some(step) = spd_solve(curvature.as_flattened(), &slopes) else { break };
        let share = LONGEST_STEP / step.iter().fold(LONGEST_STEP, |longest, step| step.abs().max(longest));
        weights.iter_mut().zip(step).for_each(|(weight, step)| *weight += share * step);
    }
    (posterior, weights.map(|weight| weight as f32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_is_the_log_of_the_odds() {
        // Of two items with equal logits, the one with a strength of 1 is chosen three times in four.
        let ranking = |first_wins: bool| {
            [true, false].map(|is_first| Candidate {
                item: 0,
                logit: 2.0,
                features: [0.0, f32::from(is_first), 0.0],
                is_target: is_first == first_wins,
            })
        };
        let rankings = Vec::from_iter((0..8000).map(|at| ranking(at % 4 != 0)));
        let (_, [state, after, before]) = maximise::<3>(&Vec::from_iter(rankings.iter().map(|ranking| &ranking[..])));
        assert!(state == 0.0 && before == 0.0 && (after - 3_f32.ln()).abs() < 0.01, "{after}");
    }
}
