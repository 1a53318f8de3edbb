//! The stretch of a history that an encoder reads, as one row for each set.

use std::borrow::Cow;

use forage_data::Step;

use crate::{Encoder, Model};

/// The most steps that are read, however few sets they make.
pub(crate) const MOST_STEPS: usize = 1024;
/// A reading of a long history starts within this share of its sets, at the old end.
const SLACK: f32 = 0.4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading<'a> {
    pub steps: Cow<'a, [Step]>,
    /// Where each set ends among the steps.
    pub ends: Vec<usize>,
}

impl Reading<'_> {
    /// How many rows it takes. An empty reading takes one, for the start token.
    pub fn rows(&self) -> usize {
        self.ends.len().max(1)
    }

    /// How many steps the first `sets` sets hold.
    pub fn steps_in(&self, sets: usize) -> usize {
        sets.checked_sub(1).map_or(0, |last| self.ends[last])
    }

    pub fn set(&self, index: usize) -> &[Step] {
        &self.steps[self.steps_in(index)..self.ends[index]]
    }

    /// The same without its first `sets` sets.
    pub fn skipping(mut self, sets: usize) -> Self {
        let skipped = self.steps_in(sets);
        self.ends.drain(..sets);
        self.ends.iter_mut().for_each(|end| *end -= skipped);
        match &mut self.steps {
            Cow::Borrowed(steps) => *steps = &steps[skipped..],
            Cow::Owned(steps) => drop(steps.drain(..skipped)),
        }
        self
    }
}

impl Model {
    /// The sets that the state after `history` comes from.
    ///
    /// If those were simply the last ones, the start of a long history's reading would move with every event, and no
    /// earlier reading could be continued. So it starts at the set with the least hash among the oldest that are in
    /// reach, which stays put for many events and depends on nothing but the history.
    pub(crate) fn reading<'a>(&self, history: &'a [Step]) -> Reading<'a> {
        let (timeline, context) = (&self.network.timeline, self.context());
        let steps = self.known_steps(history, if timeline.has_sets { MOST_STEPS } else { context });
        let mut end = 0;
        let ends: Vec<usize> = (timeline.sets(&steps).map(|set| {
            end += set.len();
            end
        }))
        .collect();
        // The limit on steps may have cut the oldest set in two.
        let is_cut = steps.len() == MOST_STEPS;
        let (is_full, excess) = (is_cut || ends.len() >= context, ends.len().saturating_sub(context));
        let reading = Reading { steps, ends }.skipping(excess.max(is_cut.into()));
        if !is_full || self.encoder() == Encoder::Tcn {
            return reading;
        }
        // Not the library's hash, which may change with its version and would then change a saved model's answers.
        let hash = |step: &Step| (u64::from(step.item.0 + 1) ^ step.time as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let choices = (SLACK * reading.ends.len() as f32) as usize;
        let start = (0..choices).min_by_key(|&at| reading.set(at).iter().map(hash).fold(0, u64::wrapping_add));
        reading.skipping(start.unwrap_or(0))
    }
}
