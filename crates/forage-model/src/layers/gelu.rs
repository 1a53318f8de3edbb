//! The activation x·Φ(x).

use forage_math::inline::sigmoid;
use forage_math::vectorized;

/// Φ(x) is the sigmoid of an odd polynomial with these coefficients, to within 1e-4.
const FIT: [f32; 3] = [1.595_015_8, 0.074_011_29, -0.000_703_033_6];
/// The polynomial turns back beyond this x², where Φ is already 0 or 1.
const FIT_LIMIT: f32 = 49.0;

/// Activates `values` in place, and keeps the derivatives in `slopes`.
pub(super) fn forward(values: &mut [f32], slopes: &mut [f32]) {
    vectorized!(for (value, slope) in values.iter_mut().zip(slopes) {
        let x = *value;
        let square = if x * x < FIT_LIMIT { x * x } else { FIT_LIMIT };
        let cdf = sigmoid(x * square.mul_add(FIT[2], FIT[1]).mul_add(square, FIT[0]));
        let steepness = square.mul_add(5.0 * FIT[2], 3.0 * FIT[1]).mul_add(square, FIT[0]);
        *value = x * cdf;
        *slope = (*value * (1.0 - cdf)).mul_add(steepness, cdf);
    });
}
