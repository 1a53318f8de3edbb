//! The read flow: find the user, rank, and record the slate. All reading of the store for a request happens here,
//! before ranking takes any lock.

mod audience;
mod lookup;
mod page;

use std::borrow::Cow;
use std::sync::Arc;

use audience::Audiences;
use forage_data::{Fields, ItemId, UserId};
use forage_model::{Case, Moment};
use forage_policy::Factors;
use forage_policy::click::Choice;
pub use lookup::ItemPage;
pub(crate) use lookup::{events_of, identify, items, latest_users, logged_slate, slates_of, users};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::api::{Arm, Policy, Recommendation, RecommendationId, Request, Result, UserKey};
use crate::impressions::EarlierPages;
use crate::ranking::{Evidence, Needs, Plan, Query, Scorer};
use crate::replica::Replica;
use crate::training::factorise;
use crate::users::{User, UserHistory};

/// How many users are read, encoded and answered together, which is few enough to stay in a core's cache.
const BATCH: usize = 128;
/// About as many users as the cache holds.
const WARMED: usize = 8192;

/// Answers requests.
pub(crate) struct Recommender {
    replica: Arc<Replica>,
    /// Held while the SVD is made. That reads the whole log, so one request does it while the others wait.
    factorising: Mutex<()>,
    audiences: Audiences,
}

/// The same request for a slate that can be paged from, and is not learned from.
fn unlearned(request: &Request) -> Request {
    Request { track: false, pageable: true, ..request.clone() }
}

impl Recommender {
    pub fn new(replica: Arc<Replica>) -> Self {
        Self { replica, factorising: Mutex::default(), audiences: Audiences::default() }
    }

    pub fn recommend(&self, request: &Request) -> Result<Recommendation> {
        let users = &self.replica.caught_up()?.users;
        self.recommend_to(request, |request| users.context(request))
    }

    /// The best answer that needs no store, for when the database is away. A user who is not cached is a newcomer.
    ///
    /// The slate has an id for paging, but is not learned from: the clicks on it are being refused, and may never come.
    pub fn recommend_from_memory(&self, request: &Request) -> Result<Recommendation> {
        self.recommend_to(&unlearned(request), |request| Ok(self.replica.users.remembered(request).into()))
    }

    fn recommend_to(
        &self,
        request: &Request,
        find_user: impl FnOnce(&Request) -> Result<Arc<User>>,
    ) -> Result<Recommendation> {
        self.when_resolved(request, |request, moment, earlier| {
            self.serve(request, &*find_user(request)?, moment, earlier)
        })
    }

    /// Calls `then` with a request as it is to be served, its moment, and the items of its earlier pages.
    fn when_resolved<T>(
        &self,
        request: &Request,
        then: impl FnOnce(&Request, Moment, &[ItemId]) -> Result<T>,
    ) -> Result<T> {
        let request = &*request.normalized();
        let earlier = self.earlier_pages(request)?;
        // A request for a next page need not name its user again.
        let request = match earlier.user.filter(|_| request.user.is_none() && request.session.is_none()) {
            None => Cow::Borrowed(request),
            user => Cow::Owned(request.clone().addressed_to(user)),
        };
        let request = self.with_arms_scenario(request)?;
        let request = self.resolve(&request)?;
        let moment = self.replica.ranker.moment(request.session.as_deref());
        then(&request, moment, &earlier.items)
    }

