//! The repeat bias of models that were saved in format 1, which serves until they are trained again.
//!
//! It is the sum of three looked-up weights: for how many steps ago an item was last met, how often, and by what type
//! of event. The table has one half for the visit of the last step, and one for earlier visits.

use std::ops::Range;

use foldhash::HashMap;
use forage_data::{ItemId, Step};

use crate::layers::{Init, Layout};
use crate::timeline::VISIT_TIMEOUT;

/// How many of a history's last steps count.
pub(crate) const REACH: usize = 200;
const GAIN: f32 = 10.0;
const AGES: usize = 16;
const COUNTS: usize = 8;
/// A dislike, and then the event types. Those beyond the last share it.
const TYPES: usize = 8;
const HALF: usize = AGES + COUNTS + TYPES;

#[derive(Clone, Debug)]
pub(crate) struct RepeatTable(Range<usize>);

impl RepeatTable {
    pub fn new(layout: &mut Layout) -> Self {
        Self(layout.block(2 * HALF, Init::Constant(0.0)))
    }

    /// The bias of each item within reach of the history's end, by ascending item.
    pub fn biases(&self, weights: &[f32], history: &[Step]) -> Vec<(u32, f32)> {
        let steps = &history[history.len().saturating_sub(REACH)..];
        let Some(last) = steps.last() else { return Vec::new() };
        let mut positions: HashMap<ItemId, (usize, usize)> = HashMap::default();
        for (position, step) in steps.iter().enumerate() {
            let (latest, count) = positions.entry(step.item).or_default();
            (*latest, *count) = (position, *count + 1);
        }
        let bias = |(position, count): (usize, usize)| {
            let step = &steps[position];
            let is_earlier = step.session != last.session || step.time.abs_diff(last.time) > VISIT_TIMEOUT as u64;
            let half = &weights[self.0.clone()][usize::from(is_earlier) * HALF..];
            let kind = if step.is_like() { (1 + step.kind.index()).min(TYPES - 1) } else { 0 };
            let entries = [bucket(steps.len() - position, AGES), AGES + bucket(count, COUNTS), AGES + COUNTS + kind];
            (step.item.0, GAIN * entries.iter().map(|&entry| half[entry]).sum::<f32>())
        };
        let mut biases: Vec<_> = positions.into_values().map(bias).collect();
        biases.sort_unstable_by_key(|&(item, _)| item);
        biases
    }
}

/// Two buckets for each doubling of a positive number.
fn bucket(number: usize, buckets: usize) -> usize {
    ((number * number).ilog2() as usize).min(buckets - 1)
}
