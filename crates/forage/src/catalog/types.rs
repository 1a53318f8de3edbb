//! The event types that the store has numbered, and how much each counts.

use forage_data::{KindId, Step};

use crate::api::Recipe;

#[derive(Clone, Default)]
pub(crate) struct EventTypes {
    /// Both are indexed by [`KindId`].
    names: Vec<String>,
    weights: Vec<f32>,
    /// Where the weights come from.
    recipe: Recipe,
}

impl EventTypes {
    pub fn new(names: Vec<String>, recipe: Recipe) -> Self {
        Self { weights: names.iter().map(|name| recipe.weight(name)).collect(), names, recipe }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn contains(&self, kind: KindId) -> bool {
        kind.index() < self.names.len()
    }

    /// A stored step, whose weight is 0 or 1, scaled by the weight of its type.
    pub fn weigh(&self, step: Step) -> Step {
        Step { weight: step.weight * self.weights[step.kind.index()], ..step }
    }
}
