//! Operations on whole vectors.

use crate::{inline, vectorized};

/// The dot product.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    vectorized!(inline::dot(a, b))
}

/// `y += a * x`.
pub fn axpy(y: &mut [f32], a: f32, x: &[f32]) {
    vectorized!(inline::axpy(y, a, x));
}

/// Replaces each value with its exponential.
pub fn exp(values: &mut [f32]) {
    vectorized!(for value in values {
        *value = inline::exp(*value);
    });
}

/// The largest value that is not NaN, or -inf.
pub fn max(values: &[f32]) -> f32 {
    vectorized!(inline::max(values))
}

/// Turns logits into probabilities and returns their [`log_sum_exp`]. A logit of -inf becomes 0, even if all are.
pub fn softmax(values: &mut [f32]) -> f32 {
    vectorized!({
        let shift = inline::max(values).max(f32::MIN);
        let total = inline::exp_sum(values, shift);
        let scale = 1.0 / total.max(1.0);
        for value in values {
            *value *= scale;
        }
        shift + total.ln()
    })
}

/// `ln Σ e^value`, which is -inf if no value is above -inf.
pub fn log_sum_exp(values: &[f32]) -> f32 {
    vectorized!({
        let shift = inline::max(values).max(f32::MIN);
        let (mut scratch, mut total) = ([0.0; 512], 0.0);
        for block in values.chunks(scratch.len()) {
            let scratch = &mut scratch[..block.len()];
            scratch.copy_from_slice(block);
            total += inline::exp_sum(scratch, shift);
        }
        shift + total.ln()
    })
}
