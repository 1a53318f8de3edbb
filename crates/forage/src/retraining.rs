//! Training anew while the model in service goes on serving and being tuned.

use std::ops::ControlFlow;

use forage_data::{Sequences, Step};
use forage_model::Progress;

use crate::gate::{Comparison, is_case};
use crate::part::Part;
use crate::unlearned::News;
use crate::versions::Change;
use crate::{Engine, Result, now};

/// The most likes that are held out, and the least number of events to each.
const MOST_CASES: usize = 2000;
const EVENTS_A_CASE: usize = 10;
/// A candidate is refused if it is this many standard errors behind.
const TOLERANCE: f64 = 1.0;

/// What came of [`Engine::retrain`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retrained {
    /// The new model serves. There is no comparison if there was no model before, or nothing to compare them on.
    Published(Option<Comparison>),
    /// It predicted worse than the model in service, and was dropped.
    Worse(Comparison),
    TooSmall,
    /// Somebody trained or rolled back in the meantime, and their choice stands.
    Superseded,
}

/// When a training was last asked for, and which such time the last one to finish answered.
const WISH: [&str; 2] = ["training.wanted", "training.done"];

impl Engine {
    /// Leaves word in the store that a training is wanted. It stands until one that began later has finished.
    pub fn want_training(&self) -> Result<()> {
        Ok(self.store.lock().transaction(|store| store.set_setting(WISH[0], &now().to_be_bytes()))?)
    }

    /// Whether any engine on this store has left that word.
    pub fn is_training_wanted(&self) -> Result<bool> {
        self.read(|store| Ok(store.setting(WISH[0])? != store.setting(WISH[1])?))
    }

    /// Trains a new model, and serves and saves it unless it validates worse than the one in service.
    ///
    /// The two are compared on likes that have arrived since the last [`learn`](Self::learn), which are kept from the
    /// new model too. After a user was deleted the new model is always published, since the old one holds their data.
    pub fn retrain(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Retrained> {
        let _alone = self.retraining.lock();
        let wish = self.read(|store| Ok(store.setting(WISH[0])?))?;
        let outcome = self.train_candidate(progress);
        self.unlearned.lock().for_candidate = None;
        if let Some(wish) = wish.filter(|_| outcome.is_ok()) {
            self.store.lock().transaction(|store| store.set_setting(WISH[1], &wish))?;
        }
        outcome
    }

    fn train_candidate(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Retrained> {
        let learner = self.learner.lock();
        let lineage = self.lineage.lock().clone();
        let (has_model, repeats) = {
            let state = self.state.read();
            (state.snapshot.is_some(), state.repeats())
        };
        let news = {
            let mut unlearned = self.unlearned.lock();
            unlearned.for_candidate = Some(News::new());
            if has_model { unlearned.users.clone() } else { News::new() }
        };
        let (erasures, mut histories) = self.read(|store| Ok((store.erasure_count()?, self.read_log(store)?)))?;
        let (held_out, cases) = hold_out(&mut histories, &news, repeats);
        let state = self.state.read();
        let mut part = Part::new(state.catalogue.len(), 0);
        let cases: Vec<_> = cases.iter().map(|case| part.include(case, state.catalogue.len())).collect();
        let serving =
            state.snapshot.as_ref().filter(|_| !cases.is_empty()).map(|snapshot| snapshot.model.subset(&part.items));
        drop((state, learner));

        let (candidate, _) = self.fit(&histories, progress)?;
        let events = histories.steps().len();
        drop(histories);

        let cases: Vec<&[Step]> = cases.iter().map(|case| &**case).collect();
        let models = serving.zip(candidate.snapshot.as_ref().map(|new| new.model.subset(&part.items)));
        let comparison = models.map(|(serving, new)| Comparison::new(&serving, &new, &cases, repeats));
        match comparison {
            _ if erasures > lineage.erasures => {}
            _ if candidate.snapshot.is_none() => return Ok(Retrained::TooSmall),
            Some(comparison) if comparison.is_worse(TOLERANCE) => return Ok(Retrained::Worse(comparison)),
            _ => {}
        }

        let mut learner = self.learner.lock();
        if self.stored_lineage()?.revision != lineage.revision {
            return Ok(Retrained::Superseded);
        }
        self.put_in_service(&mut learner, candidate)?;
        let mut unlearned = self.unlearned.lock();
        let arrivals = unlearned.for_candidate.take().unwrap_or_default();
        unlearned.replace(held_out);
        arrivals.into_iter().for_each(|(user, events)| unlearned.add(user, events));
        drop(unlearned);
        let is_saved = self.persist(Change::Trained { events, erasures, yields: true })?;
        Ok(if is_saved { Retrained::Published(comparison) } else { Retrained::Superseded })
    }
}

/// Sets aside the last like of some of the users with `news`, and returns those users and their histories.
fn hold_out(histories: &mut Sequences, news: &News, repeats: bool) -> (News, Sequences) {
    let most = MOST_CASES.min(histories.steps().len() / EVENTS_A_CASE);
    let (mut users, mut cases, mut lasts, mut end) = (News::new(), Sequences::default(), Vec::new(), 0);
    for (user, history) in (0..).map(forage_data::UserId).zip(histories.iter()) {
        end += history.len();
        if cases.len() < most && news.contains_key(&user) && is_case(history, repeats) {
            users.insert(user, 1);
            cases.push(history.iter().copied());
            lasts.push(end - 1);
        }
    }
    // A step without weight is no target, and no step follows these. That spares a copy of the log.
    lasts.into_iter().for_each(|last| histories.steps_mut()[last].weight = 0.0);
    (users, cases)
}
