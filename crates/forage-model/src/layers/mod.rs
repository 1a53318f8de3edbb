//! Layers, each with its own backward pass.
//!
//! A layer owns no numbers. It names ranges in one flat vector of weights, and the same ranges in a vector of
//! gradients, so that the optimiser and the model file need to know nothing about layers. What a backward pass needs
//! from the forward pass is kept in the layer's trace, whose buffers are reused.

mod attention;
mod dropout;
mod gelu;
mod gru;
mod head;
mod linear;
mod norm;
mod perceptron;
mod tcn;
#[cfg(test)]
mod tests;
mod visit;

use std::ops::Range;

use forage_math::Aligned;
use rand::RngExt;

use crate::Random;
pub(crate) use attention::{Attention, AttentionTrace};
pub(crate) use dropout::Dropout;
pub(crate) use gru::{Gru, GruTrace};
pub(crate) use head::{Head, HeadTrace};
pub(crate) use norm::{Norm, NormTrace};
pub(crate) use perceptron::{Perceptron, PerceptronTrace};
pub(crate) use tcn::{Tcn, TcnTrace};
pub(crate) use visit::VisitGate;

/// How many rows go through row-wise layers at a time, so that their activations stay in cache.
pub(crate) const TILE: usize = 96;

/// How a block of weights starts out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Init {
    Constant(f32),
    Uniform(f32, f32),
}

/// Hands out ranges of the flat vector of weights.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub blocks: Vec<(Range<usize>, Init)>,
    /// Parts of those blocks that start at zero all the same.
    pub zeroed: Vec<Range<usize>>,
}

impl Layout {
    pub fn len(&self) -> usize {
        self.blocks.last().map_or(0, |(range, _)| range.end)
    }

    pub fn block(&mut self, len: usize, init: Init) -> Range<usize> {
        let range = self.len()..self.len() + len;
        self.blocks.push((range.clone(), init));
        range
    }

    pub fn initial_weights(&self, random: &mut Random) -> Aligned {
        let mut weights = Aligned::zeros(self.len());
        for (range, init) in &self.blocks {
            weights[range.clone()].fill_with(|| match *init {
                Init::Constant(value) => value,
                Init::Uniform(low, high) => random.random_range(low..high),
            });
        }
        self.zeroed.iter().for_each(|range| weights[range.clone()].fill(0.0));
        weights
    }
}

/// Multiplies each value by its factor.
fn multiply(values: &mut [f32], factors: &[f32]) {
    forage_math::vectorized!(for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    });
}

/// Adds the `rows` of `source`, in order, to the rows of `out`.
pub(crate) fn gather_add(out: &mut [f32], source: &[f32], rows: &[usize], width: usize) {
    forage_math::vectorized!(for (out, row) in out.chunks_exact_mut(width).zip(rows) {
        forage_math::inline::axpy(out, 1.0, &source[row * width..][..width]);
    });
}

/// Adds the rows of `source`, in order, to the `rows` of `out`.
pub(crate) fn scatter_add(out: &mut [f32], source: &[f32], rows: &[usize], width: usize) {
    forage_math::vectorized!(for (source, row) in source.chunks_exact(width).zip(rows) {
        forage_math::inline::axpy(&mut out[row * width..][..width], 1.0, source);
    });
}
