//! What having met an item before adds to its logit.
//!
//! A state is too narrow to list the items of a history, yet where people come back to things those are the likeliest
//! next. So each gets a lift, which is the sum of learned weights for how long ago it was met, how often, and how.

use std::ops::Range;

use foldhash::HashMap;
use forage_data::{ItemId, Step};

use crate::layers::{Init, Layout};

/// How many of a history's last steps are recalled.
pub(crate) const REACH: usize = 200;
/// In a log without sessions, a step this long before the last belongs to an earlier visit.
pub(crate) const VISIT: u64 = 3_600_000;
/// Lifts grow to several times any other weight, and at the same learning rate would take many epochs to get there.
const GAIN: f32 = 10.0;

// Each table has a half for the present visit and a half for earlier ones: what is in the basket is not bought again,
// and what was in the last one is.
const AGES: usize = 16;
const COUNTS: usize = 8;
/// A dislike, and then the event types. Those beyond the last share it.
const DEEDS: usize = 8;
const HALF: usize = AGES + COUNTS + DEEDS;

/// The weights that make up one item's lift.
pub(crate) type Cues = [u8; 3];

#[derive(Clone, Debug)]
pub(crate) struct Recall(Range<usize>);

impl Recall {
    pub fn new(layout: &mut Layout) -> Self {
        Self(layout.block(2 * HALF, Init::Constant(0.0)))
    }

    #[inline(always)]
    pub fn lift(&self, weights: &[f32], cues: Cues) -> f32 {
        GAIN * cues.iter().map(|&cue| weights[self.0.start + usize::from(cue)]).sum::<f32>()
    }

    #[inline(always)]
    pub fn backward(&self, gradients: &mut [f32], cues: Cues, d_lift: f32) {
        cues.iter().for_each(|&cue| gradients[self.0.start + usize::from(cue)] += GAIN * d_lift);
    }
}

/// The buffers for listing a history's items.
#[derive(Debug, Default)]
pub(crate) struct Recalled {
    places: HashMap<ItemId, usize>,
    /// For each item, how many steps before the last it was last met, and how often in all.
    met: Vec<(usize, usize)>,
}

impl Recalled {
    /// The last step on each item within reach, the latest first.
    pub fn list<'a>(&'a mut self, history: &'a [Step]) -> impl Iterator<Item = (&'a Step, Cues)> + 'a {
        self.places.clear();
        self.met.clear();
        for (age, step) in history.iter().rev().take(REACH).enumerate() {
            let place = *self.places.entry(step.item).or_insert(self.met.len());
            match self.met.get_mut(place) {
                Some((_, count)) => *count += 1,
                None => self.met.push((age, 1)),
            }
        }
        self.met.iter().map(move |&(age, count)| {
            let (last, step) = (&history[history.len() - 1], &history[history.len() - 1 - age]);
            let is_earlier = step.session != last.session || step.time.abs_diff(last.time) > VISIT;
            let deed = if step.is_like() { 1 + step.kind.index() } else { 0 };
            let cues = [bucket(age + 1, AGES), AGES + bucket(count, COUNTS), AGES + COUNTS + deed.min(DEEDS - 1)];
            (step, cues.map(|cue| (usize::from(is_earlier) * HALF + cue) as u8))
        })
    }
}

/// Two buckets for each doubling of a positive number.
fn bucket(number: usize, buckets: usize) -> usize {
    ((number * number).ilog2() as usize).min(buckets - 1)
}
