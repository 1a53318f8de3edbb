//! Operations on whole vectors.

use pulp::{Simd, WithSimd};

use crate::{inline, vectorized};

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

/// Where the largest value first stands, or `None` if no value is above -inf.
pub fn argmax(values: &[f32]) -> Option<usize> {
    const BLOCK: usize = 64;
    vectorized!({
        let best = Some(inline::max(values)).filter(|&best| best > f32::NEG_INFINITY)?;
        // A search that stops early is not vectorised, so find the block first.
        for (at, block) in values.chunks(BLOCK).enumerate() {
            if block.iter().fold(false, |found, &value| found | (value == best)) {
                return block.iter().position(|&value| value == best).map(|offset| at * BLOCK + offset);
            }
        }
        None
    })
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

/// `out[k] = table[k] · x`, for a table of `out.len()` rows as wide as `x`.
pub fn gemv(out: &mut [f32], table: &[f32], x: &[f32]) {
    assert_eq!(table.len(), out.len() * x.len(), "the table is not {} rows of {}", out.len(), x.len());
    pulp::Arch::new().dispatch(Gemv { out, table, x });
}

struct Gemv<'a> {
    out: &'a mut [f32],
    table: &'a [f32],
    x: &'a [f32],
}

impl WithSimd for Gemv<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.x.len();
        let (blocks, rest) = self.out.as_chunks_mut::<4>();
        for (at, out) in blocks.iter_mut().enumerate() {
            *out = dots(simd, &self.table[4 * at * width..], self.x);
        }
        for (at, out) in rest.iter_mut().enumerate() {
            [*out] = dots(simd, &self.table[(4 * blocks.len() + at) * width..], self.x);
        }
    }
}

/// The products of the first `ROWS` rows with `x`, taken together so that their additions overlap.
#[inline(always)]
fn dots<S: Simd, const ROWS: usize>(simd: S, table: &[f32], x: &[f32]) -> [f32; ROWS] {
    let (head, tail) = S::as_simd_f32s(x);
    let rows: [_; ROWS] = std::array::from_fn(|row| S::as_simd_f32s(&table[row * x.len()..][..x.len()]));
    let mut sums = [simd.splat_f32s(0.0); ROWS];
    for (at, &x) in head.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] = simd.mul_add_e_f32s(rows[row].0[at], x, sums[row]);
        }
    }
    let mut out = [0.0; ROWS];
    for row in 0..ROWS {
        if !tail.is_empty() {
            sums[row] =
                simd.mul_add_e_f32s(simd.partial_load_f32s(rows[row].1), simd.partial_load_f32s(tail), sums[row]);
        }
        out[row] = simd.reduce_sum_f32s(sums[row]);
    }
    out
}
