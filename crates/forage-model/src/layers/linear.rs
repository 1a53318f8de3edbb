//! y = x·W + b.

use std::ops::Range;

use forage_math::inline::axpy;
use forage_math::{Mat, matmul_add, matmul_bias, vectorized};

use super::{Init, Layout};

#[derive(Clone, Debug)]
pub(super) struct Linear {
    pub inputs: usize,
    pub outputs: usize,
    matrix: Range<usize>,
    bias: Range<usize>,
}

impl Linear {
    pub fn new(layout: &mut Layout, inputs: usize, outputs: usize) -> Self {
        Self::with_biases(layout, inputs, outputs, &[Init::Constant(0.0)])
    }

    /// A layer with `group` outputs for each way of starting a bias.
    pub fn with_biases(layout: &mut Layout, inputs: usize, group: usize, biases: &[Init]) -> Self {
        let (outputs, bound) = (group * biases.len(), (inputs as f32).sqrt().recip());
        let matrix = layout.block(inputs * outputs, Init::Uniform(-bound, bound));
        biases.iter().for_each(|&init| _ = layout.block(group, init));
        Self { inputs, outputs, bias: matrix.end..layout.len(), matrix }
    }

    /// Where the weights of the last `inputs` inputs are.
    pub fn weights_of_last(&self, inputs: usize) -> Range<usize> {
        self.matrix.end - inputs * self.outputs..self.matrix.end
    }

    pub fn matrix<'a>(&self, weights: &'a [f32]) -> Mat<'a> {
        Mat::new(&weights[self.matrix.clone()], self.outputs)
    }

    pub fn bias<'a>(&self, weights: &'a [f32]) -> &'a [f32] {
        &weights[self.bias.clone()]
    }

    pub fn forward(&self, weights: &[f32], x: &[f32], y: &mut [f32]) {
        matmul_bias(y, Mat::new(x, self.inputs), self.matrix(weights), self.bias(weights));
    }

    /// Adds to the gradients of the weights and of `x`.
    pub fn backward(&self, weights: &[f32], gradients: &mut [f32], x: &[f32], dy: &[f32], dx: &mut [f32]) {
        self.add_matrix_gradient(gradients, x, dy);
        self.add_bias_gradient(gradients, dy);
        matmul_add(dx, Mat::new(dy, self.outputs), self.matrix(weights).t());
    }

    pub fn add_matrix_gradient(&self, gradients: &mut [f32], x: &[f32], dy: &[f32]) {
        matmul_add(&mut gradients[self.matrix.clone()], Mat::new(x, self.inputs).t(), Mat::new(dy, self.outputs));
    }

    pub fn add_bias_gradient(&self, gradients: &mut [f32], dy: &[f32]) {
        let bias = &mut gradients[self.bias.clone()];
        vectorized!(for row in dy.chunks_exact(self.outputs) {
            axpy(bias, 1.0, row);
        });
    }
}
