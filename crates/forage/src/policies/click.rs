//! The `default` and `greedy` policies.

use std::collections::BTreeMap;
use std::sync::Arc;

use forage_data::UserId;
use forage_policy::click::{self, Choice, ClickRequest, Friend, Observation, SocialPrior, UserPosterior};
use forage_policy::papers::Trust;

use super::Context;
use crate::people::{Experience, Person};
use crate::scan::Scan;
use crate::snapshot::LARGE;
use crate::state::State;
use crate::{Engine, Result, Settings};

/// A circle is filled up to this many people...
const FULL_CIRCLE: usize = 48;
/// ...with acquaintances who together count for at most this many friends.
const ACQUAINTANCES: f32 = 8.0;

impl Engine {
    pub(super) fn visitor(&self, person: &Person) -> Result<Arc<UserPosterior>> {
        if let Some(visitor) = person.visitor.get(self.state.read().epoch) {
            return Ok(visitor);
        }
        let mut experience = self.experience(person)?;
        experience.friends.extend(self.acquaintances(person, &experience)?);
        let state = self.state.read();
        let observations: Vec<Observation> = experience
            .trials
            .iter()
            .map(|(trial, placement)| state.known.clicks.observation(trial, placement))
            .collect();
        let trust = trust(&state, &self.settings, person, &experience);
        let circle = SocialPrior::new(&state.known.tastes, &friends(&experience), &trust, person.likes.len());
        Ok(person.visitor.set(state.epoch, UserPosterior::new(&state.known.tastes, &observations, circle)))
    }

    /// The friends of friends who fill up a small circle, with their starting weights. Those whom more friends
    /// know come first, and a friend who knows everybody says less about each.
    pub(crate) fn acquaintances(&self, person: &Person, experience: &Experience) -> Result<Vec<(Arc<Person>, f32)>> {
        if let Some(given) = &person.surroundings {
            return Ok(given.acquaintances.clone());
        }
        let room = FULL_CIRCLE.saturating_sub(experience.friends.len());
        let mut ties: BTreeMap<UserId, f32> = BTreeMap::new();
        for (friend, weight) in experience.friends.iter().filter(|(_, weight)| room > 0 && *weight > 0.0) {
            let Some(id) = friend.id else { continue };
            let edges = self.read(|store| Ok(store.friends_of(id, FULL_CIRCLE)?))?;
            for &(other, _) in edges.iter().filter(|(other, _)| Some(*other) != person.id) {
                *ties.entry(other).or_default() += weight / (edges.len() as f32).sqrt();
            }
        }
        let mut ties: Vec<(UserId, f32)> = ties.into_iter().collect();
        ties.sort_by(|a, b| b.1.total_cmp(&a.1));
        ties.truncate(room);
        let total: f32 = ties.iter().map(|(_, tie)| tie).sum();
        let scale = ACQUAINTANCES.min(ties.len() as f32 / 2.0) / total;
        ties.into_iter().map(|(id, tie)| Ok((self.person(id)?, scale * tie))).collect()
    }
}

fn friends(experience: &Experience) -> Vec<Friend<'_>> {
    experience.friends.iter().map(|(friend, weight)| Friend { likes: &friend.likes, weight: *weight }).collect()
}

pub(super) fn trust(state: &State, settings: &Settings, person: &Person, experience: &Experience) -> Vec<f32> {
    let learns = settings.trust == Trust::Learned && !experience.friends.is_empty();
    let answers = if learns { experience.answers(person) } else { Vec::new() };
    click::trust(&friends(experience), &answers, |item| state.share(item))
}

pub(super) fn pick(context: &Context, visitor: &UserPosterior, explores: bool) -> Choice {
    let &Context { state, person, request, eligibility, n, randomises, seed, .. } = context;
    let (clicks, explore) = (&state.known.clicks, if explores { context.explore } else { 0.0 });
    let ask = ClickRequest {
        item_factors: &state.known.tastes,
        user: visitor,
        placement: &request.placement,
        n,
        explore,
        randomises,
        seed,
    };
    let model = state.snapshot.as_ref().map(|snapshot| (snapshot, context.outlook(snapshot)));
    let mut remembered = context.sequence.borrow_mut();
    if state.catalogue.len() <= LARGE || request.exhaustive {
        let (sequence, _) = remembered.get_or_insert_with(|| match model {
            Some((snapshot, outlook)) => (snapshot.affinities(&outlook, person.seen.iter().map(|seen| seen.0)), 0.0),
            None => (vec![0.0; state.catalogue.len()], 0.0),
        });
        return clicks.slate(&ask, None, sequence, &eligibility.offsets());
    }

    let mut scan = model.as_ref().and_then(|(snapshot, outlook)| Scan::new(snapshot, outlook, &person.seen));
    let mut kept = Vec::new();
    let fill = |first, sequence: &mut [f32], offsets: &mut [f32]| {
        match (&*remembered, &mut scan) {
            (Some((rough, _)), _) => sequence.copy_from_slice(&rough[first..][..sequence.len()]),
            (None, Some(scan)) => scan.roughly(first, sequence, clicks.packed_biases()),
            (None, None) => sequence.fill(0.0),
        }
        if remembered.is_none() && !request.limit_per.is_empty() {
            kept.reserve_exact(state.catalogue.len() - kept.len());
            kept.extend_from_slice(sequence);
        }
        eligibility.fill(first, offsets);
    };
    let mut pool = clicks.retrieve(&ask, |item| eligibility.allows(item), fill);
    pool.excess = remembered.get_or_insert_with(|| (kept, scan.as_ref().map_or(0.0, |scan| scan.normaliser()))).1;
    let sequence = scan.map_or_else(|| vec![0.0; pool.items.len()], |scan| scan.exactly(&pool.items, pool.excess));
    let offsets: Vec<f32> = pool.items.iter().map(|&item| eligibility.offset(item)).collect();
    clicks.slate(&ask, Some(&pool), &sequence, &offsets)
}
