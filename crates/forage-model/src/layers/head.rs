//! The row-wise end of every encoder: norm, a feed-forward block with a residual, and norm again.

use forage_math::{Aligned, axpy};

use super::linear::Linear;
use super::{Dropout, Layout, Norm, NormTrace, gelu, multiply};

#[derive(Clone, Debug)]
pub(crate) struct Head {
    before: Norm,
    widen: Linear,
    narrow: Linear,
    after: Norm,
}

#[derive(Debug, Default)]
pub(crate) struct HeadTrace {
    before: NormTrace,
    normal: Aligned,
    hidden: Aligned,
    slopes: Aligned,
    branch: Aligned,
    d_hidden: Aligned,
    after: NormTrace,
}

impl Head {
    pub fn new(layout: &mut Layout, width: usize) -> Self {
        Self {
            before: Norm::new(layout, width),
            widen: Linear::new(layout, width, 2 * width),
            narrow: Linear::new(layout, 2 * width, width),
            after: Norm::new(layout, width),
        }
    }

    /// Turns the rows of `x` into states, in place.
    pub fn forward(&self, weights: &[f32], x: &mut [f32], dropout: Dropout, trace: &mut HeadTrace) {
        self.before.forward(weights, x, &mut trace.before);
        trace.normal.reuse(x.len()).copy_from_slice(x);
        self.widen.forward(weights, x, trace.hidden.reuse(2 * x.len()));
        gelu::forward(&mut trace.hidden, trace.slopes.reuse(2 * x.len()));
        self.narrow.forward(weights, &trace.hidden, trace.branch.reuse(x.len()));
        dropout.apply(&mut trace.branch);
        axpy(x, 1.0, &trace.branch);
        self.after.forward(weights, x, &mut trace.after);
    }

    /// Turns the gradient of the states into that of the input, in place.
    pub fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        dx: &mut [f32],
        dropout: Dropout,
        trace: &mut HeadTrace,
    ) {
        self.after.backward(weights, gradients, dx, &trace.after);
        trace.branch.copy_from_slice(dx);
        dropout.apply(&mut trace.branch);
        let d_hidden = trace.d_hidden.reset(2 * dx.len());
        self.narrow.backward(weights, gradients, &trace.hidden, &trace.branch, d_hidden);
        multiply(d_hidden, &trace.slopes);
        self.widen.backward(weights, gradients, &trace.normal, d_hidden, dx);
        self.before.backward(weights, gradients, dx, &trace.before);
    }
}
