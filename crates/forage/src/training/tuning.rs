//! Fine-tuning the model in service on the events that have arrived since the last time.

use std::ops::RangeInclusive;

use forage_data::UserId;
use forage_model::{Comparison, Example, Model, Tuner};

use super::promotion::promotion_case;
use super::subset::ItemSubset;
use crate::api::Result;
use crate::registry::Publisher;
use crate::replica::Replica;
use crate::sequence::{LARGE, Snapshot};

/// How many users' new events make one step of the optimiser.
const BATCH: usize = 16;
/// How many users' new likes are held out to check a trained model's fine-tuning, before it learns from those too.
const HOLDOUT_USERS: RangeInclusive<usize> = Comparison::MIN_CASES..=128;
/// By how many standard errors it may fall behind on them. It is checked so often that one would refuse too much.
const TOLERANCE: f64 = 2.0;
/// A large catalogue is tuned for this many users at a time, and its subset starts afresh beyond this many items.
const ROUND: usize = 256;
const LARGEST_SUBSET: usize = 1 << 15;

/// What fine-tuning keeps from one call to the next. It belongs to one generation of the model in service.
#[derive(Default)]
pub(super) struct Tuning {
    pub generation: u64,
    optimiser: Option<(Tuner, ItemSubset)>,
    /// The number of events when the marginal was last measured.
    measured_at: usize,
    /// The number of trials when the item factors were last fitted.
    pub fitted_at: u64,
}

/// Whether a count has grown enough since `then` to redo work that looks at everything: by a tenth, or by `enough`.
pub(super) fn has_grown(then: u64, now: u64, enough: u64) -> bool {
    now.saturating_sub(then) > (then / 10).min(enough)
}

/// Takes out up to half of the examples that a model can be judged on, or none if that would be too few to tell.
fn hold_out<'a>(examples: &mut Vec<Example<'a>>, repeats: bool) -> Vec<Example<'a>> {
    let is_case = |example: &Example| promotion_case(example.steps, repeats).is_some();
    let cases = examples.iter().filter(|example| is_case(example)).take(2 * HOLDOUT_USERS.end()).count();
    if cases / 2 < *HOLDOUT_USERS.start() {
        return Vec::new();
    }
    examples.extract_if(.., |example| is_case(example)).take(cases / 2).collect()
}

impl Tuning {
    /// Starts afresh if the model has been replaced.
    pub fn follow(&mut self, replica: &Replica) -> &mut Self {
        let generation = replica.model.read().generation;
        if self.generation != generation {
            *self = Self { generation, ..Self::default() };
        }
        self
    }

    /// Learns from all pending events. If there is no model, it starts one from random weights.
    pub fn tune(&mut self, replica: &Replica, publisher: &Publisher) -> Result<()> {
        let items = replica.catalog.len();
        if items == 0 {
            return Ok(());
        }
        if replica.model.read().snapshot.is_none() {
            let options = replica.catalog.recipe().options(replica.settings.seed, replica.repeats());
            publisher.publish_weights(Model::untrained(&replica.catalog.to_vec(), &options), false)?;
        }
        self.follow(replica);
        let pending = Vec::from_iter(replica.pending.take());
        let round = if items > LARGE { ROUND } else { usize::MAX };
        pending.chunks(round).try_for_each(|users| self.tune_on(replica, publisher, users))
    }

    /// Learns from the given number of each of these users' latest events.
    fn tune_on(&mut self, replica: &Replica, publisher: &Publisher, pending: &[(UserId, usize)]) -> Result<()> {
        let users: Vec<_> = pending.iter().map(|&(user, _)| replica.users.get(user)).collect::<Result<_>>()?;
        let (settings, repeats) = (&replica.settings, replica.repeats());
        let events = replica.learner.read().events;
        let serving = replica.model.read();
        let Some(Snapshot { model, .. }) = &serving.snapshot else { return Ok(()) };
        let (items, is_trained) = (model.item_count(), serving.is_trained);
        let still_fits = |(_, subset): &(Tuner, ItemSubset)| {
            if subset.is_whole() { items <= LARGE } else { subset.items.len() <= LARGEST_SUBSET }
        };
        let (mut tuner, mut subset) = self.optimiser.take().filter(still_fits).unwrap_or_else(|| {
            let learning_rate = settings.learning_rate.unwrap_or(if is_trained { 0.001 } else { 0.01 });
            (
                Tuner::new(&model.subset(&[]), learning_rate, settings.seed),
                ItemSubset::new(items, serving.weights_epoch),
            )
        });
        let histories: Vec<_> = users.iter().map(|user| subset.include(&user.history.recent, items)).collect();
        tuner.append(&model.subset(&subset.items[tuner.item_count()..]));
        drop(serving);

        let mut examples: Vec<Example> = (histories.iter().zip(pending))
            .map(|(steps, (_, new))| Example { steps, first_target: steps.len().saturating_sub(*new) })
            .collect();
        // If this fails or does harm the tuner is dropped, and the next call starts again from the model in service.
        let holdout = if is_trained { hold_out(&mut examples, repeats) } else { Vec::new() };
        let before = (!holdout.is_empty()).then(|| tuner.model());
        examples.chunks(BATCH).try_for_each(|batch| tuner.learn(batch).map(drop))?;
        let cases: Vec<_> = holdout.iter().filter_map(|example| promotion_case(example.steps, repeats)).collect();
        if before
            .is_some_and(|before| Comparison::of_models(&before, &tuner.model(), &cases, repeats).is_worse(TOLERANCE))
        {
            return Ok(());
        }
        holdout.chunks(BATCH).try_for_each(|batch| tuner.learn(batch).map(drop))?;
        let model = tuner.model();
        // A subset's own softmax says nothing about the other items, so a large catalogue's marginal waits for a training.
        let is_due = subset.is_whole() && has_grown(self.measured_at as u64, events as u64, 500);
        let marginal = is_due.then(|| publisher.measure_marginal(&model)).transpose()?;
        if is_due {
            self.measured_at = events;
        }
        let (model, items) = subset.without_sample(model);
        publisher.publish_tuned(&model, &items, marginal);
        self.optimiser = Some((tuner, subset));
        Ok(())
    }
}
