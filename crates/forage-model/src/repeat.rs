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
pub(crate) struct RepeatBias(Range<usize>);

impl RepeatBias {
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

/// The items within reach of a history's end, which are kept up as that end moves on.
#[derive(Debug, Default)]
pub(crate) struct Recalled {
    places: HashMap<ItemId, usize>,
    /// In the order that they were first met.
    met: Vec<Met>,
    /// The steps that are counted.
    reach: Range<usize>,
}

/// The last step on an item, where that stands, and how many steps within reach are on the item.
#[derive(Clone, Copy, Debug)]
struct Met {
    step: Step,
    position: usize,
    count: usize,
}

impl Recalled {
    /// Starts on another history.
    pub fn clear(&mut self) {
        self.places.clear();
        self.met.clear();
        self.reach = 0..0;
    }

    /// The last step on each item within reach. `history` must go on from the one before.
    #[inline(always)]
    pub fn list<'a>(&'a mut self, history: &'a [Step]) -> impl Iterator<Item = (&'a Step, Cues)> + 'a {
        self.advance(history);
        let (session, time) = history.last().map_or((0, 0), |last| (last.session, last.time));
        self.met.iter().filter(|met| met.count > 0).map(move |Met { step, position, count }| {
            let is_earlier = (step.session != session) | (step.time.abs_diff(time) > VISIT);
            let deed = if step.is_like() { 1 + step.kind.index() } else { 0 };
            let (age, count) = (bucket(history.len() - position, AGES), bucket(*count, COUNTS));
            let cues = [age, AGES + count, AGES + COUNTS + deed.min(DEEDS - 1)];
            (step, cues.map(|cue| (usize::from(is_earlier) * HALF + cue) as u8))
        })
    }

    fn advance(&mut self, history: &[Step]) {
        let start = history.len().saturating_sub(REACH);
        for leaving in &history[self.reach.start..start.min(self.reach.end)] {
            self.met[self.places[&leaving.item]].count -= 1;
        }
        for (position, &step) in history.iter().enumerate().skip(start.max(self.reach.end)) {
            let place = *self.places.entry(step.item).or_insert(self.met.len());
            match self.met.get_mut(place) {
                Some(met) => *met = Met { step, position, count: met.count + 1 },
                None => self.met.push(Met { step, position, count: 1 }),
            }
        }
        self.reach = start..history.len();
    }
}

/// Two buckets for each doubling of a positive number.
#[inline(always)]
fn bucket(number: usize, buckets: usize) -> usize {
    ((number * number).ilog2() as usize).min(buckets - 1)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn moving_on_lists_what_a_fresh_count_does() {
        let mut random = crate::Random::seed_from_u64(0);
        let history: Vec<Step> = (0..900)
            .map(|at| Step { time: at * 100_000, ..Step::click(ItemId(random.random_range(0..150))) })
            .collect();
        let mut recalled = Recalled::default();
        for end in [0, 1, 2, 150, 199, 200, 201, 202, 260, 700, 701, 900] {
            let within = &history[..end][end.saturating_sub(REACH)..];
            let plain = |item: u32| {
                let age = within.iter().rev().position(|step| step.item.0 == item)?;
                let count = within.iter().filter(|step| step.item.0 == item).count();
                let cues = [bucket(age + 1, AGES), AGES + bucket(count, COUNTS), AGES + COUNTS + 1];
                Some((item, cues.map(|cue| (cue + if age > 36 { HALF } else { 0 }) as u8)))
            };
            let mut listed: Vec<_> = recalled.list(&history[..end]).map(|(step, cues)| (step.item.0, cues)).collect();
            listed.sort_unstable();
            assert_eq!(listed, (0..150).filter_map(plain).collect::<Vec<_>>(), "after {end} steps");
        }
    }
}
