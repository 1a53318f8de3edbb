//! Rows of a vector and a bias, for items or for metadata features, or for the gradients of either.

use forage_math::Aligned;
use forage_math::inline::{axpy, prefetch};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Random;

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub width: usize,
    pub vectors: Aligned,
    pub biases: Vec<f32>,
}

impl Table {
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self { width, vectors: Aligned::zeros(rows * width), biases: vec![0.0; rows] }
    }

    /// Normally distributed vectors, and biases of zero.
    pub fn random(rows: usize, width: usize, deviation: f32, random: &mut Random) -> Self {
        let mut table = Self::zeros(rows, width);
        table.vectors.fill_with(|| deviation * random.sample::<f32, _>(StandardNormal));
        table
    }

    pub fn len(&self) -> usize {
        self.biases.len()
    }

    /// Changes the number of rows. New ones are zero.
    pub fn resize(&mut self, rows: usize) {
        self.vectors.resize(rows * self.width);
        self.biases.resize(rows, 0.0);
    }

    /// Becomes `rows` rows of zeros.
    pub fn reset(&mut self, rows: usize, width: usize) {
        self.width = width;
        self.resize(0);
        self.resize(rows);
    }

    pub fn append(&mut self, other: &Self) {
        self.vectors.extend_from_slice(&other.vectors);
        self.biases.extend_from_slice(&other.biases);
    }

    #[inline(always)]
    pub fn vector(&self, row: usize) -> &[f32] {
        &self.vectors[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn vector_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.vectors[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        prefetch(self.vector(row).as_ptr(), self.width);
        prefetch(&self.biases[row], 1);
    }

    /// Adds `scale` times a row of `source` to `row`.
    #[inline(always)]
    pub fn add(&mut self, row: usize, scale: f32, source: &Self, source_row: usize) {
        axpy(self.vector_mut(row), scale, source.vector(source_row));
        self.biases[row] += scale * source.biases[source_row];
    }

    /// Gives a row's vector the length that `wanted` makes of its present one.
    #[inline(always)]
    pub fn rescale(&mut self, row: usize, wanted: impl Fn(f32) -> f32) {
        let vector = self.vector_mut(row);
        let length = forage_math::inline::dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
        let scale = wanted(length) / length;
        vector.iter_mut().for_each(|value| *value *= scale);
    }
}
