//! Telling the head that a new visit is asked for, and after how long a pause.
//!
//! ```text
//! y = (1 + γ)·mixed + (1 + δ)·last + β
//! ```
//!
//! `mixed` is the mixer's summary of the history, and `last` is its last input. γ, δ and β are learned vectors, which
//! are zero within a visit. So a new visit can count the last basket for less, and the rest of the history for more.
//! The mixer never sees the query, so one reading of a history serves every query.

use std::ops::Range;

use forage_math::vectorized;

use super::{Init, Layout};
use crate::VisitQuery;

/// This many of a query's classes of pause share their vectors.
const CLASSES_PER_MARK: u8 = 4;
/// One for every new visit, and then those of the pauses.
const MARKS: usize = 2 + (VisitQuery::LONGEST_PAUSE / CLASSES_PER_MARK) as usize;

#[derive(Clone, Debug)]
pub(crate) struct VisitGate {
    /// γ, δ and β for each mark.
    vectors: Range<usize>,
    width: usize,
}

impl VisitGate {
    pub fn new(layout: &mut Layout, width: usize) -> Self {
        Self { vectors: layout.block(MARKS * 3 * width, Init::Constant(0.0)), width }
    }

    /// Where the vectors of each of a query's marks start.
    fn marks(&self, query: VisitQuery) -> impl Iterator<Item = usize> {
        let pause = query.pause_class().map(|class| 1 + usize::from(class / CLASSES_PER_MARK));
        query
            .is_new_visit()
            .then_some(0)
            .into_iter()
            .chain(pause)
            .map(|mark| self.vectors.start + mark * 3 * self.width)
    }

    /// Adds `γ·mixed + δ·last + β` to one row `y`.
    pub fn forward(&self, weights: &[f32], query: VisitQuery, mixed: &[f32], last: &[f32], y: &mut [f32]) {
        for start in self.marks(query) {
            let [gamma, delta, beta] = [0, 1, 2].map(|at| &weights[start + at * self.width..][..self.width]);
            vectorized!(for at in 0..self.width {
                y[at] += gamma[at] * mixed[at] + delta[at] * last[at] + beta[at];
            });
        }
    }

    /// Adds to the gradients of the weights, and to those of `mixed` and `last`, which come in that order.
    pub fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        query: VisitQuery,
        inputs: [&[f32]; 2],
        dy: &[f32],
        mut d_inputs: [&mut [f32]; 2],
    ) {
        for start in self.marks(query) {
            for (at, (input, d_input)) in inputs.iter().zip(&mut d_inputs).enumerate() {
                let scales = start + at * self.width..start + (at + 1) * self.width;
                let (d_scales, scales) = (&mut gradients[scales.clone()], &weights[scales]);
                vectorized!(for at in 0..self.width {
                    d_scales[at] += dy[at] * input[at];
                    d_input[at] += dy[at] * scales[at];
                });
            }
            forage_math::axpy(&mut gradients[start + 2 * self.width..][..self.width], 1.0, dy);
        }
    }
}
