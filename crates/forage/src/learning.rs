//! Learning from what has arrived since the last time, without a retrain.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use forage_data::{Step, UserId};
use forage_model::{Example, Model, Tuner};
use forage_policy::click::Observation;

use crate::gate::{Comparison, is_case};
use crate::impressions::{is_open, trial};
use crate::part::Part;
use crate::people::Person;
use crate::snapshot::{AUDIENCE, Audience, LARGE, Snapshot};
use crate::{Engine, Policy, Result};

/// How many users' new events make one step of the optimiser.
const BATCH: usize = 16;
/// How many users' new likes a trained model's fine-tuning is judged on, before it learns from those too...
const JUDGES: RangeInclusive<usize> = 8..=128;
/// ...and by how many standard errors it may fall behind. This is asked so often that one would refuse too much.
const TOLERANCE: f64 = 2.0;
/// A large catalogue is tuned for this many users at a time, and its part starts afresh beyond this many items.
const ROUND: usize = 256;
const LARGEST_PART: usize = 1 << 15;
/// Tastes are fitted to the latest of this many slates, or of about this many impressions if those are fewer...
const FITTED_SLATES: usize = 30_000;
const FITTED_IMPRESSIONS: usize = 500_000;
/// ...in this many rounds, from where the last fit left them.
const TASTE_ROUNDS: usize = 2;

/// What fine-tuning keeps from one call to the next.
#[derive(Default)]
pub(crate) struct Learner {
    tuner: Option<(Tuner, Part)>,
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
        self.finish_passes();
        let reads_tastes = matches!(self.settings.policy, Policy::Default | Policy::Greedy);
        if reads_tastes && has_grown(learner.fitted_at, self.state.read().known.clicks.trials(), 20_000) {
            self.fit_tastes(&mut learner, TASTE_ROUNDS)?;
        }
        Ok(())
    }

    fn tune(&self, learner: &mut Learner) -> Result<()> {
        let items = self.item_count();
        if items == 0 {
            return Ok(());
        }
        if self.state.read().snapshot.is_none() {
            let options = self.recipe().options(self.settings.seed, self.state.read().repeats());
            let model = Model::untrained(&self.copy_of_items(), &options);
            let audience = self.measure_audience(&model)?;
            self.swap_model(learner, Some(Snapshot::new(model, audience)), false);
        }
        let unlearned = Vec::from_iter(self.unlearned.lock().take());
        let round = if items > LARGE { ROUND } else { usize::MAX };
        unlearned.chunks(round).try_for_each(|news| self.tune_on(learner, news))
    }

    /// Learns from the given number of each of these users' latest events.
    fn tune_on(&self, learner: &mut Learner, news: &[(UserId, usize)]) -> Result<()> {
        let people: Vec<Arc<Person>> = news.iter().map(|&(user, _)| self.person(user)).collect::<Result<_>>()?;
        let state = self.state.read();
        let (items, events, is_trained, repeats) =
            (state.catalogue.len(), state.known.events, state.known.trained, state.repeats());
        let Some(Snapshot { model, .. }) = &state.snapshot else { return Ok(()) };
        let is_apt =
            |(_, part): &(Tuner, Part)| if part.is_whole() { items <= LARGE } else { part.items.len() <= LARGEST_PART };
        let (mut tuner, mut part) = learner.tuner.take().filter(is_apt).unwrap_or_else(|| {
            let learning_rate = self.settings.learning_rate.unwrap_or(if is_trained { 0.001 } else { 0.01 });
            (Tuner::new(&model.subset(&[]), learning_rate, self.settings.seed), Part::new(items, state.model_epoch))
        });
        let histories: Vec<_> = people.iter().map(|person| part.include(&person.recent, items)).collect();
        tuner.append(&model.subset(&part.items[tuner.item_count()..]));
        drop(state);

        let mut examples: Vec<Example> = (histories.iter().zip(news))
            .map(|(steps, (_, new))| Example { steps, first_target: steps.len().saturating_sub(*new) })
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
        let model = tuner.model();
        // A part's own softmax says nothing about the rest, so a large catalogue is measured only when it is trained.
        let is_due = part.is_whole() && has_grown(learner.measured_at as u64, events as u64, 500);
        let audience = is_due.then(|| self.measure_audience(&model)).transpose()?;

        let (model, items) = part.without_sample(model);

        let state = &mut *self.state.write();
        state.note_new_model();
        let Some(snapshot) = &mut state.snapshot else { return Ok(()) };
        snapshot.absorb(&model, &items);
        if let Some(mut audience) = audience {
            audience.cover(&snapshot.model);
            (snapshot.audience, learner.measured_at) = (audience, events);
            state.factors = state.factors.take().filter(|_| is_trained);
            state.refresh_priors();
        }
        learner.tuner = Some((tuner, part));
        Ok(())
    }

    pub(crate) fn measure_audience(&self, model: &Model) -> Result<Audience> {
        // Most of a shop's sessions may have been shown a slate and done nothing.
        let mut sample = self.read(|store| {
            let users = store.user_count()?;
            let firsts = (0..users).step_by(users.div_ceil(AUDIENCE).max(1)).map(|first| UserId(first as u32));
            Ok(firsts.filter_map(|first| store.next_active_user(first).transpose()).collect::<Result<Vec<_>, _>>()?)
        })?;
        sample.dedup();
        let people: Vec<Arc<Person>> = sample.into_iter().map(|user| self.person(user)).collect::<Result<_>>()?;
        let histories: Vec<&[Step]> = people.iter().map(|person| &*person.recent).collect();
        Ok(Audience::new(model, &histories))
    }

    /// Fits the items' tastes to the latest trials.
    pub(crate) fn fit_tastes(&self, learner: &mut Learner, rounds: usize) -> Result<()> {
        let slates = self.read(|store| {
            let sample = store.newest_slates(100)?;
            let impressions: usize = sample.iter().map(|(_, slate)| slate.slots.len()).sum();
            Ok(store.newest_slates(FITTED_SLATES.min(FITTED_IMPRESSIONS * sample.len() / impressions.max(1)))?)
        })?;
        let mut users: BTreeMap<UserId, Vec<Observation>> = BTreeMap::new();
        // A little at a time, since a writer that waited for this work would hold up every request behind it.
        for slates in slates.chunks(1024) {
            let state = self.state.read();
            let (clicks, settled) = (&state.known.clicks, state.known.ledger.settled);
            for (_, slate) in slates.iter().filter(|(id, _)| Some(*id) <= settled) {
                let Some(user) = slate.user else { continue };
                let answered = slate.slots.iter().filter(|slot| !is_open(slot));
                let observations = answered.map(|slot| clicks.observation(&trial(slot), &slate.placement));
                users.entry(user).or_default().extend(observations);
            }
        }
        drop(slates);
        let mut tastes = self.state.read().known.tastes.clone();
        learner.fitted_at = self.state.read().known.clicks.trials();

        tastes.fit(&users.into_values().collect::<Vec<_>>(), rounds, self.settings.seed ^ learner.fitted_at);
        let mut state = self.state.write();
        state.known.tastes = tastes;
        state.epoch += 1;
        Ok(())
    }
}
