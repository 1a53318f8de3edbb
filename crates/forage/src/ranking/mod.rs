//! Choosing a slate for one user. It reads memory only: whatever a policy needs from the store is handed to it.

mod answer;
mod arrange;
mod basket;
mod eligibility;
mod focus;
mod policies;
mod rules;
mod similar;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

use eligibility::Eligibility;
use forage_data::{Fields, ItemId};
use forage_model::Moment;
use forage_policy::click::{Choice, Pick};
use forage_store::session_number;
use parking_lot::RwLockReadGuard;
use policies::Context;
pub(crate) use policies::{Evidence, Needs, Scorer};
use rayon::prelude::*;
use rules::Asker;

use crate::api::{Arm, Error, Kind, Policy, Request, Result, Settings, check_explore};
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
    /// The user's, if a condition may name them.
    pub attributes: &'a Fields,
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
    pub(crate) fn plan<'a>(&self, request: &Request, arms: &'a [Arm]) -> Result<Plan<'a>> {
        let (settings, key) = (&self.settings, request.key());
        key.as_ref().map_or(Ok(()), |key| key.check())?;
        let takes_part = request.policy.is_none() && (request.explore.is_none() || request.has_stored_explore);
        let arm = key.filter(|_| takes_part).and_then(|key| Arm::assign(arms, &key));
        // A batch job has no other recommender to turn to.
        let arm = arm.filter(|arm| !arm.external || request.track || request.pageable);
        let explore = request.explore.or(arm.and_then(|arm| arm.explore)).unwrap_or(settings.explore);
        check_explore(explore)?;
        let policy = match request.policy.or(arm.map(|arm| arm.policy)).unwrap_or(settings.policy) {
            // The papers' policies and the baselines know only of `for_you` and clicks.
            policy
                if policy != Policy::Default
                    && (request.kind.unwrap_or_default() != Kind::ForYou || request.needs_tallies()) =>
            {
                Policy::Greedy
            }
            policy => policy,
        };
        Ok(Plan { policy, explore, arm })
    }

    /// A request as it is to be served: its ids in their usual spelling, and its scenario's fields filled in.
    pub(crate) fn resolve<'a>(&self, request: &'a Request) -> Result<Cow<'a, Request>> {
        let request = request.normalized();
        if request.scenario.is_some() { self.catalog.scenarios().resolve(request) } else { Ok(request) }
    }

    pub(crate) fn rank(&self, query: &Query) -> Result<Choice> {
        let &Query { request, user, attributes, moment, scorer, explore, earlier, draw } = query;
        let kind = request.kind.unwrap_or_default();
        if matches!(kind, Kind::Similar | Kind::Together) && request.anchor.is_empty() {
            return Err(Error::invalid("anchor", format!("must name an item for the kind {}", <&str>::from(kind))));
        }
        let rules = self.rules(request, Asker { history: &user.history, attributes })?;
        let (view, log_ratios) = (&self.view(), &Default::default());
        let has_basket = kind == Kind::Together && !rules.anchors.is_empty();
        let shopper = has_basket.then(|| self.with_basket(view, user, &rules.anchors));
        let (user, moment) = shopper.as_ref().map_or((user, moment), |(user, moment)| (user, *moment));
        let randomises = draw.is_some() && !request.has_rounds() && kind != Kind::Recent;
        // Without a draw the seed depends only on the user, so untracked requests repeat exactly on any thread.
        let likes = ItemId::rows(&user.history.likes);
        let seed = (self.settings.seed, draw, &request.user, &request.session, likes);
        let seed = foldhash::quality::FixedState::default().hash_one(seed);
        let pick = |eligibility: &Eligibility, n, is_focused| {
            scorer.pick(&Context {
                ranker: self,
                view,
                user,
                request,
                moment,
                eligibility,
                n,
                is_focused,
                explore,
                randomises,
                seed,
                log_ratios,
            })
        };
        let mut choice = view.eligibility(&user.history, request, rules, earlier)?.arrange(request, &pick)?;
        if kind == Kind::Recent && request.pin.is_empty() {
            let last_met = |pick: &Pick| user.history.recent.iter().rposition(|step| step.item.0 == pick.item);
            choice.picks.sort_by_cached_key(|pick| Reverse(last_met(pick)));
        }
        Ok(choice)
    }

    /// How many items `request` could be given.
    pub(crate) fn eligible_count(&self, request: &Request, user: &User) -> Result<usize> {
        let rules = self.rules(request, Asker { history: &user.history, attributes: &Fields::new() })?;
        let offsets = self.view().eligibility(&user.history, request, rules, &[])?.offsets();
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
