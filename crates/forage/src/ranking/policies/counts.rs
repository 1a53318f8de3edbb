//! The baselines that only count.

use std::hash::BuildHasher;

use forage_data::ItemId;
use forage_policy::click::Pick;

use super::Context;
use crate::users::UserFeedback;

/// `click-ucb` starts each item with this many impressions and clicks...
const PRIOR_SHOWN: f32 = 4.0;
const PRIOR_CLICKS: f32 = 0.14;
/// ...and adds this over the root of its impressions.
const UCB_BONUS: f32 = 0.5;

fn relevant(relevance: f32) -> Pick {
    Pick { relevance, ..Pick::default() }
}

pub(super) fn popular(context: &Context) -> Vec<Pick> {
    context.best(|item| relevant(context.view.beliefs.share_of_likes(ItemId(item as u32))))
}

pub(super) fn random(context: &Context) -> Vec<Pick> {
    let hasher = foldhash::quality::FixedState::with_seed(context.seed);
    let eligible = || context.eligibility.offsets().iter().filter(|offset| offset.is_finite()).count();
    let propensity = context.randomises.then(|| 1.0 / eligible() as f32);
    let luck = |item| (hasher.hash_one(item) >> 40) as f32 / (1 << 24) as f32;
    context.best(|item| Pick { uncertainty: luck(item), propensity, ..Pick::default() })
}

pub(super) fn click_ucb(context: &Context) -> Vec<Pick> {
    context.best(|item| {
        let stats = &context.view.beliefs.stats[item];
        let shown = stats.impressions as f32 + PRIOR_SHOWN;
        Pick { uncertainty: UCB_BONUS / shown.sqrt(), ..relevant((stats.clicks as f32 + PRIOR_CLICKS) / shown) }
    })
}

/// Ranks by the number of friends who liked an item. Its share of all likes, being under 1, only breaks ties.
pub(super) fn friends_popular(context: &Context, feedback: &UserFeedback) -> Vec<Pick> {
    let mut votes = vec![0.0; context.view.items.len()];
    for tie in &feedback.friends {
        tie.history.likes.iter().for_each(|item| votes[item.index()] += tie.weight);
    }
    context.best(|item| Pick {
        friends: votes[item],
        ..relevant(context.view.beliefs.share_of_likes(ItemId(item as u32)))
    })
}
