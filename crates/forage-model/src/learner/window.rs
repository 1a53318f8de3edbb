//! The unit of training: a stretch of one history.

use foldhash::HashMap;
use forage_data::Step;

/// One user's steps, with what training has worked out about each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct History<'a> {
    pub steps: &'a [Step],
    /// How much predicting each step counts. See [`target_weights`].
    pub weights: &'a [f32],
    /// Each step's period in the log's trend. It is empty if there is no trend.
    pub periods: &'a [u8],
    /// Which of the learner's tables of habits was counted without this user.
    pub fold: usize,
}

impl History<'_> {
    /// The same history up to a step.
    pub fn before(self, cut: usize) -> Self {
        Self { steps: &self.steps[..cut], ..self }
    }
}

/// Appends to `weights` how much predicting each of `steps` counts.
///
/// Where seen items are not recommended again, only a user's first step on an item is worth predicting. It takes the
/// greatest weight of their steps on that item, so that a view that led to a purchase counts as the purchase.
pub(crate) fn target_weights(steps: &[Step], masks_seen: bool, weights: &mut Vec<f32>) {
    let start = weights.len();
    weights.extend(steps.iter().map(|step| step.weight));
    if masks_seen {
        let (weights, mut firsts) =
            (&mut weights[start..], HashMap::with_capacity_and_hasher(steps.len(), <_>::default()));
        for (position, step) in steps.iter().enumerate() {
            let first = *firsts.entry(step.item).or_insert(position);
            if first != position {
                weights[position] = 0.0;
                weights[first] = if steps[first].is_like() { weights[first].max(step.weight) } else { 0.0 };
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Window<'a> {
    pub history: History<'a>,
    /// The first step that the encoder reads.
    pub start: usize,
    /// The first step of the first set that is predicted. The window's very first row never is: nothing precedes it.
    pub first_target: usize,
    /// The end of the last set that is predicted. It is 0 in an [`opening`](Self::opening).
    pub end: usize,
}

impl<'a> Window<'a> {
    /// The window in which the start token predicts how a history begins.
    pub fn opening(history: History<'a>) -> Self {
        Self { history, start: 0, first_target: 0, end: 0 }
    }

    /// About how many steps it reads, which is what a batch is measured in.
    pub fn size(&self) -> usize {
        (self.end - self.start).saturating_sub(1).max(1)
    }
}
