//! One thread's share of a step: forward, loss and backward.

use forage_data::Step;
use forage_math::Aligned;

use super::Window;
use super::loss::{Loss, Target};
use super::slots::Slots;
use crate::layers::{Dropout, HeadTrace, TILE};
use crate::network::{Network, Pass};
use crate::pack::{self, Pack};
use crate::table::Table;

/// How far before a window a user's items are masked. Without a limit, a long history would cost its length squared.
const SEEN_REACH: usize = 1000;

/// What every shard of a step reads.
pub(super) struct Shared<'a> {
    pub network: &'a Network,
    pub weights: &'a [f32],
    pub slots: &'a Slots,
    /// The items that the step touches, by slot, starting with the negatives.
    pub items: &'a Table,
    /// Each negative's bias plus its sampling correction.
    pub offsets: &'a [f32],
    pub mask_seen: bool,
    pub total_weight: f32,
}

#[derive(Debug, Default)]
pub(super) struct Shard {
    pub loss: f32,
    pub d_weights: Aligned,
    /// By slot.
    pub d_items: Table,
    pass: Pass,
    head: HeadTrace,
    softmax: Loss,
    /// The offsets, with what the current user has seen masked.
    unseen: Vec<f32>,
}

impl Shard {
    /// Computes the loss and gradients of `windows`, which must be sorted longest first.
    pub fn run(&mut self, shared: &Shared, windows: &[Window], dropout: Dropout) {
        self.loss = 0.0;
        self.d_weights.reset(shared.weights.len());
        self.d_items.reset(shared.items.len(), shared.items.width);
        for (at, run) in pack::runs(windows, Pack::ROWS, Window::rows).enumerate() {
            self.run_pack(shared, run, dropout.fork(at));
        }
    }

    fn run_pack(&mut self, shared: &Shared, windows: &[Window], dropout: Dropout) {
        let &Shared { network, weights, slots, items, .. } = shared;
        let histories: Vec<&[Step]> = windows.iter().map(Window::inputs).collect();
        network.pack(&histories, |item| slots.of(item.0) as u32, &mut self.pass);
        let mut targets = Vec::new();
        for (at, window) in windows.iter().enumerate() {
            let mut previous = None;
            for position in window.targets() {
                self.pass.pack.want(at, position - window.start);
                targets.push((window, previous.replace(position), position));
            }
        }
        network.forward(weights, items, dropout.fork(0), &mut self.pass);

        let mut y = std::mem::take(&mut self.pass.y);
        for (at, (y, targets)) in y.chunks_mut(TILE * network.width).zip(targets.chunks(TILE)).enumerate() {
            self.softmax.logits.reuse(0);
            self.softmax.targets.clear();
            for &(window, previous, position) in targets {
                self.add_target(shared, window, previous, position);
            }
            let dropout = dropout.fork(1 + at);
            network.head.forward(weights, y, dropout, &mut self.head);
            self.loss += self.softmax.backward(y, items, &mut self.d_items);
            network.head.backward(weights, &mut self.d_weights, y, dropout, &mut self.head);
        }
        self.pass.y = y;
        network.backward(weights, &mut self.d_weights, &mut self.d_items, dropout.fork(0), &mut self.pass);
    }

    /// Adds the step at `position` to the softmax. `previous` is the position of the same window's last target.
    fn add_target(&mut self, shared: &Shared, window: &Window, previous: Option<usize>, position: usize) {
        let mask = |offsets: &mut [f32], step: &Step| {
            if let Some(offset) = offsets.get_mut(shared.slots.of(step.item.0)) {
                *offset = f32::NEG_INFINITY;
            }
        };
        if previous.is_none() {
            shared.offsets.clone_into(&mut self.unseen);
        }
        if shared.mask_seen {
            let newly_seen = &window.steps[previous.unwrap_or(position.saturating_sub(SEEN_REACH))..position];
            newly_seen.iter().for_each(|step| mask(&mut self.unseen, step));
        }
        let (step, row) = (&window.steps[position], self.softmax.logits.len());
        self.softmax.logits.extend_from_slice(&self.unseen);
        // The target is counted once, exactly, and not again as a negative.
        mask(&mut self.softmax.logits[row..], step);
        self.softmax
            .targets
            .push(Target { slot: shared.slots.of(step.item.0), weight: step.weight / shared.total_weight });
    }
}
