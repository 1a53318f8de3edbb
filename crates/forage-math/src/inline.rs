//! Branch-free pieces for fused loops. They are fast only inside [`vectorized!`](crate::vectorized!).

/// Independent partial results of a reduction: the compiler may not reorder a float sum to make them itself.
const LANES: usize = 16;

/// `e^x` to a relative error of 4e-6. Exactly 0 below -87.7 and for -inf, and infinite above 88.4.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with the exponent's bias.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    let x = x.clamp(-88.0, 88.7);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUND);
    let rest = (shifted - ROUND).mul_add(-std::f32::consts::LN_2, x);
    let series = rest.mul_add(0.008_312_525, 0.041_890_115).mul_add(rest, 0.166_671_14).mul_add(rest, 0.499_992_3);
    series.mul_add(rest, 1.0).mul_add(rest, 1.0) * f32::from_bits(shifted.to_bits() << 23)
}

/// The natural logarithm of a positive, normal `x`, to an error of a few roundings.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // A power of two, and a rest between 1/√2 and √2, for which the series of 2·artanh converges quickly.
    let power = (x.to_bits() as i32).wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let rest = f32::from_bits((x.to_bits() as i32).wrapping_sub(power << 23) as u32);
    let ratio = (rest - 1.0) / (rest + 1.0);
    let square = ratio * ratio;
    let series = square.mul_add(2.0 / 7.0, 2.0 / 5.0).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
    (power as f32).mul_add(std::f32::consts::LN_2, ratio * series)
}

/// The logistic function.
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    sigmoid(2.0 * x).mul_add(2.0, -1.0)
}

/// Folds `a` and `b` pairwise into lanes with `step`, then the lanes into one with `merge`.
#[inline(always)]
fn reduce(
    a: &[f32],
    b: &[f32],
    start: f32,
    step: impl Fn(f32, f32, f32) -> f32,
    merge: impl Fn(f32, f32) -> f32,
) -> f32 {
    assert_eq!(a.len(), b.len());
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] = step(lanes[lane], a[lane], b[lane]);
        }
    }
    // Left to see the merge, the compiler narrows the loop above to two lanes to suit it.
    let lanes = std::hint::black_box(lanes);
    let quad: [f32; 4] =
        std::array::from_fn(|at| merge(merge(lanes[at], lanes[at + 8]), merge(lanes[at + 4], lanes[at + 12])));
    let merged = merge(merge(quad[0], quad[2]), merge(quad[1], quad[3]));
    a_rest.iter().zip(b_rest).fold(merged, |total, (&a, &b)| step(total, a, b))
}

/// The sum of the values.
#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, values, 0.0, |total, value, _| total + value, |a, b| a + b)
}

/// The dot product.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |total, a, b| a.mul_add(b, total), |a, b| a + b)
}

/// The largest value that is not NaN, or -inf.
#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    let larger = |best: f32, value: f32| if value > best { value } else { best };
    reduce(values, values, f32::NEG_INFINITY, |best, value, _| larger(best, value), larger)
}

/// A bit for each value, which is set if it is above `bar`.
#[inline(always)]
pub fn above(values: &[f32; 64], bar: f32) -> u64 {
    let mut bits = 0;
    for (at, &value) in values.iter().enumerate() {
        bits |= u64::from(value > bar) << at;
    }
    bits
}

/// `y += a * x`.
#[inline(always)]
pub fn axpy(y: &mut [f32], a: f32, x: &[f32]) {
    assert_eq!(y.len(), x.len());
    for (y, x) in y.iter_mut().zip(x) {
        *y = a.mul_add(*x, *y);
    }
}

/// Replaces each value with `e^(value - shift)` and returns their sum.
#[inline(always)]
pub fn exp_sum(values: &mut [f32], shift: f32) -> f32 {
    for value in values.iter_mut() {
        *value = exp(*value - shift);
    }
    sum(values)
}

/// Asks for `count` values from `start` on to be brought into cache. Any address is harmless.
#[inline(always)]
pub fn prefetch<T>(start: *const T, count: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V1::try_new() {
        for line in (0..count * size_of::<T>()).step_by(64) {
            simd.sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(start.cast::<i8>().wrapping_add(line));
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (start, count);
}
