//! Softmax cross-entropy of each target against the step's shared negatives.

use forage_math::inline::{axpy, dot, exp, exp_sum, max};
use forage_math::{Aligned, Mat, matmul, matmul_add, vectorized};

use crate::table::Table;

/// What one state should predict.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub slot: usize,
    /// Its share of the step's loss.
    pub weight: f32,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    /// A row for each target, which the caller fills with what to add to each negative's logit.
    pub logits: Aligned,
    pub targets: Vec<Target>,
    scaled_states: Aligned,
    /// For each target, the gradient of a negative's logit per unit of its exponential, and of the target's own logit.
    slopes: Vec<(f32, f32)>,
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
        self.slopes.clear();
        vectorized!(for (((logits, state), scaled), target) in
            rows.zip(scaled_states.chunks_exact_mut(width)).zip(&self.targets)
        {
            let own = dot(state, items.vector(target.slot)) + items.biases[target.slot];
            let shift = max(logits).max(own);
            let others = exp_sum(logits, shift);
            let total = others + exp(own - shift);
            loss += target.weight * (total.ln() + (shift - own));

            let scale = target.weight / total;
            axpy(&mut d_items.biases[..negatives], scale, logits);
            scaled.iter_mut().zip(state).for_each(|(scaled, state)| *scaled = scale * state);
            axpy(d_items.vector_mut(target.slot), -scale * others, state);
            d_items.biases[target.slot] -= scale * others;
            self.slopes.push((scale, -scale * others));
        });

        let exponentials = Mat::new(&self.logits, negatives);
        matmul_add(&mut d_items.vectors[..negatives * width], exponentials.t(), Mat::new(scaled_states, width));
        matmul(states, exponentials, negative_vectors);
        let rows = states.chunks_exact_mut(width).zip(&self.slopes).zip(&self.targets);
        vectorized!(for ((d_state, &(scale, own)), target) in rows {
            for (d_state, item) in d_state.iter_mut().zip(items.vector(target.slot)) {
                *d_state = own.mul_add(*item, scale * *d_state);
            }
        });
        loss
    }
}
