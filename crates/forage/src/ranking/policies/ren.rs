//! The REN policies, on the sequence model's embeddings. Until there is a model they serve by popularity.

use forage_math::{axpy, max, softmax};
use forage_policy::click::{DEFAULT_EXPLORE, Pick};
use forage_policy::papers::{Arms, BaseRen, Choice, Confidence, RenPick, RenRequest, RenWeights, SupRen, ren_slate};

use super::{Context, counts};
use crate::feedback::ItemStats;
use crate::users::UserFeedback;

/// The horizon T and the failure probability δ of each user's confidence bound.
const ROUNDS: usize = 1000;
const DELTA: f32 = 0.05;

pub(super) fn pick(context: &Context, weights: RenWeights) -> Vec<Pick> {
    let Some(snapshot) = &context.view.model.snapshot else { return counts::popular(context) };
    let mut relevance = context.embedding(snapshot).logits(&snapshot.model);
    let offsets = context.eligibility.offsets();
    axpy(&mut relevance, 1.0, &offsets);
    softmax(&mut relevance);
    for (relevance, &offset) in relevance.iter_mut().zip(&offsets) {
        *relevance = if offset == f32::NEG_INFINITY { offset } else { *relevance };
    }
    let read = context.user.history.recent.iter().rev().take(snapshot.model.context());
    let scale = context.explore / DEFAULT_EXPLORE;
    let picks = ren_slate(&RenRequest {
        vectors: snapshot.model.item_vectors(),
        width: snapshot.model.width(),
        norms: &snapshot.norms,
        relevance: &relevance,
        shown: &context.view.beliefs.stats.iter().map(ItemStats::exposure).collect::<Vec<_>>(),
        history: &read.map(|step| step.item.0).collect::<Vec<_>>(),
        weights: RenWeights { diversity: scale * weights.diversity, uncertainty: scale * weights.uncertainty },
        n: context.n,
    });
    let pick = |RenPick { item, relevance, diversity, uncertainty }| Pick {
        item,
        relevance,
        diversity,
        uncertainty,
        ..Pick::default()
    };
    picks.into_iter().map(pick).collect()
}

/// BaseREN, or with `levels` SupREN, replayed on one user's trials. The whole width is reported as uncertainty.
pub(super) fn bounded(context: &Context, feedback: &UserFeedback, levels: bool) -> Vec<Pick> {
    let Some(snapshot) = &context.view.model.snapshot else { return counts::popular(context) };
    let (width, stats) = (snapshot.model.width(), &context.view.beliefs.stats);
    // The bound assumes that no context, nor the user's vector, is longer than 1.
    let shrunk = |values: &[f32], norm: f32| values.iter().map(|value| value / norm.max(1.0)).collect::<Vec<f32>>();
    let (contexts, theta) =
        (shrunk(snapshot.model.item_vectors(), max(&snapshot.norms)), &context.embedding(snapshot).vector);
    let theta = shrunk(theta, forage_math::dot(theta, theta).sqrt());
    let theta = (!context.ranker.settings.ridge).then_some(&*theta);
    let sigmas: Vec<f32> = stats.iter().map(|item| item.exposure().sqrt().recip()).collect();
    let vector = |item: u32| &contexts[item as usize * width..][..width];
    let confidence = Confidence::new(width, ROUNDS, sigmas.len(), DELTA);
    let rewards = feedback.trials.iter().map(|placed| (placed.trial.item, f32::from(placed.trial.clicked)));
    let mut items: Vec<u32> =
        (0..).zip(context.eligibility.offsets()).filter(|(_, offset)| offset.is_finite()).map(|at| at.0).collect();
    let explain =
        |item, choice: &Choice| Pick { item, relevance: choice.estimate, uncertainty: choice.width, ..Pick::default() };

    if !levels {
        let mut base = BaseRen::new(confidence);
        rewards.for_each(|(item, reward)| base.update(vector(item), reward));
        let mut intervals = Vec::new();
        base.choose_and_inspect(&Arms { contexts: &contexts, sigmas: &sigmas, theta }, |all| intervals = all.to_vec());
        return context.best(|item| explain(item as u32, &intervals[item]));
    }
    let choose = |sup: &SupRen, items: &[u32]| {
        let contexts: Vec<f32> = items.iter().flat_map(|&item| vector(item)).copied().collect();
        let sigmas: Vec<f32> = items.iter().map(|&item| sigmas[item as usize]).collect();
        sup.choose(&Arms { contexts: &contexts, sigmas: &sigmas, theta })
    };
    let mut sup = SupRen::new(confidence);
    for (item, reward) in rewards {
        // A round belongs to the first level at which its item was too wide, which is what offering it alone finds.
        sup.update(choose(&sup, &[item]).and_then(|choice| choice.level), vector(item), reward);
    }
    let next = || choose(&sup, &items).map(|choice| explain(items.remove(choice.arm), &choice));
    std::iter::from_fn(next).take(context.n).collect()
}
