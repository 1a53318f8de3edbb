//! The doubt that remains about a vector, in each direction.

use forage_math::{QuadraticForm, vectorized};

/// The papers' `A⁻¹` or `Σ⁻¹`, kept up to date without ever inverting a matrix.
#[derive(Clone, Debug)]
pub(super) struct Covariance {
    width: usize,
    /// In `f64`, because every update subtracts and their errors add up.
    entries: Vec<f64>,
}

impl Covariance {
    pub fn new(width: usize, entries: Vec<f64>) -> Self {
        assert_eq!(entries.len(), width * width);
        Self { width, entries }
    }

    /// `variance` times the identity.
    pub fn isotropic(width: usize, variance: f64) -> Self {
        let mut entries = vec![0.0; width * width];
        entries.iter_mut().step_by(width + 1).for_each(|entry| *entry = variance);
        Self { width, entries }
    }

    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// Adds `x xᵀ / noise` to the inverse, by the Sherman-Morrison formula. Returns the Kalman gain: how far a mean
    /// moves for each unit of error in its prediction for `x`.
    pub fn observe(&mut self, x: &[f32], noise: f64) -> Vec<f64> {
        assert_eq!(x.len(), self.width);
        let mut gain = vec![0.0; self.width];
        vectorized!({
            for (row, &x) in self.entries.chunks_exact(self.width).zip(x) {
                add_scaled(&mut gain, f64::from(x), row);
            }
            let scale = 1.0 / (noise + dot(&gain, x).max(0.0));
            for (row, &along) in self.entries.chunks_exact_mut(self.width).zip(&gain) {
                add_scaled(row, -along * scale, &gain);
            }
            gain.iter_mut().for_each(|gain| *gain *= scale);
        });
        gain
    }

    /// The matrix as it stands, ready to measure many vectors.
    pub fn gauge(&self) -> Gauge {
        Gauge(QuadraticForm::new(&self.entries, self.width))
    }
}

/// A [`Covariance`] rounded to `f32`.
#[derive(Clone, Debug)]
pub(super) struct Gauge(QuadraticForm);

impl Gauge {
    /// Writes `sqrt(xᵀ A⁻¹ x)` for each of these rows of `vectors`.
    pub fn deviations(&self, out: &mut [f32], vectors: &[f32], rows: &[u32]) {
        self.0.evaluate(out, vectors, rows);
        out.iter_mut().for_each(|variance| *variance = variance.max(0.0).sqrt());
    }
}

#[inline(always)]
pub(super) fn add_scaled(y: &mut [f64], a: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y = a.mul_add(*x, *y);
    }
}

#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, &b)| a * f64::from(b)).sum()
}

pub(super) fn row(table: &[f32], width: usize, index: usize) -> &[f32] {
    &table[index * width..][..width]
}
