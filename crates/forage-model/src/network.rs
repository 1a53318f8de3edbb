//! The encoder: from a pack of histories to states.
//!
//! ```text
//! x = norm(item + marks)    y = x + mixer(x)    state = head(y)
//! ```
//!
//! Only the mixer looks across time, and only the mixer differs between encoders.

use std::ops::Range;

use forage_data::{ItemId, Step};
use forage_math::inline::axpy;
use forage_math::{Aligned, vectorized};

use crate::Encoder;
use crate::layers::{
    Attention, AttentionTrace, Dropout, Gru, GruTrace, Head, Init, Layout, Norm, NormTrace, Tcn, TcnTrace, gather_add,
    scatter_add,
};
use crate::pack::{Pack, mark};
use crate::repeat::RepeatBias;
use crate::table::Table;

/// How many steps a recurrent encoder reads.
const RECURRENT_CONTEXT: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub encoder: Encoder,
    pub width: usize,
    pub layout: Layout,
    marks: Range<usize>,
    norm: Norm,
    mixer: Mixer,
    pub head: Head,
    pub recall: Option<RepeatBias>,
}

#[derive(Clone, Debug)]
enum Mixer {
    Gru(Gru),
    Tcn(Box<Tcn>),
    Attention(Box<Attention>),
}

/// The buffers of one pass.
#[derive(Debug, Default)]
pub(crate) struct Pass {
    pub pack: Pack,
    /// The head's input at each of the pack's outputs. The backward pass expects its gradient here.
    pub y: Aligned,
    x: Aligned,
    dx: Aligned,
    norm: NormTrace,
    gru: GruTrace,
    tcn: TcnTrace,
    attention: AttentionTrace,
}

impl Network {
    pub fn new(encoder: Encoder, width: usize, recall: bool) -> Self {
        let mut layout = Layout::default();
        // Zero, so that a mark that training never met changes nothing.
        let marks = layout.block(mark::COUNT * width, Init::Constant(0.0));
        let norm = Norm::new(&mut layout, width);
        let mixer = match encoder {
            Encoder::Gru | Encoder::Hrnn => Mixer::Gru(Gru::new(&mut layout, width)),
            Encoder::Tcn => Mixer::Tcn(Box::new(Tcn::new(&mut layout, width))),
            Encoder::Attention => Mixer::Attention(Box::new(Attention::new(&mut layout, width))),
        };
        let head = Head::new(&mut layout, width);
        let recall = recall.then(|| RepeatBias::new(&mut layout));
        Self { encoder, width, layout, marks, norm, mixer, head, recall }
    }

    pub fn context(&self) -> usize {
        match self.mixer {
            Mixer::Gru(_) | Mixer::Attention(_) => RECURRENT_CONTEXT,
            Mixer::Tcn(_) => Tcn::REACH,
        }
    }

    /// Starts a pass over `histories`, which must be sorted longest first.
    pub fn pack(&self, histories: &[&[Step]], row_of: impl Fn(ItemId) -> u32, pass: &mut Pass) {
        pass.pack.fill(histories, matches!(self.encoder, Encoder::Hrnn | Encoder::Attention), row_of);
    }

    /// Computes `pass.y`.
    pub fn forward(&self, weights: &[f32], items: &Table, dropout: Dropout, pass: &mut Pass) {
        let (pack, width, marks) = (&pass.pack, self.width, &weights[self.marks.clone()]);
        let x = pass.x.reuse(pack.inputs.len() * width);
        vectorized!(for (x, input) in x.chunks_exact_mut(width).zip(&pack.inputs) {
            match input.item {
                Some(item) => x.copy_from_slice(items.vector(item as usize)),
                None => x.fill(0.0),
            }
            for mark in input.marks() {
                axpy(x, 1.0, &marks[mark * width..][..width]);
            }
        });
        self.norm.forward(weights, x, &mut pass.norm);
        dropout.fork(0).apply(x);

        let y = pass.y.reset(pack.outputs.len() * width);
        match &self.mixer {
            Mixer::Gru(gru) => gru.forward(weights, pack, x, y, &mut pass.gru),
            Mixer::Tcn(tcn) => tcn.forward(weights, pack, x, y, &mut pass.tcn),
            Mixer::Attention(blocks) => blocks.forward(weights, pack, (x, y), dropout.fork(2), &mut pass.attention),
        }
        dropout.fork(1).apply(y);
        gather_add(y, x, &pack.outputs, width);
    }

    /// What the mixer needs to read on after a pass over a lone history, or nothing if it cannot.
    pub fn memory(&self, pass: &Pass) -> Vec<f32> {
        match &self.mixer {
            Mixer::Gru(gru) => gru.memory(&pass.gru),
            Mixer::Tcn(_) => Vec::new(),
            Mixer::Attention(blocks) => blocks.memory(&pass.attention),
        }
    }

    /// Adds to the gradients of the weights and of the items.
    pub fn backward(
        &self,
        weights: &[f32],
        gradients: &mut [f32],
        d_items: &mut Table,
        dropout: Dropout,
        pass: &mut Pass,
    ) {
        let (pack, width, dy) = (&pass.pack, self.width, &mut pass.y);
        let dx = pass.dx.reset(pass.x.len());
        scatter_add(dx, dy, &pack.outputs, width);
        dropout.fork(1).apply(dy);
        match &self.mixer {
            Mixer::Gru(gru) => gru.backward(weights, gradients, pack, (&pass.x, dx), dy, &mut pass.gru),
            Mixer::Tcn(tcn) => tcn.backward(weights, gradients, dx, dy, &mut pass.tcn),
            Mixer::Attention(blocks) => {
                blocks.backward(weights, gradients, pack, (dx, dy), dropout.fork(2), &mut pass.attention);
            }
        }

        dropout.fork(0).apply(dx);
        self.norm.backward(weights, gradients, dx, &pass.norm);
        let d_marks = &mut gradients[self.marks.clone()];
        vectorized!(for (dx, input) in dx.chunks_exact(width).zip(&pack.inputs) {
            if let Some(item) = input.item {
                axpy(d_items.vector_mut(item as usize), 1.0, dx);
            }
            for mark in input.marks() {
                axpy(&mut d_marks[mark * width..][..width], 1.0, dx);
            }
        });
    }
}
