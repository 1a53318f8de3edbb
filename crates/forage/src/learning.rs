//! Learning from what has arrived since the last time, without a retrain.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use forage_data::{Step, UserId};
use forage_model::{Example, Model, TuneOptions, Tuner};
use forage_policy::click::Observation;

use crate::gate::{Comparison, is_case};
use crate::impressions::{is_open, trial};
use crate::people::Person;
use crate::snapshot::{AUDIENCE, Audience, Snapshot};
use crate::{Engine, Policy, Result};

/// How many users' new events make one step of the optimiser.
const BATCH: usize = 16;
/// How many users' new likes a trained model's fine-tuning is judged on, before it learns from those too...
const JUDGES: RangeInclusive<usize> = 8..=128;
/// ...and by how many standard errors it may fall behind. This is asked so often that one would refuse too much.
const TOLERANCE: f64 = 2.0;
/// Tastes are fitted to the latest of this many slates...
const FITTED_SLATES: usize = 30_000;
/// ...in this many rounds, from where the last fit left them.
const TASTE_ROUNDS: usize = 2;

/// What fine-tuning keeps from one call to the next.
#[derive(Default)]
pub(crate) struct Learner {
    tuner: Option<Tuner>,
    /// The number of events when the audience was last measured.
    measured_at: usize,
    /// The number of trials when tastes were last fitted.
    fitted_at: u64,
}

/// Whether a count has grown enough, since `then`, to redo work that looks at everything: by a tenth, or else by `enough`.
fn has_grown(then: u64, now: u64, enough: u64) -> bool {
    now.saturating_sub(then) > (then / 10).min(enough)
}

/// Takes out up to a quarter of the examples, or none if that would be too few to tell anything.
fn choose_judges<'a>(examples: &mut Vec<Example<'a>>, repeats: bool) -> Vec<Example<'a>> {
    let most = (examples.len() / 4).min(*JUDGES.end());
    if most < *JUDGES.start() {
        return Vec::new();
    }
    examples.extract_if(.., |example| is_case(example.steps, repeats)).take(most).collect()
}

impl Engine {
    /// Fine-tunes on the events and trials since the last call, and serves the result. It takes in new users and
    /// items, and starts a model from nothing if there is none. A trained model is left as it was if the result
    /// validates worse. [`save`](Self::save) keeps what it learned.
    pub fn learn(&self) -> Result<()> {
        let mut learner = self.learner.lock();
        self.tune(&mut learner)?;
        let reads_tastes = matches!(self.settings.policy, Policy::Default | Policy::Greedy);
        if reads_tastes && has_grown(learner.fitted_at, self.state.read().known.clicks.trials(), 20_000) {
            self.fit_tastes(&mut learner, TASTE_ROUNDS)?;
        }
        Ok(())
    }

    fn tune(&self, learner: &mut Learner) -> Result<()> {
        let unlearned = self.unlearned.lock().take();
        let people: Vec<(Arc<Person>, usize)> =
            unlearned.into_iter().map(|(user, new)| Ok((self.person(user)?, new))).collect::<Result<_>>()?;
        let state = self.state.read();
        if state.catalogue.len() == 0 || people.is_empty() && state.snapshot.is_some() {
            return Ok(());
        }
        let items = state.catalogue.items();
        let mut tuner = learner.tuner.take().unwrap_or_else(|| {
            let seed = self.settings.seed;
            let usual_rate = if state.known.trained { 0.001 } else { 0.01 };
            let learning_rate = self.settings.learning_rate.unwrap_or(usual_rate);
            let options = TuneOptions { learning_rate, seed, ..TuneOptions::default() };
            match &state.snapshot {
                Some(snapshot) => Tuner::new(&snapshot.model, options),
                None => {
                    Tuner::new(&Model::untrained(items, &state.known.recipe.options(seed, state.repeats())), options)
                }
            }
        });
        tuner.add_items(&items[tuner.item_count()..]);
        let (events, audience) =
            (state.known.events, state.snapshot.as_ref().map(|snapshot| snapshot.audience.clone()));
        let (is_trained, repeats) = (state.known.trained, state.repeats());
        drop(state);

        let mut examples: Vec<Example> = (people.iter())
            .map(|(person, new)| Example {
                steps: &person.recent,
                first_target: person.recent.len().saturating_sub(*new),
            })
            .collect();
        // If this fails or does harm the tuner is dropped, and the next call starts again from the model in service.
        let judges = if is_trained { choose_judges(&mut examples, repeats) } else { Vec::new() };
        let serving = (!judges.is_empty()).then(|| tuner.model());
        examples.chunks(BATCH).try_for_each(|batch| tuner.learn(batch).map(drop))?;
        let cases: Vec<&[Step]> = judges.iter().map(|judge| judge.steps).collect();
        if serving.is_some_and(|serving| Comparison::new(&serving, &tuner.model(), &cases, repeats).is_worse(TOLERANCE))
        {
            return Ok(());
        }
        judges.chunks(BATCH).try_for_each(|batch| tuner.learn(batch).map(drop))?;
        let model = learner.tuner.insert(tuner).model();
        let audience = audience.filter(|_| !has_grown(learner.measured_at as u64, events as u64, 500));
        let is_measured = audience.is_none();
        let audience = audience.map_or_else(|| self.measure_audience(&model), Ok)?;
        let snapshot = Snapshot::new(model, audience);

        let mut state = self.state.write();
        state.publish(Some(snapshot));
        if is_measured {
            learner.measured_at = events;
            state.factors = state.factors.take().filter(|_| state.known.trained);
            state.refresh_priors();
        }
        Ok(())
    }

    pub(crate) fn measure_audience(&self, model: &Model) -> Result<Audience> {
        let users = self.read(|store| Ok(store.user_count()?))?;
        let sample = (0..users).step_by(users.div_ceil(AUDIENCE).max(1)).map(|user| self.person(UserId(user as u32)));
        let people: Vec<Arc<Person>> = sample.collect::<Result<_>>()?;
        let histories: Vec<&[Step]> =
            people.iter().map(|person| &*person.recent).filter(|steps| !steps.is_empty()).collect();
        Ok(Audience::new(model, &histories))
    }

    /// Fits the items' tastes to the latest trials.
    pub(crate) fn fit_tastes(&self, learner: &mut Learner, rounds: usize) -> Result<()> {
        let slates = self.read(|store| Ok(store.newest_slates(FITTED_SLATES)?))?;
        let mut users: BTreeMap<UserId, Vec<Observation>> = BTreeMap::new();
        // Copies, since a writer that waited for this work would hold up every request behind it.
        let (clicks, mut tastes, settled) = {
            let known = &self.state.read().known;
            (known.clicks.clone(), known.tastes.clone(), known.ledger.settled)
        };
        for (_, slate) in slates.iter().filter(|(id, _)| Some(*id) <= settled) {
            let Some(user) = slate.user else { continue };
            let answered = slate.slots.iter().filter(|slot| !is_open(slot));
            users
                .entry(user)
                .or_default()
                .extend(answered.map(|slot| clicks.observation(&trial(slot), &slate.placement)));
        }
        learner.fitted_at = clicks.trials();

        tastes.fit(&users.into_values().collect::<Vec<_>>(), rounds, self.settings.seed ^ learner.fitted_at);
        let mut state = self.state.write();
        state.known.tastes = tastes;
        state.epoch += 1;
        Ok(())
    }
}
