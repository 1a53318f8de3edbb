//! Blocks of gated linear recurrence. With `norm(x)·W + b` cut in three as `f`, `v` and `g`:
//!
//! ```text
//! h' = v + σ(f)·(h - v)    x' = x + (h'·gelu(g))·Wₒ + bₒ
//! ```
//!
//! Unrolled, `h` is a weighted mean of all earlier `v`, with weights that the steps in between decide: causal attention
//! whose whole memory is one vector. No matrix product waits for the step before, as the GRU's do.

use forage_math::inline::sigmoid;
use forage_math::{Aligned, axpy, vectorized};

use super::linear::Linear;
use super::{Dropout, Init, Layout, Norm, NormTrace, gather_add, gelu, multiply, scatter_add};
use crate::pack::Pack;

const BLOCKS: usize = 2;

#[derive(Clone, Debug)]
pub(crate) struct Attention([Block; BLOCKS]);

#[derive(Clone, Debug)]
struct Block {
    norm: Norm,
    /// Gives `f` and `v`.
    write: Linear,
    gate: Linear,
    read: Linear,
}

#[derive(Debug, Default)]
pub(crate) struct AttentionTrace {
    blocks: [BlockTrace; BLOCKS],
    /// The sum of the blocks' outputs so far, and then its gradient.
    sum: Aligned,
    branch: Aligned,
    d_gated: Aligned,
}

#[derive(Debug, Default)]
struct BlockTrace {
    norm: NormTrace,
    normal: Aligned,
    /// Holds `f` and `v`, then `σ(f)` and `h' - v`, then the gradients of `f` and `v`.
    written: Aligned,
    memories: Aligned,
    /// Holds `gelu(g)`, then the gradient of `h'`.
    gates: Aligned,
    slopes: Aligned,
    gated: Aligned,
}

impl Attention {
    pub fn new(layout: &mut Layout, width: usize) -> Self {
        // As in the GRU, memories start spread from short to long.
        let biases = [Init::Uniform(-1.0, 3.0), Init::Constant(0.0)];
        Self(std::array::from_fn(|_| Block {
            norm: Norm::new(layout, width),
            write: Linear::with_biases(layout, width, width, &biases),
            gate: Linear::with_biases(layout, width, width, &[Init::Constant(1.0)]),
            read: Linear::new(layout, width, width),
        }))
    }

    fn width(&self) -> usize {
        self.0[0].read.outputs
    }

    /// Adds what the blocks add to `x`, at the pack's outputs, to `y`.
    pub fn forward(
        &self,
        weights: &[f32],
        pack: &Pack,
        (x, y): (&[f32], &mut [f32]),
        dropout: Dropout,
        trace: &mut AttentionTrace,
    ) {
        let width = self.width();
        let (sum, branch) = (trace.sum.reset(x.len()), trace.branch.reuse(x.len()));
        for (at, (block, trace)) in self.0.iter().zip(&mut trace.blocks).enumerate() {
            trace.normal.reuse(x.len()).copy_from_slice(sum);
            dropout.fork(at).apply(&mut trace.normal);
            axpy(&mut trace.normal, 1.0, x);
            block.norm.forward(weights, &mut trace.normal, &mut trace.norm);
            block.write.forward(weights, &trace.normal, trace.written.reuse(2 * x.len()));
            let first = pack.memory.get(at * width..(at + 1) * width);
            scan(pack, first, &mut trace.written, trace.memories.reuse(x.len()), width);
            block.gate.forward(weights, &trace.normal, trace.gates.reuse(x.len()));
            gelu::forward(&mut trace.gates, trace.slopes.reuse(x.len()));
            trace.gated.reuse(x.len()).copy_from_slice(&trace.memories);
            multiply(&mut trace.gated, &trace.gates);
            block.read.forward(weights, &trace.gated, branch);
            axpy(sum, 1.0, branch);
        }
        gather_add(y, sum, &pack.outputs, width);
    }

    /// Adds to the gradients of the weights and of `x`.
    pub fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        pack: &Pack,
        (dx, dy): (&mut [f32], &[f32]),
        dropout: Dropout,
        trace: &mut AttentionTrace,
    ) {
        let d_sum = trace.sum.reset(dx.len());
        scatter_add(d_sum, dy, &pack.outputs, self.width());
        for (at, (block, own)) in self.0.iter().zip(&mut trace.blocks).enumerate().rev() {
            let (d_gated, d_normal) = (trace.d_gated.reset(own.gated.len()), trace.branch.reset(dx.len()));
            block.read.backward(weights, gradients, &own.gated, d_sum, d_gated);
            multiply(&mut own.gates, d_gated);
            scan_back(pack, &mut own.written, &mut own.gates, self.width());
            block.write.backward(weights, gradients, &own.normal, &own.written, d_normal);
            multiply(d_gated, &own.memories);
            multiply(d_gated, &own.slopes);
            block.gate.backward(weights, gradients, &own.normal, d_gated, d_normal);
            block.norm.backward(weights, gradients, d_normal, &own.norm);
            axpy(dx, 1.0, d_normal);
            dropout.fork(at).apply(d_normal);
            axpy(d_sum, 1.0, d_normal);
        }
    }

    /// Each block's `h` at the last row of a pass.
    pub fn memory(&self, trace: &AttentionTrace) -> Vec<f32> {
        let width = self.width();
        trace.blocks.iter().flat_map(|block| &block.memories[block.memories.len() - width..]).copied().collect()
    }
}

/// Computes `h'` at every row, starting from `first` or from zeros.
fn scan(pack: &Pack, first: Option<&[f32]>, written: &mut [f32], memories: &mut [f32], width: usize) {
    for (row, written) in written.chunks_exact_mut(2 * width).enumerate() {
        let now = row * width..(row + 1) * width;
        match (pack.earlier(row, 1), first) {
            (Some(before), _) => memories.copy_within(before * width..(before + 1) * width, now.start),
            (None, Some(first)) => memories[now.clone()].copy_from_slice(first),
            (None, None) => memories[now.clone()].fill(0.0),
        }
        let (keeps, values) = written.split_at_mut(width);
        vectorized!(forward_cell(keeps, values, &mut memories[now]));
    }
}

fn scan_back(pack: &Pack, written: &mut [f32], d_memories: &mut [f32], width: usize) {
    for (row, written) in written.chunks_exact_mut(2 * width).enumerate().rev() {
        let ((d_earlier, d_now), (keeps, values)) = (d_memories.split_at_mut(row * width), written.split_at_mut(width));
        vectorized!({
            backward_cell(keeps, values, &mut d_now[..width]);
            if let Some(before) = pack.earlier(row, 1) {
                forage_math::inline::axpy(&mut d_earlier[before * width..][..width], 1.0, &d_now[..width]);
            }
        });
    }
}

#[inline(always)]
fn forward_cell(keeps: &mut [f32], values: &mut [f32], memory: &mut [f32]) {
    for ((keep, value), memory) in keeps.iter_mut().zip(values).zip(memory) {
        *keep = sigmoid(*keep);
        let kept = *keep * (*memory - *value);
        (*memory, *value) = (*value + kept, kept);
    }
}

/// Leaves in `d_memory` the gradient of the memory before.
#[inline(always)]
fn backward_cell(keeps: &mut [f32], values: &mut [f32], d_memory: &mut [f32]) {
    for ((keep, value), d_memory) in keeps.iter_mut().zip(values).zip(d_memory) {
        let d_value = *d_memory * (1.0 - *keep);
        *d_memory *= *keep;
        (*keep, *value) = (d_value * *value, d_value);
    }
}
