//! Softmax cross-entropy of each state's answers against the step's shared negatives.

use std::ops::Range;

use forage_math::inline::{axpy, exp_sum, max};
use forage_math::{Aligned, Mat, add_rows, add_to_rows, dot_rows, matmul, matmul_add, vectorized};

use crate::repeat::Shares;
use crate::table::Table;

/// What one state should predict.
#[derive(Clone, Debug)]
pub(super) struct Target {
    /// Its exact items.
    pub exact: Range<usize>,
    /// How many of the first of those are to be predicted.
    pub answers: usize,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    /// A row for each target, which the caller fills with what to add to each negative's logit.
    pub logits: Aligned,
    pub targets: Vec<Target>,
    /// The items that are in a target's softmax for certain, and so must be masked among its negatives.
    pub exact_slots: Vec<u32>,
    /// What to add to the logit of each. The backward pass leaves the logit's gradient here.
    pub exact_biases: Vec<f32>,
    /// The share of the step's loss that predicting each has. It is 0 for all but answers.
    pub exact_weights: Vec<f32>,
    /// How much each one's vector and bias count in its logit.
    pub exact_shares: Vec<Shares>,
    /// The gradient of each one's product with the state.
    d_products: Vec<f32>,
    exact_logits: Aligned,
    scaled_states: Aligned,
    /// For each target, the gradient of a negative's logit per unit of its exponential.
    scales: Vec<f32>,
}

impl Loss {
    pub fn clear(&mut self) {
        self.logits.reuse(0);
        self.targets.clear();
        self.exact_slots.clear();
        self.exact_shares.clear();
        self.exact_biases.clear();
        self.exact_weights.clear();
    }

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
        self.d_products.resize(self.exact_slots.len(), 0.0);
        vectorized!(for (((logits, state), scaled), target) in
            rows.zip(scaled_states.chunks_exact_mut(width)).zip(&self.targets)
        {
            let (slots, biases) =
                (&self.exact_slots[target.exact.clone()], &mut self.exact_biases[target.exact.clone()]);
            let (weights, shares) =
                (&self.exact_weights[target.exact.clone()], &self.exact_shares[target.exact.clone()]);
            let exact_logits = self.exact_logits.reuse(slots.len());
            dot_rows(exact_logits, &items.vectors, slots, state);
            for (at, logit) in exact_logits.iter_mut().enumerate() {
                *logit =
                    shares[at].taste * *logit + shares[at].popularity * items.biases[slots[at] as usize] + biases[at];
            }
            let (shift, mut weight) = (max(logits).max(max(exact_logits)), 0.0);
            for (own_weight, logit) in weights[..target.answers].iter().zip(&*exact_logits) {
                loss += own_weight * (shift - logit);
                weight += own_weight;
            }
            let total = exp_sum(logits, shift) + exp_sum(exact_logits, shift);
            loss += weight * total.ln();

            let scale = weight / total;
            self.scales.push(scale);
            axpy(&mut d_items.biases[..negatives], scale, logits);
            scaled.iter_mut().zip(state).for_each(|(scaled, state)| *scaled = scale * state);
            let d_products = &mut self.d_products[target.exact.clone()];
            for (at, slope) in biases.iter_mut().enumerate() {
                *slope = scale * exact_logits[at] - weights[at];
                d_items.biases[slots[at] as usize] += shares[at].popularity * *slope;
                d_products[at] = shares[at].taste * *slope;
            }
            add_to_rows(&mut d_items.vectors, slots, d_products, state);
        });

        let exponentials = Mat::new(&self.logits, negatives);
        matmul_add(&mut d_items.vectors[..negatives * width], exponentials.t(), Mat::new(scaled_states, width));
        matmul(states, exponentials, negative_vectors);
        let rows = states.chunks_exact_mut(width).zip(&self.scales).zip(&self.targets);
        vectorized!(for ((d_state, scale), target) in rows {
            d_state.iter_mut().for_each(|slope| *slope *= scale);
            let exact = target.exact.clone();
            add_rows(d_state, &items.vectors, &self.exact_slots[exact.clone()], &self.d_products[exact]);
        });
        loss
    }
}
