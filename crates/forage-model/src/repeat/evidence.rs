//! Counts of what one user did with each item, which are the repeat network's inputs.
//!
//! They count occasions, which are visits where the log has them. An item that is liked twice on one occasion was
//! bought once.

use foldhash::HashMap;
use forage_data::{ItemId, Step};
use forage_math::inline::{exp, ln};
use forage_math::vectorized;

use super::Habit;
use crate::VisitQuery;
use crate::timeline::{DAY, Timeline};

pub(crate) const FEATURES: usize = 24;
/// The last features, which are 0 throughout a log that has no dislikes and only one weight of event.
pub(super) const OPTIONAL_FEATURES: usize = 2;
/// A purchase fades by a factor of e over this many occasions in two decayed counts, and this many days in a third.
const LIFETIMES: [f32; 3] = [2.0, 10.0, 45.0];

/// One user's history so far.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    places: HashMap<ItemId, u32>,
    /// In the order that they were first met.
    items: Vec<ItemEvidence>,
    /// The place among those of each step's item.
    visited: Vec<u32>,
    last: Option<Step>,
    now: Clock,
    /// How many items were bought on each occasion.
    sizes: Vec<f32>,
    purchases: f32,
    repurchases: f32,
    /// The greatest weight of any step.
    heaviest: f32,
}

/// A point in a history, counted from its start in three ways.
#[derive(Clone, Copy, Debug, Default)]
struct Clock {
    sets: f32,
    occasions: f32,
    days: f32,
}

impl Clock {
    /// The share that each of the decayed counts keeps from `earlier` to this point.
    #[inline(always)]
    fn decay(self, earlier: Self) -> [f32; 3] {
        let (occasions, days) = (earlier.occasions - self.occasions, earlier.days - self.days);
        [exp(occasions / LIFETIMES[0]), exp(occasions / LIFETIMES[1]), exp(days / LIFETIMES[2])]
    }
}

/// What one user did with one item.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ItemEvidence {
    pub id: ItemId,
    /// On how many occasions they liked it.
    pub purchases: f32,
    /// Its last step, counted from the first that the evidence holds.
    pub position: usize,
    steps: f32,
    first: Clock,
    last: Clock,
    /// The decayed counts as of `last`.
    decayed: [f32; 3],
    /// The greatest weight of its steps on the last occasion. It is 0 if none of those was a like.
    weight: f32,
}

/// What the features of all a user's items share.
pub(crate) struct UserEvidence {
    now: Clock,
    features: [f32; 6],
}

impl Evidence {
    /// Starts afresh on these steps.
    pub fn of(&mut self, timeline: &Timeline, steps: &[Step]) -> &Self {
        self.places.clear();
        self.items.clear();
        self.visited.clear();
        self.sizes.clear();
        (self.last, self.now) = Default::default();
        (self.purchases, self.repurchases, self.heaviest) = Default::default();
        self.extend(timeline, steps);
        self
    }

    /// Counts the next steps of the same history.
    pub fn extend(&mut self, timeline: &Timeline, steps: &[Step]) {
        vectorized!(for step in steps {
            self.advance_to(timeline, step);
            let (place, now) = (*self.places.entry(step.item).or_insert(self.items.len() as u32), self.now);
            if place as usize == self.items.len() {
                self.items.push(ItemEvidence { id: step.item, first: now, last: now, ..ItemEvidence::default() });
            }
            let item = &mut self.items[place as usize];
            item.decayed.iter_mut().zip(now.decay(item.last)).for_each(|(count, kept)| *count *= kept);
            if item.last.occasions < now.occasions {
                item.weight = 0.0;
            }
            if step.is_like() && item.weight == 0.0 {
                self.purchases += 1.0;
                self.repurchases += f32::from(item.purchases > 0.0);
                self.sizes[now.occasions as usize] += 1.0;
                item.purchases += 1.0;
                item.decayed.iter_mut().for_each(|count| *count += 1.0);
            }
            (item.steps, item.last, item.position) = (item.steps + 1.0, now, self.visited.len());
            (item.weight, self.heaviest) = (item.weight.max(step.weight), self.heaviest.max(step.weight));
            self.visited.push(place);
        });
    }

