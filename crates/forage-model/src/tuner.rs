//! Fine-tuning from fresh feedback.

use forage_data::Step;
use rand::SeedableRng;

use crate::learner::{Learner, Negatives, Recipe, Window};
use crate::{Error, Model, Random};

/// The softmax is exact for a catalogue up to this size.
const EXACT_ITEMS: u32 = 4096;
const DRAWS: usize = 2048;
/// An untrained model takes its whole learning rate from this many examples a step.
const FULL_BATCH: f32 = 16.0;

/// A history whose liked steps from `first_target` on are news. The steps before are only context.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    pub steps: &'a [Step],
    pub first_target: usize,
}

/// Improves a copy of a model one step at a time, keeping the optimiser's state in between.
#[derive(Debug)]
pub struct Tuner {
    learner: Learner,
    learning_rate: f32,
}

impl Tuner {
    /// A trained model wants a `learning_rate` of about 0.001, and an untrained one ten times that.
    pub fn new(model: &Model, learning_rate: f32, seed: u64) -> Self {
        let recipe = Recipe { dropout: 0.0, memory: 0.999, weight_decay: 0.0, item_decay: 0.0, threads: 1 };
        Self { learner: Learner::new(model.clone(), recipe, Random::seed_from_u64(seed)), learning_rate }
    }

    pub fn item_count(&self) -> usize {
        self.learner.model.item_count()
    }

    /// Appends the items of another [`subset`](Model::subset) of the same model.
    pub fn append(&mut self, part: &Model) {
        self.learner.model.items.append(&part.items);
    }

    /// Takes one optimiser step and returns the targets' mean loss before it, or 0 if there are no targets.
    /// Steps on items that the model lacks are passed over. After an error the model is as it was.
    pub fn learn(&mut self, examples: &[Example]) -> Result<f32, Error> {
        let model = &self.learner.model;
        let known: Vec<_> = examples
            .iter()
            .map(|&Example { steps, first_target }| {
                let news = steps.iter().skip(first_target).filter(|step| step.item.index() < model.item_count());
                let steps = model.known_steps(steps, steps.len());
                (steps.len() - news.count(), steps)
            })
            .collect();
        let mut windows = Vec::new();
        for (first_target, steps) in &known {
            windows.extend(Window::opening(steps).filter(|_| *first_target == 0));
            windows.extend(Window::new(steps, (*first_target).max(1), model.context()));
        }
        if windows.is_empty() {
            return Ok(0.0);
        }
        let negatives = match model.item_count() as u32 {
            items @ ..=EXACT_ITEMS => Negatives::All((0..items).collect()),
            items => Negatives::Uniform { items, draws: DRAWS },
        };
        if model.scatter_seed.is_none() {
            return self.learner.step(&windows, &negatives, self.learning_rate);
        }
        // A model that starts from nothing learns at a high rate, which one user's gradient is too noisy to bear.
        let share = (examples.len() as f32 / FULL_BATCH).min(1.0).sqrt();
        let loss = self.learner.step(&windows, &negatives, share * self.learning_rate)?;
        // Left free, clicked items grow the longest, and REN's diversity bonus then goes to them and not to the untried.
        self.learner.bound_touched_items();
        Ok(loss)
    }

    /// A snapshot of the model as it stands.
    pub fn model(&self) -> Model {
        self.learner.model.clone()
    }
}
