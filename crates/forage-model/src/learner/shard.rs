//! One thread's share of a step: forward, loss and backward.

use forage_data::Step;
use forage_math::{Aligned, vectorized};

use super::Window;
use super::loss::{Loss, Target};
use super::slots::Slots;
use crate::layers::{Dropout, HeadTrace, TILE};
use crate::network::{Network, Pass};
use crate::pack::{self, Pack};
use crate::repeat::{Cues, Recalled};
use crate::table::Table;
use crate::trend::Trend;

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
    pub trend: Option<&'a Trend>,
    /// For each of the trend's periods, each negative's lift.
    pub period_lifts: &'a [f32],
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
    recalled: Recalled,
    /// The softmax's exact items that are recalled, by their place among those.
    cues: Vec<(usize, Cues)>,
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
            self.softmax.exact_slots.clear();
            self.softmax.exact_lifts.clear();
            self.cues.clear();
            vectorized!(for &(window, previous, position) in targets {
                self.add_target(shared, window, previous, position);
            });
            let dropout = dropout.fork(1 + at);
            network.head.forward(weights, y, dropout, &mut self.head);
            self.loss += self.softmax.backward(y, items, &mut self.d_items);
            if let Some(recall) = &network.recall {
                for &(at, cues) in &self.cues {
                    recall.backward(&mut self.d_weights, cues, self.softmax.exact_lifts[at]);
                }
            }
            network.head.backward(weights, &mut self.d_weights, y, dropout, &mut self.head);
        }
        self.pass.y = y;
        network.backward(weights, &mut self.d_weights, &mut self.d_items, dropout.fork(0), &mut self.pass);
    }

    /// Adds the step at `position` to the softmax. `previous` is the position of the same window's last target.
    #[inline(always)]
    fn add_target(&mut self, shared: &Shared, window: &Window, previous: Option<usize>, position: usize) {
        if previous.is_none() {
            shared.offsets.clone_into(&mut self.unseen);
            self.recalled.clear();
        }
        if shared.mask_seen {
            let newly_seen = &window.steps[previous.unwrap_or(position.saturating_sub(SEEN_REACH))..position];
            newly_seen.iter().for_each(|step| mask(&mut self.unseen, shared.slots.of(step.item.0)));
        }
        let Loss { logits, targets, exact_slots: slots, exact_lifts: lifts, .. } = &mut self.softmax;
        let (step, row, first) = (&window.steps[position], logits.len(), slots.len());
        logits.extend_from_slice(&self.unseen);
        let logits = &mut logits[row..];
        let period = shared.trend.and_then(|trend| {
            let at = trend.period_of(step)?;
            forage_math::axpy(logits, 1.0, &shared.period_lifts[at * logits.len()..][..logits.len()]);
            Some(&trend.periods[at])
        });
        let mut add_exact = |met: &Step| {
            let slot = shared.slots.of(met.item.0);
            mask(logits, slot);
            slots.push(slot as u32);
            let trends =
                period.map(|period| if met.time < period.start { &period.lifts } else { &period.others_lifts });
            trends.map_or(0.0, |trends| trends[met.item.index()])
        };
        lifts.push(add_exact(step));
        if let Some(recall) = &shared.network.recall {
            for (met, cues) in self.recalled.list(&window.steps[..position]) {
                let lift = recall.lift(shared.weights, cues);
                if met.item == step.item {
                    self.cues.push((first, cues));
                    lifts[first] += lift;
                } else {
                    self.cues.push((lifts.len(), cues));
                    lifts.push(add_exact(met) + lift);
                }
            }
        }
        targets.push(Target { exact: first..lifts.len(), weight: step.weight / shared.total_weight });
    }
}

/// Leaves a slot out of a row of logits, if it is among the negatives.
#[inline(always)]
fn mask(logits: &mut [f32], slot: usize) {
    if let Some(logit) = logits.get_mut(slot) {
        *logit = f32::NEG_INFINITY;
    }
}
