//! What an operator wants to know: how serving has gone, and what is believed about an item.

use forage_data::{ItemId, MINUTE, Millis};
use forage_policy::click::ItemBelief;
use forage_policy::top;

use super::Metrics;
use super::series::{FINE, HOURLY, Standing};
use super::totals::{Counts, Totals};

/// How serving went over some span of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    /// Each period's start and totals, from the first in which anything was served, without gaps.
    pub periods: Vec<(Millis, Totals)>,
    /// How long a period is.
    pub period: Millis,
    /// The sum of the periods.
    pub totals: Totals,
    /// How many different items were shown.
    pub items_shown: usize,
    /// How many could have been.
    pub items: usize,
}

/// What is known of one item.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemReport {
    /// Its id.
    pub item: String,
    /// All of its likes, whether or not a slate led to them.
    pub likes: u64,
    /// Its impressions and clicks, over all time.
    pub trials: Counts,
    /// Its click rate at the top of a slate with no placement, for a user whose taste says nothing of it. That of its
    /// `trials` is usually higher, since it is mostly shown to those who are likely to want it.
    pub belief: ItemBelief,
    /// Whether it was clicked while being tried, before it had ever been among anybody's likeliest items.
    pub was_found: bool,
    /// Whether it arrived in the last week.
    pub is_new: bool,
    /// Whether it is hidden or deleted, and so is never recommended.
    pub is_hidden: bool,
}

/// Which items a report is about. Hidden items are in none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ItemGroup {
    /// Every item.
    All,
    /// Those that arrived in the last week.
    New,
    /// Those that exploring found.
    Found,
}

/// How many items a group has, and the most clicked of them.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupReport {
    /// How many items there are in the group.
    pub count: usize,
    /// How many of them have been shown.
    pub tried: usize,
    /// The most clicked, best first.
    pub best: Vec<ItemReport>,
}

impl Metrics {
    pub fn activity(&self, now: Millis, span: Millis, periods: usize) -> Activity {
        let hidden = self.catalog.read().hidden().clone();
        let metrics = self.metrics.lock();
        // A young shop's whole life fits in the fine series, whatever span is asked for.
        let is_young = metrics.fine.len() < FINE.periods && metrics.hourly.len() <= 2;
        let is_fine = span <= FINE.period * FINE.periods as Millis || is_young;
        let (series, step) = if is_fine { (&metrics.fine, FINE.period) } else { (&metrics.hourly, HOURLY.period) };
        let within = series.range(now - span + 1..=now);
        let first = within.clone().next().map_or(now, |(start, _)| *start);
        let period = step * ((now - first) / step / periods.max(1) as Millis + 1);
        let starts = (first..=now).step_by(period as usize);
        let mut periods: Vec<_> = starts.map(|start| (start, Totals::default())).collect();
        let mut totals = Totals::default();
        for (start, part) in within {
            periods[((start - first) / period) as usize].1 += *part;
            totals += *part;
        }
        let since = ((now - span + 1) / MINUTE).max(1) as u32;
        let shown = (0..).map(ItemId).zip(&metrics.items).filter(|(_, exposure)| exposure.last_shown >= since);
        let items_shown = shown.filter(|&(item, _)| !hidden.contains(item)).count();
        Activity { periods, period, totals, items_shown, items: metrics.items.len() - hidden.count() }
    }

    pub fn item_report(&self, item: ItemId, now: Millis) -> ItemReport {
        let (name, is_hidden) = {
            let items = self.catalog.read();
            (items.name(item), items.hidden().contains(item))
        };
        let (stats, belief) = {
            let beliefs = self.learner.read();
            (beliefs.stats[item.index()], beliefs.clicks.belief(item.0))
        };
        let metrics = self.metrics.lock();
        ItemReport {
            item: name,
            likes: stats.likes,
            trials: Counts { impressions: stats.impressions, clicks: stats.clicks },
            belief,
            was_found: metrics.items[item.index()].standing == Standing::Found,
            is_new: metrics.is_new(item, now),
            is_hidden,
        }
    }

    /// The first `n` items whose id or title has this text, whatever its case. Hidden ones are among them.
    pub fn search(&self, text: &str, now: Millis, n: usize) -> Vec<ItemReport> {
        /// How many items are searched before writes are let in.
        const SLICE: usize = 4096;
        let pattern = regex::RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        let Ok(pattern) = pattern else { return Vec::new() };
        let in_slice = |first: usize| {
            let items = self.catalog.read();
            let has_text = |&item: &ItemId| {
                let entry = items.entry(item);
                pattern.is_match(&entry.id)
                    || entry.get("title").and_then(|title| title.as_str()).is_some_and(|title| pattern.is_match(title))
            };
            Vec::from_iter((first as u32..items.len().min(first + SLICE) as u32).map(ItemId).filter(has_text))
        };
        (0..self.catalog.len())
            .step_by(SLICE)
            .flat_map(in_slice)
            .take(n)
            .map(|item| self.item_report(item, now))
            .collect()
    }

    pub fn group_report(&self, group: ItemGroup, now: Millis, n: usize) -> GroupReport {
        let (hidden, items) = {
            let items = self.catalog.read();
            (items.hidden().clone(), items.len())
        };
        let members: Vec<ItemId> = {
            let metrics = self.metrics.lock();
            let first_new = metrics.first_new(now);
            let belongs = |&item: &ItemId| match group {
                ItemGroup::All => true,
                ItemGroup::New => first_new.is_some_and(|first| item >= first),
                ItemGroup::Found => metrics.items[item.index()].standing == Standing::Found,
            };
            (0..items as u32).map(ItemId).filter(|&item| !hidden.contains(item)).filter(belongs).collect()
        };
        let (clicks, tried) = {
            let beliefs = self.learner.read();
            let stats = members.iter().map(|item| &beliefs.stats[item.index()]);
            let clicks: Vec<f32> = stats.clone().map(|stats| stats.clicks as f32).collect();
            (clicks, stats.filter(|stats| stats.impressions > 0).count())
        };
        let best = top(&clicks, n).into_iter().map(|at| self.item_report(members[at as usize], now)).collect();
        GroupReport { count: members.len(), tried, best }
    }
}
