//! What each [`Kind`] of row changes in the one pipeline.
//!
//! A kind takes the sequence model's place in saying how likely each item is, for a shortlist of items. The click model
//! then treats that as it does the model's own figure. So every row is calibrated, explored and learned from alike.

use foldhash::HashSet;
use forage_data::{ItemId, Meaning, Step};
use forage_math::{dot, log_sum_exp};

use super::policies::Context;
use super::similar::substitutes;
use crate::api::{Kind, Window};

/// How much a user's own taste counts in a row that is about something else, where 1 is as in `for_you`.
const PERSONAL: f32 = 0.25;
/// The log-odds that a cosine higher by 1 is worth.
const CLOSENESS: f32 = 12.0;
/// A shortlist is taken to hold this share of all that the user might take next.
const COVERAGE: f32 = 0.5;
/// An item that suits the anchors less than this, as a share of how well the best does, only fills a row's own places.
const LEAST_SUITED: f32 = 0.01;
/// The most new items among which a row is chosen.
const MOST_NEW: usize = 1000;

/// The only items that a row may have, ascending, each with its figure in place of the sequence model's log-ratio.
pub(super) struct Focus {
    pub items: Vec<u32>,
    pub log_ratios: Vec<f32>,
}

impl Context<'_> {
    /// `None` for a row that may have any item.
    pub(super) fn focus(&self) -> Option<Focus> {
        let (room, rules) = (3 * self.n + 10, &self.eligibility.rules);
        let (mut weighted, personal) = match self.request.kind.unwrap_or_default() {
            // `together` changes the user, and not the items: see `basket`.
            Kind::ForYou | Kind::Together => return None,
            Kind::Similar => {
                let snapshot = self.view.model.snapshot.as_ref().filter(|_| !rules.anchors.is_empty())?;
                let titles = (&*self.view.items, rules.titles.as_deref()?);
                let near = substitutes(snapshot, titles, &rules.anchors, room, &self.eligibility.offsets());
                (Vec::from_iter(near.into_iter().map(|(item, likeness)| (item, CLOSENESS * likeness))), PERSONAL)
            }
            Kind::Again => self.bought(),
            Kind::Trending => {
                let trend = rules.tallies.as_ref()?.trend(self.request.window.unwrap_or(Window::WEEK));
                // Squared, or the user's taste and the items' click rates would outweigh what the row is about.
                let trending = self.eligible(trend.iter().map(|&(item, users)| (item, 2.0 * users.ln())), room);
                if trending.len() < self.n { (self.topped_up(trending), PERSONAL) } else { (trending, PERSONAL) }
            }
            Kind::New => (self.newest()?, 1.0),
            Kind::Recent => {
                let mut met = HashSet::default();
                let latest = self.user.history.recent.iter().rev().filter(|step| met.insert(step.item));
                (self.eligible(latest.map(|step| (step.item, 0.0)), self.n), 1.0)
            }
        };
        weighted.sort_unstable_by_key(|&(item, _)| item);
        let (items, mut logs): (Vec<u32>, Vec<f32>) = weighted.into_iter().map(|(item, log)| (item.0, log)).unzip();
        let averages = self.add_taste(&items, &mut logs, personal);
        let excess = if logs.is_empty() { 0.0 } else { log_sum_exp(&logs) - COVERAGE.ln() };
        Some(Focus {
            items,
            log_ratios: logs.iter().zip(averages).map(|(log, average)| log - excess - average).collect(),
        })
    }

    /// In a row beside anchors, bars all but the items that suit them best: up to half as many again as it has places.
    ///
    /// The click model learns mostly from other rows, where click rates and the user's taste may outweigh all else. Left
    /// a free choice it would turn this row into one of those. Without `items`, the lists cover the catalogue.
    pub(super) fn keep_to_anchors(&self, items: Option<&[u32]>, log_ratios: &[f32], offsets: &mut [f32]) {
        let is_anchored = matches!(self.request.kind, Some(Kind::Similar | Kind::Together))
            && self.is_focused
            && !self.eligibility.rules.anchors.is_empty();
        let Some(snapshot) = self.view.model.snapshot.as_ref().filter(|_| is_anchored) else { return };
        let average = |at: usize| snapshot.marginal.log_probabilities[items.map_or(at, |items| items[at] as usize)];
        let scores = Vec::from_iter((0..offsets.len()).map(|at| log_ratios[at] + average(at) + offsets[at]));
        let mut best = forage_policy::top(&scores, self.n.saturating_add(self.n / 2 + 1));
        let suited = best.partition_point(|&at| scores[at as usize] >= scores[best[0] as usize] + LEAST_SUITED.ln());
        best.truncate(suited.max(self.n));
        let kept = Vec::from_iter(best.into_iter().map(|at| (at as usize, offsets[at as usize])));
        offsets.fill(f32::NEG_INFINITY);
        kept.into_iter().for_each(|(at, offset)| offsets[at] = offset);
    }

    fn eligible(&self, weighted: impl Iterator<Item = (ItemId, f32)>, most: usize) -> Vec<(ItemId, f32)> {
        let is_eligible = |&(item, _): &(ItemId, f32)| {
            item.index() < self.view.items.len() && self.eligibility.offset(item).is_finite()
        };
        weighted.filter(is_eligible).take(most).collect()
    }

    /// Fills a shortlist with the most liked items, far below those that it has.
    fn topped_up(&self, mut weighted: Vec<(ItemId, f32)>) -> Vec<(ItemId, f32)> {
        let mut scores = self.eligibility.offsets();
        (0..).zip(&mut scores).for_each(|(item, score)| *score += self.view.beliefs.share_of_likes(ItemId(item)));
        weighted.iter().for_each(|(item, _)| scores[item.index()] = f32::NEG_INFINITY);
        let more = forage_policy::top(&scores, self.n - weighted.len());
        weighted.extend(more.into_iter().map(|item| (ItemId(item), -15.0)));
        weighted
    }

    /// The user's purchases, or their likes in a shop that sends no purchases, and how much their taste is to count. A
    /// model that has learned repeats knows when each is due. Otherwise the most often bought come first.
    fn bought(&self) -> (Vec<(ItemId, f32)>, f32) {
        let types = self.ranker.catalog.types();
        let is_purchase = |step: &Step| types.meaning(step.kind) == Some(Meaning::Purchase);
        let steps = self.user.history.recent.iter().filter(|step| step.is_like());
        let mut items =
            Vec::from_iter(steps.filter(|step| !types.has_purchases() || is_purchase(step)).map(|step| step.item));
        items.sort_unstable();
        let knows = self.view.model.snapshot.as_ref().is_some_and(|it| it.model.is_trained() && !it.model.masks_seen());
        let weigh = |times: &[ItemId]| (times[0], if knows { 0.0 } else { 2.0 * (times.len() as f32).ln() });
        (self.eligible(items.chunk_by(PartialEq::eq).map(weigh), usize::MAX), if knows { 1.0 } else { 0.0 })
    }

    /// All that arrived within the window, or else just enough of the newest to fill the row.
    fn newest(&self) -> Option<Vec<(ItemId, f32)>> {
        let tallies = self.eligibility.rules.tallies.as_ref()?;
        let uncounted = (tallies.arrivals.len() as u32..self.view.items.len() as u32).rev().map(ItemId);
        let arrivals = || uncounted.clone().map(|item| (tallies.end, item)).chain(tallies.arrivals.iter().copied());
        let start = self.request.window.map(|Window(length)| tallies.end - length);
        let within = arrivals().take_while(|&(time, _)| start.is_some_and(|start| time > start));
        let within = self.eligible(within.map(|(_, item)| (item, 0.0)), MOST_NEW);
        Some(if within.len() >= self.n {
            within
        } else {
            self.eligible(arrivals().map(|(_, item)| (item, 0.0)), self.n)
        })
    }

    /// Adds a share of the user's own logit for each item, and returns each one's log-probability for the average user.
    fn add_taste(&self, items: &[u32], logs: &mut [f32], share: f32) -> Vec<f32> {
        let Some(snapshot) = &self.view.model.snapshot else {
            let least = 0.1 / self.view.items.len() as f32;
            let averages =
                Vec::from_iter(items.iter().map(|&item| (self.view.beliefs.share_of_likes(ItemId(item)) + least).ln()));
            logs.iter_mut().zip(&averages).for_each(|(log, average)| *log += share * average);
            return averages;
        };
        let (model, user) = (&snapshot.model, self.embedding(snapshot));
        for (&item, log) in items.iter().zip(logs) {
            let vector = &model.item_vectors()[item as usize * model.width()..][..model.width()];
            *log += share * (dot(vector, &user.vector) + model.item_biases()[item as usize] + user.repeat_bias(item));
        }
        items.iter().map(|&item| snapshot.marginal.log_probabilities[item as usize]).collect()
    }
}
