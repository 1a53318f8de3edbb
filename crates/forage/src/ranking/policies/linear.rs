//! The `linucb` and `isr` policies, on the SVD of who liked what.

use forage_data::ItemId;
use forage_math::gemv;
use forage_policy::Factors;
use forage_policy::click::{DEFAULT_EXPLORE, Pick};
use forage_policy::papers::{Friends, LinUcb, Radius, Trust, trust_weights};

use super::Context;
use crate::api::Optimism;
use crate::users::{LinearUser, Tie, UserFeedback, UserHistory};

/// The variance of a like, which is 0 or 1, about its estimate.
const NOISE_VARIANCE: f32 = 0.1;

/// LinUCB on a user's answers, from the population's prior, or if it `is_social` from one shaped by their friends.
pub(super) fn fit(
    svd: &Factors,
    history: &UserHistory,
    feedback: &UserFeedback,
    is_social: bool,
    trust: Trust,
) -> LinearUser {
    let friends = FriendVectors::new(svd, if is_social { &feedback.friends } else { &[] });
    let mut posterior = LinUcb::new(svd.population().with_friends(&friends.borrow(), trust), NOISE_VARIANCE);
    let rewards = rewards(svd, history, feedback);
    rewards.iter().for_each(|&(item, reward)| posterior.update(item, reward));
    LinearUser { posterior, answers: rewards.len() }
}

/// The vectors and starting weights of the friends who have liked anything.
struct FriendVectors {
    vectors: Vec<f32>,
    weights: Vec<f32>,
}

impl FriendVectors {
    fn new(svd: &Factors, friends: &[Tie]) -> Self {
        let active = friends.iter().filter(|tie| !tie.history.likes.is_empty());
        Self {
            vectors: active.clone().flat_map(|tie| svd.user(ItemId::rows(&tie.history.likes))).collect(),
            weights: active.map(|tie| tie.weight).collect(),
        }
    }

    fn borrow(&self) -> Friends<'_> {
        Friends { vectors: &self.vectors, weights: Some(&self.weights) }
    }
}

fn rewards<'a>(svd: &'a Factors, history: &UserHistory, feedback: &UserFeedback) -> Vec<(&'a [f32], f32)> {
    feedback.answers(history).into_iter().map(|(item, liked)| (svd.item(item), f32::from(liked))).collect()
}

pub(super) fn trust(svd: &Factors, history: &UserHistory, feedback: &UserFeedback) -> Vec<f32> {
    let (friends, rewards) = (FriendVectors::new(svd, &feedback.friends), rewards(svd, history, feedback));
    let mut earned = trust_weights(svd.population(), &friends.borrow(), NOISE_VARIANCE, &rewards).into_iter();
    let weight = |tie: &Tie| if tie.history.likes.is_empty() { 0.0 } else { earned.next().unwrap_or(0.0) };
    feedback.friends.iter().map(weight).collect()
}

pub(super) fn pick(context: &Context, svd: &Factors, LinearUser { posterior, answers }: &LinearUser) -> Vec<Pick> {
    let c = match context.ranker.settings.optimism {
        Optimism::Fixed(c) => c,
        Optimism::Radius => {
            // In the units of the prior, the user's vector has a norm of about √d and an item's a deviation of at most
            // 1. A reward of 0 or 1 is sub-Gaussian with a scale of a half.
            let (width, scale) = (Factors::WIDTH, NOISE_VARIANCE.sqrt());
            let taste_norm = (width as f32).sqrt();
            Radius { width, noise: 0.5 / scale, taste_norm, item_norm: 1.0 / scale, lambda: 1.0, delta: 0.05 }
                .at(*answers)
        }
    };
    let rows: Vec<u32> = (0..(svd.vectors().len() / Factors::WIDTH) as u32).collect();
    let bonuses = posterior.bonuses(svd.vectors(), &rows, c * context.explore / DEFAULT_EXPLORE);
    let mut estimates = vec![0.0; rows.len()];
    gemv(&mut estimates, svd.vectors(), &posterior.mean());
    let of = |values: &[f32], item: usize| values.get(item).copied().unwrap_or(0.0);
    context.best(|item| Pick { relevance: of(&estimates, item), diversity: of(&bonuses, item), ..Pick::default() })
}
