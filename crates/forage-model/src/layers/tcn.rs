//! Residual blocks of two causal convolutions, with the dilation doubling from block to block.
//!
//! Each convolution is computed only at the rows that a wanted state depends on. For the one state of a request that
//! is under a third of them.

use forage_math::inline::axpy;
use forage_math::{Aligned, vectorized};

use super::linear::Linear;
use super::{Layout, TILE, gather_add, gelu, multiply, scatter_add};
use crate::pack::Pack;

const KERNEL: usize = 3;
const LEVELS: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Tcn {
    /// Each block narrows to half the width and widens again, which halves its cost.
    blocks: [[Convolution; 2]; LEVELS],
    width: usize,
}

#[derive(Debug, Default)]
pub(crate) struct TcnTrace {
    blocks: [BlockTrace; LEVELS],
    /// The pack's rows that the first block reads.
    rows: Vec<usize>,
    scratch: Scratch,
    d_stream: Aligned,
    d_hidden: Aligned,
}

#[derive(Debug, Default)]
struct BlockTrace {
    taps: [Taps; 2],
    input: Aligned,
    hidden: Aligned,
    slopes: Aligned,
}

/// For each output of a convolution, the inputs that it reads, newest first. `None` is before the history began.
type Taps = Vec<[Option<u32>; KERNEL]>;

#[derive(Debug, Default)]
struct Scratch {
    /// Where each row of the pack stands among a convolution's inputs.
    places: Vec<Option<u32>>,
    tapped: Aligned,
    d_tapped: Aligned,
}

impl Tcn {
    /// How many steps a state depends on.
    pub const REACH: usize = 1 + 2 * (KERNEL - 1) * ((1 << LEVELS) - 1);

    pub fn new(layout: &mut Layout, width: usize) -> Self {
        let hidden = width.div_ceil(2);
        let mut convolution = |inputs, outputs| Convolution(Linear::new(layout, KERNEL * inputs, outputs));
        Self { blocks: std::array::from_fn(|_| [convolution(width, hidden), convolution(hidden, width)]), width }
    }

    /// Writes the last block's result at the pack's outputs to `y`.
    pub fn forward(&self, weights: &[f32], pack: &Pack, x: &[f32], y: &mut [f32], trace: &mut TcnTrace) {
        trace.plan(pack);
        let TcnTrace { blocks, rows, scratch, .. } = trace;
        gather_add(blocks[0].input.reset(rows.len() * self.width), x, rows, self.width);
        for (level, [narrow, widen]) in self.blocks.iter().enumerate() {
            let (block, later) = blocks[level..].split_first_mut().expect("a trace for each level");
            let hidden = block.hidden.reuse(block.taps[0].len() * narrow.0.outputs);
            narrow.forward(weights, &block.taps[0], &block.input, hidden, scratch);
            gelu::forward(hidden, block.slopes.reuse(hidden.len()));
            let output = later.first_mut().map_or(&mut *y, |next| next.input.reuse(block.taps[1].len() * self.width));
            widen.forward(weights, &block.taps[1], hidden, output, scratch);
            forage_math::axpy(output, 1.0, &block.input[..output.len()]);
        }
    }

    /// Adds to the gradients of the weights and of `x`.
    pub fn backward(&self, weights: &[f32], gradients: &mut [f32], dx: &mut [f32], dy: &[f32], trace: &mut TcnTrace) {
        let TcnTrace { blocks, rows, scratch, d_stream, d_hidden } = trace;
        d_stream.reuse(dy.len()).copy_from_slice(dy);
        for ([narrow, widen], block) in self.blocks.iter().zip(blocks).rev() {
            let d_hidden = d_hidden.reset(block.hidden.len());
            widen.backward(weights, gradients, &block.taps[1], (&block.hidden, d_hidden), d_stream, scratch);
            multiply(d_hidden, &block.slopes);
            // The outputs are a prefix of the inputs, so the residual's gradient is already in place.
            d_stream.resize(block.input.len());
            narrow.backward(weights, gradients, &block.taps[0], (&block.input, d_stream), d_hidden, scratch);
        }
        scatter_add(dx, d_stream, rows, self.width);
    }
}

impl TcnTrace {
    /// Works back from the wanted rows to find what each convolution must compute.
    fn plan(&mut self, pack: &Pack) {
        self.rows.clone_from(&pack.outputs);
        let places = &mut self.scratch.places;
        places.clear();
        places.resize(pack.inputs.len(), None);
        for (place, &row) in self.rows.iter().enumerate() {
            places[row] = Some(place as u32);
        }
        // A convolution's inputs are its outputs' rows and then whichever others it reads, so places never change.
        for (level, block) in self.blocks.iter_mut().enumerate().rev() {
            for taps in block.taps.iter_mut().rev() {
                taps.clear();
                for output in 0..self.rows.len() {
                    taps.push(std::array::from_fn(|tap| {
                        let row = pack.earlier(self.rows[output], tap << level)?;
                        Some(*places[row].get_or_insert_with(|| {
                            self.rows.push(row);
                            self.rows.len() as u32 - 1
                        }))
                    }));
                }
            }
        }
    }
}

/// A linear layer over the tapped rows laid side by side.
#[derive(Clone, Debug)]
struct Convolution(Linear);

impl Convolution {
    fn tap<'a>(&self, taps: &[[Option<u32>; KERNEL]], x: &[f32], tapped: &'a mut Aligned) -> &'a [f32] {
        let width = self.0.inputs / KERNEL;
        let tapped = tapped.reuse(taps.len() * self.0.inputs);
        for (tapped, tap) in tapped.chunks_exact_mut(width).zip(taps.as_flattened()) {
            match tap {
                Some(row) => tapped.copy_from_slice(&x[*row as usize * width..][..width]),
                None => tapped.fill(0.0),
            }
        }
        tapped
    }

    fn forward(&self, weights: &[f32], taps: &Taps, x: &[f32], y: &mut [f32], scratch: &mut Scratch) {
        for (taps, y) in taps.chunks(TILE).zip(y.chunks_mut(TILE * self.0.outputs)) {
            self.0.forward(weights, self.tap(taps, x, &mut scratch.tapped), y);
        }
    }

    fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        taps: &Taps,
        (x, dx): (&[f32], &mut [f32]),
        dy: &[f32],
        scratch: &mut Scratch,
    ) {
        let width = self.0.inputs / KERNEL;
        for (taps, dy) in taps.chunks(TILE).zip(dy.chunks(TILE * self.0.outputs)) {
            let tapped = self.tap(taps, x, &mut scratch.tapped);
            let d_tapped = scratch.d_tapped.reset(tapped.len());
            self.0.backward(weights, gradients, tapped, dy, d_tapped);
            vectorized!(for (d_tapped, tap) in d_tapped.chunks_exact(width).zip(taps.as_flattened()) {
                if let Some(row) = tap {
                    axpy(&mut dx[*row as usize * width..][..width], 1.0, d_tapped);
                }
            });
        }
    }
}