    /// A request for a scenario that an experiment is about gets that of its user's arm, in the same placement.
    fn with_arms_scenario<'a>(&self, request: Cow<'a, Request>) -> Result<Cow<'a, Request>> {
        let Replica { ranker, arms, .. } = &*self.replica;
        let is_tested = |arms: &Arc<[Arm]>| arms.iter().any(|arm| arm.scenario == request.scenario);
        let Some(arms) = request.scenario.as_ref().map(|_| arms.get()).filter(is_tested) else { return Ok(request) };
        let Some(scenario) = ranker.plan(&request, &arms)?.arm.and_then(|arm| arm.scenario.clone()) else {
            return Ok(request);
        };
        let placement = ranker.resolve(&request)?.placement.clone();
        Ok(Cow::Owned(Request { scenario: Some(scenario), placement, ..request.into_owned() }))
    }

    pub fn recommend_many(&self, keys: &[UserKey], request: &Request) -> Result<Vec<Recommendation>> {
        let (Replica { users, ranker, settings, .. }, earlier) =
            (self.replica.caught_up()?, self.earlier_pages(request)?);
        let for_nobody = request.for_batch();
        let (policy, moment) = (self.resolve(&for_nobody)?.policy.unwrap_or(settings.policy), ranker.moment(None));
        let serve = |user: &User, key: &UserKey| {
            let mut own = for_nobody.clone().addressed_to(Some(key.clone()));
            if own.scenario.is_some() {
                let of_arm = self.with_arms_scenario(Cow::Owned(own))?;
                own = self.resolve(&of_arm)?.into_owned();
            }
            self.serve(&own, user, moment, &earlier.items)
        };
        let fitted = |(user, feedback): (Arc<User>, Option<_>)| {
            feedback.into_iter().for_each(|feedback| drop(ranker.fit(policy, &user, Evidence { feedback, svd: None })));
            user
        };
        let find_users = |keys: &[UserKey]| match &request.history[..] {
            [] => Ok(users
                .get_many(keys, matches!(policy, Policy::Default | Policy::Greedy))?
                .into_iter()
                .map(fitted)
                .collect()),
            history => keys.iter().map(|key| users.joined([key], history)).collect(),
        };
        self.in_batches(keys, find_users, |_| moment, serve)
    }

    /// The items that `request` would give in each of these cases, whose histories are weighted. Nothing is recorded.
    pub fn rank(&self, cases: &[Case], request: &Request) -> Result<Vec<Vec<ItemId>>> {
        let plan = self.replica.ranker.plan(request, &[])?;
        let items = |choice: Choice| choice.picks.iter().map(|pick| ItemId(pick.item)).collect();
        self.in_batches(
            cases,
            |cases| Ok(cases.iter().map(|case| Arc::new(User::new(None, UserHistory::new(&case.history)))).collect()),
            |case| case.moment,
            |user, case| self.choose(request, user, case.moment, plan, &[]).map(items),
        )
    }

    pub fn similar(&self, item: &str, request: &Request) -> Result<Vec<(String, f32)>> {
        self.replica.caught_up()?.ranker.similar(item, &*self.resolve(request)?)
    }

    pub fn audience(&self, item: &str, n: usize) -> Result<Vec<(String, f32)>> {
        self.audiences.of(self.replica.caught_up()?, item, n)
    }

    /// Whether a request has nothing to count or judge first.
    pub fn is_quick(&self, request: &Request) -> bool {
        let Replica { ranker, learner, .. } = &*self.replica;
        ranker.resolve(request).ok().is_none_or(|request| {
            ranker.has_rules_ready(&request)
                && !(request.needs_tallies() && learner.tallies.is_due(self.replica.size()))
        })
    }

    /// Looks up a request's scenario, and counts the tallies if it needs them.
    fn resolve<'a>(&self, request: &'a Request) -> Result<Cow<'a, Request>> {
        let request = self.replica.ranker.resolve(request)?;
        if request.needs_tallies() {
            match self.replica.refresh_tallies() {
                // While the database is away the last ones serve.
                Err(error) if error.is_passing() && self.replica.learner.tallies.get().is_some() => {}
                refreshed => refreshed?,
            }
        }
        Ok(request)
    }

    pub fn eligible_count(&self, request: &Request) -> Result<usize> {
        let (replica, request) = (self.replica.caught_up()?, &*self.resolve(request)?);
        replica.ranker.eligible_count(request, &*replica.users.context(request)?)
    }

    /// Each of a user's friends, with the mixture weight that they have earned.
    pub fn trust(&self, user: &str) -> Result<Vec<(String, f32)>> {
        let Replica { users, ranker, storage, settings, .. } = self.replica.caught_up()?;
        let user = users.joined([&UserKey::User(user.to_owned())], &[])?;
        let needs = if settings.policy == Policy::Isr { Needs::FeedbackAndSvd } else { Needs::Feedback };
        let evidence = self.evidence(needs, &user)?;
        let friends = evidence.feedback.friends.iter().filter_map(|tie| tie.id).zip(ranker.trust(&user, &evidence));
        storage
            .read(|store| friends.map(|(id, weight)| Ok((store.identity(id)?.unwrap_or_default().0, weight))).collect())
    }

    /// Loads and encodes the newest users, so that their first requests after a start are as quick as later ones.
    pub fn warm_up(&self) -> Result<()> {
        let Replica { storage, users, settings, .. } = &*self.replica;
        let count = storage.read(|store| Ok(store.user_count()?))?;
        let newest: Vec<UserId> = (count.saturating_sub(WARMED)..count).map(|user| UserId(user as u32)).collect();
        let moment = self.replica.ranker.moment(None);
        self.in_batches(
            &newest,
            |ids| ids.iter().map(|&id| users.get(id)).collect(),
            |_| moment,
            |user, _| self.scorer(settings.policy, user).map(drop),
        )
        .map(drop)
    }

    fn earlier_pages(&self, request: &Request) -> Result<EarlierPages> {
        request.after.map_or_else(|| Ok(EarlierPages::default()), |last| self.replica.impressions.pages_up_to(last))
    }

    fn serve(&self, request: &Request, user: &User, moment: Moment, earlier: &[ItemId]) -> Result<Recommendation> {
        let (ranker, arms) = (&self.replica.ranker, self.replica.arms.get());
        let plan = ranker.plan(request, &arms)?;
        let choice = self.choose(request, user, moment, plan, earlier)?;
        Ok(ranker.answer(&choice, request, user, plan, self.record(request, user, &choice, plan)))
    }

    fn record(&self, request: &Request, user: &User, choice: &Choice, plan: Plan) -> Option<RecommendationId> {
        let id = self.replica.impressions.record(request, user, choice, plan.arm);
        if request.is_logged() {
            self.replica.flush_slates_if_full();
        }
        id
    }

    fn choose(&self, request: &Request, user: &User, moment: Moment, plan: Plan, earlier: &[ItemId]) -> Result<Choice> {
        if plan.arm.is_some_and(|arm| arm.external) {
            return Ok(Choice::default());
        }
        let scorer = &self.scorer(plan.policy, user)?;
        let draw = request.is_logged().then(|| self.replica.impressions.next_draw());
        let read = |id| self.replica.storage.read(|store| Ok(store.user_attributes(id)?));
        let attributes = &user
            .id
            .filter(|_| self.replica.ranker.needs_attributes(request))
            .map_or_else(|| Ok(Fields::new()), read)?;
        self.replica.ranker.rank(&Query {
            request,
            user,
            attributes,
            moment,
            scorer,
            explore: plan.explore,
            earlier,
            draw,
        })
    }

    fn scorer(&self, policy: Policy, user: &User) -> Result<Scorer> {
        let ranker = &self.replica.ranker;
        ranker.scorer(policy, user).or_else(|needs| Ok(ranker.fit(policy, user, self.evidence(needs, user)?)))
    }

    fn evidence(&self, needs: Needs, user: &User) -> Result<Evidence> {
        let (users, svd) = (&self.replica.users, (needs == Needs::FeedbackAndSvd).then(|| self.svd()).transpose()?);
        let feedback = match needs {
            Needs::FeedbackWithAcquaintances => users.feedback_with_acquaintances(user)?,
            Needs::Feedback | Needs::FeedbackAndSvd => users.feedback(user)?,
        };
        Ok(Evidence { feedback, svd })
    }

    fn svd(&self) -> Result<Arc<Factors>> {
        let replica = &*self.replica;
        let made = || replica.model.read().svd.clone();
        let _alone = made().is_none().then(|| self.factorising.lock());
        if let Some(svd) = made() {
            return Ok(svd);
        }
        let histories = replica.storage.read(|store| replica.read_log(store))?;
        let svd = Arc::new(factorise(&histories, replica.catalog.len(), replica.settings.seed));
        replica.model.set_svd(svd.clone());
        Ok(svd)
    }

    /// Answers many inputs on all threads, with their users' histories encoded together.
    fn in_batches<I: Sync, O: Send>(
        &self,
        inputs: &[I],
        find_users: impl Fn(&[I]) -> Result<Vec<Arc<User>>> + Sync,
        moment_of: impl Fn(&I) -> Moment + Sync,
        answer: impl Fn(&User, &I) -> Result<O> + Sync,
    ) -> Result<Vec<O>> {
        let answer_all = |inputs: &[I]| {
            let users = find_users(inputs)?;
            self.replica.ranker.embed_all(&users, |at| moment_of(&inputs[at]));
            users.par_iter().zip(inputs).map(|(user, input)| answer(user, input)).collect()
        };
        let outputs: Vec<Vec<O>> = inputs.par_chunks(BATCH).map(answer_all).collect::<Result<_>>()?;
        Ok(outputs.into_iter().flatten().collect())
    }
}
