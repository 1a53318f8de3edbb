//! The unit of training: a stretch of one history.

use foldhash::HashMap;
use forage_data::Step;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::reading::MOST_STEPS;
use crate::{Model, Random};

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

    /// The windows that predict a history from `first_target` on, after reading what a request there would.
    pub fn onward(history: History<'a>, first_target: usize, model: &Model) -> impl Iterator<Item = Self> + use<'a> {
        let start = first_target - model.reading(&history.steps[..first_target]).steps.len();
        let opening = (first_target == 0).then(|| Self::opening(history));
        opening.into_iter().chain([Self { history, start, first_target, end: history.steps.len() }])
    }

    /// Cuts histories into windows that predict as many sets as the model reads, in random order.
    /// The cuts fall elsewhere each time.
    pub fn cut(histories: &[History<'a>], model: &Model, random: &mut Random) -> Vec<Self> {
        let (timeline, length) = (&model.network.timeline, model.context());
        let mut windows = Vec::new();
        for &history in histories.iter().filter(|history| !history.steps.is_empty()) {
            windows.push(Self::opening(history));
            let is_long = history.steps.len() > MOST_STEPS || timeline.sets(history.steps).count() > length + 1;
            // How much of a full window the next may hold.
            let mut share = if is_long { random.random::<f32>() } else { f32::INFINITY };
            let (mut window, mut sets) = (Self::opening(history), 0);
            for set in timeline.sets(history.steps) {
                (window.end, sets) = (window.end + set.len(), sets + 1);
                let fullness =
                    (sets as f32 / length as f32).max((window.end - window.first_target) as f32 / MOST_STEPS as f32);
                if fullness >= share || window.end == history.steps.len() {
                    windows.push(window);
                    window = Self { start: window.end - set.len(), first_target: window.end, ..window };
                    (sets, share) = (0, 1.0);
                }
            }
        }
        windows.shuffle(random);
        windows
    }

    pub fn total_size(windows: &[Self]) -> usize {
        windows.iter().map(Self::size).sum()
    }

    /// About how many steps it reads, which is what a batch is measured in.
    pub fn size(&self) -> usize {
        (self.end - self.start).saturating_sub(1).max(1)
    }
}
