//! Layer normalisation.

use std::ops::Range;

use forage_math::inline::{axpy, dot, sum};
use forage_math::{Aligned, vectorized};

use super::{Init, Layout};

const EPSILON: f32 = 1e-5;

#[derive(Clone, Debug)]
pub(crate) struct Norm {
    gain: Range<usize>,
    bias: Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct NormTrace {
    standard: Aligned,
    /// One over each row's deviation.
    scales: Aligned,
}

impl Norm {
    pub fn new(layout: &mut Layout, width: usize) -> Self {
        Self { gain: layout.block(width, Init::Constant(1.0)), bias: layout.block(width, Init::Constant(0.0)) }
    }

    /// Normalises each row of `x` in place.
    pub fn forward(&self, weights: &[f32], x: &mut [f32], trace: &mut NormTrace) {
        let (gain, bias, width) = (&weights[self.gain.clone()], &weights[self.bias.clone()], self.gain.len());
        let standard = trace.standard.reuse(x.len()).chunks_exact_mut(width);
        let scales = trace.scales.reuse(x.len() / width);
        vectorized!(for ((x, standard), scale) in x.chunks_exact_mut(width).zip(standard).zip(scales) {
            *scale = forward_row(x, standard, gain, bias);
        });
    }

    /// Turns the gradient of the output into that of the input, in place.
    pub fn backward(&self, weights: &[f32], gradients: &mut [f32], dx: &mut [f32], trace: &NormTrace) {
        let (gain, width) = (&weights[self.gain.clone()], self.gain.len());
        let (d_gain, d_bias) = gradients[self.gain.start..self.bias.end].split_at_mut(width);
        let rows = dx.chunks_exact_mut(width).zip(trace.standard.chunks_exact(width));
        vectorized!(for ((dx, standard), &scale) in rows.zip(&*trace.scales) {
            axpy(d_bias, 1.0, dx);
            backward_row(dx, standard, scale, gain, d_gain);
        });
    }
}

#[inline(always)]
fn forward_row(x: &mut [f32], standard: &mut [f32], gain: &[f32], bias: &[f32]) -> f32 {
    let share = 1.0 / x.len() as f32;
    let mean = sum(x) * share;
    let variance = mean.mul_add(-mean, dot(x, x) * share).max(0.0);
    let scale = (variance + EPSILON).sqrt().recip();
    for (((x, standard), gain), bias) in x.iter_mut().zip(standard).zip(gain).zip(bias) {
        *standard = (*x - mean) * scale;
        *x = standard.mul_add(*gain, *bias);
    }
    scale
}

#[inline(always)]
fn backward_row(dx: &mut [f32], standard: &[f32], scale: f32, gain: &[f32], d_gain: &mut [f32]) {
    for (((dx, standard), gain), d_gain) in dx.iter_mut().zip(standard).zip(gain).zip(d_gain) {
        *d_gain = dx.mul_add(*standard, *d_gain);
        *dx *= gain * scale;
    }
    let share = 1.0 / dx.len() as f32;
    let (mean, along) = (sum(dx) * share, dot(dx, standard) * share);
    for (dx, standard) in dx.iter_mut().zip(standard) {
        *dx -= standard.mul_add(along, mean);
    }
}
