//! Training a candidate on a whole log. Nothing here changes the engine.

use std::ops::ControlFlow;

use forage_data::{Item, Sequences, Step};
use forage_model::{Progress, TrainReport};
use forage_policy::Factors;
use forage_policy::click::ItemFactors;
use serde::Serialize;

use crate::api::{Recipe, Repeats, Result};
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

/// What a training made, before it serves.
pub(super) struct Candidate {
    pub release: Release,
    /// Where the click model's item factors start from.
    pub item_factors: ItemFactors,
    pub report: Trained,
}

pub(super) fn fit(
    histories: &Sequences,
    items: &[Item],
    recipe: &Recipe,
    seed: u64,
    progress: OnProgress,
) -> Result<Candidate> {
    let repeats = recipe.repeats_in(histories);
    let (model, report) = match forage_model::train(histories, items, &recipe.options(seed, repeats.allowed), progress)
    {
        Err(forage_model::Error::TooSmall { .. }) => (None, None),
        trained => Some(trained?).unzip(),
    };
    let snapshot = model.map(|model| {
        let active: Vec<&[Step]> = histories.iter().filter(|history| !history.is_empty()).collect();
        let sample: Vec<&[Step]> =
            active.iter().copied().step_by(active.len().div_ceil(Marginal::USERS).max(1)).collect();
        let marginal = Marginal::new(&model, &sample);
        Snapshot::new(model, marginal)
    });
    let svd = factorise(histories, items.len(), seed);
    let item_factors = ItemFactors::new(&svd);
    // A large catalogue's SVD takes much memory, and few policies read it.
    let svd = (items.len() <= LARGE).then(|| svd.into());
    let release = Release { is_trained: snapshot.is_some(), snapshot, repeats: repeats.allowed, svd };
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
