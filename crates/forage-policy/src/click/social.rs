//! What a user's friends say about them, and how far each is to be trusted.

use std::collections::BTreeMap;

use forage_math::inline::{exp, ln};
use forage_math::{axpy, vectorized};

use super::ItemFactors;
use super::constants::{AGREEMENT, FRIENDS_FADE, LITERAL_SHARE, MOST_EFFECTIVE_FRIENDS, ODDS_A_FRIEND};

/// Only this many of the friends' favourites are kept, and their ties, so that more friends do not slow a request.
const FAVOURITES: usize = 512;

/// One friend.
#[derive(Clone, Copy, Debug)]
pub struct Friend<'a> {
    /// The items that they liked, in ascending order and each once.
    pub likes: &'a [u32],
    /// The weight that they start with, which is 1 unless the operator says otherwise.
    pub weight: f32,
}

/// Each friend's starting weight times the chance that they share the user's taste.
///
/// `answers` are the items that the user liked (`true`) or passed over, each once. `share` is an item's share of likes.
/// Agreeing on a rare item says much, and on a popular one little.
pub fn trust(friends: &[Friend], answers: &[(u32, bool)], share: impl Fn(u32) -> f32) -> Vec<f32> {
    // Most friends lack most of the items, so each starts as if they lacked all, and their own likes correct that.
    let mut answer_to = vec![None; answers.iter().map(|&(item, _)| item as usize + 1).max().unwrap_or(0)];
    answers.iter().for_each(|&(item, liked)| answer_to[item as usize] = Some(liked));
    let skipped: Vec<f32> = answers.iter().filter(|(_, liked)| !liked).map(|&(item, _)| share(item)).collect();
    let differs = f64::from(1.0 - AGREEMENT);
    let weigh = |friend: &Friend| {
        // The odds that a stranger with as many likes has an item.
        let odds = |share: f32| (friend.likes.len() as f32 * share).clamp(1e-3, 2.0);
        let both_like = |share: f32| f64::from(1.0 + AGREEMENT / odds(share));
        let neither_likes = |share: f32| f64::from(1.0 + AGREEMENT * odds(share));
        let mut ratio = differs.powi((answers.len() - skipped.len()) as i32);
        ratio *= skipped.iter().map(|&share| neither_likes(share)).product::<f64>();
        for &item in friend.likes {
            match answer_to.get(item as usize) {
                Some(Some(true)) => ratio *= both_like(share(item)) / differs,
                Some(Some(false)) => ratio *= differs / neither_likes(share(item)),
                _ => {}
            }
        }
        friend.weight * (1.0 / (1.0 + 1.0 / ratio)) as f32
    };
    friends.iter().map(weigh).collect()
}

/// A user's friends, pooled so that none can be told from another.
#[derive(Clone, Debug, Default)]
pub struct SocialPrior {
    /// The chance of each item under the friends' likes, by ascending item.
    favourites: Vec<(u32, f32)>,
    /// The odds that the user's next like comes from those.
    mixture_odds: f32,
}

impl SocialPrior {
    /// Pools `friends` by their [`trust`], for a user with `own_likes` likes.
    pub fn new(item_factors: &ItemFactors, friends: &[Friend], trust: &[f32], own_likes: usize) -> Self {
        let heard = || friends.iter().zip(trust).filter(|(friend, trust)| !friend.likes.is_empty() && **trust > 0.0);
        if heard().next().is_none() {
            return Self::default();
        }
        // Votes for the rows of `item_factors`, and then for the items that have none.
        let (mut votes, mut unplaced) = (vec![0.0; item_factors.items().len()], BTreeMap::new());
        for (friend, trust) in heard() {
            for &item in friend.likes {
                *item_factors.row(item).map_or_else(|| unplaced.entry(item).or_default(), |row| &mut votes[row]) +=
                    trust;
            }
        }
        // A lone friend's own items would be that friend's history, so only their kind of item is used.
        let literal = if heard().count() > 1 { LITERAL_SHARE } else { 0.0 };
        let mut chances = item_factors.generalise(&votes);
        votes.extend(unplaced.values());
        chances.resize(votes.len(), 0.0);
        chances.iter_mut().for_each(|chance| *chance *= 1.0 - literal);
        axpy(&mut chances, literal, &votes);

        let total: f32 = votes.iter().sum();
        // The bits of positive floats sort as the floats do, and faster.
        let mut ranked: Vec<u32> = chances.iter().map(|chance| chance.max(0.0).abs().to_bits()).collect();
        let last_kept = ranked.len().checked_sub(FAVOURITES);
        let bar = last_kept.map_or(0.0, |at| f32::from_bits(*ranked.select_nth_unstable(at).1));
        let items = item_factors.items().iter().chain(unplaced.keys());
        let kept = items.zip(chances).filter(|&(_, chance)| chance >= bar && chance > 0.0);
        let mut favourites: Vec<(u32, f32)> = kept.map(|(&item, chance)| (item, chance / total)).collect();
        favourites.sort_by_key(|favourite| favourite.0);
        let effective_friends: f32 = heard().map(|(_, trust)| trust).sum();
        Self {
            favourites,
            mixture_odds: ODDS_A_FRIEND * effective_friends.min(MOST_EFFECTIVE_FRIENDS)
                / (1.0 + (own_likes as f32 / FRIENDS_FADE).powi(2)),
        }
    }

    pub(super) fn favourites(&self) -> impl ExactSizeIterator<Item = u32> {
        self.favourites.iter().map(|favourite| favourite.0)
    }

    /// The log of how much likelier the friends make each item: one figure for the items that they do not like, and
    /// what is added to it for each of their favourites. It takes each `logit` without them, and the log of the sum
    /// of all the odds.
    pub(super) fn logit_offsets(
        &self,
        normaliser: impl FnOnce() -> f32,
        logit: impl Fn(u32) -> Option<f32>,
    ) -> (f32, Vec<(u32, f32)>) {
        if self.favourites.is_empty() {
            return (0.0, Vec::new());
        }
        let normaliser = normaliser();
        let mut logit_offsets = Vec::with_capacity(self.favourites.len());
        let mut rarities = Vec::with_capacity(self.favourites.len());
        for &(item, chance) in &self.favourites {
            if let Some(logit) = logit(item) {
                logit_offsets.push((item, chance));
                rarities.push(normaliser - logit);
            }
        }
        vectorized!(for ((_, logit_offset), rarity) in logit_offsets.iter_mut().zip(rarities) {
            *logit_offset = ln(1.0 + self.mixture_odds * *logit_offset * exp(rarity.min(30.0)));
        });
        (-self.mixture_odds.ln_1p(), logit_offsets)
    }
}
