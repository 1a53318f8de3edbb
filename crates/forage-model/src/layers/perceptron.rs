//! A network with one hidden layer, from a row of inputs to a single number.

use forage_math::{Aligned, gemv, vectorized};

use super::linear::Linear;
use super::{Init, Layout, gelu};

const HIDDEN: usize = 32;
/// How many rows go through at a time, so that their activations stay in cache.
const ROWS: usize = 256;
/// Outputs must grow to several times any other weight, and would otherwise take many epochs to get there.
const GAIN: f32 = 3.0;

#[derive(Clone, Debug)]
pub(crate) struct Perceptron {
    hidden: Linear,
    output: std::ops::Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct PerceptronTrace {
    hidden: Aligned,
    slopes: Aligned,
}

impl Perceptron {
    /// The last `optional` inputs start with weights of zero. One that training never sets then changes nothing.
    pub fn new(layout: &mut Layout, inputs: usize, optional: usize) -> Self {
        let hidden = Linear::new(layout, inputs, HIDDEN);
        layout.zeroed.push(hidden.weights_of_last(optional));
        Self { hidden, output: layout.block(HIDDEN, Init::Uniform(-0.05, 0.15)) }
    }

    /// Where the weights of the output are.
    pub fn output_weights(&self) -> std::ops::Range<usize> {
        self.output.clone()
    }

    /// Writes an output for each row of `x`.
    pub fn forward(&self, weights: &[f32], x: &[f32], y: &mut [f32], trace: &mut PerceptronTrace) {
        let size = y.len() * HIDDEN;
        let traces =
            trace.hidden.reuse(size).chunks_mut(ROWS * HIDDEN).zip(trace.slopes.reuse(size).chunks_mut(ROWS * HIDDEN));
        for ((x, y), (hidden, slopes)) in x.chunks(ROWS * self.hidden.inputs).zip(y.chunks_mut(ROWS)).zip(traces) {
            self.hidden.forward(weights, x, hidden);
            gelu::forward(hidden, slopes);
            gemv(y, hidden, &weights[self.output.clone()]);
            y.iter_mut().for_each(|y| *y *= GAIN);
        }
    }

    /// Adds to the gradients of the weights.
    pub fn backward(&self, weights: &[f32], gradients: &mut [f32], x: &[f32], dy: &[f32], trace: &mut PerceptronTrace) {
        let output: &[f32; HIDDEN] = weights[self.output.clone()].try_into().expect("a weight for each hidden unit");
        let mut d_output = [0.0; HIDDEN];
        let rows = trace.hidden.as_chunks::<HIDDEN>().0.iter().zip(trace.slopes.as_chunks_mut::<HIDDEN>().0);
        vectorized!(for ((hidden, slopes), dy) in rows.zip(dy) {
            for at in 0..HIDDEN {
                d_output[at] = hidden[at].mul_add(*dy, d_output[at]);
                slopes[at] *= GAIN * dy * output[at];
            }
        });
        forage_math::axpy(&mut gradients[self.output.clone()], GAIN, &d_output);
        self.hidden.add_matrix_gradient(gradients, x, &trace.slopes);
        self.hidden.add_bias_gradient(gradients, &trace.slopes);
    }
}
