//! Training a candidate on a whole log. Nothing here changes the engine.

use std::ops::ControlFlow;

use forage_data::{Item, Meaning, Sequences, Step};
use forage_model::{Complements, Progress, Stream, TrainOptions, TrainReport, trusted_histories};
use forage_policy::Factors;
use forage_policy::click::ItemFactors;
use serde::Serialize;

use crate::api::{Repeats, Result, Settings};
use crate::catalog::EventTypes;
use crate::sequence::{LARGE, Marginal, Release, Snapshot};

/// Users are sampled for the SVD down to about this many events.
const FACTORISED_EVENTS: usize = 5_000_000;

/// Hears how a training is going, and may interrupt it.
pub(crate) type OnProgress<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// A `progress` callback that shows nothing and never interrupts.
pub fn silently(_: &Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// What training did.
#[derive(Clone, Debug, Serialize)]
pub struct Trained {
    /// `None` if the log is too small to train on, in which case the engine serves by popularity.
    pub model: Option<TrainReport>,
    /// Whether seen items may be recommended again.
    pub repeats: Repeats,
}

impl Trained {
    /// What a shop should be told if the model lost to counting on held-out events, in plain words.
    pub fn warnings(&self) -> Vec<String> {
        let lost = self.model.iter().flat_map(|model| &model.contests).filter(|contest| contest.counting_serves);
        let counting = match self.repeats.allowed {
            true => "each user's most often chosen items, and then the best sellers",
            false => "the recent best sellers",
        };
        let warning = |contest: &forage_model::Contest| {
            let task =
                if contest.new_visit { "what users take on their next visit" } else { "the next event of a visit" };
            let forage_model::Comparison { cases, serving, candidate, .. } = contest.comparison;
            format!(
                "The model predicted {task} worse than plain counting did (NDCG@10 of {candidate:.3} against \
                 {serving:.3}, on {cases} users). Until a later training does better, such requests get {counting}."
            )
        };
        lost.map(warning).collect()
    }
}

/// What a training made, before it serves.
pub(super) struct Candidate {
    pub release: Release,
    /// Where the click model's item factors start from.
    pub item_factors: ItemFactors,
    pub report: Trained,
}

pub(super) fn fit(
    histories: &Sequences,
    stream: Stream,
    items: &[Item],
    types: &EventTypes,
    settings: &Settings,
    progress: OnProgress,
) -> Result<Candidate> {
    let (seed, recipe, trusted) = (settings.seed, types.recipe(), trusted_histories(histories));
    let repeats = Repeats::in_log(trusted.iter().copied(), recipe.repeats);
    let options = TrainOptions { now: Some(settings.clock.now()), ..recipe.options(seed, repeats.allowed) };
    let (model, report) = match forage_model::train_streaming(histories, stream, items, &options, progress) {
        Err(forage_model::Error::TooSmall { .. }) => (None, None),
        trained => Some(trained?).unzip(),
    };
    let snapshot = model.map(|model| {
        let sample: Vec<&[Step]> =
            trusted.iter().copied().step_by(trusted.len().div_ceil(Marginal::USERS).max(1)).collect();
        let marginal = Marginal::new(&model, &sample);
        Snapshot::new(model, marginal)
    });
    let svd = factorise(histories, items.len(), seed);
    let item_factors = super::item_factors::from_log(&svd, histories, items.len(), seed);
    // A large catalogue's SVD takes much memory, and few policies read it.
    let svd = (items.len() <= LARGE).then(|| svd.into());
    let is_purchase = |step: &Step| types.meaning(step.kind) == Some(Meaning::Purchase);
    let count = |Snapshot { model, .. }: &Snapshot| Complements::fit(model, &trusted, items, &is_purchase, seed);
    let complements = snapshot.as_ref().map(count).unwrap_or_default().into();
    let release = Release { is_trained: snapshot.is_some(), snapshot, repeats: repeats.allowed, complements, svd };
    Ok(Candidate { release, item_factors, report: Trained { model: report, repeats } })
}

/// The truncated SVD of who liked what.
pub(crate) fn factorise(histories: &Sequences, items: usize, seed: u64) -> Factors {
    let likes = |history: &[Step]| {
        let mut likes: Vec<u32> = history.iter().filter(|step| step.is_like()).map(|step| step.item.0).collect();
        likes.sort_unstable();
        likes.dedup();
        likes
    };
    let sample = histories.iter().step_by(histories.steps().len().div_ceil(FACTORISED_EVENTS).max(1));
    Factors::new(&sample.map(likes).filter(|likes| !likes.is_empty()).collect::<Vec<_>>(), items, seed)
}
