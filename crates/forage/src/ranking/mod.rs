//! Choosing a slate for one user. It reads memory only: whatever a policy needs from the store is handed to it.

mod eligibility;
mod policies;
mod similar;

use std::hash::BuildHasher;
use std::sync::Arc;

use forage_data::ItemId;
use forage_model::Moment;
use forage_policy::click::{Choice, Pick};
use forage_store::session_number;
use parking_lot::RwLockReadGuard;
use policies::Context;
pub(crate) use policies::{Evidence, Needs, Scorer};
use rayon::prelude::*;

use crate::api::{
    Arm, Basis, Policy, Recommendation, RecommendationId, Recommended, Request, Result, Settings, check_explore,
};
use crate::catalog::{Catalog, Filters, Items};
use crate::feedback::{Beliefs, ClickLearner};
use crate::impressions::Draw;
use crate::sequence::{Serving, ServingModel, Snapshot, UserEmbedding};
use crate::users::User;

/// How many users' histories one thread encodes together.
const ENCODED_TOGETHER: usize = 128;

/// Ranks items for users that it is handed. It has no store, so it also runs on machines that have none, such as
/// Spark's executors: see [`Ranker::new`].
pub struct Ranker {
    pub(crate) settings: Settings,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) model: Arc<ServingModel>,
    pub(crate) learner: Arc<ClickLearner>,
}

/// How a request is to be served, once its own fields, its arm and the settings have been weighed.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub policy: Policy,
    pub explore: f32,
    pub arm: Option<&'a Arm>,
}

/// One slate to be chosen.
pub(crate) struct Query<'a> {
    pub request: &'a Request,
    pub user: &'a User,
    /// When it is asked for, which decides whether it is for a new visit.
    pub moment: Moment,
    pub scorer: &'a Scorer,
    pub explore: f32,
    /// The items of earlier pages.
    pub earlier: &'a [ItemId],
    /// Given for a slate that will be logged, which is then partly random.
    pub draw: Option<Draw>,
}

/// The catalogue, the model and the beliefs, held still for one request. All three cover the same items.
struct View<'a> {
    items: RwLockReadGuard<'a, Items>,
    model: RwLockReadGuard<'a, Serving>,
    beliefs: RwLockReadGuard<'a, Beliefs>,
    filters: &'a Filters,
    /// Whether seen items may come again, unless the request says.
    repeats: bool,
}

impl Ranker {
    fn view(&self) -> View<'_> {
        let chosen = self.catalog.types().recipe().repeats;
        let (items, model, beliefs) = (self.catalog.read(), self.model.read(), self.learner.read());
        View { repeats: chosen.unwrap_or(model.repeats), items, model, beliefs, filters: self.catalog.filters() }
    }

    /// The present moment, in a session if there is one.
    pub(crate) fn moment(&self, session: Option<&str>) -> Moment {
        Moment { time: self.settings.clock.now(), session: session_number(session) }
    }

    /// Checks a request's own settings, and assigns its user to an arm.
    pub(crate) fn plan(&self, request: &Request) -> Result<Plan<'_>> {
        let (settings, key) = (&self.settings, request.key());
        key.as_ref().map_or(Ok(()), |key| key.check())?;
        let takes_part = request.policy.is_none() && request.explore.is_none();
        let arm = key.filter(|_| takes_part).and_then(|key| Arm::assign(&settings.arms, &key));
        let explore = request.explore.or(arm.and_then(|arm| arm.explore)).unwrap_or(settings.explore);
        check_explore(explore)?;
        Ok(Plan { policy: request.policy.or(arm.map(|arm| arm.policy)).unwrap_or(settings.policy), explore, arm })
    }

    pub(crate) fn rank(
        &self,
        &Query { request, user, moment, scorer, explore, earlier, draw }: &Query,
    ) -> Result<Choice> {
        // A slate with limits is picked in several rounds, and so has no exact propensities to log.
        let randomises = draw.is_some() && request.limit_per.is_empty();
        // Without a draw the seed depends only on the user, so untracked requests repeat exactly on any thread.
        let likes = ItemId::rows(&user.history.likes);
        let seed = (self.settings.seed, draw, &request.user, &request.session, likes);
        let seed = foldhash::quality::FixedState::default().hash_one(seed);
        let (rules, on_screen) = (self.rules(request)?, self.on_screen(&user.history));
        let (view, log_ratios) = (&self.view(), &Default::default());
        Ok(view.eligibility(&user.history, request, rules, on_screen, earlier)?.within_limits(
            request.n,
            |eligibility, n| {
                scorer.pick(&Context {
                    ranker: self,
                    view,
                    user,
                    request,
                    moment,
                    eligibility,
                    n,
                    explore,
                    randomises,
                    seed,
                    log_ratios,
                })
            },
        ))
    }

    /// A choice as callers see it.
    pub(crate) fn answer(
        &self,
        choice: &Choice,
        user: &User,
        plan: Plan,
        id: Option<RecommendationId>,
    ) -> Recommendation {
        let basis = match self.model.read().snapshot {
            None => Basis::Popularity,
            Some(_) if user.history.likes.is_empty() => Basis::Newcomer,
            Some(_) => Basis::History,
        };
        let items = self.catalog.read();
        let name = |pick: &Pick| {
            let &Pick { relevance, diversity, uncertainty, friends, random, propensity: probability, .. } = pick;
            let (item, score) = (items.name(ItemId(pick.item)), pick.score());
            Recommended { item, score, relevance, diversity, uncertainty, friends, random, probability }
        };
        Recommendation {
            id,
            basis,
            arm: plan.arm.map(|arm| arm.name.clone()),
            items: choice.picks.iter().map(name).collect(),
        }
    }

    /// How many items `request` could be given.
    pub(crate) fn eligible_count(&self, request: &Request, user: &User) -> Result<usize> {
        let (rules, on_screen) = (self.rules(request)?, self.on_screen(&user.history));
        let offsets = self.view().eligibility(&user.history, request, rules, on_screen, &[])?.offsets();
        Ok(offsets.iter().filter(|offset| offset.is_finite()).count())
    }

    /// Works out the embeddings of many users at once, which is several times faster than one by one.
    /// `moment_of` is given a position in `users`.
    pub(crate) fn embed_all(&self, users: &[Arc<User>], moment_of: impl Fn(usize) -> Moment + Sync) {
        // Each task takes the lock for itself and forks no further. A thread that waited in the pool while holding it
        // could be handed other work that needs it.
        users.par_chunks(ENCODED_TOGETHER).enumerate().for_each(|(task, users)| {
            let serving = self.model.read();
            let (Some(Snapshot { model, .. }), epoch) = (&serving.snapshot, serving.weights_epoch) else { return };
            let prompted = users
                .iter()
                .zip(task * ENCODED_TOGETHER..)
                .map(|(user, at)| (user, model.prompt(&user.history.recent, moment_of(at))));
            let (stale, prompts): (Vec<_>, Vec<_>) = prompted
                .filter(|(user, prompt)| user.embedding.get(epoch).is_none_or(|cached| cached.query != prompt.query))
                .unzip();
            let vectors = model.states_here(&prompts);
            for ((user, &prompt), vector) in stale.iter().zip(&prompts).zip(vectors.chunks_exact(model.width())) {
                user.embedding.set(epoch, UserEmbedding::new(model, prompt, vector));
            }
        });
    }
}
