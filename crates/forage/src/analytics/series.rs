//! Running totals of what was served and what it earned, so that no report has to read the log.

use std::collections::{BTreeMap, VecDeque};

use forage_data::{HOUR, ItemId, MINUTE, Millis, Outcome, Slate, Slot};
use serde::{Deserialize, Serialize};

use super::former::ArmTotals;
use super::totals::{Counts, Totals};
use crate::storage::{Served, compact};

/// An item is new for this long, if it arrived after the first recommendation.
const NEW_FOR: Millis = 7 * 24 * HOUR;

/// How finely a time series is kept, and for how long.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    pub period: Millis,
    pub periods: usize,
}

pub(super) const FINE: Resolution = Resolution { period: 5_000, periods: 12 * 60 };
pub(super) const HOURLY: Resolution = Resolution { period: HOUR, periods: 24 * 31 };

/// How an item first came to be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Standing {
    /// It has been shown only to be tried, if at all, and not clicked.
    #[default]
    Unproven,
    /// It was among somebody's likeliest items before any trial of it was clicked.
    Favoured,
    /// It was clicked while it was only being tried.
    Found,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exposure {
    /// In minutes since 1970, or 0 if it has never been served.
    pub last_shown: u32,
    pub standing: Standing,
}

/// The items that arrived in one hour.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub hour: Millis,
    /// Items are numbered as they arrive, so the first stands for all.
    pub first: ItemId,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ServingMetrics {
    /// Each series is keyed by the start of a period.
    pub fine: BTreeMap<Millis, Totals>,
    pub hourly: BTreeMap<Millis, Totals>,
    pub arrivals: VecDeque<Arrival>,
    pub experiment: ArmTotals,
    #[serde(with = "compact")]
    pub items: Vec<Exposure>,
}

impl ServingMetrics {
    /// Gives a row to each item of a catalogue that has grown to this length.
    pub(super) fn cover(&mut self, items: usize, now: Millis) {
        if items <= self.items.len() {
            return;
        }
        let hour = now - now.rem_euclid(HOUR);
        if !self.fine.is_empty() && self.arrivals.back().is_none_or(|last| last.hour < hour) {
            self.arrivals.retain(|arrival| arrival.hour + NEW_FOR > hour);
            self.arrivals.push_back(Arrival { hour, first: ItemId(self.items.len() as u32) });
        }
        self.items.resize(items, Exposure::default());
    }

    pub(super) fn is_new(&self, item: ItemId, time: Millis) -> bool {
        self.first_new(time).is_some_and(|first| item >= first)
    }

    /// The first item that is new at this time. All after it are too.
    pub(super) fn first_new(&self, time: Millis) -> Option<ItemId> {
        self.arrivals.iter().find(|arrival| arrival.hour + NEW_FOR > time).map(|arrival| arrival.first)
    }

    /// Counts a slate's impressions, and those of its clicks that it has already.
    pub(super) fn count_slate(&mut self, slate: &Slate, served: &Served) {
        let Some(time) = served.time else { return };
        let mut totals = Totals { slates: 1, cost: slate.cost.into(), ..Totals::default() };
        for slot in &slate.slots {
            let item = &mut self.items[slot.item.index()];
            item.last_shown = item.last_shown.max((time / MINUTE).max(1) as u32);
            if !slot.explored && item.standing == Standing::Unproven {
                item.standing = Standing::Favoured;
            }
            totals += self.classify(slot, time, Counts { impressions: 1, clicks: 0 });
        }
        self.add(served, totals);
        slate
            .slots
            .iter()
            .filter(|slot| slot.outcome == Outcome::Clicked)
            .for_each(|slot| self.count_click(slot, served));
    }

    pub(super) fn count_click(&mut self, slot: &Slot, served: &Served) {
        let Some(time) = served.time else { return };
        let item = &mut self.items[slot.item.index()];
        if slot.explored && item.standing == Standing::Unproven {
            item.standing = Standing::Found;
        }
        self.add(served, self.classify(slot, time, Counts { impressions: 0, clicks: 1 }));
    }

    /// One impression's or click's `counts`, under each heading that its item belongs to.
    fn classify(&self, slot: &Slot, time: Millis, counts: Counts) -> Totals {
        let counts_if = |belongs| if belongs { counts } else { Counts::default() };
        Totals {
            all: counts,
            explored: counts_if(slot.explored),
            found: counts_if(!slot.explored && self.items[slot.item.index()].standing == Standing::Found),
            new: counts_if(self.is_new(slot.item, time)),
            ..Totals::default()
        }
    }

    pub(super) fn add(&mut self, served: &Served, totals: Totals) {
        let Some(time) = served.time else { return };
        for (series, Resolution { period, periods }) in [(&mut self.fine, FINE), (&mut self.hourly, HOURLY)] {
            *series.entry(time.saturating_sub(time.rem_euclid(period))).or_default() += totals;
            if series.len() > periods {
                series.pop_first();
            }
        }
    }
}
