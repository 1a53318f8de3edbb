//! Running totals of what was served and what it earned, so that no report has to read the log.

use std::collections::{BTreeMap, VecDeque};
use std::ops::AddAssign;

use forage_data::{ItemId, MINUTE, Millis, Slate, Slot, UserId};
use serde::{Deserialize, Serialize};

use crate::catalogue::{Standing, Tally};
use crate::experiment::Results;

const HOUR: Millis = 60 * MINUTE;
/// The length of a period, and how many are kept, in each series.
pub(crate) const SERIES: [(Millis, usize); 2] = [(5_000, 12 * 60), (HOUR, 24 * 31)];
/// An item is new for this long, if it arrived after the first recommendation.
const NEW_FOR: Millis = 7 * 24 * HOUR;

/// What the slates of some period came to. A click belongs to the period of its slate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub slates: u64,
    pub all: Counts,
    /// The items that were shown only to be tried.
    pub explored: Counts,
    pub new: Counts,
    /// The items that owe their place among the likeliest to a click that they got while being tried.
    pub found: Counts,
    /// The likes that answered impressions, each by the weight of its type.
    pub reward: f64,
    /// The sum, over slates, of the share of expected clicks that was given up to learn.
    pub cost: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub impressions: u64,
    pub clicks: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.impressions += other.impressions;
        self.clicks += other.clicks;
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.slates += other.slates;
        self.all += other.all;
        self.explored += other.explored;
        self.new += other.new;
        self.found += other.found;
        self.reward += other.reward;
        self.cost += other.cost;
    }
}

/// What the books need to know of a slate.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Occasion {
    /// `None` for an imported slate, which is not booked.
    time: Option<Millis>,
    user: UserId,
    arm: String,
}

impl Occasion {
    pub fn of(slate: &Slate) -> Self {
        // Periods in the future, from a wrong clock, would push out the real ones.
        Self {
            time: slate.token.map(|_| slate.time.min(crate::now())),
            user: slate.user.unwrap_or_default(),
            arm: slate.arm.clone(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Books {
    /// By the start of each period.
    pub series: [BTreeMap<Millis, Totals>; SERIES.len()],
    /// For each hour in which items arrived, its start and the first of them.
    arrivals: VecDeque<(Millis, ItemId)>,
    pub experiment: Results,
}

impl Books {
    pub fn note_arrivals(&mut self, time: Millis, first: ItemId) {
        let hour = time - time.rem_euclid(HOUR);
        if !self.series[0].is_empty() && self.arrivals.back().is_none_or(|last| last.0 < hour) {
            self.arrivals.retain(|arrival| arrival.0 + NEW_FOR > hour);
            self.arrivals.push_back((hour, first));
        }
    }

    /// The first item that is new at this time. All after it are too.
    pub fn first_new(&self, time: Millis) -> Option<ItemId> {
        self.arrivals.iter().find(|arrival| arrival.0 + NEW_FOR > time).map(|arrival| arrival.1)
    }

    /// Counts a slate's impressions, and those of its clicks that it has already.
    pub fn slate(&mut self, slate: &Slate, tallies: &mut [Tally]) {
        let occasion = Occasion::of(slate);
        let mut totals = Totals { slates: 1, cost: slate.cost.into(), ..Totals::default() };
        for slot in &slate.slots {
            let tally = &mut tallies[slot.item.index()];
            tally.shown += 1;
            let Some(time) = occasion.time else { continue };
            tally.last_shown = tally.last_shown.max((time / MINUTE).max(1) as u32);
            if !slot.explored && tally.standing == Standing::Unproven {
                tally.standing = Standing::Favoured;
            }
            self.count(&mut totals, time, slot, tally, Counts { impressions: 1, clicks: 0 });
        }
        self.enter(&occasion, totals);
        for slot in slate.slots.iter().filter(|slot| slot.outcome == forage_data::Outcome::Clicked) {
            self.click(&occasion, slot, &mut tallies[slot.item.index()]);
        }
    }

    pub fn click(&mut self, occasion: &Occasion, slot: &Slot, tally: &mut Tally) {
        tally.clicked += 1;
        if slot.explored && tally.standing == Standing::Unproven {
            tally.standing = Standing::Found;
        }
        let mut totals = Totals::default();
        self.count(&mut totals, occasion.time.unwrap_or(0), slot, tally, Counts { impressions: 0, clicks: 1 });
        self.enter(occasion, totals);
    }

    pub fn reward(&mut self, occasion: &Occasion, reward: f32) {
        self.enter(occasion, Totals { reward: reward.into(), ..Totals::default() });
    }

    fn count(&self, totals: &mut Totals, time: Millis, slot: &Slot, tally: &Tally, counts: Counts) {
        totals.all += counts;
        if slot.explored {
            totals.explored += counts;
        } else if tally.standing == Standing::Found {
            totals.found += counts;
        }
        if self.first_new(time).is_some_and(|first| slot.item >= first) {
            totals.new += counts;
        }
    }

    fn enter(&mut self, Occasion { time, user, arm }: &Occasion, totals: Totals) {
        let Some(time) = *time else { return };
        for (series, (period, kept)) in self.series.iter_mut().zip(SERIES) {
            *series.entry(time.saturating_sub(time.rem_euclid(period))).or_default() += totals;
            if series.len() > kept {
                series.pop_first();
            }
        }
        self.experiment.enter(time, arm, *user, &totals);
    }
}