    #[inline(always)]
    fn advance_to(&mut self, timeline: &Timeline, step: &Step) {
        let Some(before) = self.last.replace(*step) else { return self.sizes.push(0.0) };
        if timeline.same_set(&before, step) {
            return;
        }
        self.now.sets += 1.0;
        self.now.days += timeline.elapsed(before.time, step.time).unwrap_or(0) as f32 / DAY as f32;
        if timeline.starts_occasion(&before, step) {
            self.now.occasions += 1.0;
            self.sizes.push(0.0);
        }
    }

    pub fn items(&self) -> &[ItemEvidence] {
        &self.items
    }

    /// An item's place among the [`items`](Self::items).
    pub fn place_of(&self, item: ItemId) -> Option<usize> {
        self.places.get(&item).map(|&place| place as usize)
    }

    /// The place of each step's item.
    pub fn visited(&self) -> &[u32] {
        &self.visited
    }

    /// How many steps before the end of the history an item's last step is. The very last is 1.
    pub fn steps_since(&self, item: &ItemEvidence) -> usize {
        self.visited.len() - item.position
    }

    pub fn user(&self, query: VisitQuery) -> UserEvidence {
        let (is_new_visit, occasions) = (f32::from(query.is_new_visit()), self.sizes.len() as f32);
        let Clock { sets, days, .. } = self.now;
        UserEvidence {
            now: Clock { sets, occasions: self.now.occasions + is_new_visit, days: days + query.pause_days() },
            features: [
                1.0 + 2.0 * is_new_visit,
                0.3 + query.pause_days() / 10.0,
                occasions / 4.0,
                (self.purchases + 1.0) / occasions / 8.0,
                5.0 * (self.repurchases + 0.5) / (self.purchases - self.sizes.first().unwrap_or(&0.0) + 2.5),
                (self.items.len() + 1) as f32 / 40.0,
            ],
        }
    }

    /// The features of one item, before [`take_logs`]. They are positive, and scaled so that 1 is a usual value.
    #[inline(always)]
    pub fn features(&self, item: &ItemEvidence, habit: Habit, user: &UserEvidence) -> [f32; FEATURES] {
        let (now, last, first) = (user.now, item.last, item.first);
        let (purchases, occasions, kept) = (item.purchases.max(0.5), self.sizes.len() as f32, now.decay(last));
        [
            purchases,
            item.steps / purchases,
            4.0 * purchases / occasions,
            2.0 * purchases / (occasions - first.occasions),
            0.2 + 2.0 * item.decayed[0] * kept[0],
            0.1 + item.decayed[1] * kept[1],
            0.1 + item.decayed[2] * kept[2],
            // How long ago it was last met, in three ways, and whether that was on the present occasion.
            (1.0 + now.occasions - last.occasions) / 4.0,
            (1.0 + now.sets - last.sets) / 4.0,
            0.3 + (now.days - last.days) / 30.0,
            if now.occasions == last.occasions { 8.0 } else { 1.0 },
            // The user's own days between purchases of it.
            1.0 + (last.days - first.days) / (purchases - 1.0).max(1.0) / 20.0,
            (1.0 + self.sizes[last.occasions as usize]) / 12.0,
            habit.buyers,
            habit.repurchase,
            habit.interval,
            user.features[0],
            user.features[1],
            user.features[2],
            user.features[3],
            user.features[4],
            user.features[5],
            // A view counts for less than a purchase, and a dislike is something else again.
            if item.weight > 0.0 { (item.weight / self.heaviest).max(0.01) } else { 1.0 },
            if item.weight > 0.0 { 1.0 } else { 4.0 },
        ]
    }
}

/// Turns rows of [`Evidence::features`] into the network's inputs. On a log scale, a ratio of two is a difference.
pub(crate) fn take_logs(features: &mut [f32]) {
    vectorized!(features.iter_mut().for_each(|feature| *feature = ln(*feature)));
}
