//! Full training, fine-tuning and the promotion check. What they make is put into service by the registry.

mod fit;
mod item_factors;
mod log;
mod promotion;
mod retraining;
mod segments;
mod subset;
mod tuning;

use std::sync::Arc;

use fit::Candidate;
pub(crate) use fit::{OnProgress, factorise};
pub use fit::{Trained, silently};
use forage_data::{Sequences, UserId};
pub use forage_model::Comparison;
use forage_model::Stream;
use log::{Budget, Log};
use parking_lot::Mutex;
pub use retraining::Retrained;
use tuning::{Tuning, has_grown};

use crate::api::{Policy, Result};
use crate::registry::{ModelRegistry, Occasion, Publisher};
use crate::replica::Replica;

/// Rounds of fitting the item factors: after a training, which starts them from the SVD, and between trainings.
const FRESH_ROUNDS: usize = 12;
const UPDATE_ROUNDS: usize = 2;
/// They are fitted again after this many new trials at the latest.
const REFIT_TRIALS: u64 = 20_000;

pub(crate) struct Trainer {
    replica: Arc<Replica>,
    registry: Arc<ModelRegistry>,
    /// Held during a retraining, before the registry's publisher.
    retraining: Mutex<()>,
    /// Taken only with the registry's publisher held.
    tuning: Mutex<Tuning>,
}

impl Trainer {
    pub fn new(replica: Arc<Replica>, registry: Arc<ModelRegistry>) -> Self {
        Self { replica, registry, retraining: Mutex::default(), tuning: Mutex::default() }
    }

    /// Trains on everything stored, and serves and saves the result without a promotion check.
    pub fn train(&self, progress: OnProgress) -> Result<Trained> {
        let (replica, publisher) = (&*self.replica, self.registry.publisher());
        replica.flush_slates(&mut replica.writer())?;
        replica.recount()?;
        replica.pending.take();
        let Log { histories, parts, events, erasures } = Log::read(replica, Budget::USUAL, |_| false)?;
        let report = self.hand_over(&publisher, self.fit(&histories, &parts, progress)?)?;
        publisher.save(Occasion::Trained { events, erasures, is_scheduled: false })?;
        Ok(report)
    }

    /// Trains on these weighted histories in place of the store's, and saves nothing.
    pub fn train_on(&self, histories: &Sequences, progress: OnProgress) -> Result<Trained> {
        let publisher = self.registry.publisher();
        self.replica.count_only(histories);
        self.hand_over(&publisher, self.fit(histories, &[], progress)?)
    }

    /// Fine-tunes the model on the pending events, and the item factors on the latest trials.
    pub fn learn(&self) -> Result<()> {
        let (replica, publisher) = (&*self.replica, self.registry.publisher());
        let tuning = &mut *self.tuning.lock();
        tuning.tune(replica, &publisher)?;
        let reads_factors = matches!(replica.settings.policy, Policy::Default | Policy::Greedy);
        let trials = replica.learner.read().clicks.trials();
        if reads_factors && has_grown(tuning.fitted_at, trials, REFIT_TRIALS.min(trials / 32)) {
            tuning.fitted_at = item_factors::refit(replica, UPDATE_ROUNDS)?;
        }
        self.refit_segments()
    }

    /// Fits the segments again, if enough events or attributes are new.
    pub fn refit_segments(&self) -> Result<()> {
        segments::refit_if_due(&self.replica)
    }

    /// Fits a candidate to `histories`, and to those of the users in `parts`, which it reads from the store.
    fn fit(&self, histories: &Sequences, parts: &[Vec<UserId>], progress: OnProgress) -> Result<Candidate> {
        let replica = &*self.replica;
        let items = replica.catalog.to_vec();
        let read = |part: usize| {
            log::read_part(replica, &parts[part], items.len())
                .map_err(|error| forage_model::Error::Unreadable(error.into()))
        };
        let stream = Stream { parts: parts.len(), read: &read };
        fit::fit(histories, stream, &items, &replica.catalog.types(), &replica.settings, progress)
    }

    /// Has a candidate published, and then fits its item factors to the impressions in the log.
    fn hand_over(
        &self,
        publisher: &Publisher,
        Candidate { release, mut item_factors, report }: Candidate,
    ) -> Result<Trained> {
        let replica = &*self.replica;
        item_factors.discount_anchors(replica.learner.read().priors.organic_share());
        publisher.publish(release, Some(item_factors));
        replica.close_answered_slates(&mut replica.writer())?;
        segments::refit(replica)?;
        let fitted_at = item_factors::refit(replica, FRESH_ROUNDS)?;
        self.tuning.lock().follow(replica).fitted_at = fitted_at;
        Ok(report)
    }
}
