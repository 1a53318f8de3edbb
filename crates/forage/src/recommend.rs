//! From a request to a slate.

use std::hash::BuildHasher;
use std::sync::Arc;

use forage_data::{ItemId, Step};
use forage_policy::click::Pick;
use rayon::prelude::*;

use crate::people::{Name, Person};
use crate::policies::Context;
use crate::settings::check_explore;
use crate::{Basis, Engine, Recommendation, Recommended, Request, Result, eligibility};

/// How many users' histories are encoded together.
const BATCH: usize = 1024;

impl Engine {
    pub fn recommend(&self, request: &Request) -> Result<Recommendation> {
        self.recommend_to(&*self.addressee(request)?, request)
    }

    /// Answers many requests on all threads, faster than one by one.
    pub fn recommend_many(&self, requests: &[Request]) -> Result<Vec<Recommendation>> {
        self.in_batches(
            requests,
            |request| self.addressee(request),
            |person, request| self.recommend_to(person, request),
        )
    }

    /// The items that `request` would give after each of these weighted histories of the catalogue's items.
    pub fn rank(&self, histories: &[&[Step]], request: &Request) -> Result<Vec<Vec<ItemId>>> {
        self.in_batches(
            histories,
            |history| Ok(Arc::new(Person::new(None, history))),
            |person, _| Ok(self.pick(person, request)?.iter().map(|pick| ItemId(pick.item)).collect()),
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
            let people: Vec<Arc<Person>> = inputs.iter().map(&identify).collect::<Result<_>>()?;
            self.encode(&people);
            let answers = people.par_iter().zip(inputs).map(|(person, input)| answer(person, input));
            outputs.extend(answers.collect::<Result<Vec<O>>>()?);
        }
        Ok(outputs)
    }

    /// Works out the states of many people at once.
    fn encode(&self, people: &[Arc<Person>]) {
        let state = self.state.read();
        // A copy, since a thread that waited in the pool while holding the lock could be handed work that needs it.
        let Some((model, epoch)) = state.snapshot.as_ref().map(|snapshot| (snapshot.model.clone(), state.epoch)) else {
            return;
        };
        drop(state);
        let stale: Vec<&Arc<Person>> = people.iter().filter(|person| person.theta.get(epoch).is_none()).collect();
        let states = model.states(&stale.iter().map(|person| &*person.recent).collect::<Vec<_>>());
        for (person, theta) in stale.iter().zip(states.chunks_exact(model.width())) {
            person.theta.set(epoch, theta.to_vec());
        }
    }

    fn recommend_to(&self, person: &Person, request: &Request) -> Result<Recommendation> {
        let picks = self.pick(person, request)?;
        let name = Name::new(&request.user, &request.session).filter(|_| request.track && !picks.is_empty());
        let id = name.map(|name| self.track(name, request, &picks)).transpose()?;
        let state = self.state.read();
        let explain = |pick: &Pick| Recommended {
            item: state.catalogue.items()[pick.item as usize].id.clone(),
            score: pick.score(),
            relevance: pick.relevance,
            diversity: pick.diversity,
            uncertainty: pick.uncertainty,
            friends: pick.friends,
        };
        let basis = match state.snapshot {
            None => Basis::Popularity,
            Some(_) if person.likes.is_empty() => Basis::Newcomer,
            Some(_) => Basis::History,
        };
        Ok(Recommendation { id, basis, items: picks.iter().map(explain).collect() })
    }

    fn pick(&self, person: &Person, request: &Request) -> Result<Vec<Pick>> {
        let explore = request.explore.unwrap_or(self.settings.explore);
        check_explore(explore)?;
        Name::new(&request.user, &request.session).map_or(Ok(()), |name| name.check())?;
        let policy = self.prepare(request.policy.unwrap_or(self.settings.policy), person)?;
        // Untracked requests repeat exactly, whatever thread answers them.
        let occasion = (self.settings.seed, self.outbox.lock().tracked, &request.user, &request.session, &person.likes);
        let seed = foldhash::quality::FixedState::default().hash_one(occasion);
        let state = self.state.read();
        let offsets = eligibility::offsets(&state, person, request);
        Ok(policy.pick(&Context {
            state: &state,
            settings: &self.settings,
            person,
            request,
            offsets: &offsets,
            explore,
            seed,
        }))
    }
}
