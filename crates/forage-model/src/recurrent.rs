//! Reading a history on from where an earlier reading stopped.
//!
//! An encoder reads a bounded stretch of a history. If that were simply the last steps, its start would move with every
//! event and nothing could be reused. So the start is the step with the least hash among the oldest that are in reach,
//! which stays put for many events and depends on nothing but the history.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use forage_data::Step;

use crate::Model;
use crate::layers::Dropout;
use crate::model::BUFFERS;

/// A reading starts within this share of the context, at its old end.
const SLACK: f32 = 0.4;

/// A state, and what an encoder needs to read on from it.
#[derive(Clone, Debug)]
pub struct RecurrentState {
    state: Vec<f32>,
    memory: Vec<f32>,
    /// How many steps were read, and their [`fingerprint`].
    read: (usize, u64),
    fresh: usize,
}

impl RecurrentState {
    /// The state θ.
    pub fn state(&self) -> &[f32] {
        &self.state
    }

    /// How many steps had to be computed to get it.
    pub fn fresh_steps(&self) -> usize {
        self.fresh
    }
}

impl Model {
    /// The [`state`](Self::state) after a history, computing only the steps that `earlier` has not read.
    ///
    /// `earlier` must come from a model with the same weights. It may be of any history: one that this does not
    /// continue is ignored. The `tcn` keeps nothing to read on from.
    pub fn resume(&self, earlier: Option<&RecurrentState>, history: &[Step]) -> RecurrentState {
        let steps = self.steps_to_read(history);
        let earlier = earlier.filter(|saved| steps.get(..saved.read.0).map(fingerprint) == Some(saved.read.1));
        if let Some(same) = earlier.filter(|saved| saved.read.0 == steps.len()) {
            return RecurrentState { fresh: 0, ..same.clone() };
        }
        // The start token is no part of a longer history.
        let earlier = earlier.filter(|saved| saved.read.0 > 0 && !saved.memory.is_empty());
        let done = earlier.map_or(0, |saved| saved.read.0);
        BUFFERS.with_borrow_mut(|(pass, head)| {
            self.network.pack(&[&steps[done.saturating_sub(1)..]], |item| item.0, pass);
            if let Some(earlier) = earlier {
                pass.pack.resume(&earlier.memory);
            }
            pass.pack.want(0, steps.len() - done);
            self.network.forward(&self.weights, &self.items, Dropout::NONE, pass);
            self.network.head.forward(&self.weights, &mut pass.y, Dropout::NONE, head);
            let (state, memory) = (pass.y.to_vec(), self.network.memory(pass));
            RecurrentState { state, memory, read: (steps.len(), fingerprint(&steps)), fresh: steps.len() - done }
        })
    }
}

/// Where to start reading the last steps of a history, of which there are at most `context`.
pub(crate) fn start(last: &[Step], context: usize) -> usize {
    let choices = if last.len() < context { 0 } else { (SLACK * context as f32) as usize };
    // Not the library's hash, which may change with its version and would then change a saved model's answers.
    let hash = |step: &Step| (u64::from(step.item.0 + 1) ^ step.time as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (0..choices).min_by_key(|&at| hash(&last[at])).unwrap_or(0)
}

fn fingerprint(steps: &[Step]) -> u64 {
    let add = |sum: u64, step: &Step| {
        FixedState::default().hash_one((sum, step.item, step.session, step.time, step.is_like(), step.kind))
    };
    steps.iter().fold(0, add)
}
