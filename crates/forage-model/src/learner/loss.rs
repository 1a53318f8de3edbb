//! Softmax cross-entropy of each target against the step's shared negatives.

use std::ops::Range;

use forage_math::inline::{axpy, exp_sum, max};
use forage_math::{Aligned, Mat, add_rows, add_to_rows, dot_rows, matmul, matmul_add, vectorized};

use crate::table::Table;

/// What one state should predict.
#[derive(Clone, Debug)]
pub(super) struct Target {
    /// Its exact items, of which the first is the one to predict.
    pub exact: Range<usize>,
    /// Its share of the step's loss.
    pub weight: f32,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    /// A row for each target, which the caller fills with what to add to each negative's logit.
    pub logits: Aligned,
    pub targets: Vec<Target>,
    /// The items that are in a target's softmax for certain, and so must be masked among its negatives.
    pub exact_slots: Vec<u32>,
    /// What to add to the logit of each. The backward pass leaves the logit's gradient here.
    pub exact_lifts: Vec<f32>,
    exact_logits: Aligned,
    scaled_states: Aligned,
    /// For each target, the gradient of a negative's logit per unit of its exponential.
    scales: Vec<f32>,
}

impl Loss {
    /// Returns the loss, adds to the items' gradients, and replaces `states` with their gradients.
    ///
    /// The negatives are the first rows of `items`.
    pub fn backward(&mut self, states: &mut [f32], items: &Table, d_items: &mut Table) -> f32 {
        let (width, negatives) = (items.width, self.logits.len() / self.targets.len());
        let negative_vectors = Mat::new(&items.vectors[..negatives * width], width);
        matmul_add(&mut self.logits, Mat::new(states, width), negative_vectors.t());

        // The exponentials are left unnormalised: scaling the narrow states instead saves a pass over the wide logits.
        let scaled_states = self.scaled_states.reuse(states.len());
        let rows = self.logits.chunks_exact_mut(negatives).zip(states.chunks_exact(width));
        let mut loss = 0.0;
        self.scales.clear();
        vectorized!(for (((logits, state), scaled), target) in
            rows.zip(scaled_states.chunks_exact_mut(width)).zip(&self.targets)
        {
            let (slots, lifts) = (&self.exact_slots[target.exact.clone()], &mut self.exact_lifts[target.exact.clone()]);
            let exact_logits = self.exact_logits.reuse(slots.len());
            dot_rows(exact_logits, &items.vectors, slots, state);
            for ((logit, &slot), lift) in exact_logits.iter_mut().zip(slots).zip(&*lifts) {
                *logit += items.biases[slot as usize] + lift;
            }
            let (own, shift) = (exact_logits[0], max(logits).max(max(exact_logits)));
            let total = exp_sum(logits, shift) + exp_sum(exact_logits, shift);
            loss += target.weight * (total.ln() + (shift - own));

            let scale = target.weight / total;
            self.scales.push(scale);
            axpy(&mut d_items.biases[..negatives], scale, logits);
            scaled.iter_mut().zip(state).for_each(|(scaled, state)| *scaled = scale * state);
            exact_logits[0] -= total;
            for ((lift, exponential), &slot) in lifts.iter_mut().zip(&*exact_logits).zip(slots) {
                *lift = scale * exponential;
                d_items.biases[slot as usize] += *lift;
            }
            add_to_rows(&mut d_items.vectors, slots, lifts, state);
        });

        let exponentials = Mat::new(&self.logits, negatives);
        matmul_add(&mut d_items.vectors[..negatives * width], exponentials.t(), Mat::new(scaled_states, width));
        matmul(states, exponentials, negative_vectors);
        let rows = states.chunks_exact_mut(width).zip(&self.scales).zip(&self.targets);
        vectorized!(for ((d_state, scale), target) in rows {
            d_state.iter_mut().for_each(|slope| *slope *= scale);
            let exact = target.exact.clone();
            add_rows(d_state, &items.vectors, &self.exact_slots[exact.clone()], &self.exact_lifts[exact]);
        });
        loss
    }
}
