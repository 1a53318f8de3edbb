//! What a user's friends say about them, and how far each is to be trusted.

use super::sigmoid;

/// How often a friend who shares the user's taste likes an item because the user does.
const AGREEMENT: f32 = 0.1;
/// The population's opinion counts as this many fully trusted friends...
const POPULATION: f32 = 1.0;
/// ...and as this many more for each like that the user has, so that friends fade as the user becomes known.
const OWN_LIKE: f32 = 0.2;
/// How strongly the friends' items pull the user's starting taste.
const LEANING: f32 = 0.3;
const SIZE_POWER: f32 = 0.5;
/// Only the circle's favourites are kept, which bounds a request's work however many friends there are.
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
/// `answers` are the items that the user liked (`true`) or passed over, and `share` is an item's share of all likes.
/// Agreeing on a rare item says much, and on a popular one little.
pub fn trust(friends: &[Friend], answers: &[(u32, bool)], share: impl Fn(u32) -> f32) -> Vec<f32> {
    let shares: Vec<f32> = answers.iter().map(|&(item, _)| share(item)).collect();
    let weigh = |friend: &Friend| {
        let evidence = answers.iter().zip(&shares).map(|(&(item, liked), share)| {
            // The odds that a stranger with as many likes has this one.
            let odds = (friend.likes.len() as f32 * share).clamp(1e-3, 2.0);
            match (liked, friend.likes.binary_search(&item).is_ok()) {
                (true, true) => 1.0 + AGREEMENT / odds,
                (false, false) => 1.0 + AGREEMENT * odds,
                _ => 1.0 - AGREEMENT,
            }
        });
        friend.weight * sigmoid(evidence.map(f32::ln).sum())
    };
    friends.iter().map(weigh).collect()
}

/// A user's friends, pooled so that none can be told from another.
#[derive(Clone, Debug, Default)]
pub struct Circle {
    /// The chance of each item under the friends' likes, by ascending item.
    favourites: Vec<(u32, f32)>,
    /// The chance that the user's next like comes from those.
    pull: f32,
    /// With one friend, the favourites would be that friend's history. They then shape the taste alone.
    anonymous: bool,
}

impl Circle {
    /// Pools `friends` by their [`trust`], for a user with `own_likes` likes.
    pub fn new(friends: &[Friend], trust: &[f32], own_likes: usize) -> Self {
        let heard = || friends.iter().zip(trust).filter(|(friend, trust)| !friend.likes.is_empty() && **trust > 0.0);
        let mut votes: Vec<(u32, f32)> = Vec::new();
        for (friend, trust) in heard() {
            // A friend who likes everything says less about each item.
            let vote = trust / (friend.likes.len() as f32).powf(SIZE_POWER);
            votes.extend(friend.likes.iter().map(|&item| (item, vote)));
        }
        let total: f32 = votes.iter().map(|(_, vote)| vote).sum();
        votes.sort_by_key(|&(item, _)| item);
        let pooled = |same: &[(u32, f32)]| (same[0].0, same.iter().map(|(_, vote)| vote).sum::<f32>() / total);
        let mut favourites: Vec<(u32, f32)> = votes.chunk_by(|a, b| a.0 == b.0).map(pooled).collect();
        if favourites.len() > FAVOURITES {
            favourites.select_nth_unstable_by(FAVOURITES, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            favourites.truncate(FAVOURITES);
            favourites.sort_unstable_by_key(|&(item, _)| item);
        }
        let voices: f32 = heard().map(|(_, trust)| trust).sum();
        let pull = voices / (voices + POPULATION + OWN_LIKE * own_likes as f32);
        Self { favourites, pull: pull.min(MOST_PULL), anonymous: heard().count() > 1 }
    }

    /// The weighted items towards which the user's starting taste leans.
    pub(super) fn leaning(&self) -> Vec<(u32, f32)> {
        self.favourites.iter().map(|&(item, chance)| (item, LEANING * self.pull * chance)).collect()
    }

    /// The log of how much likelier the friends make each item, given the `logits` without them: one figure for
    /// the items that they do not like, and what is added to it for each of their favourites.
    pub(super) fn lifts(&self, logits: &[f32]) -> (f32, Vec<(u32, f32)>) {
        if !self.anonymous {
            return (0.0, Vec::new());
        }
        let (normaliser, odds) = (forage_math::log_sum_exp(logits), self.pull / (1.0 - self.pull));
        let lift = |&(item, chance): &(u32, f32)| {
            let rarity = (normaliser - logits.get(item as usize)?).min(30.0).exp();
            Some((item, (odds * chance * rarity).ln_1p()))
        };
        ((1.0 - self.pull).ln(), self.favourites.iter().filter_map(lift).collect())
    }
}

/// Some of what anybody likes is liked by none of their friends.
const MOST_PULL: f32 = 0.8;
