//! From a request to a slate.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use forage_data::{ItemId, Step, UserId};
use forage_policy::click::{Choice, Pick};
use rayon::prelude::*;

use crate::people::{Name, Person};
use crate::policies::Context;
use crate::settings::check_explore;
use crate::snapshot::{Outlook, Snapshot};
use crate::{Arm, Basis, Engine, Recommendation, Recommended, Request, Result, experiment};

/// How many users are answered at a time, and how many of their histories one thread encodes together.
const BATCH: usize = 1024;
const ENCODED: usize = 128;
/// About as many users as the cache holds.
const WARMED: usize = 8192;

/// A request, for the user of its earlier pages if it names nobody, and the items of those pages.
struct Turn<'a> {
    request: Cow<'a, Request>,
    shown: Vec<u32>,
}

impl Engine {
    pub fn recommend(&self, request: &Request) -> Result<Recommendation> {
        self.sync()?;
        let turn = self.turn(request)?;
        self.recommend_to(&*self.addressee(&turn.request)?, &turn)
    }

    /// Loads and encodes the newest users, so that their first requests after a start are as quick as later ones.
    pub fn warm_up(&self) -> Result<()> {
        let users = self.read(|store| Ok(store.user_count()?))?;
        let newest: Vec<UserId> = (users.saturating_sub(WARMED)..users).map(|user| UserId(user as u32)).collect();
        let prepare = |person: &Person, _: &UserId| self.prepare(self.settings.policy, person).map(drop);
        self.in_batches(&newest, |&user| self.person(user), prepare).map(drop)
    }

    fn turn<'a>(&self, request: &'a Request) -> Result<Turn<'a>> {
        let (name, shown) = request.after.map(|last| self.pages_up_to(last)).transpose()?.unwrap_or_default();
        let request = match name.filter(|_| request.user.is_none() && request.session.is_none()) {
            None => Cow::Borrowed(request),
            name => Cow::Owned(request.clone().addressed_to(name)),
        };
        Ok(Turn { request, shown })
    }

    /// What `request` gives each of these users or sessions, on all threads and faster than one by one.
    pub fn recommend_many(&self, names: &[Name], request: &Request) -> Result<Vec<Recommendation>> {
        self.sync()?;
        let identify = |name: &Name| self.person_of(std::slice::from_ref(name), &request.history);
        self.in_batches(names, identify, |person, name| self.recommend_as(name, person, request))
    }

    /// The same for people who are not looked up.
    pub(crate) fn recommend_to_these(
        &self,
        people: &[(Name, Arc<Person>)],
        request: &Request,
    ) -> Result<Vec<Recommendation>> {
        let answer = |person: &Person, (name, _): &(Name, _)| self.recommend_as(name, person, request);
        self.in_batches(people, |(_, person)| Ok(person.clone()), answer)
    }

    fn recommend_as(&self, name: &Name, person: &Person, request: &Request) -> Result<Recommendation> {
        let request = Request { user: None, session: None, ..request.clone() }.addressed_to(Some(name.clone()));
        self.recommend_to(person, &self.turn(&request)?)
    }

    /// The items that `request` would give after each of these weighted histories of the catalogue's items.
    pub fn rank(&self, histories: &[&[Step]], request: &Request) -> Result<Vec<Vec<ItemId>>> {
        self.in_batches(
            histories,
            |history| Ok(Arc::new(Person::new(None, history))),
            |person, _| Ok(self.pick(person, request, None, &[])?.picks.iter().map(|pick| ItemId(pick.item)).collect()),
        )
    }

    fn in_batches<I: Sync, O: Send>(
        &self,
        inputs: &[I],
        identify: impl Fn(&I) -> Result<Arc<Person>> + Sync,
        answer: impl Fn(&Person, &I) -> Result<O> + Sync,
    ) -> Result<Vec<O>> {
        let mut outputs = Vec::with_capacity(inputs.len());
        for inputs in inputs.chunks(BATCH) {
            let people: Vec<Arc<Person>> = inputs.par_iter().map(&identify).collect::<Result<_>>()?;
            self.encode(&people);
            let answers = people.par_iter().zip(inputs).map(|(person, input)| answer(person, input));
            outputs.extend(answers.collect::<Result<Vec<O>>>()?);
        }
        Ok(outputs)
    }

    /// Works out the states of many people at once.
    fn encode(&self, people: &[Arc<Person>]) {
        // A task takes the lock for itself and forks no further. A thread that waited in the pool while holding it
        // could be handed work that needs it.
        people.par_chunks(ENCODED).for_each(|people| {
            let state = self.state.read();
            let (Some(Snapshot { model, .. }), epoch) = (&state.snapshot, state.model_epoch) else { return };
            let stale: Vec<&Arc<Person>> = people.iter().filter(|person| person.outlook.get(epoch).is_none()).collect();
            let states = model.states_here(&stale.iter().map(|person| &*person.recent).collect::<Vec<_>>());
            for (person, theta) in stale.iter().zip(states.chunks_exact(model.width())) {
                person.outlook.set(epoch, Outlook::new(model, &person.recent, theta));
            }
        });
    }

    fn recommend_to(&self, person: &Person, Turn { request, shown }: &Turn) -> Result<Recommendation> {
        let name = Name::new(&request.user, &request.session);
        name.as_ref().map_or(Ok(()), Name::check)?;
        let takes_part = request.policy.is_none() && request.explore.is_none();
        let arm = name.as_ref().filter(|_| takes_part).and_then(|name| experiment::assign(&self.settings.arms, name));
        let choice = self.pick(person, request, arm, shown)?;
        let arm = arm.map(|arm| arm.name.clone());
        let id = self.track(request, name, &choice, arm.as_deref());
        let state = self.state.read();
        let explain = |pick: &Pick| Recommended {
            item: state.catalogue.name(pick.item),
            score: pick.score(),
            relevance: pick.relevance,
            diversity: pick.diversity,
            uncertainty: pick.uncertainty,
            friends: pick.friends,
            random: pick.random,
            probability: pick.propensity,
        };
        let basis = match state.snapshot {
            None => Basis::Popularity,
            Some(_) if person.likes.is_empty() => Basis::Newcomer,
            Some(_) => Basis::History,
        };
        Ok(Recommendation { id, basis, arm, items: choice.picks.iter().map(explain).collect() })
    }

    fn pick(&self, person: &Person, request: &Request, arm: Option<&Arm>, shown: &[u32]) -> Result<Choice> {
        let (settings, people) = (&self.settings, &self.people);
        let explore = request.explore.or(arm.and_then(|arm| arm.explore)).unwrap_or(settings.explore);
        check_explore(explore)?;
        let policy = self.prepare(request.policy.or(arm.map(|arm| arm.policy)).unwrap_or(settings.policy), person)?;
        // A slate that is made in several rounds has no exact chances to log.
        let is_logged = request.track && (request.user.is_some() || request.session.is_some());
        let randomises = is_logged && request.limit_per.is_empty();
        // Untracked requests repeat exactly, whatever thread answers them.
        let draw = is_logged.then(|| self.outbox.lock().next_draw());
        let occasion = (settings.seed, draw, &request.user, &request.session, &person.likes);
        let seed = foldhash::quality::FixedState::default().hash_one(occasion);
        let (state, sequence) = (&*self.state.read(), &Default::default());
        Ok(self.eligibility(state, person, request, shown)?.within_limits(request.n, |eligibility, n| {
            policy.pick(&Context {
                state,
                settings,
                people,
                person,
                request,
                eligibility,
                n,
                explore,
                randomises,
                seed,
                sequence,
            })
        }))
    }
}
