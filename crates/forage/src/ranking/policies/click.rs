//! The `default` and `greedy` policies.

use forage_data::ItemId;
use forage_policy::click::{
    self, Choice, ClickRequest, Friend, Observation, Pool, SocialPrior, Sources, UserPosterior,
};
use forage_policy::papers::Trust;

use super::Context;
use crate::feedback::Beliefs;
use crate::ranking::focus::Focus;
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
    let slate = |pool: Option<&Pool>, log_ratios: &[f32]| {
        let offsets_of = |pool: &Pool| Vec::from_iter(pool.items.iter().map(|&item| eligibility.offset(ItemId(item))));
        let mut offsets = pool.map_or_else(|| eligibility.offsets(), offsets_of);
        context.keep_to_anchors(pool.map(|pool| &pool.items[..]), log_ratios, &mut offsets);
        clicks.slate(&ask, pool, log_ratios, &offsets)
    };
    if let Some(Focus { items, log_ratios }) = context.is_focused.then(|| context.focus()).flatten() {
        return slate(Some(&clicks.pool(items, &log_ratios)), &log_ratios);
    }
    let model = view.model.snapshot.as_ref().map(|snapshot| (snapshot, context.embedding(snapshot)));
    if let Some((snapshot, embedding)) = &model
        && let Some(index) = snapshot.index.as_ref().filter(|_| !request.exhaustive)
    {
        let Beliefs { item_factors, factors_epoch, .. } = &*view.beliefs;
        let (biases, log_probabilities) = (snapshot.model.item_biases(), &snapshot.marginal.log_probabilities);
        let sources = Sources { index, biases, log_probabilities, clicks, item_factors, factors_epoch: *factors_epoch };
        let (pool, log_ratios) = eligibility.as_search_rules(|rules| {
            context.ranker.model.retrieve((snapshot, &sources), (embedding, seen), &ask, rules)
        });
        return slate(Some(&pool), &log_ratios);
    }
    let score_all = || model.map_or_else(|| vec![0.0; items], |(snapshot, user)| snapshot.log_ratios(&user, seen));
    slate(None, context.log_ratios.get_or_init(score_all))
}
