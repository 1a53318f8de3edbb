//! What an operator wants to know: how serving has gone, and what is believed about an item.

use forage_data::{ItemId, MINUTE, Millis};
use forage_policy::click::ItemBelief;
use forage_policy::top;

use crate::books::{Counts, SERIES, Totals};
use crate::catalogue::{Standing, Tally};
use crate::state::State;
use crate::{Engine, Request, Result};

/// How serving went over some span of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    /// Each period's start and totals, from the first in which anything was served, without gaps.
    pub periods: Vec<(Millis, Totals)>,
    /// How long a period is.
    pub period: Millis,
    pub totals: Totals,
    /// How many different items were shown, and how many could have been.
    pub items_shown: usize,
    pub items: usize,
}

/// What is known of one item.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemReport {
    pub item: String,
    pub likes: u64,
    /// Over all time.
    pub trials: Counts,
    pub belief: ItemBelief,
    /// Whether it was clicked while being tried, before it had ever been among anybody's likeliest items.
    pub was_found: bool,
    pub is_new: bool,
}

/// How many items there are of some sort, and the most clicked of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Roll {
    pub count: usize,
    /// How many of them have been shown.
    pub tried: usize,
    pub best: Vec<ItemReport>,
}

impl Engine {
    /// The `span` of time up to `now`, in at most about `periods` periods. Totals are kept for 31 days.
    pub fn activity(&self, now: Millis, span: Millis, periods: usize) -> Activity {
        let state = self.state.read();
        let all = &state.known.books.series;
        // A young shop's whole life fits in the fine series, whatever span is asked for.
        let (step, kept) = SERIES[0];
        let is_fine = span <= step * kept as Millis || all[0].len() < kept && all[1].len() <= 2;
        let (series, step) = if is_fine { (&all[0], step) } else { (&all[1], SERIES[1].0) };
        let within = series.range(now - span - (now - span).rem_euclid(step)..=now);
        let first = within.clone().next().map_or(now, |(start, _)| *start);
        let period = step * ((now - first) / step / periods.max(1) as Millis + 1);
        let starts = (first..=now).step_by(period as usize);
        let mut periods: Vec<_> = starts.map(|start| (start, Totals::default())).collect();
        let mut totals = Totals::default();
        for (start, part) in within {
            periods[((start - first) / period) as usize].1 += *part;
            totals += *part;
        }
        let since = ((now - span) / MINUTE).max(1) as u32;
        let shown = (0..).zip(&state.known.tallies).filter(|(_, tally)| tally.last_shown >= since);
        Activity {
            periods,
            period,
            totals,
            items_shown: shown.filter(|&(item, _)| !state.catalogue.hidden().contains(item)).count(),
            items: state.catalogue.len() - state.catalogue.hidden().count(),
        }
    }

    pub fn item_report(&self, item: &str, now: Millis) -> Option<ItemReport> {
        let state = self.state.read();
        state.catalogue.find(item).map(|item| report(&state, item, now))
    }

    /// The items that arrived in the last week, with up to `n` of them.
    pub fn new_items(&self, now: Millis, n: usize) -> Roll {
        let first = self.state.read().known.books.first_new(now);
        self.roll(now, n, |item, _| first.is_some_and(|first| item >= first))
    }

    /// The items that exploring found, with up to `n` of them.
    pub fn found_items(&self, now: Millis, n: usize) -> Roll {
        self.roll(now, n, |_, tally| tally.standing == Standing::Found)
    }

    /// All the items, with up to `n` of them.
    pub fn all_items(&self, now: Millis, n: usize) -> Roll {
        self.roll(now, n, |_, _| true)
    }

    fn roll(&self, now: Millis, n: usize, belongs: impl Fn(ItemId, &Tally) -> bool) -> Roll {
        let state = self.state.read();
        let tallies = (0..).map(ItemId).zip(&state.known.tallies);
        let members: Vec<_> = tallies
            .filter(|&(item, tally)| belongs(item, tally) && !state.catalogue.hidden().contains(item.index()))
            .collect();
        let clicks: Vec<f32> = members.iter().map(|(_, tally)| tally.clicked as f32).collect();
        Roll {
            count: members.len(),
            tried: members.iter().filter(|(_, tally)| tally.shown > 0).count(),
            best: top(&clicks, n).into_iter().map(|at| report(&state, members[at as usize].0, now)).collect(),
        }
    }

    /// How many items `request` could be given.
    pub fn eligible_count(&self, request: &Request) -> Result<usize> {
        let person = self.addressee(request)?;
        let state = self.state.read();
        let offsets = self.eligibility(&state, &person, request, &[])?.offsets();
        Ok(offsets.iter().filter(|offset| offset.is_finite()).count())
    }
}

fn report(state: &State, item: ItemId, now: Millis) -> ItemReport {
    let tally = &state.known.tallies[item.index()];
    ItemReport {
        item: state.catalogue.name(item.0),
        likes: tally.likes,
        trials: Counts { impressions: tally.shown, clicks: tally.clicked },
        belief: state.known.clicks.belief(item.0),
        was_found: tally.standing == Standing::Found,
        is_new: state.known.books.first_new(now).is_some_and(|first| item >= first),
    }
}
