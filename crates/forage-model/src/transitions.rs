//! The transition bias: what it adds to an item's logit that others went on to it from the user's last few items.
//!
//! The encoder reads and scores the same vectors, so it learns well that two items belong together, and badly which
//! comes first. Counts of pairs know that. Their weights are fitted on held-out likes, since in training the network
//! has memorised the very pairs that were counted.

use forage_data::Step;
use serde::{Deserialize, Serialize};

use crate::VisitQuery;
use crate::neighbours::Neighbours;
use crate::timeline::Timeline;

/// How much each of a history's last steps counts, from the last one back.
const RECENCY: [f32; 4] = [1.0, 0.5, 0.25, 0.125];

#[derive(Debug, Default)]
pub(crate) struct Transitions {
    pub neighbours: Neighbours,
    /// For the rest of a visit, and for a new one.
    pub weights: [TransitionWeights; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransitionWeights {
    /// What the state is multiplied by, since the counts take over some of its work.
    pub state: f32,
    /// Those of a neighbour's two strengths.
    pub strengths: [f32; 2],
}

impl Default for TransitionWeights {
    fn default() -> Self {
        Self { state: 1.0, strengths: [0.0; 2] }
    }
}

impl Transitions {
    /// How many of a history's last steps are read. The first only tells whether the second shares a set.
    pub const REACH: usize = RECENCY.len() + 1;

    /// Counts the pairs in `histories`, and keeps up to `most` for each of `items` items.
    pub fn count<'a>(
        histories: impl Iterator<Item = &'a [Step]> + Clone,
        timeline: &Timeline,
        items: usize,
        most: usize,
    ) -> Neighbours {
        Neighbours::new(histories, items, most, |steps, at| is_lone_like(timeline, steps, at))
    }

    pub fn weights(&self, query: VisitQuery) -> TransitionWeights {
        self.weights[usize::from(query.is_new_visit())]
    }

    /// Adds the transition biases after `steps` to `biases`, which are and stay by ascending item.
    pub fn add(&self, timeline: &Timeline, steps: &[Step], query: VisitQuery, biases: &mut Vec<(u32, f32)>) {
        let weights = self.weights(query).strengths;
        if weights == [0.0; 2] {
            return;
        }
        for_each_strength(&self.neighbours, timeline, steps, |item, [after, before]| {
            biases.push((item, weights[0] * after + weights[1] * before));
        });
        // Stable, since that merges the few runs that are in order already.
        biases.sort_by_key(|&(item, _)| item);
        biases.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
            later.0 == kept.0
        });
    }
}

/// Calls `visit` with each neighbour of each of the last steps, and its strengths as far as that step counts.
pub(crate) fn for_each_strength(
    neighbours: &Neighbours,
    timeline: &Timeline,
    steps: &[Step],
    mut visit: impl FnMut(u32, [f32; 2]),
) {
    for (at, recency) in (0..steps.len()).rev().zip(RECENCY).filter(|&(at, _)| is_lone_like(timeline, steps, at)) {
        for neighbour in neighbours.of(steps[at].item) {
            visit(neighbour.item.0, neighbour.strengths.map(|strength| recency * strength));
        }
    }
}

/// Whether a step is a like that shares no set. The lines of an order have no order to count.
fn is_lone_like(timeline: &Timeline, steps: &[Step], at: usize) -> bool {
    let is_tied = |other: usize| steps.get(other).is_some_and(|other| timeline.same_set(other, &steps[at]));
    steps[at].is_like() && !is_tied(at + 1) && !is_tied(at.wrapping_sub(1))
}
