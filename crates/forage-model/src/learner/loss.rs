//! Softmax cross-entropy of each target against the step's shared negatives.

use std::ops::Range;

use forage_math::inline::{axpy, dot, exp_sum, max};
use forage_math::{Aligned, Mat, matmul, matmul_add, vectorized};

use crate::table::Table;

/// What one state should predict.
#[derive(Clone, Debug)]
pub(super) struct Target {
    /// Its [`Exact`] items, of which the first is the one to predict.
    pub exact: Range<usize>,
    /// Its share of the step's loss.
    pub weight: f32,
}

/// An item that is in one target's softmax for certain, and so must be masked among the negatives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exact {
    pub slot: usize,
    /// What to add to its logit. The backward pass leaves the logit's gradient here.
    pub lift: f32,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    /// A row for each target, which the caller fills with what to add to each negative's logit.
    pub logits: Aligned,
    pub targets: Vec<Target>,
    pub exact: Vec<Exact>,
    exact_logits: Vec<f32>,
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
            let (exact, exact_logits) = (&mut self.exact[target.exact.clone()], &mut self.exact_logits);
            exact_logits.clear();
            for &Exact { slot, lift } in &*exact {
                exact_logits.push(dot(state, items.vector(slot)) + items.biases[slot] + lift);
            }
            let (own, shift) = (exact_logits[0], max(logits).max(max(exact_logits)));
            let total = exp_sum(logits, shift) + exp_sum(exact_logits, shift);
            loss += target.weight * (total.ln() + (shift - own));

            let scale = target.weight / total;
            self.scales.push(scale);
            axpy(&mut d_items.biases[..negatives], scale, logits);
            scaled.iter_mut().zip(state).for_each(|(scaled, state)| *scaled = scale * state);
            exact_logits[0] -= total;
            for (Exact { slot, lift }, exponential) in exact.iter_mut().zip(&*exact_logits) {
                *lift = scale * exponential;
                axpy(d_items.vector_mut(*slot), *lift, state);
                d_items.biases[*slot] += *lift;
            }
        });

        let exponentials = Mat::new(&self.logits, negatives);
        matmul_add(&mut d_items.vectors[..negatives * width], exponentials.t(), Mat::new(scaled_states, width));
        matmul(states, exponentials, negative_vectors);
        let rows = states.chunks_exact_mut(width).zip(&self.scales).zip(&self.targets);
        vectorized!(for ((d_state, scale), target) in rows {
            d_state.iter_mut().for_each(|slope| *slope *= scale);
            for &Exact { slot, lift } in &self.exact[target.exact.clone()] {
                axpy(d_state, lift, items.vector(slot));
            }
        });
        loss
    }
}
