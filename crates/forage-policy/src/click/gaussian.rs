//! Bayesian logistic regression, one observation at a time.

use forage_math::inline::{axpy, dot, sigmoid};
use serde::{Deserialize, Serialize};

/// A belief about the weights of a logistic regression.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Gaussian<const N: usize> {
    #[serde(with = "serde_arrays")]
    pub mean: [f32; N],
    covariance: Vec<f32>,
}

impl<const N: usize> Gaussian<N> {
    pub fn independent(mean: [f32; N], variances: [f32; N]) -> Self {
        let mut covariance = vec![0.0; N * N];
        for (at, variance) in variances.into_iter().enumerate() {
            covariance[at * N + at] = variance;
        }
        Self { mean, covariance }
    }

    #[inline(always)]
    pub fn rows(&self) -> &[[f32; N]] {
        self.covariance.as_chunks().0
    }

    /// The covariance of each weight with `weights · x`.
    #[inline(always)]
    fn covariance_with(&self, x: &[f32; N]) -> [f32; N] {
        let mut product = [0.0; N];
        for (row, &x) in self.rows().iter().zip(x) {
            axpy(&mut product, x, row);
        }
        product
    }

    /// Takes in one answer, whose log-odds are `logit` at the mean and have the gradient `x`. `noise` is the variance
    /// of those log-odds that is none of these weights' doing.
    #[inline(always)]
    pub fn observe(&mut self, x: &[f32; N], logit: f32, noise: f32, clicked: bool) {
        let direction = self.covariance_with(x);
        let variance = dot(&direction, x).max(0.0);
        let answer = f32::from(clicked);
        // The curvature is taken part of the way along the step. At its start, a surprising click would look
        // weightless and throw the mean far past the mode.
        let before = sigmoid(logit);
        let along = sigmoid(logit + 0.5 * variance * (answer - before) / (1.0 + 0.25 * variance));
        let curvature = along * (1.0 - along);
        let damping = 1.0 / (1.0 + curvature * (variance + noise));
        axpy(&mut self.mean, (answer - before) * damping, &direction);
        // Both factors of the outer product get the same scale, so that rounding keeps the matrix symmetric.
        let scale = (curvature * damping).sqrt();
        self.shrink(&direction.map(|value| value * scale));
    }

    /// Adds `xxᵀ` to the precision. Returns the vector whose outer product the covariance has lost.
    #[inline(always)]
    pub fn condition(&mut self, x: &[f32; N]) -> [f32; N] {
        let direction = self.covariance_with(x);
        let scale = (1.0 + dot(&direction, x).max(0.0)).sqrt().recip();
        let scaled = direction.map(|value| value * scale);
        self.shrink(&scaled);
        scaled
    }

    #[inline(always)]
    fn shrink(&mut self, by: &[f32; N]) {
        for (row, &value) in self.covariance.as_chunks_mut::<N>().0.iter_mut().zip(by) {
            axpy(row, -value, by);
        }
    }

    /// Adds `xxᵀ` to the covariance.
    pub fn widen(&mut self, x: &[f32; N]) {
        for (row, &value) in self.covariance.as_chunks_mut::<N>().0.iter_mut().zip(x) {
            axpy(row, value, x);
        }
    }

    /// Takes a belief about fewer weights for its own first ones, which must be independent of the rest.
    pub fn overlay<const M: usize>(&mut self, first: &Gaussian<M>) {
        self.mean[..M].copy_from_slice(&first.mean);
        let rows = self.covariance.as_chunks_mut::<N>().0.iter_mut();
        rows.zip(first.rows()).for_each(|(row, given)| row[..M].copy_from_slice(given));
    }

    /// Turns an observed skip into a click. Their gradients differ by exactly `x`, and their curvatures not at all.
    pub fn reverse_skip(&mut self, x: &[f32; N]) {
        let direction = self.covariance_with(x);
        axpy(&mut self.mean, 1.0 / dot(&direction, x).max(1.0), &direction);
    }

    /// Moves the covariance by `share` of the way back to independent `variances`, so that the weights can drift.
    pub fn loosen(&mut self, share: f32, variances: &[f32; N]) {
        self.covariance.iter_mut().for_each(|value| *value *= 1.0 - share);
        for (at, variance) in variances.iter().enumerate() {
            self.covariance[at * N + at] += share * variance;
        }
    }
}
