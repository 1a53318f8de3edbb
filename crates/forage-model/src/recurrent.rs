//! Reading a history on from where an earlier reading stopped, so that a new event costs one step of the encoder.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use forage_data::Step;

use crate::model::BUFFERS;
use crate::{Model, VisitQuery};

/// A state, and what an encoder needs to read on from it.
#[derive(Clone, Debug)]
pub struct RecurrentState {
    state: Vec<f32>,
    query: VisitQuery,
    /// The mixer's memory after the last set.
    memory: Vec<f32>,
    /// How many sets were read, and the [`fingerprint`] of their steps.
    sets: usize,
    fingerprint: u64,
    computed_sets: usize,
}

impl RecurrentState {
    /// The state θ.
    pub fn state(&self) -> &[f32] {
        &self.state
    }

    /// How many steps of the encoder it took to get it. A set of events is one step.
    pub fn fresh_steps(&self) -> usize {
        self.computed_sets
    }
}

impl Model {
    /// The [`state`](Self::state) after a history, computing only the steps that `earlier` has not read.
    ///
    /// `earlier` must come from a model with the same weights. It may be of any history: one that this does not
    /// continue is ignored. The `tcn` keeps nothing to read on from.
    pub fn resume(&self, earlier: Option<&RecurrentState>, history: &[Step], query: VisitQuery) -> RecurrentState {
        let reading = self.reading(history);
        let sets = reading.ends.len();
        let earlier = earlier.filter(|earlier| {
            earlier.sets <= sets && fingerprint(&reading.steps[..reading.steps_in(earlier.sets)]) == earlier.fingerprint
        });
        if let Some(same) = earlier.filter(|earlier| earlier.sets == sets && earlier.query == query) {
            return RecurrentState { computed_sets: 0, ..same.clone() };
        }
        // The start token is no part of a longer history, and another query needs the last set to be computed again.
        let earlier = earlier.filter(|earlier| (1..sets).contains(&earlier.sets) && !earlier.memory.is_empty());
        let (done, fingerprint) = (earlier.map_or(0, |earlier| earlier.sets), fingerprint(&reading.steps));
        BUFFERS.with_borrow_mut(|(pass, head)| {
            // The last set that was read goes along, since the next one's marks depend on it.
            self.network.pack(&[&reading.skipping(done.saturating_sub(1))], |item| item.0, pass);
            if let Some(earlier) = earlier {
                pass.pack.resume(&earlier.memory);
            }
            pass.pack.want(0, sets - done, query);
            self.encode(pass, head);
            let (state, memory) = (pass.y.to_vec(), self.network.memory(pass));
            RecurrentState { state, query, memory, sets, fingerprint, computed_sets: sets - done }
        })
    }
}

fn fingerprint(steps: &[Step]) -> u64 {
    let add = |sum: u64, step: &Step| {
        FixedState::default().hash_one((sum, step.item, step.session, step.time, step.is_like(), step.kind))
    };
    steps.iter().fold(0, add)
}
