//! The encoder: from a pack of histories to states.
//!
//! ```text
//! x = norm(Σ items / √n + mean marks)    y = x + mixer(x)    state = head(visit_gate(y))
//! ```
//!
//! A row is a set of n steps, which is most often one. Only the mixer looks across time, and only the mixer differs between encoders.

use std::ops::Range;

use forage_data::ItemId;
use forage_math::inline::axpy;
use forage_math::{Aligned, vectorized};

use crate::Encoder;
use crate::layers::{
    Attention, AttentionTrace, Dropout, Gru, GruTrace, Head, Init, Layout, Norm, NormTrace, Tcn, TcnTrace, VisitGate,
    gather_add, scatter_add,
};
use crate::pack::{Pack, mark};
use crate::reading::Reading;
use crate::repeat::{RepeatBias, RepeatForm};
use crate::table::Table;
use crate::timeline::Timeline;

/// How many sets a recurrent encoder reads at most, and at least however short its training histories were.
const RECURRENT_CONTEXT: usize = 100;
const LEAST_CONTEXT: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub encoder: Encoder,
    pub width: usize,
    pub layout: Layout,
    marks: Range<usize>,
    norm: Norm,
    mixer: Mixer,
    pub head: Head,
    pub repeat: RepeatBias,
    pub timeline: Timeline,
    /// Only where the timeline has visits.
    visit_gate: Option<VisitGate>,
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
    /// The mixer's part of `y`, which the visit gate's backward pass needs.
    mixed: Aligned,
    norm: NormTrace,
    gru: GruTrace,
    tcn: TcnTrace,
    attention: AttentionTrace,
}

impl Network {
    pub fn new(encoder: Encoder, width: usize, repeat: RepeatForm, timeline: Timeline) -> Self {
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
        let repeat = RepeatBias::new(&mut layout, repeat);
        let visit_gate = timeline.has_visits.then(|| VisitGate::new(&mut layout, width));
        Self { encoder, width, layout, marks, norm, mixer, head, repeat, timeline, visit_gate }
    }

    /// How many sets are read. Training says nothing of what a recurrent state does in a longer history than it saw,
    /// and one that never had to forget would keep a user's first taste for good.
    pub fn context(&self) -> usize {
        let learned = self.timeline.longest_history.unwrap_or(RECURRENT_CONTEXT);
        match self.mixer {
            Mixer::Gru(_) | Mixer::Attention(_) => learned.clamp(LEAST_CONTEXT, RECURRENT_CONTEXT),
            Mixer::Tcn(_) => Tcn::REACH,
        }
    }

    /// Starts a pass over `readings`, which must be sorted longest first.
    pub fn pack(&self, readings: &[&Reading], row_of: impl Fn(ItemId) -> u32, pass: &mut Pass) {
        pass.pack.fill(readings, matches!(self.encoder, Encoder::Hrnn | Encoder::Attention), row_of);
    }

    /// Computes `pass.y`.
    pub fn forward(&self, weights: &[f32], items: &Table, dropout: Dropout, pass: &mut Pass) {
        let (pack, width, marks) = (&pass.pack, self.width, &weights[self.marks.clone()]);
        let x = pass.x.reuse(pack.inputs.len() * width);
        vectorized!(for (x, input) in x.chunks_exact_mut(width).zip(&pack.inputs) {
            let members = &pack.members[input.members.clone()];
            let share = (members.len() as f32).recip();
            x.fill(0.0);
            for member in members {
                if let Some(item) = member.item {
                    axpy(x, share.sqrt(), items.vector(item as usize));
                }
                for mark in member.marks() {
                    axpy(x, share, &marks[mark * width..][..width]);
                }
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
        let Some(gate) = &self.visit_gate else { return gather_add(y, x, &pack.outputs, width) };
        pass.mixed.reuse(y.len()).copy_from_slice(y);
        gather_add(y, x, &pack.outputs, width);
        for (at, (y, mixed)) in y.chunks_exact_mut(width).zip(pass.mixed.chunks_exact(width)).enumerate() {
            gate.forward(weights, pack.queries[at], mixed, &x[pack.outputs[at] * width..][..width], y);
        }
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
        if let Some(gate) = &self.visit_gate {
            let mut d_output = vec![0.0; width];
            for (at, (dy, mixed)) in dy.chunks_exact_mut(width).zip(pass.mixed.chunks_exact(width)).enumerate() {
                let last = pack.outputs[at] * width..(pack.outputs[at] + 1) * width;
                d_output.copy_from_slice(dy);
                let (inputs, d_inputs) = ([mixed, &pass.x[last.clone()]], [dy, &mut dx[last]]);
                gate.backward(weights, gradients, pack.queries[at], inputs, &d_output, d_inputs);
            }
        }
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
            let members = &pack.members[input.members.clone()];
            let share = (members.len() as f32).recip();
            for member in members {
                if let Some(item) = member.item {
                    axpy(d_items.vector_mut(item as usize), share.sqrt(), dx);
                }
                for mark in member.marks() {
                    axpy(&mut d_marks[mark * width..][..width], share, dx);
                }
            }
        });
    }
}
