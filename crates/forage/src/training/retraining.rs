//! Training anew while the model in service goes on serving and being fine-tuned.

use foldhash::HashSet;
use forage_data::{Sequences, UserId};
use forage_model::Comparison;

use super::Trainer;
use super::fit::OnProgress;
use super::log::{Budget, Log};
use super::promotion::promotion_case;
use super::subset::ItemSubset;
use crate::api::Result;
use crate::registry::Occasion;
use crate::sequence::NewEvents;

/// The most likes that are held out, and the least number of events that the log must have for each.
const MOST_CASES: usize = 2000;
const EVENTS_A_CASE: usize = 10;
/// A candidate is refused if it is this many standard errors behind.
const TOLERANCE: f64 = 1.0;
/// The settings that hold when a training was last asked for, and which such request the last one to finish answered.
const WANTED: &str = "training.wanted";
const DONE: &str = "training.done";

/// What came of [`Engine::retrain`](crate::Engine::retrain).
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Retrained {
    /// The new model serves. There is no comparison if there was no model before, or too few new likes from
    /// established users to compare them on.
    Published(Option<Comparison>),
    /// It predicted worse than the model in service, and was dropped.
    Worse(Comparison),
    /// The log is too small to train on.
    TooSmall,
    /// Somebody trained or rolled back in the meantime, and their choice stands.
    Superseded,
}

impl Retrained {
    /// The name of every outcome.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// The outcome's name in logs and metrics, such as `too_small`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// How the two models did, if they were compared.
    pub fn comparison(self) -> Option<Comparison> {
        match self {
            Self::Published(comparison) => comparison,
            Self::Worse(comparison) => Some(comparison),
            Self::TooSmall | Self::Superseded => None,
        }
    }
}

impl Trainer {
    /// Notes in the store that a training is wanted, for whichever replica leads. The request stands until a training
    /// that began after it has finished.
    pub fn request_training(&self) -> Result<()> {
        let now = self.replica.settings.clock.now();
        self.replica.writer().transaction(|tx| Ok(tx.set_setting(WANTED, &now.to_be_bytes())?))
    }

    pub fn is_training_requested(&self) -> Result<bool> {
        self.replica.storage.read(|store| Ok(store.setting(WANTED)? != store.setting(DONE)?))
    }

    pub fn retrain(&self, progress: OnProgress) -> Result<Retrained> {
        let _alone = self.retraining.lock();
        let request = self.replica.storage.read(|store| Ok(store.setting(WANTED)?))?;
        let outcome = self.train_and_compare(progress);
        self.replica.pending.drop_candidate();
        if let Some(request) = request.filter(|_| outcome.is_ok()) {
            self.replica.writer().transaction(|tx| Ok(tx.set_setting(DONE, &request)?))?;
        }
        outcome
    }

    fn train_and_compare(&self, progress: OnProgress) -> Result<Retrained> {
        let replica = &*self.replica;
        // Fine-tuning waits until the model in service has been copied, or it would learn the held-out likes first.
        let no_tuning = self.registry.publisher();
        let (manifest, repeats) = (self.registry.manifest(), replica.repeats());
        let pending = Some(replica.pending.begin_candidate()).filter(|_| replica.model.read().snapshot.is_some());
        let pending = pending.unwrap_or_default();
        // Only a history in memory can be held out, so enough of those with pending events are always there.
        let wanted: HashSet<UserId> = pending.keys().copied().take(2 * MOST_CASES).collect();
        let Log { mut histories, parts, events, erasures } =
            Log::read(replica, Budget::USUAL, |user| wanted.contains(&user))?;
        let Holdout { users, cases } = Holdout::take(&mut histories, &pending, repeats);
        let items = replica.catalog.len();
        let mut subset = ItemSubset::new(items, 0);
        let cases: Vec<_> = cases.iter().map(|case| subset.include(case, items)).collect();
        let serving = (replica.model.read().snapshot.as_ref())
            .filter(|_| cases.len() >= Comparison::MIN_CASES)
            .map(|snapshot| snapshot.model.subset(&subset.items));
        drop(no_tuning);

        let candidate = self.fit(&histories, &parts, progress)?;
        drop(histories);

        let cases: Vec<_> = cases.iter().filter_map(|history| promotion_case(history, repeats)).collect();
        let models = serving.zip(candidate.release.snapshot.as_ref().map(|new| new.model.subset(&subset.items)));
        let comparison = models.map(|(serving, new)| Comparison::of_models(&serving, &new, &cases, repeats));
        match comparison {
            // The model in service holds erased data, so it is replaced whatever the comparison says.
            _ if erasures > manifest.erasures => {}
            _ if candidate.release.snapshot.is_none() => return Ok(Retrained::TooSmall),
            Some(comparison) if comparison.is_worse(TOLERANCE) => return Ok(Retrained::Worse(comparison)),
            _ => {}
        }

        let publisher = self.registry.publisher();
        if self.registry.stored_manifest()?.revision != manifest.revision {
            return Ok(Retrained::Superseded);
        }
        self.hand_over(&publisher, candidate)?;
        replica.pending.promote_candidate(users);
        let is_saved = publisher.save(Occasion::Trained { events, erasures, is_scheduled: true })?;
        Ok(if is_saved { Retrained::Published(comparison) } else { Retrained::Superseded })
    }
}

/// The last likes of some users, which are kept from a candidate so that it can be judged on them.
struct Holdout {
    users: NewEvents,
    /// Those users' whole histories.
    cases: Sequences,
}

impl Holdout {
    /// Chooses among the users with `pending` events, since the model in service has not learned those either.
    fn take(histories: &mut Sequences, pending: &NewEvents, repeats: bool) -> Self {
        let most = MOST_CASES.min(histories.steps().len() / EVENTS_A_CASE);
        let (mut users, mut cases, mut hidden, mut start) = (NewEvents::new(), Sequences::default(), Vec::new(), 0);
        for (user, history) in (0..).map(UserId).zip(histories.iter()) {
            let is_wanted = cases.len() < most && pending.contains_key(&user);
            if let Some(case) = is_wanted.then(|| promotion_case(history, repeats)).flatten() {
                users.insert(user, history.len() - case.cut);
                cases.push(history.iter().copied());
                hidden.push(start + case.cut..start + history.len());
            }
            start += history.len();
        }
        if cases.len() < Comparison::MIN_CASES {
            return Self { users: NewEvents::new(), cases: Sequences::default() };
        }
        // A step without weight is no target, and no target follows these. That spares a copy of the log.
        hidden.into_iter().flatten().for_each(|at| histories.steps_mut()[at].weight = 0.0);
        Self { users, cases }
    }
}
