//! The gated recurrent unit, in PyTorch's form. With `i = x·Wᵢ + bᵢ` and `c = h·Wₕ + bₕ`, each cut in three:
//!
//! ```text
//! r = σ(i₀ + c₀)    z = σ(i₁ + c₁)    n = tanh(i₂ + r·c₂)    h' = n + z·(h - n)
//! ```

use forage_math::inline::{sigmoid, tanh};
use forage_math::{Aligned, Mat, matmul_add, vectorized};

use super::linear::Linear;
use super::{Init, Layout, gather_add, scatter_add};
use crate::pack::Pack;

#[derive(Clone, Debug)]
pub(crate) struct Gru {
    input: Linear,
    recurrent: Linear,
}

#[derive(Debug, Default)]
pub(crate) struct GruTrace {
    /// Holds `i`, then the gates `r`, `z` and `n`, then the gradient of `i`.
    gates: Aligned,
    /// Holds `c`, then its gradient.
    carried: Aligned,
    before: Aligned,
    /// Holds `h'`, then its gradient.
    after: Aligned,
    transposed: Aligned,
}

impl Gru {
    pub fn new(layout: &mut Layout, width: usize) -> Self {
        let input = Linear::new(layout, width, 3 * width);
        // Update gates start spread from forgetting at once to holding on, so that long memories need not be discovered.
        let biases = [Init::Constant(0.0), Init::Uniform(0.0, 3.0), Init::Constant(0.0)];
        Self { input, recurrent: Linear::with_biases(layout, width, width, &biases) }
    }

    /// Writes the states at the pack's outputs to `y`, which holds zeros.
    pub fn forward(&self, weights: &[f32], pack: &Pack, x: &[f32], y: &mut [f32], trace: &mut GruTrace) {
        let width = self.input.inputs;
        let (gates, carried) = (trace.gates.reuse(3 * x.len()), trace.carried.reuse(3 * x.len()));
        let (before, after) = (trace.before.reuse(x.len()), trace.after.reuse(x.len()));
        self.input.forward(weights, x, gates);
        for time in 0..pack.starts.len() - 1 {
            let (start, end) = (pack.starts[time] * width, pack.starts[time + 1] * width);
            let (before, carried) = (&mut before[start..end], &mut carried[3 * start..3 * end]);
            if time == 0 && pack.memory.is_empty() {
                before.fill(0.0);
                carried.chunks_exact_mut(3 * width).for_each(|row| row.copy_from_slice(self.recurrent.bias(weights)));
            } else {
                let earlier = time.checked_sub(1).map_or(&pack.memory[..], |time| &after[pack.starts[time] * width..]);
                before.copy_from_slice(&earlier[..end - start]);
                self.recurrent.forward(weights, before, carried);
            }
            let wide = gates[3 * start..3 * end].chunks_exact_mut(3 * width).zip(carried.chunks_exact(3 * width));
            let narrow = before.chunks_exact(width).zip(after[start..end].chunks_exact_mut(width));
            // Dispatched row by row: given the whole loop, the compiler cannot tell that the thirds never overlap.
            for ((gates, carried), (before, after)) in wide.zip(narrow) {
                vectorized!(forward_cell(gates, carried, before, after));
            }
        }
        gather_add(y, after, &pack.outputs, width);
    }

    /// `h` at the last row of a pass.
    pub fn memory(&self, trace: &GruTrace) -> Vec<f32> {
        trace.after[trace.after.len() - self.input.inputs..].to_vec()
    }

