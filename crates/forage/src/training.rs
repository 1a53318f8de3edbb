//! Training on the whole log.

use std::ops::ControlFlow;

use forage_data::{Sequences, Step};
use forage_model::{Progress, TrainReport};
use forage_policy::Factors;
use forage_policy::click::ItemFactors;
use serde::Serialize;

use crate::learning::Learner;
use crate::snapshot::{AUDIENCE, Audience, LARGE, Snapshot};
use crate::versions::Change;
use crate::{Engine, Repeats, Result};

/// Users are sampled for [`Factors`] down to about this many events.
const FACTORED_EVENTS: usize = 5_000_000;
/// Rounds of fitting tastes to the logged trials, from the start that the likes give.
const TASTE_ROUNDS: usize = 12;

/// What training did.
#[derive(Clone, Debug, Serialize)]
pub struct Trained {
    /// `None` if the log is too small to train on, in which case the engine serves by popularity.
    pub model: Option<TrainReport>,
    pub repeats: Repeats,
}

/// What a training made, before it serves.
pub(crate) struct Candidate {
    pub snapshot: Option<Snapshot>,
    factors: Factors,
    repeats: bool,
}

/// A `progress` callback that shows nothing and never interrupts.
pub fn silently(_: &Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

impl Engine {
    /// Trains a new model on everything stored, by the engine's [`Recipe`](crate::Recipe), then serves and saves it.
    ///
    /// If it fails or `progress` interrupts it, the previous model stays.
    pub fn train(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Trained> {
        let mut learner = self.learner.lock();
        self.flush_impressions(&mut self.store.lock())?;
        self.recount()?;
        self.unlearned.lock().take();
        let (erasures, histories) = self.read(|store| Ok((store.erasure_count()?, self.read_log(store)?)))?;
        let (candidate, trained) = self.fit(&histories, progress)?;
        self.put_in_service(&mut learner, candidate)?;
        self.persist(Change::Trained { events: histories.steps().len(), erasures, yields: false })?;
        Ok(trained)
    }

    /// Trains on these weighted histories of the catalogue's items instead of on the store, and saves nothing.
    /// With [`rank`](Self::rank), that lets an evaluation hold events out without copying a log.
    pub fn train_on(
        &self,
        histories: &Sequences,
        progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Trained> {
        let mut learner = self.learner.lock();
        self.count_log(histories);
        let (candidate, trained) = self.fit(histories, progress)?;
        self.put_in_service(&mut learner, candidate).map(|()| trained)
    }

    /// Trains without changing the engine.
    pub(crate) fn fit(
        &self,
        histories: &Sequences,
        progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<(Candidate, Trained)> {
        let (recipe, items) = (self.recipe(), self.copy_of_items());
        let repeats = recipe.repeats_in(histories);
        let options = recipe.options(self.settings.seed, repeats.allowed);
        let (model, report) = match forage_model::train(histories, &items, &options, progress) {
            Err(forage_model::Error::TooSmall { .. }) => (None, None),
            trained => Some(trained?).unzip(),
        };
        let snapshot = model.map(|model| {
            let active: Vec<&[Step]> = histories.iter().filter(|history| !history.is_empty()).collect();
            let sample: Vec<&[Step]> = active.iter().copied().step_by(active.len().div_ceil(AUDIENCE).max(1)).collect();
            let audience = Audience::new(&model, &sample);
            Snapshot::new(model, audience)
        });
        let factors = factorise(histories, items.len(), self.settings.seed);
        Ok((Candidate { snapshot, factors, repeats: repeats.allowed }, Trained { model: report, repeats }))
    }

    pub(crate) fn put_in_service(&self, learner: &mut Learner, candidate: Candidate) -> Result<()> {
        let Candidate { snapshot, factors, repeats } = candidate;
        let tastes = ItemFactors::new(&factors);
        *learner = Learner::default();
        let mut state = self.state.write();
        (state.known.repeats, state.known.trained) = (repeats, snapshot.is_some());
        // A large catalogue's take much memory, and few policies read them.
        (state.known.tastes, state.factors) = (tastes, (state.catalogue.len() <= LARGE).then(|| factors.into()));
        let previous = state.publish(snapshot);
        state.refresh_priors();
        drop((state, previous));
        self.finish_passes();
        self.settle_answered(&mut self.store.lock())?;
        self.fit_tastes(learner, TASTE_ROUNDS)
    }
}

pub(crate) fn factorise(histories: &Sequences, items: usize, seed: u64) -> Factors {
    let likes = |history: &[Step]| {
        let mut likes: Vec<u32> = history.iter().filter(|step| step.is_like()).map(|step| step.item.0).collect();
        likes.sort_unstable();
        likes.dedup();
        likes
    };
    let sample = histories.iter().step_by(histories.steps().len().div_ceil(FACTORED_EVENTS).max(1));
    Factors::new(&sample.map(likes).filter(|likes| !likes.is_empty()).collect::<Vec<_>>(), items, seed)
}
