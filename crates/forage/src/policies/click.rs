//! The `default` and `greedy` policies.

use std::sync::Arc;

use forage_policy::click::{self, Circle, ClickRequest, Friend, Observation, Pick, Visitor};
use forage_policy::papers::Trust;

use super::Context;
use crate::people::{Experience, Person};
use crate::state::State;
use crate::{Engine, Result, Settings};

impl Engine {
    pub(super) fn visitor(&self, person: &Person) -> Result<Arc<Visitor>> {
        if let Some(visitor) = person.visitor.get(self.state.read().epoch) {
            return Ok(visitor);
        }
        let experience = self.experience(person)?;
        let state = self.state.read();
        let observations: Vec<Observation> = experience
            .trials
            .iter()
            .map(|(trial, placement)| state.known.clicks.observation(trial, placement))
            .collect();
        let trust = trust(&state, &self.settings, person, &experience);
        let circle = Circle::new(&friends(&experience), &trust, person.likes.len());
        Ok(person.visitor.set(state.epoch, Visitor::new(&state.known.tastes, &observations, circle)))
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

pub(super) fn pick(context: &Context, visitor: &Visitor, explores: bool) -> Vec<Pick> {
    let Context { state, request, offsets, .. } = context;
    let sequence = match &state.snapshot {
        Some(snapshot) => snapshot.affinities(&context.theta(snapshot)),
        None => vec![0.0; offsets.len()],
    };
    state.known.clicks.slate(&ClickRequest {
        tastes: &state.known.tastes,
        visitor,
        sequence: &sequence,
        offsets,
        placement: &request.placement,
        n: request.n,
        explore: if explores { context.explore } else { 0.0 },
        luck: (context.seed >> 40) as f32 / (1 << 24) as f32,
    })
}
