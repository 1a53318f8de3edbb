//! Finding the few items of a large catalogue that are worth scoring exactly.

mod seeker;
mod terms;

use forage_math::inline::prefetch;
use forage_math::log_sum_exp;
use seeker::SlateSeeker;
pub use terms::ItemTerms;

use super::distribution::exploration_scale;
use super::{ClickModel, ClickRequest, ItemFactors};
use crate::index::{Index, Probe};

/// Segments that speak of more items than this are an offset in the search, and their items are not all scored.
const MOST_SEGMENT_ITEMS: usize = 1024;

/// The items that a slate is chosen from.
#[derive(Debug)]
pub struct Pool {
    /// Ascending.
    pub items: Vec<u32>,
    /// The log of the sum of all items' odds, before factors and friends.
    pub(super) normaliser: f32,
}

/// All that a score is made of, apart from the user. Each covers the same items.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// Of the sequence model's vectors and `biases`.
    pub index: &'a Index,
    /// The sequence model's.
    pub biases: &'a [f32],
    /// The log of each item's probability for the average user.
    pub log_probabilities: &'a [f32],
    /// The items' click rates, and the weights of the features.
    pub clicks: &'a ClickModel,
    /// The items' places in the space of tastes.
    pub item_factors: &'a ItemFactors,
    /// A number that changes when those do.
    pub factors_epoch: u64,
}

/// Which items a request may be given, in the forms that a search needs.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// -inf for an item that must not be shown, and otherwise the log of its boost.
    pub offset: &'a dyn Fn(u32) -> f32,
    /// No offset is higher, except those of the `named` items.
    pub ceiling: f32,
    /// Items that join the pool whatever they score.
    pub named: &'a [u32],
    /// A list that has every other item that may be shown, if there is one of at most this length.
    pub listed: &'a dyn Fn(usize) -> Option<Vec<u32>>,
}

/// What the sequence model makes of a user.
pub struct UserLogits<'a> {
    /// An item's logit is its product with this, plus its bias...
    pub vector: &'a [f32],
    /// ...except for these items, which are scored exactly...
    pub irregular: &'a [u32],
    /// ...and these, which count for nothing.
    pub masked: &'a [u32],
    /// The exact logits of some ascending items.
    pub exact: &'a dyn Fn(&[u32]) -> Vec<f32>,
}

fn sorted_set(mut items: Vec<u32>) -> Vec<u32> {
    items.sort_unstable();
    items.dedup();
    items
}

impl ItemTerms {
    /// The items that may win a place, and their [`sequence`](super::Features::sequence) features. It ranks by UCB as
    /// well as by the mean, so an uncertain or new item is found however low its relevance.
    ///
    /// The terms must be [current](Self::is_current).
    pub fn retrieve(
        &self,
        sources: &Sources,
        request: &ClickRequest,
        logits: &UserLogits,
        rules: Rules,
    ) -> (Pool, Vec<f32>) {
        let (&ClickRequest { user, segments, .. }, weights) = (request, sources.clicks.weights());
        let (few, many) = if segments.len() <= MOST_SEGMENT_ITEMS { (segments, &[][..]) } else { (&[][..], segments) };
        let lift =
            |item| many.binary_search_by_key(&item, |entry| entry.0).map_or(0.0, |at| weights.friends * many[at].1);
        let lifted = |item| {
            Some((rules.offset)(item))
                .filter(|offset| offset.is_finite())
                .map_or(f32::NEG_INFINITY, |offset| offset + lift(item))
        };
        let highest_lift = many.iter().map(|entry| weights.friends * entry.1).fold(0.0, f32::max);
        let rules = if many.is_empty() {
            rules
        } else {
            Rules { offset: &lifted, ceiling: rules.ceiling + highest_lift, ..rules }
        };

        // These items' scores have parts that the index knows nothing of.
        let own = (user.streaks.iter().map(|streak| streak.0).chain(user.social.favourites()))
            .chain(few.iter().map(|entry| entry.0).chain(logits.irregular.iter().copied()));
        let own = sorted_set(own.filter(|&item| (item as usize) < sources.index.slots.len()).collect());
        let (probe, scales) =
            (&Probe::new(sources.index, logits.vector), (weights.factors, exploration_scale(request.explore)));
        let mut seeker = SlateSeeker::new((probe, self), request, &rules, scales, &[&own, logits.masked].concat());
        probe.search(&mut seeker);

        let items = sorted_set([&seeker.likeliest.members(), &seeker.optimistic.members(), &own, rules.named].concat());
        for &item in &items {
            prefetch(&sources.clicks.item_biases.means[item as usize], 1);
            prefetch(&sources.clicks.item_biases.ucb_bonuses[item as usize], 1);
        }
        let mut sequence = (logits.exact)(&items);
        let mut rest = &own[..];
        let own = Vec::from_iter(
            (0..items.len()).filter(|&at| rest.first() == Some(&items[at]) && rest.split_off_first().is_some()),
        );
        let with_own = |others: f32, of: &dyn Fn(usize) -> f32| {
            log_sum_exp(&Vec::from_iter(own.iter().map(|&at| of(at)).chain([others])))
        };
        let normaliser = with_own(seeker.logits.log(probe), &|at| sequence[at]);
        for (logit, &item) in sequence.iter_mut().zip(&items) {
            *logit -= normaliser + sources.log_probabilities[item as usize];
        }
        let log_odds = |at: usize| sources.clicks.item_biases.means[items[at] as usize] + self.weight * sequence[at];
        let normaliser =
            seeker.odds.map_or(0.0, |odds| with_own(odds.log(probe) - self.weight * normaliser, &log_odds));
        (Pool { items, normaliser }, sequence)
    }
}

impl ClickModel {
    /// A pool of these items, which are ascending, with these `sequence` features. They stand for the whole catalogue.
    pub fn pool(&self, items: Vec<u32>, sequence: &[f32]) -> Pool {
        let weight = self.weights().sequence;
        let logit = |(&item, sequence): (&u32, &f32)| self.item_biases.means[item as usize] + weight * sequence;
        let normaliser = log_sum_exp(&Vec::from_iter(items.iter().zip(sequence).map(logit)));
        Pool { items, normaliser }
    }
}