    /// Adds to the gradients of the weights and of `x`.
    pub fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        pack: &Pack,
        (x, dx): (&[f32], &mut [f32]),
        dy: &[f32],
        trace: &mut GruTrace,
    ) {
        let width = self.input.inputs;
        let GruTrace { gates, carried, before, after, transposed } = trace;
        let d_after = after.reset(x.len());
        scatter_add(d_after, dy, &pack.outputs, width);
        // Transposed once here, or else each small product below would do it again.
        self.recurrent.matrix(weights).t().copy_to(transposed.reuse(3 * width * width));
        for time in (0..pack.starts.len() - 1).rev() {
            let (start, end) = (pack.starts[time] * width, pack.starts[time + 1] * width);
            let (d_earlier, d_now) = d_after[..end].split_at_mut(start);
            let carried = &mut carried[3 * start..3 * end];
            let wide = gates[3 * start..3 * end].chunks_exact_mut(3 * width).zip(carried.chunks_exact_mut(3 * width));
            let narrow = before[start..end].chunks_exact(width).zip(d_now.chunks_exact_mut(width));
            for ((gates, carried), (before, d_state)) in wide.zip(narrow) {
                vectorized!(backward_cell(gates, carried, before, d_state));
            }
            if time > 0 {
                let d_before = &mut d_earlier[pack.starts[time - 1] * width..][..end - start];
                forage_math::axpy(d_before, 1.0, d_now);
                matmul_add(d_before, Mat::new(carried, 3 * width), Mat::new(transposed, width));
            }
        }
        let first_steps = pack.starts[1] * width;
        self.recurrent.add_matrix_gradient(gradients, &before[first_steps..], &carried[3 * first_steps..]);
        self.recurrent.add_bias_gradient(gradients, carried);
        self.input.backward(weights, gradients, x, gates, dx);
    }
}

#[inline(always)]
fn thirds(row: &mut [f32], width: usize) -> [&mut [f32]; 3] {
    let (first, rest) = row.split_at_mut(width);
    let (second, rest) = rest.split_at_mut(width);
    [first, second, &mut rest[..width]]
}

#[inline(always)]
fn forward_cell(gates: &mut [f32], carried: &[f32], before: &[f32], after: &mut [f32]) {
    let width = before.len();
    for (gate, carried) in gates[..2 * width].iter_mut().zip(carried) {
        *gate = sigmoid(*gate + carried);
    }
    let ([r, z, n], carried, after) = (thirds(gates, width), &carried[2 * width..][..width], &mut after[..width]);
    for (n, (r, carried)) in n.iter_mut().zip(r.iter().zip(carried)) {
        *n = tanh(r.mul_add(*carried, *n));
    }
    for ((after, before), (z, n)) in after.iter_mut().zip(before).zip(z.iter().zip(&*n)) {
        *after = z.mul_add(before - n, *n);
    }
}

/// Leaves in `d_state` the part of the gradient that passes straight to the state before.
#[inline(always)]
fn backward_cell(gates: &mut [f32], carried: &mut [f32], before: &[f32], d_state: &mut [f32]) {
    let width = before.len();
    let ([r, z, n], [c_r, c_z, c_n]) = (thirds(gates, width), thirds(carried, width));
    backward_update(z, n, c_z, before, d_state);
    backward_reset(r, n, c_r, c_n);
}

#[inline(always)]
fn backward_update(z: &mut [f32], n: &mut [f32], c_z: &mut [f32], before: &[f32], d_state: &mut [f32]) {
    for ((((z, n), c_z), before), d_state) in z.iter_mut().zip(n).zip(c_z).zip(before).zip(d_state) {
        let through_n = *d_state * (1.0 - *z);
        *d_state *= *z;
        *z *= through_n * (before - *n);
        *c_z = *z;
        *n = through_n * n.mul_add(-*n, 1.0);
    }
}

#[inline(always)]
fn backward_reset(r: &mut [f32], d_n: &[f32], c_r: &mut [f32], c_n: &mut [f32]) {
    for (((r, d_n), c_r), c_n) in r.iter_mut().zip(d_n).zip(c_r).zip(c_n) {
        let d_carried = d_n * *r;
        *r = d_carried * *c_n * (1.0 - *r);
        *c_r = *r;
        *c_n = d_carried;
    }
}
