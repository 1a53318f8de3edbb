//! The `default` and `greedy` policies.

use forage_data::ItemId;
use forage_policy::click::{self, Choice, ClickRequest, Friend, Observation, SocialPrior, UserPosterior};
use forage_policy::papers::Trust;

use super::{Context, LogRatios};
use crate::feedback::Beliefs;
use crate::ranking::focus::Focus;
use crate::sequence::{LARGE, Scan};
use crate::users::{PlacedTrial, UserFeedback, UserHistory, overlaid};

/// A user's posterior, from their answers and their friends.
pub(super) fn fit(beliefs: &Beliefs, history: &UserHistory, mut feedback: UserFeedback, mode: Trust) -> UserPosterior {
    feedback.friends.append(&mut feedback.acquaintances);
    let observe = |PlacedTrial { trial, placement }: &PlacedTrial| beliefs.clicks.observation(trial, placement);
    let observations: Vec<Observation> = feedback.trials.iter().map(observe).collect();
    let weights = trust(beliefs, history, &feedback, mode);
    let prior = SocialPrior::new(&beliefs.item_factors, &friends(&feedback), &weights, history.likes.len());
    UserPosterior::new(&beliefs.item_factors, &observations, prior, feedback.traits)
}

fn friends(feedback: &UserFeedback) -> Vec<Friend<'_>> {
    feedback.friends.iter().map(|tie| Friend { likes: ItemId::rows(&tie.history.likes), weight: tie.weight }).collect()
}

pub(super) fn trust(beliefs: &Beliefs, history: &UserHistory, feedback: &UserFeedback, mode: Trust) -> Vec<f32> {
    let learns = mode == Trust::Learned && !feedback.friends.is_empty();
    let answers = if learns { feedback.answers(history) } else { Vec::new() };
    click::trust(&friends(feedback), &answers, |item| beliefs.share_of_likes(ItemId(item)))
}

pub(super) fn pick(context: &Context, posterior: &UserPosterior, explores: bool) -> Choice {
    let &Context { view, user, request, eligibility, n, randomises, seed, .. } = context;
    let (clicks, items, seen) = (&view.beliefs.clicks, view.items.len(), &user.history.seen);
    let traits = overlaid(&posterior.traits, &request.context);
    let segments = view.beliefs.segments.logit_offsets(&traits, user.history.likes.len(), |kind| clicks.items_of(kind));
    let ask = ClickRequest {
        item_factors: &view.beliefs.item_factors,
        user: posterior,
        segments: &segments,
        first_visit: user.history.likes.is_empty(),
        placement: &request.placement,
        n,
        explore: if explores { context.explore } else { 0.0 },
        randomises,
        seed,
    };
    if let Some(Focus { items, log_ratios }) = context.is_focused.then(|| context.focus()).flatten() {
        let offsets = Vec::from_iter(items.iter().map(|&item| eligibility.offset(ItemId(item))));
        return clicks.slate(&ask, Some(&clicks.pool(items, &log_ratios)), &log_ratios, &offsets);
    }
    let model = view.model.snapshot.as_ref().map(|snapshot| (snapshot, context.embedding(snapshot)));
    let mut remembered = context.log_ratios.borrow_mut();
    if items <= LARGE || request.exhaustive {
        let score_all = || {
            let values = model.map_or_else(|| vec![0.0; items], |(snapshot, user)| snapshot.log_ratios(&user, seen));
            LogRatios { values, excess: 0.0 }
        };
        return clicks.slate(&ask, None, &remembered.get_or_insert_with(score_all).values, &eligibility.offsets());
    }

    // A large catalogue is scanned roughly to retrieve a pool of candidates, and only those are scored exactly.
    let mut scan = model.as_ref().and_then(|(snapshot, embedding)| Scan::new(snapshot, embedding, seen));
    let mut kept = Vec::new();
    let fill = |first, log_ratios: &mut [f32], offsets: &mut [f32]| {
        match (&*remembered, &mut scan) {
            (Some(rough), _) => log_ratios.copy_from_slice(&rough.values[first..][..log_ratios.len()]),
            (None, Some(scan)) => scan.roughly(first, log_ratios, clicks.packed_biases()),
            (None, None) => log_ratios.fill(0.0),
        }
        if remembered.is_none() && request.has_rounds() {
            kept.reserve_exact(items - kept.len());
            kept.extend_from_slice(log_ratios);
        }
        eligibility.fill(first, offsets);
    };
    let mut pool = clicks.retrieve(&ask, |item| eligibility.allows(ItemId(item)), fill);
    let scanned = || LogRatios { values: kept, excess: scan.as_ref().map_or(0.0, Scan::normaliser) };
    pool.excess = remembered.get_or_insert_with(scanned).excess;
    let log_ratios = scan.map_or_else(|| vec![0.0; pool.items.len()], |scan| scan.exactly(&pool.items, pool.excess));
    let offsets: Vec<f32> = pool.items.iter().map(|&item| eligibility.offset(ItemId(item))).collect();
    clicks.slate(&ask, Some(&pool), &log_ratios, &offsets)
}
