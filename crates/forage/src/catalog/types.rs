//! The event types that the store has numbered, and how much each counts.

use forage_data::{EventRules, KindId, Meaning, Step};

use crate::api::Recipe;

#[derive(Clone, Default)]
pub(crate) struct EventTypes {
    /// These three are indexed by [`KindId`].
    names: Vec<String>,
    weights: Vec<f32>,
    meanings: Vec<Meaning>,
    rules: EventRules,
    /// Where the weights come from.
    recipe: Recipe,
}

impl EventTypes {
    pub fn new(names: Vec<String>, rules: EventRules, recipe: Recipe) -> Self {
        let meanings = names.iter().map(|name| rules.meaning(name)).collect();
        Self {
            weights: names.iter().map(|name| recipe.weight_under(&rules, name)).collect(),
            meanings,
            rules,
            names,
            recipe,
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn rules(&self) -> &EventRules {
        &self.rules
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn contains(&self, kind: KindId) -> bool {
        kind.index() < self.names.len()
    }

    pub fn has_purchases(&self) -> bool {
        self.meanings.contains(&Meaning::Purchase)
    }

    pub fn meaning(&self, kind: KindId) -> Option<Meaning> {
        self.meanings.get(kind.index()).copied()
    }

    /// Whether a stored event says that its user does not want the item. A return does not, nor does a like whose type
    /// has the weight 0.
    pub fn is_dislike(&self, step: &Step, value: Option<f32>) -> bool {
        self.rules.is_explicit_dislike(&self.names[step.kind.index()], value, step.is_like())
    }

    /// Whether a weighted step counts against its item. One whose type has been given the weight 0 says nothing.
    pub fn counts_against(&self, step: &Step) -> bool {
        let kind = step.kind.index();
        !step.is_like()
            && self.contains(step.kind)
            && (self.weights[kind] > 0.0 || self.meanings[kind] == Meaning::Dislike)
            && self.is_dislike(step, None)
    }

    /// A stored step, whose weight is 0 or 1, scaled by the weight of its type.
    pub fn weigh(&self, step: Step) -> Step {
        Step { weight: step.weight * self.weights[step.kind.index()], ..step }
    }
}
